//! Runs Rust without the GIL, in a way that lets Ctrl-C in.

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::errors::{collect_notices, lock, report};

/// How often a wait looks for signals.
pub(crate) const PATIENCE: Duration = Duration::from_millis(50);

/// The main thread's usual size: the interpreter calls nested functions on the stack.
const STACK_BYTES: usize = 8 << 20;

/// For work that is short, or must not be left half done. A signal is seen after it.
pub(crate) fn briefly<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> regraft::Result<T> + Send,
) -> PyResult<T> {
    collect_notices();
    let outcome = py.detach(work);
    report(py, outcome)
}

/// Waits for `work` on another thread. After a signal it calls `interrupt` and raises; the work is left to end by itself.
pub(crate) fn patiently<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send + 'static,
    interrupt: impl FnOnce(),
) -> PyResult<T> {
    collect_notices();
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new()
        .name("regraft-call".into())
        .stack_size(STACK_BYTES)
        .spawn(move || _ = sender.send(work()))?;
    let receiver = Mutex::new(receiver);
    loop {
        match py.detach(|| lock(&receiver).recv_timeout(PATIENCE)) {
            Ok(outcome) => return Ok(outcome),
            Err(RecvTimeoutError::Disconnected) => {
                return Err(PyRuntimeError::new_err(
                    "regraft has panicked, which is a bug; please report it",
                ));
            }
            Err(RecvTimeoutError::Timeout) if let Err(signal) = py.check_signals() => {
                interrupt();
                return Err(signal);
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
    }
}

/// [`patiently`], for work that has nothing to interrupt and may be refused.
pub(crate) fn at_length<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> regraft::Result<T> + Send + 'static,
) -> PyResult<T> {
    report(py, patiently(py, work, || ())?)
}
