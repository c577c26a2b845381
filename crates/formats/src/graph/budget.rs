use std::sync::atomic::{AtomicUsize, Ordering};

/// The memory that an import may spend on what a file declares but does not spell out.
///
/// A few bytes can stand for a tensor of any size, or a node with any number of results.
pub(super) struct Budget(AtomicUsize);

impl Budget {
    pub(super) fn for_file(size: usize) -> Budget {
        Budget(AtomicUsize::new(size.saturating_mul(16).saturating_add(256 << 20)))
    }

    /// Takes room for `count` items of `size` bytes, if that much is left.
    pub(super) fn spend(&self, count: usize, size: usize) -> bool {
        let less = |left: usize| left.checked_sub(count.checked_mul(size)?);
        count == 0 || self.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less).is_ok()
    }
}
