//! Big-endian reads. They are total: what lies outside the slice reads as zero, or as empty. A view of a class that
//! skipped the format checks may therefore be wrong, but cannot panic.

#[inline]
pub(crate) fn u8_at(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or(0)
}

#[inline]
pub(crate) fn u16_at(bytes: &[u8], at: usize) -> u16 {
    bytes.get(at..at + 2).map_or(0, |b| u16::from_be_bytes([b[0], b[1]]))
}

#[inline]
pub(crate) fn u32_at(bytes: &[u8], at: usize) -> u32 {
    bytes.get(at..at + 4).map_or(0, |b| u32::from_be_bytes([b[0], b[1], b[2], b[3]]))
}

#[inline]
pub(crate) fn slice_at(bytes: &[u8], at: usize, length: usize) -> &[u8] {
    bytes.get(at..at + length).unwrap_or_default()
}

#[inline]
pub(crate) fn rest_at(bytes: &[u8], at: usize) -> &[u8] {
    bytes.get(at..).unwrap_or_default()
}

/// The rows, of `N` bytes each, of a table that starts with a two-byte count.
#[inline]
pub(crate) fn table<const N: usize>(bytes: &[u8]) -> &[[u8; N]] {
    slice_at(bytes, 2, N * usize::from(u16_at(bytes, 0))).as_chunks().0
}
