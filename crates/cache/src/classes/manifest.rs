//! What a jar's manifest says about loading its classes.

/// In the order of `ClassLoader.definePackage`'s parameters.
pub(super) const VERSION_ATTRIBUTES: [&str; 6] = [
    "specification-title",
    "specification-version",
    "specification-vendor",
    "implementation-title",
    "implementation-version",
    "implementation-vendor",
];

const OTHER_ATTRIBUTES: [&str; 3] = ["sealed", "class-path", "multi-release"];

/// The JDK refuses a longer line.
const LONGEST_LINE: usize = 510;

/// The attributes above, of the main section and of the packages' sections. Each is a line of its own, `key:value`, with
/// the key in lower case. Sections are parted by an empty line, and a package's starts with its `name`.
#[derive(Clone, Copy)]
pub(super) struct Manifest<'a>(pub &'a str);

/// A manifest's lines, with their continuations joined.
fn unfold(raw: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut lines: Vec<Vec<u8>> = Vec::new();
    for line in raw.split_inclusive(|&byte| byte == b'\n') {
        let line = line.strip_suffix(b"\n")?;
        match line.strip_suffix(b"\r").unwrap_or(line) {
            line if line.len() > LONGEST_LINE || line.contains(&b'\r') => return None,
            [b' ', rest @ ..] => lines.last_mut().filter(|last| last.contains(&b':'))?.extend_from_slice(rest),
            line => lines.push(line.to_vec()),
        }
    }
    Some(lines)
}

fn attribute(line: &[u8]) -> Option<(String, &str)> {
    let (key, value) = str::from_utf8(line).ok()?.split_once(": ")?;
    let is_word =
        (1..=70).contains(&key.len()) && key.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it));
    is_word.then(|| (key.to_ascii_lowercase(), value))
}

/// The text of a [`Manifest`]. None if the JDK would refuse the manifest, warn about it, or read it in a peculiar way.
pub(super) fn reduce(raw: &[u8]) -> Option<String> {
    let (mut text, mut packages, lines) = (String::new(), Vec::new(), unfold(raw)?);
    for (number, section) in lines.split(Vec::is_empty).enumerate().filter(|(_, section)| !section.is_empty()) {
        let attributes: Vec<_> = section.iter().map(|line| attribute(line)).collect::<Option<_>>()?;
        if (1..attributes.len()).any(|i| attributes[..i].iter().any(|(key, _)| *key == attributes[i].0)) {
            return None;
        }
        match &attributes[0] {
            _ if number == 0 => {}
            (key, name) if key != "name" || packages.contains(name) => return None,
            (_, name) if !name.ends_with('/') => continue,
            (_, name) => {
                packages.push(name);
                text += &format!("\nname:{name}\n");
            }
        }
        let is_wanted = |key: &str| VERSION_ATTRIBUTES.contains(&key) || OTHER_ATTRIBUTES.contains(&key);
        text.extend(attributes.iter().filter(|(key, _)| is_wanted(key)).map(|(key, value)| format!("{key}:{value}\n")));
    }
    Some(text)
}

impl<'a> Manifest<'a> {
    fn find(lines: impl Iterator<Item = &'a str>, key: &str) -> Option<&'a str> {
        lines.take_while(|line| !line.is_empty()).find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))
    }

    pub fn main(self, key: &str) -> Option<&'a str> {
        Self::find(self.0.lines(), key)
    }

    /// An attribute of a package, whose name has slashes, or else of the whole jar.
    pub fn of_package(self, package: &str, key: &str) -> Option<&'a str> {
        let heading = |line: &str| line.strip_prefix("name:").and_then(|name| name.strip_suffix('/')) == Some(package);
        Self::find(self.0.lines().skip_while(|line| !heading(line)), key).or_else(|| self.main(key))
    }
}

pub(super) fn is_true(value: Option<&str>) -> bool {
    value.is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_overrides_the_main_section() {
        let raw = "Manifest-Version: 1.0\r\nSEALED: true\r\nClass-Path: a.jar\r\n  b.j\r\n ar\r\n\r\n\
                   Name: p/A.class\r\nSealed: no\r\n\r\nName: p/q/\r\nSealed: false\r\n\r\n";
        let text = reduce(raw.as_bytes()).unwrap();
        let manifest = Manifest(&text);
        assert_eq!(manifest.main("class-path"), Some("a.jar b.jar"));
        assert_eq!(["p", "p/q"].map(|package| manifest.of_package(package, "sealed")), [Some("true"), Some("false")]);
    }

    #[test]
    fn a_package_says_nothing_of_the_whole_jar() {
        let text = reduce(b"A: b\n\nName: p/\nSealed: true\n").unwrap();
        assert_eq!([Manifest(&text).main("sealed"), Manifest(&text).of_package("p", "sealed")], [None, Some("true")]);
    }

    #[test]
    fn odd_manifests_are_left_to_the_jdk() {
        for raw in ["A: b", "A:b\n", " a\n", "A: b\na: c\n", "A: b\rC: d\n", "A: b\n\nC: d\n", "A b: c\n"] {
            assert_eq!(reduce(raw.as_bytes()), None, "{raw:?}");
        }
    }
}
