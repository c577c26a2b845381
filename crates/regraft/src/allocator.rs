//! The allocator of the command and of the Python package: mimalloc for small blocks, huge pages for large ones.
//!
//! A pipeline's elements are small blocks that one thread makes and another frees, which glibc does under a lock.
//! A graph's tables and its weights are large ones. With small pages, faults and address translation take a share of
//! the time that grows with the model; and the system can grow such a block in place.

use std::alloc::{GlobalAlloc, Layout, System};

use mimalloc::MiMalloc;

const SMALL: usize = 1 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// For `#[global_allocator]`.
pub struct Allocator;

/// Advises the kernel about the pages that a block lies on. If it declines, nothing is lost.
fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= HUGE_PAGE && !block.is_null() {
        // The whole mapping gets the advice, since the system can only grow in place one that is not split.
        // SAFETY: `sysconf` only reads, and this advice changes neither the pages' contents nor their protection.
        unsafe {
            let before = block.addr() % libc::sysconf(libc::_SC_PAGESIZE) as usize;
            libc::madvise(block.wrapping_sub(before).cast(), before + size, libc::MADV_HUGEPAGE);
        }
    }
    block
}

// SAFETY: a block's size decides which allocator it is from, and each method passes its arguments on to that one.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        unsafe {
            if layout.size() <= SMALL {
                MiMalloc.alloc(layout)
            } else {
                advised(System.alloc(layout), layout.size())
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are the same.
        unsafe {
            if layout.size() <= SMALL {
                MiMalloc.alloc_zeroed(layout)
            } else {
                advised(System.alloc_zeroed(layout), layout.size())
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promises are the same, and make the new layout valid. A block that changes its
        // allocator is copied to a new one, as far as both reach, and is freed only if that has worked.
        unsafe {
            match (layout.size() <= SMALL, size <= SMALL) {
                (true, true) => MiMalloc.realloc(block, layout, size),
                (false, false) => advised(System.realloc(block, layout, size), size),
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are the same.
        unsafe {
            if layout.size() <= SMALL {
                MiMalloc.dealloc(block, layout)
            } else {
                System.dealloc(block, layout)
            }
        }
    }
}
