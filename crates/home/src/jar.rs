//! Reading files from a jar.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;

use rawzip::{CompressionMethod, FileReader, RECOMMENDED_BUFFER_SIZE, ZipArchive, ZipArchiveEntryWayfinder};
use zlib_rs::{InflateConfig, ReturnCode};

/// No class file or manifest is this large, so a jar that says otherwise is damaged.
const LARGEST_FILE: u64 = 1 << 30;

struct Member {
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    crc: u32,
}

pub struct Jar {
    archive: ZipArchive<FileReader>,
    members: HashMap<Box<[u8]>, Member>,
    /// Whether a name occurs twice, or a file is compressed in a way that the JDK cannot read.
    pub is_irregular: bool,
}

impl Jar {
    /// Reads the directory. None if the file is not a jar.
    pub fn open(file: File) -> Option<Self> {
        let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
        let archive = ZipArchive::from_file(file, &mut buffer).ok()?;
        let mut members = HashMap::with_capacity(archive.entries_hint().min(u16::MAX.into()) as usize);
        let (mut entries, mut is_irregular) = (archive.entries(&mut buffer), false);
        while let Some(entry) = entries.next_entry().ok()? {
            let member = Member { place: entry.wayfinder(), method: entry.compression_method(), crc: entry.crc32() };
            is_irregular |= ![CompressionMethod::STORE, CompressionMethod::DEFLATE].contains(&member.method);
            is_irregular |= members.insert(entry.file_path().as_ref().into(), member).is_some();
        }
        Some(Self { archive, members, is_irregular })
    }

    /// In no particular order.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.members.keys().map(|name| &**name)
    }

    pub fn contains(&self, name: &[u8]) -> bool {
        self.members.contains_key(name)
    }

    /// None if the file is missing or damaged, as it may be if the jar has been rewritten since it was opened.
    pub fn file(&self, name: &[u8]) -> Option<Vec<u8>> {
        let Member { place, method, crc } = *self.members.get(name)?;
        let buffer = |size: u64| (size <= LARGEST_FILE).then(|| vec![0; size as usize]);
        let mut bytes = buffer(place.compressed_size_hint())?;
        self.archive.get_entry(place).ok()?.reader().read_exact(&mut bytes).ok()?;
        if method == CompressionMethod::DEFLATE {
            let mut inflated = buffer(place.uncompressed_size_hint())?;
            let (_, status) = zlib_rs::decompress_slice(&mut inflated, &bytes, InflateConfig { window_bits: -15 });
            bytes = (status == ReturnCode::Ok).then_some(inflated)?;
        }
        (zlib_rs::crc32::crc32(0, &bytes) == crc).then_some(bytes)
    }
}
