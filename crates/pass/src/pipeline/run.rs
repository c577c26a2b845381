use std::cell::RefCell;
use std::time::Instant;

use regraft_ir::{Diagnostic, Module, Result};

use super::{Pipeline, Stage, Step};
use crate::{Context, Observer, Stats};

impl Pipeline {
    /// Transforms a module whose interface is set. A failure gives nothing back, so no one can use half a result.
    pub fn run(&self, module: Module, observers: &mut [&mut dyn Observer]) -> Result<Module> {
        self.run_limited(module, None, observers)
    }

    /// Like [`Pipeline::run`], but each pass stops after its first `limit` rewrites, as [`Stats::rewrites`] counts
    /// them. That finds the one rewrite that is to blame. A pass that is stopped may leave its work half done.
    pub fn run_limited(
        &self,
        module: Module,
        limit: Option<usize>,
        observers: &mut [&mut dyn Observer],
    ) -> Result<Module> {
        let observers = RefCell::new(observers);
        let mut cx = Context::new(module, self.target(), &observers);
        cx.rewrite_limit = limit;
        match self.stages.iter().try_for_each(|stage| stage.run(&mut cx).map(drop)) {
            Ok(()) => Ok(cx.module),
            Err(error) => Err(cx.module.locate(error)),
        }
    }

    /// A pipeline that runs just one of this one's steps, as this one would.
    pub fn only(&self, step: &Step) -> Pipeline {
        Pipeline { stages: vec![Stage::Once(step.clone())], ..self.clone() }
    }
}

impl Stage {
    /// Returns the last step that changed something.
    fn run<'a>(&'a self, cx: &mut Context<'a>) -> Result<Option<&'a Step>> {
        let (stages, max_rounds) = match self {
            Stage::Once(step) => return Ok(step.run(cx)?.then_some(step)),
            Stage::Repeat { stages, max_rounds } => (stages, *max_rounds),
        };
        // The module is stable once every stage in a row has left it alone, wherever in a round that is.
        let (mut quiet, mut last_change, mut restless) = (0, None, Vec::new());
        for (turn, stage) in stages.iter().cycle().enumerate() {
            let round = turn / stages.len();
            if quiet == stages.len() {
                break;
            }
            if round > max_rounds {
                return Err(Diagnostic::new(
                    408,
                    format!("a repeat is not stable after {max_rounds} rounds"),
                )
                .note(format!("still changing the model: {}", restless.join(", ")))
                .help("look for passes that undo each other, or raise `max-rounds`"));
            }
            quiet += 1;
            if let Some(step) = stage.run(cx)? {
                (quiet, last_change) = (0, Some(step));
                restless.extend((round == max_rounds).then(|| step.to_string()));
            }
        }
        Ok(last_change)
    }
}

impl Step {
    /// Returns whether the module changed.
    fn run<'a>(&'a self, cx: &mut Context<'a>) -> Result<bool> {
        let size = |module: &Module| module.graphs().map(|(_, graph)| graph.len() as isize).sum::<isize>();
        cx.observers.try_each(&|observer| observer.before_pass(self, &cx.module))?;
        (cx.pass, cx.stats) = (&self.name, Stats::default());
        let (size_before, start) = (size(&cx.module), Instant::now());
        cx.scope = Some(&self.scope).filter(|scope| scope.is_limited());
        // A pass that is stopped at a limit leaves its work half done, and is not to be judged by it.
        let before = (cx.scope.is_some() && cx.rewrite_limit.is_none()).then(|| cx.module.clone());
        let mut result =
            tracing::info_span!("pass", name = self.name).in_scope(|| cx.run_within_limit(&*self.pass));
        if let Some(before) = before.filter(|_| result.is_ok() && cx.stats.changes > 0) {
            result = self.scope.review(&before, &cx.module);
        }
        if let Err(error) = result {
            let error = error.note(format!("requested by pass {self}"));
            cx.observers.each(&mut |observer| observer.pass_failed(self, &error));
            return Err(error);
        }
        let stats = Stats { growth: size(&cx.module) - size_before, time: start.elapsed(), ..cx.stats };
        tracing::debug!(pass = self.name, stats.changes, stats.growth, "finished");
        cx.observers.try_each(&|observer| observer.after_pass(self, &cx.module, &stats))?;
        Ok(stats.changes > 0)
    }
}
