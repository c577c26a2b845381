//! The sessions of one model: one for each way in which it is called, but only one at a time that holds its state.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use regraft::{Backend, Changes, Diagnostic, Module, Named, Options, Session, Tensor};

use crate::arrays::{Memory, to_array, to_tensor};
use crate::errors::{LOST_STATE, lock, report};
use crate::fork::Local;
use crate::work::{at_length, briefly, patiently};

/// A call that takes longer than this is worth a thread of its own, so that Ctrl-C need not wait for it.
const SHORT: Duration = Duration::from_millis(20);

/// Each has its own packed weights.
const MOST_SESSIONS: usize = 4;

pub(crate) struct Calls {
    module: Arc<Module>,
    /// Whether a call may change a variable or a table.
    pub(crate) has_state: bool,
    pub(crate) is_random: bool,
    may_loop: bool,
    /// The latest last. It is locked only with the GIL held, so no fork finds it locked.
    sessions: Mutex<Vec<Arc<Caller>>>,
    /// What the first session starts with.
    restored: Mutex<Changes>,
}

struct Caller {
    session: Local<Session>,
    options: Options,
    /// The keys of the feeds, in the order of the session's inputs.
    keys: Vec<Py<PyString>>,
    /// The training flags, which follow them.
    flags: Vec<Tensor>,
    outputs: Vec<Py<PyString>>,
    /// The size of the inputs up to which a call is expected to be short.
    short_bytes: AtomicUsize,
}

pub(crate) fn options(backend: &str, threads: Option<usize>, fallback: bool) -> PyResult<Options> {
    let backend = match backend {
        "cpu" => Backend::Cpu,
        "interp" => Backend::Interp,
        "gpu" => Backend::Gpu,
        _ => {
            return Err(PyValueError::new_err(format!(
                "the backend must be 'cpu', 'interp' or 'gpu', not '{backend}'"
            )));
        }
    };
    if threads == Some(0) {
        return Err(PyValueError::new_err("there must be at least one thread"));
    }
    let mut options = Options::new(backend);
    (options.threads, options.fallback) = (threads, fallback);
    Ok(options)
}

impl Calls {
    pub(crate) fn new(module: Arc<Module>) -> Calls {
        let (graph, needed) = (&module.main, module.main.needed_by_call());
        let called = || graph.nodes().filter(|(id, _)| needed[id.index()]).map(|(_, node)| node);
        let has_state = called().any(|node| regraft_ops::effects(&module, node).writes);
        let is_random = called().any(|node| regraft_ops::effects(&module, node).random);
        let may_loop =
            module.graphs().any(|(_, graph)| graph.ops().any(|op| op.ends_with("While") || op == "LoopCond"));
        Calls {
            has_state,
            is_random,
            may_loop,
            sessions: Mutex::default(),
            restored: Mutex::default(),
            module,
        }
    }

    /// The variables and tables that calls have changed.
    pub(crate) fn state(&self, py: Python<'_>) -> PyResult<Changes> {
        let latest = lock(&self.sessions).last().filter(|_| self.has_state).cloned();
        match latest {
            Some(caller) if caller.session.is_inherited() && caller.session.is_busy() => {
                let error =
                    Diagnostic::new(LOST_STATE, "the process was forked while a call was changing the model");
                report(py, Err(error.help("fork between calls, or start the process with `spawn`")))
            }
            Some(caller) => briefly(py, || caller.session.changes()),
            None => Ok(lock(&self.restored).clone()),
        }
    }

    pub(crate) fn restore(&self, state: Changes) {
        *lock(&self.restored) = state;
        lock(&self.sessions).clear();
    }

    pub(crate) fn run<'py>(
        &self,
        feeds: &Bound<'py, PyDict>,
        options: Options,
    ) -> PyResult<Bound<'py, PyDict>> {
        let py = feeds.py();
        let known = lock(&self.sessions).clone();
        let caller = match known.into_iter().rfind(|caller| caller.serves(feeds, &options)) {
            Some(caller) => caller,
            None => self.start(feeds, options)?,
        };
        let inputs = caller.inputs(feeds, if self.has_state { Memory::Copied } else { Memory::Lent })?;
        let bytes = 1 + inputs.iter().map(Tensor::stored_bytes).sum::<usize>();
        let timed = move |caller: &Caller, stop: &AtomicBool| {
            let (start, outputs) = (Instant::now(), caller.session.run_until(&inputs, stop));
            let is_short = start.elapsed() < SHORT && outputs.is_ok();
            caller.short_bytes.store(if is_short { bytes.saturating_mul(4) } else { 0 }, Ordering::Relaxed);
            outputs
        };
        let outputs = if !self.may_loop && bytes <= caller.short_bytes.load(Ordering::Relaxed) {
            py.detach(|| timed(&caller, &AtomicBool::new(false)))
        } else {
            let stop = Arc::new(AtomicBool::new(false));
            let (own, seen) = (caller.clone(), stop.clone());
            patiently(py, move || timed(&own, &seen), || stop.store(true, Ordering::Relaxed))?
        };
        let results = PyDict::new(py);
        for (key, tensor) in caller.outputs.iter().zip(report(py, outputs)?) {
            results.set_item(key, to_array(py, tensor)?)?;
        }
        Ok(results)
    }

    fn start(&self, feeds: &Bound<'_, PyDict>, options: Options) -> PyResult<Arc<Caller>> {
        let (py, graph) = (feeds.py(), &self.module.main);
        let keys = feeds
            .keys()
            .iter()
            .map(|key| Ok(key.cast_into::<PyString>()?.unbind()))
            .collect::<PyResult<Vec<_>>>()?;
        let named = feeds.iter().map(|(key, value)| {
            let key: String = key.extract()?;
            let port = graph.interface().inputs.iter().find(|port| port.key == key).map(|port| port.value);
            let wanted = port.or_else(|| graph.resolve(&key).ok()).map(|value| graph.ty(value).dtype);
            Ok((key, to_tensor(&value, wanted, Memory::Lent)?))
        });
        let (named, state): (Named, _) = (named.collect::<PyResult<_>>()?, self.state(py)?);
        let (module, own) = (self.module.clone(), options.clone());
        let (session, flags) = at_length(py, move || {
            let (mut module, count) = (Module::clone(&module), named.len());
            let flags = regraft::bind_feeds(&mut module, named)?.split_off(count);
            let session = Session::new(module, own)?;
            session.apply(&state).map(|()| (session, flags))
        })?;
        let outputs =
            graph.interface().outputs.iter().map(|port| PyString::intern(py, &port.key).unbind()).collect();
        let caller = Arc::new(Caller {
            session: Local::new(session),
            options,
            keys,
            flags,
            outputs,
            short_bytes: 0.into(),
        });

        // Another thread may have started one meanwhile. Those that share state take turns in Python.
        let known = lock(&self.sessions).clone();
        if let Some(other) = known.iter().rfind(|other| other.serves(feeds, &caller.options)) {
            return Ok(other.clone());
        }
        let kept = known
            .iter()
            .rev()
            .filter(|other| !self.has_state && !other.session.is_inherited())
            .take(MOST_SESSIONS - 1);
        let mut sessions: Vec<_> = [&caller].into_iter().chain(kept).cloned().collect();
        sessions.reverse();
        *lock(&self.sessions) = sessions;
        Ok(caller)
    }
}

impl Caller {
    fn serves(&self, feeds: &Bound<'_, PyDict>, options: &Options) -> bool {
        let has_keys = || {
            self.keys.len() == feeds.len() && self.keys.iter().all(|key| feeds.contains(key).unwrap_or(false))
        };
        self.options == *options && !self.session.is_inherited() && has_keys()
    }

    fn inputs(&self, feeds: &Bound<'_, PyDict>, memory: Memory) -> PyResult<Vec<Tensor>> {
        let (py, module) = (feeds.py(), self.session.module());
        let input = |(key, port): (&Py<PyString>, &regraft::ir::Port)| {
            let ty = module.main.ty(port.value);
            match to_tensor(&feeds.as_any().get_item(key)?, Some(ty.dtype), memory)? {
                tensor if tensor.dtype() == ty.dtype && ty.shape.admits(tensor.dims()) => Ok(tensor),
                tensor => report(py, regraft::fit_feed(module, port, tensor)),
            }
        };
        self.keys
            .iter()
            .zip(&module.main.interface().inputs)
            .map(input)
            .chain(self.flags.iter().cloned().map(Ok))
            .collect()
    }
}
