//! A child of `fork` has its parent's memory, but none of its threads.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, TryLockError};

use pyo3::prelude::*;
use regraft::data::WorkersHeld;
use regraft::{Diagnostic, Result};

use crate::errors::LOST_STATE;

/// How many forks lie between this process and the one that imported the package.
static GENERATION: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static HELD: RefCell<Option<WorkersHeld>> = const { RefCell::new(None) };
}

/// Lets the workers of pipelines finish what they have begun, since the child would wait for that forever.
#[pyfunction]
pub(crate) fn before_fork(py: Python<'_>) {
    py.detach(|| HELD.set(Some(WorkersHeld::acquire())));
}

#[pyfunction]
pub(crate) fn after_fork(is_child: bool) {
    GENERATION.fetch_add(is_child.into(), Ordering::Relaxed);
    HELD.take();
}

/// What has threads or a device, and so is of use only in the process that made it. Another never drops it.
pub(crate) struct Local<T> {
    value: Option<T>,
    generation: u32,
}

impl<T> Local<T> {
    pub(crate) fn new(value: T) -> Local<T> {
        Local { value: Some(value), generation: GENERATION.load(Ordering::Relaxed) }
    }

    pub(crate) fn is_inherited(&self) -> bool {
        self.generation != GENERATION.load(Ordering::Relaxed)
    }
}

impl<T> std::ops::Deref for Local<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only dropping takes it")
    }
}

impl<T> Drop for Local<T> {
    fn drop(&mut self) {
        if self.is_inherited() {
            std::mem::forget(self.value.take());
        }
    }
}

/// What a child can go on with, unless another thread was using it at the fork.
pub(crate) struct Inheritable<T> {
    value: Mutex<T>,
    /// That of the last process to have used it.
    generation: AtomicU32,
}

impl<T> Inheritable<T> {
    pub(crate) fn new(value: T) -> Inheritable<T> {
        Inheritable { value: value.into(), generation: GENERATION.load(Ordering::Relaxed).into() }
    }

    /// Call it with the GIL held.
    pub(crate) fn get(&self) -> Result<&Mutex<T>> {
        let now = GENERATION.load(Ordering::Relaxed);
        if self.generation.load(Ordering::Relaxed) != now {
            if let Err(TryLockError::WouldBlock) = self.value.try_lock() {
                let error = Diagnostic::new(
                    LOST_STATE,
                    "the process was forked while another thread was using the iterator",
                );
                return Err(error.help("start a new iterator in the child, or fork between elements"));
            }
            self.generation.store(now, Ordering::Relaxed);
        }
        Ok(&self.value)
    }
}
