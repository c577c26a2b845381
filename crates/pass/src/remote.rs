//! Running one pass in another process, with the same effect as running it here.

use std::cell::RefCell;

use regraft_ir::{Accuracy, Change, Diagnostic, Graph, Module, Name, Result, wire_enum, wire_struct};

use crate::{Context, Manual, Observer, OptionManual, Options, Registry, Scope, Site, Stats};

/// One pass with its options, in a form that can cross.
#[derive(Clone, Debug)]
pub struct Call {
    pass: String,
    /// A TOML document.
    options: String,
}

/// All that a [`Context`] gives to a pass.
#[derive(Debug)]
pub struct Errand {
    /// The module to transform. Its saved values do not cross.
    pub module: Module,
    call: Call,
    target: Option<String>,
    rewrite_limit: Option<usize>,
    scope: Option<Scope>,
}

/// All that a pass did in a [`Context`].
#[derive(Debug)]
pub struct Transcript {
    /// The module that it left.
    pub module: Module,
    changes: usize,
    rewrites: usize,
    accuracy: Accuracy,
    events: Vec<Event>,
}

#[derive(Debug)]
enum Event {
    Rewrote { function: Option<Name>, node: Name, change: Change },
    Skipped { function: Option<Name>, node: Name, reason: String },
    Notice(String),
}

wire_struct!(Manual { text, options });
wire_struct!(OptionManual { name, kind, text });
wire_struct!(Call { pass, options });
wire_struct!(Errand { module, call, target, rewrite_limit, scope });
wire_struct!(Transcript { module, changes, rewrites, accuracy, events });
wire_enum!(Event {
    0 => Rewrote { function, node, change },
    1 => Skipped { function, node, reason },
    2 => Notice(message),
});

impl Call {
    /// Names a pass of the other process.
    pub fn new(pass: &str, options: &Options) -> Call {
        Call { pass: pass.into(), options: options.to_string() }
    }

    /// Checks the options against the pass in `registry`.
    pub fn check(&self, registry: &Registry) -> Result<()> {
        registry.build(&self.pass, self.options()?).map(drop)
    }

    fn options(&self) -> Result<Options> {
        self.options.parse().map_err(|error: toml::de::Error| Diagnostic::new(403, error.message()))
    }
}

impl Errand {
    /// Runs the pass of `registry` that it names.
    pub fn run(self, registry: &Registry) -> Result<Transcript> {
        let Errand { module, call, target, rewrite_limit, scope } = self;
        let pass = registry.build(&call.pass, call.options()?)?;
        let mut recorder = Recorder(Vec::new());
        let observers: &mut [&mut dyn Observer] = &mut [&mut recorder];
        let observers = RefCell::new(observers);
        let mut cx = Context::new(module, target.as_deref(), &observers);
        (cx.pass, cx.rewrite_limit, cx.scope) = (&call.pass, rewrite_limit, scope.as_ref());
        cx.run_within_limit(&*pass)?;
        let Context { module, stats: Stats { changes, rewrites, accuracy, .. }, .. } = cx;
        Ok(Transcript { module, changes, rewrites, accuracy, events: recorder.0 })
    }
}

impl Context<'_> {
    /// What another process needs to run `call` in place of the current pass.
    pub fn errand(&self, call: &Call) -> Errand {
        Errand {
            module: self.module.clone(),
            call: call.clone(),
            target: self.target().map(Into::into),
            rewrite_limit: self.rewrites_left(),
            scope: self.scope.cloned(),
        }
    }

    /// Takes over what the other process did. Observers see each rewrite in the graph as the pass left it.
    pub fn accept(&mut self, transcript: Transcript) {
        let Transcript { module, changes, rewrites, accuracy, events } = transcript;
        self.adopt(module, &Stats { changes, rewrites, accuracy, ..Stats::default() });
        events.into_iter().for_each(|event| self.replay(event));
    }

    fn replay(&self, event: Event) {
        let pass = self.pass;
        match event {
            Event::Notice(message) => self.notice(message),
            Event::Skipped { function, node, reason } => {
                let site = Site { pass, function: function.as_ref(), node: &node };
                tracing::trace!(%node, %reason, "skipped");
                self.observers.each(&mut |observer| observer.skipped(site, &reason));
            }
            Event::Rewrote { function, node, mut change } => {
                let (site, gone) =
                    (Site { pass, function: function.as_ref(), node: &node }, Graph::default());
                let body = |name| self.module.functions.get(name).map_or(&gone, |function| &function.body);
                let graph = site.function.map_or(&self.module.main, body);
                tracing::trace!(%node, added = change.added.len(), removed = change.removed.len(), "rewrote");
                change.added.retain(|&id| graph.get(id).is_some());
                self.observers.each(&mut |observer| observer.rewrote(site, graph, &change));
            }
        }
    }
}

struct Recorder(Vec<Event>);

impl Observer for Recorder {
    fn rewrote(&mut self, site: Site<'_>, _: &Graph, change: &Change) {
        let (function, node) = (site.function.cloned(), site.node.clone());
        self.0.push(Event::Rewrote { function, node, change: change.clone() });
    }

    fn skipped(&mut self, site: Site<'_>, reason: &str) {
        let (function, node) = (site.function.cloned(), site.node.clone());
        self.0.push(Event::Skipped { function, node, reason: reason.into() });
    }

    fn notice(&mut self, _: &str, message: &str) {
        self.0.push(Event::Notice(message.into()));
    }
}
