//! Searching the directories and jars of a `URLClassPath`, in the JDK's order.
//!
//! As in the JDK, an entry is opened when a search first reaches it, and its manifest's `Class-Path` comes right after it.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::jar::{ClassBytes, Jar, name_hash};
use super::packages::Prepared;

/// How to get an entry's `URL`.
pub(super) enum Origin {
    /// It has this position in the loader's list.
    Listed(usize),
    /// A jar's manifest names it, relative to that jar.
    Relative(Arc<Entry>, String),
}

pub(super) enum Content {
    Directory(PathBuf),
    Jar(Box<Jar>),
    /// Only the JDK can search it.
    Opaque,
}

pub(super) struct Entry {
    pub origin: Origin,
    /// The text of its `file:` URL.
    pub url: String,
    pub content: Content,
    pub prepared: Prepared,
}

#[derive(Default)]
struct Entries {
    /// How many of the loader's URLs have been added.
    listed: usize,
    open: Vec<Arc<Entry>>,
    /// With the path of each URL, if it is a plain `file:` URL.
    unopened: VecDeque<(Origin, Option<String>)>,
    seen: HashSet<String>,
}

#[derive(Default)]
pub(super) struct ClassPath(Mutex<Entries>);

/// The file that a URL's path names.
fn decode(path: &str) -> Option<PathBuf> {
    let mut parts = path.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (digits, rest) = part.split_at_checked(2).filter(|(digits, _)| !digits.starts_with('+'))?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend_from_slice(rest.as_bytes());
    }
    Some(OsString::from_vec(bytes).into())
}

/// The path of the URL that `relative` means beside `base`, as `java.net.URL` works it out. None unless it is a plain path.
fn resolve(base: &str, relative: &str) -> Option<String> {
    let relative = relative.strip_prefix("file:").unwrap_or(relative);
    if relative.is_empty() || relative.contains([':', '?', '#']) || relative.contains("//") {
        return None;
    }
    if relative.starts_with('/') {
        return Some(relative.into());
    }
    let mut segments = Vec::from_iter(base[..base.rfind('/')?].split('/').filter(|&segment| segment != "."));
    for segment in relative.split('/') {
        match segment {
            "." => {}
            ".." => _ = segments.pop().filter(|left| !["", ".."].contains(left))?,
            _ => segments.push(segment),
        }
    }
    let names_directory = matches!(relative.rsplit('/').next(), Some("." | ".."));
    Some(segments.join("/") + if names_directory { "/" } else { "" })
}

/// None if there is no such jar.
fn open(path: &str) -> Option<Content> {
    let Some(file) = decode(path).filter(|file| file.is_absolute()) else { return Some(Content::Opaque) };
    if path.ends_with('/') {
        return Some(Content::Directory(file));
    }
    match File::open(file) {
        Ok(file) => Some(Jar::open(file, path).map_or(Content::Opaque, |jar| Content::Jar(Box::new(jar)))),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => None,
        Err(_) => Some(Content::Opaque),
    }
}

impl Entries {
    /// Returns false if none is left.
    fn open_next(&mut self) -> bool {
        let Some((origin, path)) = self.unopened.pop_front() else { return false };
        let content = match &path {
            Some(path) if self.seen.insert(path.clone()) => open(path),
            Some(_) => None,
            None => Some(Content::Opaque),
        };
        let Some(content) = content else { return true };
        let path = path.unwrap_or_default();
        let entry = Arc::new(Entry { origin, url: format!("file:{path}"), content, prepared: Prepared::default() });
        if let Content::Jar(jar) = &entry.content {
            for relative in jar.manifest().main("class-path").unwrap_or_default().split_ascii_whitespace().rev() {
                self.unopened.push_front((Origin::Relative(entry.clone(), relative.into()), resolve(&path, relative)));
            }
        }
        self.open.push(entry);
        true
    }

    /// The first entry, from `position` on, that may have the class. It leaves `position` after that entry.
    fn candidate(&mut self, position: &mut usize, hash: u32) -> Option<Arc<Entry>> {
        loop {
            while *position == self.open.len() {
                self.open_next().then_some(())?;
            }
            let entry = &self.open[*position];
            *position += 1;
            if !matches!(&entry.content, Content::Jar(jar) if !jar.may_have(hash)) {
                return Some(entry.clone());
            }
        }
    }
}

impl ClassPath {
    /// How many of the loader's URLs it has.
    pub fn listed(&self) -> usize {
        self.0.lock().listed
    }

    /// Adds the paths of the loader's URLs from position `first` on, unless another thread has.
    pub fn extend(&self, first: usize, paths: Vec<Option<String>>) {
        let entries = &mut *self.0.lock();
        for (position, path) in (first..).zip(paths).skip(entries.listed - first) {
            entries.unopened.push_back((Origin::Listed(position), path));
            entries.listed += 1;
        }
    }

    /// The class and where it is, or that there is none. None if the JDK must search.
    pub fn search(&self, name: &str) -> Option<Option<(Arc<Entry>, ClassBytes)>> {
        let (mut position, hash) = (0, name_hash(name.as_bytes()));
        loop {
            let Some(entry) = self.0.lock().candidate(&mut position, hash) else { return Some(None) };
            let found = match &entry.content {
                Content::Opaque => return None,
                Content::Jar(jar) => jar.class(name)?,
                Content::Directory(directory) => match fs::read(directory.join(format!("{name}.class"))) {
                    Ok(bytes) => Some(ClassBytes { bytes: bytes.into(), parsed: None, file_key: None }),
                    Err(error) if matches!(error.kind(), NotFound | NotADirectory) => None,
                    Err(_) => return None,
                },
            };
            if let Some(found) = found {
                return Some(Some((entry, found)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relative_entries_are_resolved_as_urls() {
        let cases = [
            ("b.jar", Some("/opt/app/b.jar")),
            ("../lib/./b.jar", Some("/opt/lib/b.jar")),
            ("classes/", Some("/opt/app/classes/")),
            (".", Some("/opt/app/")),
            ("file:/usr/b.jar", Some("/usr/b.jar")),
            ("../../../b.jar", None),
            ("http://example.org/b.jar", None),
        ];
        for (relative, expected) in cases {
            assert_eq!(resolve("/opt/app/a.jar", relative).as_deref(), expected, "{relative}");
        }
    }

    #[test]
    fn paths_are_percent_decoded() {
        assert_eq!(decode("/a%20b/%c3%a9+.jar"), Some("/a b/é+.jar".into()));
        assert_eq!([decode("/a%2"), decode("/a%zz"), decode("/a%+1")], [None, None, None]);
    }
}
