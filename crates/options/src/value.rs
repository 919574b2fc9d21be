//! The types that a flag can have.

use std::fmt;

/// A flag's value, for listings and the management interface.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Integer(i64),
    Double(f64),
    Text(String),
}

impl Value {
    /// The type's name in `-XX:+PrintFlagsFinal`.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Bool(_) => "bool",
            Self::Integer(_) => "size_t",
            Self::Double(_) => "double",
            Self::Text(_) => "ccstr",
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Double(value) => write!(f, "{value:.6}"),
            Self::Text(value) => f.write_str(value),
        }
    }
}

/// What follows `-XX:`, apart from the name.
#[derive(Clone, Copy, Debug)]
pub enum Setting<'a> {
    Switch(bool),
    Assign(&'a str),
    Bare,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misuse {
    MissingSign,
    UnexpectedSign,
    BadValue,
}

pub trait FlagType: Sized {
    fn from_text(text: &str) -> Option<Self>;

    fn value(&self) -> Value;

    fn from_setting(setting: Setting) -> Result<Self, Misuse> {
        match setting {
            Setting::Switch(_) => Err(Misuse::UnexpectedSign),
            Setting::Assign(text) => Self::from_text(text).ok_or(Misuse::BadValue),
            Setting::Bare => Err(Misuse::BadValue),
        }
    }
}

impl FlagType for bool {
    fn from_text(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn value(&self) -> Value {
        Value::Bool(*self)
    }

    fn from_setting(setting: Setting) -> Result<Self, Misuse> {
        if let Setting::Switch(on) = setting { Ok(on) } else { Err(Misuse::MissingSign) }
    }
}

/// Decimal or hexadecimal, times the unit that a last letter K, M, G or T names.
impl FlagType for usize {
    fn from_text(text: &str) -> Option<Self> {
        let unit = text.chars().last().and_then(|last| "kmgt".find(last.to_ascii_lowercase()));
        let digits = &text[..text.len() - usize::from(unit.is_some())];
        let (digits, radix) = match digits.strip_prefix("0x").or_else(|| digits.strip_prefix("0X")) {
            Some(hexadecimal) => (hexadecimal, 16),
            None => (digits, 10),
        };
        let number = Self::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
        number.checked_mul(unit.map_or(1, |unit| 1 << (10 * (unit + 1))))
    }

    fn value(&self) -> Value {
        Value::Integer(i64::try_from(*self).unwrap_or(i64::MAX))
    }
}

impl FlagType for isize {
    fn from_text(text: &str) -> Option<Self> {
        match text.strip_prefix('-') {
            Some(magnitude) => 0isize.checked_sub_unsigned(usize::from_text(magnitude)?),
            None => usize::from_text(text)?.try_into().ok(),
        }
    }

    fn value(&self) -> Value {
        Value::Integer(*self as i64)
    }
}

impl FlagType for f64 {
    fn from_text(text: &str) -> Option<Self> {
        text.parse().ok().filter(|number: &Self| number.is_finite())
    }

    fn value(&self) -> Value {
        Value::Double(*self)
    }
}

impl FlagType for String {
    fn from_text(text: &str) -> Option<Self> {
        Some(text.to_owned())
    }

    fn value(&self) -> Value {
        Value::Text(self.clone())
    }
}

/// Chooses methods by a comma-separated list of patterns such as `java.lang.String::index*`, `Main` or `*::run`. An
/// empty list chooses every method.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MethodFilter(String);

impl MethodFilter {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds a pattern in either of HotSpot's forms: `java.lang.String::indexOf` or `java/lang/String.indexOf`.
    pub(crate) fn add(&mut self, pattern: &str) {
        let pattern = pattern.split('(').next().unwrap_or(pattern);
        let (class, name) = pattern.split_once("::").or(pattern.rsplit_once(['.', ' ', ','])).unwrap_or((pattern, "*"));
        self.0 += &format!("{}{class}::{name}", if self.is_empty() { "" } else { "," });
    }

    /// As [`Self::matches`], but an empty list chooses nothing.
    #[inline]
    pub fn lists<'a>(&self, method: impl FnOnce() -> (&'a [u8], &'a [u8])) -> bool {
        !self.is_empty() && {
            let (class, name) = method();
            self.matches(class, name)
        }
    }

    /// `class` is in internal form, with slashes.
    pub fn matches(&self, class: &[u8], name: &[u8]) -> bool {
        self.is_empty()
            || self.0.split(',').any(|pattern| {
                let (class_pattern, name_pattern) = pattern.split_once("::").unwrap_or((pattern, "*"));
                glob(class_pattern.as_bytes(), class) && glob(name_pattern.as_bytes(), name)
            })
    }
}

/// `*` stands for any text, and a dot for a slash as well.
fn glob(pattern: &[u8], text: &[u8]) -> bool {
    match (pattern, text) {
        ([b'*', rest @ ..], _) => (0..=text.len()).any(|skipped| glob(rest, &text[skipped..])),
        ([wanted, rest @ ..], [found, text @ ..]) => {
            (wanted == found || (*wanted, *found) == (b'.', b'/')) && glob(rest, text)
        }
        _ => pattern.is_empty() && text.is_empty(),
    }
}

impl FlagType for MethodFilter {
    fn from_text(text: &str) -> Option<Self> {
        Some(Self(text.to_owned()))
    }

    fn value(&self) -> Value {
        Value::Text(self.0.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_a_unit() {
        for (text, size) in [("0", 0), ("12", 12), ("2k", 2048), ("3M", 3 << 20), ("0x10g", 16 << 30), ("1T", 1 << 40)]
        {
            assert_eq!(usize::from_text(text), Some(size), "{text}");
        }
        for text in ["", "m", "12q", "-1", "+1", "1.5g", "1 m", "1mb", "99999999999t", "1值"] {
            assert_eq!(usize::from_text(text), None, "{text}");
        }
        assert_eq!(isize::from_text("-1k"), Some(-1024));
    }

    #[test]
    fn filters_choose_by_class_and_name() {
        let filter = MethodFilter("java.lang.String::index*,Main,*::run".into());
        assert!(filter.matches(b"java/lang/String", b"indexOf"));
        assert!(filter.matches(b"Main", b"<init>"));
        assert!(filter.matches(b"a/B", b"run"));
        assert!(!filter.matches(b"java/lang/String", b"length"));
        assert!(!filter.matches(b"a/Main", b"main"));
        assert!(MethodFilter::default().matches(b"a/B", b"c"));
    }
}
