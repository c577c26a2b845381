use memmap2::MmapMut;

const HUGE_PAGE: usize = 2 << 20;

/// Zeroed memory, aligned to a page at least.
pub(super) struct Block {
    map: MmapMut,
    start: usize,
}

impl Block {
    /// `None` if the system has no such memory to give.
    pub(super) fn new(bytes: usize) -> Option<Block> {
        // Huge pages spare the address translations that streaming through weights would wait for,
        // and let a working set fill the cache without conflicts.
        if bytes < HUGE_PAGE / 8 {
            return Some(Block { map: MmapMut::map_anon(bytes.max(1)).ok()?, start: 0 });
        }
        let map =
            MmapMut::map_anon(bytes.checked_next_multiple_of(HUGE_PAGE)?.checked_add(HUGE_PAGE)?).ok()?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Some(Block { start: map.as_ptr().align_offset(HUGE_PAGE), map })
    }

    /// At least as many bytes as were asked for.
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.map[self.start..]
    }
}

/// The start of each buffer, as kernels take them.
#[derive(Clone)]
pub(super) struct Table(pub(super) Vec<*mut u8>);

// SAFETY: a table only holds addresses; whoever follows one answers for that.
unsafe impl Send for Table {}
// SAFETY: as above.
unsafe impl Sync for Table {}

/// A tensor's bytes, aligned for any element type. They are a vector's, so that a caller can take them over.
pub(crate) struct Words {
    bytes: Vec<u8>,
    start: usize,
}

impl Words {
    const ALIGNMENT: usize = 8;

    /// Zeros; `None` if there is no memory for them.
    pub(crate) fn new(length: usize) -> Option<Words> {
        let mut bytes =
            bytemuck::allocation::try_zeroed_vec::<u8>(length.checked_add(Words::ALIGNMENT)?).ok()?;
        let start = bytes.as_ptr().addr().wrapping_neg() % Words::ALIGNMENT;
        bytes.truncate(start + length);
        Some(Words { bytes, start })
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }

    pub(crate) fn into_bytes(self) -> regraft_tensor::Bytes {
        regraft_tensor::Bytes::from(self.bytes).slice(self.start..)
    }
}

/// The bytes of a tensor of numbers, copied only if a kernel could not read them where they are.
pub(super) fn aligned_bytes(tensor: &regraft_tensor::Tensor) -> Option<regraft_tensor::Bytes> {
    let bytes = tensor.bytes().ok()?;
    if bytes.as_ptr().addr().is_multiple_of(tensor.dtype().byte_size()?) {
        return Some(bytes);
    }
    let mut copy = Words::new(bytes.len())?;
    copy.bytes_mut().copy_from_slice(&bytes);
    Some(copy.into_bytes())
}
