//! What an image's file holds beside memory.

use dewar_runtime::memory::table::hash_bytes;

/// Objects are named by their references, which do not change in an image, and methods by their offsets.
#[derive(Default)]
pub struct Notes {
    /// The sorted hashes of the strings that the boot used and that could name properties.
    pub names: Vec<u32>,
    /// For each place that held a per-run property: its number, the object, and the offset in it.
    pub holes: Vec<[u32; 3]>,
    /// The native calls to make again: the method, and its first and last argument slots.
    pub calls: Vec<[u32; 3]>,
    /// The main thread, then those that the boot started.
    pub threads: Vec<u32>,
}

impl Notes {
    pub fn encode(&self) -> Vec<u8> {
        let lists = [&self.names, self.holes.as_flattened(), self.calls.as_flattened(), &self.threads];
        lists.iter().flat_map(|list| [&[list.len() as u32], *list].concat()).flat_map(u32::to_le_bytes).collect()
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut words = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
        let mut list = || words.next().map(|length| words.by_ref().take(length as usize).collect::<Vec<_>>());
        Some(Self {
            names: list()?,
            holes: list()?.as_chunks().0.to_vec(),
            calls: list()?.as_chunks().0.to_vec(),
            threads: list().filter(|threads| !threads.is_empty())?,
        })
    }

    /// Whether the boot may have read this property. Code names one by a literal, or by a literal that ends in a dot and a
    /// suffix; the locale's have suffixes of their own.
    pub fn may_have_read(&self, property: &str) -> bool {
        let prefixes = property.match_indices('.').skip(1).map(|(dot, _)| &property[..=dot]);
        let is_used = |name: &str| self.names.binary_search(&hash_bytes(name.as_bytes())).is_ok();
        property.starts_with("user.") || prefixes.chain([property]).any(is_used)
    }
}
