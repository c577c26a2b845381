//! Errors become exceptions, and notices warnings, both with the command's text.

use std::fmt::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, Once, PoisonError, TryLockError};
use std::time::Duration;

use pyo3::prelude::*;
use regraft::Diagnostic;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

/// The code of an error that stands for an exception of Python's.
const RAISED: u16 = 850;
pub(crate) const BAD_ARGUMENT: u16 = 851;
pub(crate) const LOST_STATE: u16 = 852;

/// From any thread, until a call returns to Python.
static NOTICES: Mutex<Vec<String>> = Mutex::new(Vec::new());
static HAS_NOTICES: AtomicBool = AtomicBool::new(false);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Collector;

struct Text(String);

impl Visit for Text {
    fn record_debug(&mut self, _: &Field, value: &dyn fmt::Debug) {
        _ = write!(self.0, "{value:?}");
    }
}

impl<S: Subscriber> Layer<S> for Collector {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if event.metadata().target().starts_with("regraft") {
            let mut text = Text(String::new());
            event.record(&mut text);
            lock(&NOTICES).push(regraft::ir::printable(&text.0));
            HAS_NOTICES.store(true, Ordering::Release);
        }
    }
}

/// Not at import, since the command shows its notices itself.
pub(crate) fn collect_notices() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        _ = tracing_subscriber::registry()
            .with(Collector.with_filter(LevelFilter::from_level(Level::WARN)))
            .try_init()
    });
}

/// Gives the notices so far as warnings, and then the outcome.
pub(crate) fn report<T>(py: Python<'_>, outcome: regraft::Result<T>) -> PyResult<T> {
    if HAS_NOTICES.load(Ordering::Relaxed) && HAS_NOTICES.swap(false, Ordering::Acquire) {
        let notices = std::mem::take(&mut *lock(&NOTICES));
        py.import("regraft._errors")?.call_method1("warn", (notices,))?;
    }
    outcome.map_err(|error| exception(py, &error))
}

pub(crate) fn exception(py: Python<'_>, error: &Diagnostic) -> PyErr {
    let arguments = (error.code(), error.to_string(), error.node());
    let made = py.import("regraft._errors").and_then(|errors| errors.call_method1("make", arguments));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

/// An exception on its way through Rust, which knows only that something has failed.
#[derive(Default)]
pub(crate) struct Raised {
    exception: Mutex<Option<PyErr>>,
    is_cancelled: AtomicBool,
    /// Held while Python is called.
    calling: Mutex<()>,
}

impl Raised {
    /// Calls Python from the thread that does the work.
    pub(crate) fn call<T>(&self, work: impl FnOnce(Python<'_>) -> PyResult<T>) -> regraft::Result<T> {
        let _calling = lock(&self.calling);
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(Diagnostic::new(RAISED, "the work has been interrupted"));
        }
        Python::attach(work).map_err(|error| self.hold(error))
    }

    /// Lets no further call begin, and waits for that in progress, or for a second signal. A thread that is still in
    /// Python when the interpreter exits would crash it.
    pub(crate) fn cancel(&self, py: Python<'_>) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        while matches!(self.calling.try_lock(), Err(TryLockError::WouldBlock)) && py.check_signals().is_ok() {
            py.detach(|| std::thread::sleep(Duration::from_millis(1)));
        }
    }

    pub(crate) fn hold(&self, error: PyErr) -> Diagnostic {
        let diagnostic = Diagnostic::new(RAISED, error.to_string());
        *lock(&self.exception) = Some(error);
        diagnostic
    }

    pub(crate) fn take(&self) -> Option<PyErr> {
        lock(&self.exception).take()
    }

    /// Like [`report`], but the exception is raised again, with a note of where Rust was.
    pub(crate) fn report<T>(&self, py: Python<'_>, outcome: regraft::Result<T>) -> PyResult<T> {
        match (outcome, self.take()) {
            (Err(error), Some(raised)) if error.code() == RAISED => {
                report(py, Ok(()))?;
                // Python has notes since 3.11.
                _ = error.node().map(|node| {
                    raised.value(py).call_method1("add_note", (format!("at the node `{node}`"),))
                });
                Err(raised)
            }
            (outcome, _) => report(py, outcome),
        }
    }
}
