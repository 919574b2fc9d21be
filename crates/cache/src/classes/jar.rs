//! A jar on a class path. If the store knows its content, the file is only opened, never read.

use std::borrow::Cow;
use std::fs::File;
use std::sync::OnceLock;

use dewar_runtime::classes::digest::Digest;
use dewar_runtime::{Class, log, vm};
use dewar_store::directory::stamp;
use dewar_store::{Key, Store, checksum};

use super::manifest::{self, Manifest};
use crate::store;

const VERSIONS: &str = "META-INF/versions/";
/// The first version that a multi-release jar may have files for.
const BASE_VERSION: u32 = 8;

/// What can be done with a jar's classes: the first byte of a summary.
const PLAIN: u8 = 0;
/// The JDK must check their signatures.
const SIGNED: u8 = 1;
/// It is not even known which there are.
const OPAQUE: u8 = 2;

/// A class file, perhaps as an earlier run parsed it.
pub(super) struct ClassBytes {
    pub bytes: Cow<'static, [u8]>,
    pub parsed: Option<(&'static [u32], Digest)>,
    /// If the store is yet to learn that the jar has it: the key of its `class file` entry.
    pub file_key: Option<Key>,
}

impl ClassBytes {
    /// A `class file` entry is a digest, the length of the index in eight bytes, the index, and the class file.
    fn decode(entry: &'static [u8]) -> Option<Self> {
        let (bytes, index, digest) = Self::split(entry)?;
        Some(Self { bytes: bytes.into(), parsed: Some((index, digest)), file_key: None })
    }

    fn split(entry: &[u8]) -> Option<(&[u8], &[u32], Digest)> {
        let (digest, rest) = entry.split_first_chunk()?;
        let (words, rest) = rest.split_first_chunk()?;
        let (index, bytes) = rest.split_at_checked(usize::from_le_bytes(*words).checked_mul(size_of::<u32>())?)?;
        Some((bytes, bytemuck::try_cast_slice(index).ok()?, *digest))
    }

    fn encode(class: &Class) -> Vec<u8> {
        let (index, bytes) = (class.file().index(), class.file().bytes());
        [&class.digest()[..], &index.len().to_le_bytes(), bytemuck::cast_slice(index), bytes].concat()
    }
}

/// A `jar` entry: one of the kinds above, the logarithm of a number of slots, that many hashes of classes' names in an
/// open-addressed table, and the text of a [`Manifest`].
struct Summary(Cow<'static, [u8]>);

/// Never zero, which marks a free slot.
pub(super) fn name_hash(name: &[u8]) -> u32 {
    checksum(name, 0) as u32 | 1 << 31
}

fn probe(hash: u32, slots: usize) -> impl Iterator<Item = usize> {
    (0..slots).map(move |step| (hash as usize + step) & (slots - 1))
}

impl Summary {
    fn of(jar: &dewar_home::Jar) -> Option<Self> {
        let meta = Vec::from_iter(jar.names().filter_map(|name| {
            let (directory, file) = name.split_at_checked("META-INF/".len())?;
            directory.eq_ignore_ascii_case(b"META-INF/").then(|| (name, file.to_ascii_uppercase()))
        }));
        let manifest = match Vec::from_iter(meta.iter().filter(|(_, file)| file == b"MANIFEST.MF"))[..] {
            [] => String::new(),
            [(name, _)] => manifest::reduce(&jar.file(name)?)?,
            _ => return None,
        };
        // JDK 17 follows an index to other jars, and every JDK takes a directory for the file of the same name.
        let has_index = vm().feature < 21 && meta.iter().any(|(_, file)| file == b"INDEX.LIST");
        if jar.is_irregular || has_index || jar.names().any(|name| name.ends_with(b".class/")) {
            return None;
        }
        let classes = jar.names().filter_map(|name| name.strip_suffix(b".class"));
        let unversioned = |name: &[u8]| -> Option<u32> {
            let rest = name.strip_prefix(VERSIONS.as_bytes())?;
            Some(name_hash(&rest[rest.iter().position(|&byte| byte == b'/')? + 1..]))
        };
        let hashes = Vec::from_iter(classes.map(|name| unversioned(name).unwrap_or_else(|| name_hash(name))));
        let mut slots = vec![0u32; (hashes.len() * 3 / 2 + 1).next_power_of_two()];
        for hash in hashes {
            let free = probe(hash, slots.len()).find(|&slot| slots[slot] == 0)?;
            slots[free] = hash;
        }
        let kind = if meta.iter().any(|(_, file)| file.ends_with(b".SF")) { SIGNED } else { PLAIN };
        let head = [kind, slots.len().ilog2() as u8];
        Some(Self([&head, bytemuck::cast_slice(&slots), manifest.as_bytes()].concat().into()))
    }

    fn decode(entry: Cow<'static, [u8]>) -> Option<Self> {
        match *entry {
            [OPAQUE] => Some(Self(entry)),
            [PLAIN | SIGNED, shift @ ..32, ref rest @ ..] if size_of::<u32>() << shift <= rest.len() => {
                Some(Self(entry))
            }
            _ => None,
        }
    }

    fn manifest(&self) -> Manifest<'_> {
        Manifest(str::from_utf8(self.parts().1).unwrap_or_default())
    }

    fn may_have(&self, hash: u32) -> bool {
        let slots = self.parts().0;
        let run = probe(hash, slots.len()).map(|slot| u32::from_ne_bytes(slots[slot]));
        run.take_while(|&other| other != 0).any(|other| other == hash)
    }

    fn parts(&self) -> (&[[u8; 4]], &[u8]) {
        let (slots, manifest) = self.0[2..].split_at(size_of::<u32>() << self.0[1]);
        (slots.as_chunks().0, manifest)
    }
}

pub(super) struct Jar {
    /// It stays open so that, as under the JDK's loaders, classes still come from it if another file takes its name.
    file: File,
    /// Its identity and times when it was opened.
    stamp: Key,
    /// The hash of its bytes, if there is a store.
    content: Option<(&'static Store, Key)>,
    summary: Summary,
    directory: OnceLock<Option<dewar_home::Jar>>,
}

impl Jar {
    /// None if the jar is one for the JDK to read.
    pub fn open(file: File, shown: &str) -> Option<Self> {
        let metadata = file.metadata().ok().filter(|metadata| metadata.is_file())?;
        let content = store().and_then(|store| Some((store, store.roots().fingerprint_of(&file, &metadata).ok()?)));
        let (stamp, summary) = (stamp(&metadata), Summary(Cow::Borrowed(&[OPAQUE])));
        let mut jar = Self { file, stamp, content, summary, directory: OnceLock::new() };
        let entry = content.map(|(store, content)| (store, Key::of("jar", &[content.bytes()])));
        if let Some(known) = entry.and_then(|(store, key)| Summary::decode(store.get(key)?.into())) {
            jar.summary = known;
        } else {
            log::CACHE.write(format_args!("{shown} is new or has changed"));
            if let Some(summary) = jar.directory().and_then(Summary::of) {
                jar.summary = summary;
            }
            if let Some((store, key)) = entry.filter(|_| jar.is_unchanged()) {
                store.widen();
                store.put(key, jar.summary.0.to_vec());
            }
        }
        (jar.summary.0[0] != OPAQUE).then_some(jar)
    }

    fn directory(&self) -> Option<&dewar_home::Jar> {
        self.directory.get_or_init(|| dewar_home::Jar::open(self.file.try_clone().ok()?)).as_ref()
    }

    /// Whether what has been read from the file is what was there when it was opened.
    fn is_unchanged(&self) -> bool {
        self.file.metadata().is_ok_and(|metadata| stamp(&metadata) == self.stamp)
    }

    pub fn manifest(&self) -> Manifest<'_> {
        self.summary.manifest()
    }

    /// False if it has no class with this [`name_hash`].
    pub fn may_have(&self, hash: u32) -> bool {
        self.summary.may_have(hash)
    }

    /// A `jar class` entry is the key of a `class file`, which every jar with the same bytes shares.
    fn class_entry(&self, name: &str) -> Option<(&'static Store, Key)> {
        self.content.map(|(store, content)| (store, Key::of("jar class", &[content.bytes(), name.as_bytes()])))
    }

    /// The class, or that there is none. None if the JDK must read it.
    pub fn class(&self, name: &str) -> Option<Option<ClassBytes>> {
        let is_ahead = dewar_runtime::Thread::current().is_some_and(|thread| thread.is_ahead.get());
        let get = if is_ahead { dewar_store::Store::get_own } else { dewar_store::Store::get };
        let entry = self.class_entry(name);
        let stored = |file_key: Key| ClassBytes::decode(get(entry?.0, file_key)?);
        if let Some(known) = entry.and_then(|(store, key)| stored(Key::from_bytes(get(store, key)?)?)) {
            return Some(Some(known));
        }
        let directory = self.directory()?;
        let newest = if manifest::is_true(self.manifest().main("multi-release")) { vm().feature } else { 0 };
        let versioned = (BASE_VERSION..=newest).rev().map(|version| format!("{VERSIONS}{version}/{name}.class"));
        let Some(file) = versioned.chain([format!("{name}.class")]).find(|file| directory.contains(file.as_bytes()))
        else {
            return Some(None);
        };
        let bytes = (self.summary.0[0] == PLAIN).then(|| directory.file(file.as_bytes()))??;
        let file_key = entry.map(|_| Key::of("class file", &[&bytes]));
        let found = file_key.and_then(stored).unwrap_or(ClassBytes { bytes: bytes.into(), parsed: None, file_key });
        Some(Some(ClassBytes { file_key, ..found }))
    }

    /// Stores a class that has been defined from what this jar gave.
    pub fn remember(&self, name: &str, found: &ClassBytes, class: &Class) {
        // Whether a class that uses preview features may be defined depends on the run.
        let is_lasting = || class.file().minor_version() != u16::MAX && class.file().bytes() == &*found.bytes;
        if let Some(file_key) = found.file_key
            && let Some((store, key)) = self.class_entry(name).filter(|(store, _)| store.is_writable() && is_lasting())
            && self.is_unchanged()
        {
            if found.parsed.is_none() {
                store.put(file_key, ClassBytes::encode(class));
            }
            store.put(key, file_key.bytes().to_vec());
        }
    }
}

/// Whether the bytes make an entry of a jar or of a class. It reads all that a run would, and needs no VM.
pub fn is_entry(bytes: &[u8]) -> bool {
    let summary = Summary::decode(bytes.to_vec().into());
    if let Some(summary) = summary.as_ref().filter(|summary| summary.0[0] != OPAQUE) {
        std::hint::black_box((summary.may_have(name_hash(bytes)), summary.manifest().of_package("p", "sealed")));
    }
    summary.is_some() | ClassBytes::split(bytes).is_some()
}
