use std::cell::Cell;

/// The memory that an import may spend on what a file declares but does not spell out.
///
/// A few bytes can stand for a tensor of any size, or a node with any number of results.
pub(super) struct Budget(Cell<usize>);

impl Budget {
    pub(super) fn for_file(size: usize) -> Budget {
        Budget(Cell::new(size.saturating_mul(16).saturating_add(256 << 20)))
    }

    /// Takes room for `count` items of `size` bytes, if that much is left.
    pub(super) fn spend(&self, count: usize, size: usize) -> bool {
        let left = count.checked_mul(size).and_then(|bytes| self.0.get().checked_sub(bytes));
        left.inspect(|&left| self.0.set(left)).is_some()
    }
}
