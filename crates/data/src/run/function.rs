//! Calls a pipeline's functions on the backends.

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use regraft_ir::{Attr, Diagnostic, FunctionRef, Module, Name, Result, Target};
use regraft_ops::{Delegate, Interpreter};
use regraft_pass::{Pipeline, Registry};
use regraft_runtime::{Backend, Options, Session};
use regraft_tensor::{Shape, Tensor};
use rustc_hash::FxHashMap;

use super::cursor::{Element, Site, mix};
use super::dataset::Dataset;
use super::facts::{Facts, reachable};
use super::{Run, lock};
use crate::code::bad_step;

/// What a function is put through before it runs. None of them changes a result.
const PASSES: &str = "dce,remove-identities,fold-constants(exact),prune-controls,cse,simplify-splits,simplify,remove-identities,dce";

const SAVE_INSTEAD: &str =
    "the pipeline can still be saved, and run by TensorFlow; docs/ops.md lists the ops that regraft computes";

thread_local! {
    /// The calls that this thread is in, for the delegates in their functions.
    static CALLS: RefCell<Vec<Frame>> = const { RefCell::new(Vec::new()) };
}

struct Frame {
    run: Arc<Run>,
    site: Site,
    /// By node's number, how often it has run.
    uses: FxHashMap<usize, u64>,
}

/// The run of the innermost call, and the site of a node in it, which is another each time that the node runs.
pub(super) fn current_call(node: usize) -> Option<(Arc<Run>, Site)> {
    CALLS.with_borrow_mut(|calls| {
        let Frame { run, site, uses } = calls.last_mut()?;
        let count = uses.entry(node).or_default();
        *count += 1;
        let (entropy, place) = (mix(mix(site.entropy, node as u64), *count), mix(site.place, !(node as u64)));
        Some((run.clone(), Site { entropy, place, ..*site }))
    })
}

pub(super) struct Function {
    name: Name,
    /// With the function's body as its main graph.
    module: Module,
    options: Options,
    pub(super) facts: Facts,
    has_delegates: bool,
    /// A session's interpreter serves one call at a time, so there is one for each thread that has called.
    idle: Mutex<Vec<Arc<Session>>>,
}

impl Function {
    pub(super) fn new(library: &Module, name: &Name, facts: Facts, options: &Options) -> Result<Function> {
        let mut main = library.functions[name].body.clone();
        let mut interface = main.interface().clone();
        for port in &interface.inputs {
            let shapes = main[port.value.node].attrs.get("_output_shapes").and_then(Attr::to::<Vec<Shape>>);
            if let Some([shape]) = shapes.as_deref().filter(|_| !main.ty(port.value).dtype.is_handle()) {
                main.results_mut(port.value.node)[0].shape = shape.clone();
            }
        }
        // TensorFlow runs a function's stateful nodes whether or not its results need them.
        let acts = |node| Delegate::of(node).is_none() && regraft_ops::effects(library, node).is_observable();
        let acting = main
            .nodes()
            .filter(|&(id, node)| acts(node) && node.op != regraft_ir::Node::ARGUMENT && !main.is_pinned(id));
        interface.targets.extend(acting.map(|(node, own)| Target { key: own.name.clone(), node }));
        main.set_interface(interface);

        let callees = main.nodes().flat_map(|(_, node)| library.callees(node)).collect();
        let functions = reachable(library, callees)
            .into_iter()
            .map(|name| (name.clone(), library.functions[name].clone()))
            .collect();
        let mut module = Module::new(main);
        (module.functions, module.versions) = (functions, library.versions.clone());
        Interpreter::new(&module).map_err(|error| match error.code() {
            Interpreter::CANNOT_RUN => {
                let own = Diagnostic::new(error.code(), error.message()).help(SAVE_INSTEAD);
                error.node().into_iter().fold(own, Diagnostic::at_node)
            }
            _ => error,
        })?;
        let module = Pipeline::parse(PASSES, &Registry::linked()?)?.run(module, &mut [])?;
        let has_delegates =
            module.graphs().any(|(_, graph)| graph.nodes().any(|(_, node)| Delegate::of(node).is_some()));
        let mut options = options.clone();
        options.threads = Some(1);
        Ok(Function { name: name.clone(), module, options, facts, has_delegates, idle: Mutex::default() })
    }

    fn session(&self) -> Result<Arc<Session>> {
        let mut idle = lock(&self.idle);
        // One device serves all threads.
        let shares = self.options.backend == Backend::Gpu;
        if let Some(session) = if shares { idle.first().cloned() } else { idle.pop() } {
            return Ok(session);
        }
        let session = Arc::new(Session::unannounced(self.module.clone(), self.options.clone())?);
        idle.extend(shares.then(|| session.clone()));
        Ok(session)
    }
}

/// One of a step's functions, with the tensors that it captures.
#[derive(Clone)]
pub(super) struct Call {
    pub(super) function: Arc<Function>,
    captures: Vec<Tensor>,
    run: Arc<Run>,
}

/// A [`Call`] that has a session to itself.
pub(super) struct Caller<'a> {
    call: &'a Call,
    session: Option<Arc<Session>>,
}

impl Call {
    /// The function that `attr` names, with the operands called `captures`.
    pub(super) fn of(dataset: &Dataset, attr: &str, captures: &str, run: &Arc<Run>) -> Result<Call> {
        let function: &FunctionRef =
            dataset.setting(attr).ok_or_else(|| bad_step(format!("`{attr}` names no function")))?;
        Ok(Call {
            function: run.library().function(&function.name)?,
            captures: dataset.named(captures).into(),
            run: run.clone(),
        })
    }

    pub(super) fn caller(&self) -> Caller<'_> {
        Caller { call: self, session: None }
    }

    pub(super) fn on(&self, arguments: Element, site: Site) -> Result<Element> {
        self.caller().on(arguments, site)
    }

    /// The result of a function that must give one scalar.
    pub(super) fn scalar<T: regraft_tensor::Element>(&self, arguments: Element, site: Site) -> Result<T> {
        one_scalar(&self.on(arguments, site)?)
    }
}

pub(super) fn one_scalar<T: regraft_tensor::Element>(results: &[Tensor]) -> Result<T> {
    match results {
        [only]
            if only.rank() == 0
                && let Ok(values) = only.values::<T>() =>
        {
            Ok(values[0])
        }
        _ => Err(bad_step(format!("expected one scalar of type {}, found {results:?}", T::DTYPE))),
    }
}

impl Caller<'_> {
    pub(super) fn on(&mut self, mut arguments: Element, site: Site) -> Result<Element> {
        let Call { function, captures, run } = self.call;
        let located = |error: Diagnostic| {
            if error.node().is_some() { error.in_function(function.name.clone()) } else { error }
        };
        let session = match &self.session {
            Some(session) => session,
            None => self.session.insert(function.session().map_err(located)?),
        };
        arguments.extend_from_slice(captures);
        if !function.has_delegates {
            return session.run(&arguments).map_err(located);
        }
        CALLS.with_borrow_mut(|calls| {
            calls.push(Frame { run: run.clone(), site, uses: FxHashMap::default() })
        });
        let results = session.run(&arguments);
        CALLS.with_borrow_mut(Vec::pop);
        results.map_err(located)
    }
}

impl Drop for Caller<'_> {
    fn drop(&mut self) {
        let function = &self.call.function;
        if let Some(session) = self.session.take().filter(|_| function.options.backend != Backend::Gpu) {
            lock(&function.idle).push(session);
        }
    }
}
