//! Finding the cache, deciding whether to trust it, and publishing files in it.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::process::{Resource, geteuid, getrlimit};

use crate::Key;
use crate::mapping::{Mapping, Window};

pub(crate) const STAMPS: &str = "stamps";
pub(crate) const PORTABLE_STAMPS: &str = "jdks";

const DEFAULT_LIMIT: u64 = 1 << 30;

/// The directories of the cache.
#[derive(Clone, Debug, Default)]
pub struct Roots {
    /// The one that is written. It may not exist yet.
    pub own: Option<PathBuf>,
    /// Read-only ones, searched in order after it.
    pub layers: Vec<PathBuf>,
    /// How many bytes `own` may hold.
    pub limit: u64,
    /// Why `own` is not used.
    pub refusal: Option<String>,
    /// Why layers that were named are not used, and other faults in the variables.
    pub complaints: Vec<String>,
}

/// Why what is stored there could be another user's work.
fn distrust(metadata: &Metadata) -> Option<&'static str> {
    if ![geteuid().as_raw(), 0].contains(&metadata.uid()) {
        Some("it belongs to another user")
    } else {
        (metadata.mode() & 0o022 != 0).then_some("other users can write to it")
    }
}

fn directory_fault(path: &Path) -> Option<io::Error> {
    match fs::metadata(path) {
        Ok(metadata) if !metadata.is_dir() => Some(io::ErrorKind::NotADirectory.into()),
        Ok(metadata) => distrust(&metadata).map(io::Error::other),
        Err(error) => Some(error),
    }
}

/// A number of bytes, with `k`, `m` or `g` after it.
fn parse_size(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let shift = ["", "k", "m", "g"].iter().position(|unit| unit.eq_ignore_ascii_case(&text[digits.len()..]))? * 10;
    digits.parse::<u64>().ok()?.checked_mul(1 << shift)
}

impl Roots {
    /// Reads `DEWAR_CACHE`, `DEWAR_CACHE_BASE` and `DEWAR_CACHE_SIZE`.
    pub fn find(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        Self::find_with(variable, None)
    }

    /// The user has not named `last_layer`, so it is left out in silence if it is missing or not to be trusted.
    pub fn find_with(variable: impl Fn(&str) -> Option<OsString>, last_layer: Option<&Path>) -> Self {
        let variable = |name| variable(name).filter(|value| !value.is_empty());
        let mut roots = Self { limit: DEFAULT_LIMIT, ..Self::default() };
        if variable("DEWAR_CACHE").is_some_and(|value| value == "off") {
            return Self { refusal: Some("DEWAR_CACHE is off".into()), ..roots };
        }
        let base = variable("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let base = base.or_else(|| variable("HOME").map(|home| Path::new(&home).join(".cache")));
        let own = variable("DEWAR_CACHE").map(PathBuf::from).or(base.map(|base| base.join("dewar")));
        match own.and_then(|own| std::path::absolute(own).ok()).map(|own| (directory_fault(&own), own)) {
            None => roots.refusal = Some("none of DEWAR_CACHE, XDG_CACHE_HOME and HOME is set".into()),
            Some((Some(fault), own)) if fault.kind() != io::ErrorKind::NotFound => {
                roots.refusal = Some(format!("{}: {fault}", own.display()));
            }
            Some((_, own)) => roots.own = Some(own),
        }
        let layers = variable("DEWAR_CACHE_BASE").unwrap_or_default();
        for layer in std::env::split_paths(&layers).filter(|layer| !layer.as_os_str().is_empty()) {
            match directory_fault(&layer) {
                Some(fault) => {
                    roots.complaints.push(format!("the cache layer {} is not used: {fault}", layer.display()))
                }
                None => roots.layers.push(layer),
            }
        }
        roots.layers.extend(last_layer.filter(|layer| directory_fault(layer).is_none()).map(Path::to_owned));
        if let Some(size) = variable("DEWAR_CACHE_SIZE") {
            match size.to_str().and_then(parse_size) {
                Some(limit) => roots.limit = limit,
                None => roots.complaints.push(format!("DEWAR_CACHE_SIZE={size:?} is not a size such as 500m")),
            }
        }
        roots
    }

    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        self.own.iter().chain(&self.layers)
    }

    /// As [`Self::fingerprint_of`], for the JDK's `lib/modules`. Copying a container image changes a file's identity, and
    /// there may be nowhere to remember the new one. So a layer also vouches for a file with the size, the modification time
    /// and the index (which has each class's size and place) of the one that it was made with.
    pub fn fingerprint_of_jdk(&self, path: &Path) -> io::Result<Key> {
        const INDEX: u64 = 2 << 20;
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if let Some(known) = self.all().find_map(|root| recall(&root.join(STAMPS).join(stamp(&metadata).to_string()))) {
            return Ok(known);
        }
        let mut index = Vec::new();
        io::Read::read_to_end(&mut io::Read::take(File::open(path)?, INDEX), &mut index)?;
        let portable =
            Key::of_public("portable", &[&metadata.size().to_le_bytes(), &metadata.mtime().to_le_bytes(), &index]);
        let name = Path::new(PORTABLE_STAMPS).join(portable.to_string());
        if let Some(known) = self.layers.iter().find_map(|layer| recall(&layer.join(&name))) {
            return Ok(known);
        }
        let key = self.fingerprint_of(&file, &metadata)?;
        self.own.iter().for_each(|own| remember(&own.join(&name), key));
        Ok(key)
    }

    /// As [`Self::fingerprint`], for a file that has just been opened.
    pub fn fingerprint_of(&self, file: &File, metadata: &Metadata) -> io::Result<Key> {
        /// Clocks that stamp files tick this coarsely on some file systems, so a newer file could change unnoticed.
        const TICK: i64 = 2;
        let name = Path::new(STAMPS).join(stamp(metadata).to_string());
        if let Some(known) = self.all().find_map(|root| recall(&root.join(&name))) {
            return Ok(known);
        }
        let key = Key(hash_file(file)?.to_le_bytes());
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        if let Some(link) = self.own.as_ref().filter(|_| metadata.ctime() + TICK < now).map(|own| own.join(name)) {
            remember(&link, key);
        }
        Ok(key)
    }
}

/// A file's identity, size and times. Any change to the file changes them.
pub fn stamp(m: &Metadata) -> Key {
    let times = [m.mtime(), m.mtime_nsec(), m.ctime(), m.ctime_nsec()].map(|time| time as u64);
    let words: Vec<_> = [m.dev(), m.ino(), m.size()].into_iter().chain(times).flat_map(u64::to_le_bytes).collect();
    Key::of("stamp", &[&words])
}

fn recall(link: &Path) -> Option<Key> {
    u128::from_str_radix(fs::read_link(link).ok()?.to_str()?, 16).ok().map(|key| Key(key.to_le_bytes()))
}

/// Without the link, the next run reads the file again.
fn remember(link: &Path, key: Key) {
    let _ = fs::remove_file(link);
    let _ = create_parents(link).and_then(|()| std::os::unix::fs::symlink(key.to_string(), link));
}

fn hash_file(mut file: &File) -> io::Result<u128> {
    let (mut hasher, mut buffer) = (xxhash_rust::xxh3::Xxh3::new(), vec![0; 64 << 10]);
    loop {
        match io::Read::read(&mut file, &mut buffer)? {
            0 => return Ok(hasher.digest128()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

fn create_parents(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(path))
}

/// Opens a published file, if it is to be trusted, and gives its length. Its modification time says when it was last used.
fn open(path: &Path) -> io::Result<(File, usize)> {
    const STALE: Duration = Duration::from_secs(600);
    // A named pipe in the file's place must not block.
    let file = File::options().read(true).custom_flags(rustix::fs::OFlags::NONBLOCK.bits() as i32).open(path)?;
    let metadata = file.metadata()?;
    if let Some(reason) = distrust(&metadata) {
        return Err(io::Error::other(reason));
    }
    if metadata.modified()?.elapsed().is_ok_and(|age| age > STALE) {
        // A layer's files cannot be touched, and are never evicted.
        let _ = file.set_modified(SystemTime::now());
    }
    Ok((file, metadata.len() as usize))
}

pub(crate) fn map(path: &Path, window: &Window) -> io::Result<Mapping> {
    let (file, length) = open(path)?;
    Mapping::new(path, file, length, window)
}

/// The entries of a directory whose names end so, the greatest name first.
pub(crate) fn list(directory: &Path, suffix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let mut paths: Vec<_> =
        entries.map(|entry| entry.path()).filter(|p| p.to_string_lossy().ends_with(suffix)).collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

pub(crate) const DRAFT: &str = ".draft";

/// A file that is being written. Dropped unpublished, it is removed.
pub struct Draft {
    writer: BufWriter<File>,
    path: Temporary,
    target: PathBuf,
}

struct Temporary(PathBuf);

impl Draft {
    /// Fails at once if a file of about `size` bytes could not be completed.
    pub fn create(target: PathBuf, size: u64) -> io::Result<Self> {
        // Writing past this limit would raise a signal.
        if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < size) {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        create_parents(&target)?;
        let path = target.with_added_extension(format!("{}{DRAFT}", unique_name()));
        let file = File::options().write(true).create_new(true).mode(0o400).open(&path)?;
        let room = rustix::fs::fstatvfs(&file).map(|system| system.f_bavail.saturating_mul(system.f_frsize));
        let draft = Self { writer: BufWriter::with_capacity(64 << 10, file), path: Temporary(path), target };
        if room? < size { Err(io::ErrorKind::StorageFull.into()) } else { Ok(draft) }
    }

    /// The file itself, for another process to write.
    pub fn file(&self) -> io::Result<File> {
        self.writer.get_ref().try_clone()
    }

    pub fn publish(self) -> io::Result<()> {
        // A file that is open for writing cannot be leased.
        drop(self.writer.into_inner()?);
        fs::rename(&self.path.0, &self.target)
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        // It is gone already if it was published.
        let _ = fs::remove_file(&self.0);
    }
}

/// Later names sort after earlier ones.
pub(crate) fn unique_name() -> String {
    format!("{:016x}-{:x}", SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos(), std::process::id())
}
