//! One run's view of the cache: the packs that it reads, and the entries that it has still to write.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::directory::{self, Draft};
use crate::image::Image;
use crate::pack::{self, Damaged, Entry, Pack};
use crate::{Key, Roots, Window};

/// How many of the other programs' packs a run consults, the latest used first. Each one slows every miss.
const MOST_FOREIGN_PACKS: usize = 24;

pub struct Config {
    pub roots: Roots,
    /// Names the builds of the VM and the JDK. Entries of other spaces are never seen.
    pub space: Key,
    pub program: Key,
    pub window: Window,
    /// Takes the reasons for which files are refused, and notes of what is written.
    pub log: fn(std::fmt::Arguments),
    /// Called once, at the first entry that will need saving.
    pub on_first_change: fn(),
}

#[derive(Default)]
pub struct Statistics {
    pub hits: AtomicU64,
    pub misses: AtomicU64,
}

#[derive(Default)]
pub(crate) struct Journal {
    /// The keys that this run has found or put, each with its place in the order of first use.
    pub used: FxHashMap<Key, usize>,
    /// Unsaved entries, oldest first, each with whether it is proven.
    pub pending: Vec<(Key, Vec<u8>, bool)>,
    /// The entries that came from packs.
    pub found: Vec<Key>,
    /// The entries that this run's merges have left out. It can still read them, and may yet want them.
    pub dropped: FxHashSet<Key>,
    pub has_changed: bool,
}

impl Journal {
    /// Gives true the first time.
    fn note_use(&mut self, key: Key) -> bool {
        let order = self.used.len();
        *self.used.entry(key).or_insert(order) == order
    }
}

pub struct Store {
    pub(crate) config: Config,
    /// This program's packs, newest first, then those that the layers have for it.
    packs: OnceLock<Vec<Pack>>,
    foreign: OnceLock<Vec<Pack>>,
    pub(crate) journal: Mutex<Journal>,
    /// Held while saving. It says whether this run has aged the entries that it did not use.
    pub(crate) saving: Mutex<bool>,
    /// Set when a damaged entry is met, so that the next save rewrites the packs without it.
    pub(crate) is_damaged: AtomicBool,
    pub statistics: Statistics,
}

impl Store {
    /// Touches no file yet.
    pub fn new(config: Config) -> Self {
        Self {
            config,
            packs: OnceLock::new(),
            foreign: OnceLock::new(),
            journal: Mutex::default(),
            saving: Mutex::new(false),
            is_damaged: AtomicBool::new(false),
            statistics: Statistics::default(),
        }
    }

    pub fn roots(&self) -> &Roots {
        &self.config.roots
    }

    pub(crate) fn program_directory(&self, root: &Path) -> PathBuf {
        root.join(self.config.space.to_string()).join(self.config.program.to_string())
    }

    pub(crate) fn open_packs(&self, paths: impl Iterator<Item = PathBuf>, window: &Window) -> Vec<Pack> {
        let open = |path: PathBuf| Pack::open(&path, window).inspect_err(|error| self.refuse(&path, error)).ok();
        paths.filter_map(open).collect()
    }

    /// Logs why a file is not used, and removes it if it is damaged and ours.
    fn refuse(&self, path: &Path, error: &io::Error) {
        (self.config.log)(format_args!("refused {}: {error}", path.display()));
        let is_damaged = matches!(
            error.kind(),
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput | io::ErrorKind::UnexpectedEof
        );
        if is_damaged && self.roots().own.as_ref().is_some_and(|own| path.starts_with(own)) {
            // If it stays, it is refused again.
            let _ = fs::remove_file(path);
        }
    }

    fn packs(&self) -> &[Pack] {
        self.packs.get_or_init(|| {
            let paths =
                self.roots().all().flat_map(|root| directory::list(&self.program_directory(root), pack::SUFFIX));
            let packs = self.open_packs(paths, &self.config.window);
            packs.iter().for_each(|pack| (self.config.log)(format_args!("reading {}", pack.path.display())));
            if packs.is_empty() {
                self.widen();
            }
            packs
        })
    }

    /// From now on, also looks in the packs of other programs. It happens by itself for a program that has none.
    pub fn widen(&self) {
        self.foreign.get_or_init(|| {
            let spaces = self.roots().all().map(|root| root.join(self.config.space.to_string()));
            let own = self.config.program.to_string();
            let programs = spaces.flat_map(|space| directory::list(&space, "")).filter(|path| !path.ends_with(&own));
            let mut paths: Vec<_> = programs.flat_map(|program| directory::list(&program, pack::SUFFIX)).collect();
            paths.sort_by_cached_key(|path| std::cmp::Reverse(fs::metadata(path).and_then(|m| m.modified()).ok()));
            self.open_packs(paths.into_iter().take(MOST_FOREIGN_PACKS), &self.config.window)
        });
    }

    fn find<'a>(&self, packs: &'a [Pack], key: Key) -> Option<Entry<'a>> {
        packs.iter().find_map(|pack| {
            pack.get(key).unwrap_or_else(|Damaged| {
                (self.config.log)(format_args!("refused an entry of {}: it is damaged", pack.path.display()));
                self.is_damaged.store(true, Relaxed);
                None
            })
        })
    }

    /// What earlier runs stored under `key`. It starts on a multiple of 8 bytes, and its checksum has been checked. An entry
    /// of another program's becomes this one's too.
    pub fn get(&self, key: Key) -> Option<&[u8]> {
        self.get_own(key).or_else(|| {
            let bytes = self.get_foreign(key)?;
            if self.journal.lock().note_use(key) {
                self.add(key, bytes.to_vec(), true);
            }
            Some(bytes)
        })
    }

    /// As [`Self::get`], from this program's runs alone.
    pub fn get_own(&self, key: Key) -> Option<&[u8]> {
        let entry = self.find(self.packs(), key);
        (if entry.is_some() { &self.statistics.hits } else { &self.statistics.misses }).fetch_add(1, Relaxed);
        let (bytes, mut journal) = (entry?.bytes, self.journal.lock());
        if journal.note_use(key) {
            journal.found.push(key);
            if journal.dropped.remove(&key) {
                journal.pending.push((key, bytes.to_vec(), true));
            }
        }
        Some(bytes)
    }

    /// What another program has stored, if this run looks there. It does not become this program's.
    pub fn get_foreign(&self, key: Key) -> Option<&[u8]> {
        self.packs();
        self.find(self.foreign.get()?, key).map(|entry| entry.bytes)
    }

    /// Stores `bytes` for later runs, in place of what `key` had.
    pub fn put(&self, key: Key, bytes: Vec<u8>) {
        self.journal.lock().note_use(key);
        if self.find(self.packs(), key).is_none_or(|entry| entry.bytes != bytes) {
            self.add(key, bytes, false);
        }
    }

    /// Whether there is a directory to save entries in.
    pub fn is_writable(&self) -> bool {
        self.roots().own.is_some()
    }

    fn add(&self, key: Key, bytes: Vec<u8>, proven: bool) {
        if !self.is_writable() {
            return;
        }
        let mut journal = self.journal.lock();
        journal.pending.push((key, bytes, proven));
        if !std::mem::replace(&mut journal.has_changed, true) {
            drop(journal);
            (self.config.on_first_change)();
        }
    }

    fn image_path(&self, root: &Path, key: Key) -> PathBuf {
        root.join(self.config.space.to_string()).join(format!("images/{key}.image"))
    }

    /// The sound image with this key.
    pub fn open_image(&self, key: Key) -> Option<Image> {
        self.roots().all().map(|root| self.image_path(root, key)).find_map(|path| match Image::open(&path) {
            Ok(image) => Some(image),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                self.refuse(&path, &error);
                None
            }
        })
    }

    /// Starts an image file of about `size` bytes.
    pub fn draft_image(&self, key: Key, size: u64) -> io::Result<Draft> {
        let own = self.roots().own.as_ref().ok_or(io::ErrorKind::ReadOnlyFilesystem)?;
        if size > self.roots().limit {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        Draft::create(self.image_path(own, key), size)
    }
}
