//! Runs a model before and after a pipeline, and traces any difference to its cause.

mod blame;
mod confine;
mod inputs;
mod judge;
mod loss;
mod reference;
mod state;
mod tensorflow;
mod verdict;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use regraft_ir::{Accuracy, Diagnostic, Module, Name, Result};
use regraft_ops::Interpreter;
use regraft_pass::{Observer, Pipeline, Stats, Step, is_variable};
use regraft_tensor::{DType, Tensor};

use self::blame::Search;
use self::inputs::Inputs;
use self::judge::Judge;
pub use self::loss::{Loss, LossMeter, OutputError};
use self::reference::{Draw, Fault, Reference, brief};
pub use self::verdict::{Omission, Verdict};
use crate::{Gap, Named, Optimizer, code};

/// So many reasons are given for the outputs that were left out.
const MAX_REASONS_SHOWN: usize = 5;

/// How to compare a model with what a pipeline makes of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifyOptions {
    /// Values for some or all of the inputs. The rest are made up.
    pub feeds: Named,
    /// How many sets of inputs to make up.
    pub draws: NonZeroUsize,
    /// Decides the made-up inputs, and the numbers that unseeded random ops draw.
    pub seed: u32,
    /// How far floats may be off, as a share of their tensor's largest value.
    /// The default follows the accuracy that the rewrites declare.
    pub tolerance: Option<f64>,
    /// A Python whose TensorFlow runs the graphs, in place of regraft's interpreter.
    pub python: Option<PathBuf>,
}

impl Default for VerifyOptions {
    fn default() -> Self {
        let draws = const { NonZeroUsize::new(4).unwrap() };
        VerifyOptions { feeds: Named::new(), draws, seed: 0, tolerance: None, python: None }
    }
}

#[derive(Clone, Copy)]
struct Tolerance {
    accuracy: Accuracy,
    chosen: Option<f64>,
}

impl Tolerance {
    fn share(self, dtype: DType) -> f64 {
        self.chosen.unwrap_or(match (self.accuracy, dtype) {
            (Accuracy::Exact, _) => 0.0,
            (Accuracy::Lossy, _) | (_, DType::BF16) => 5e-2,
            (Accuracy::Rounding, DType::F16) => 1e-2,
            (Accuracy::Rounding, _) => 1e-4,
        })
    }

    fn gap(self, before: &Tensor, after: &Tensor) -> Option<Gap> {
        Gap::between(before, after, self.share(before.dtype()))
    }
}

/// Collects what the passes say of their own work.
#[derive(Default)]
struct Claims {
    accuracy: Accuracy,
    /// The boolean placeholders of the original.
    switches: Vec<Name>,
    fixed: BTreeMap<Name, bool>,
}

impl Claims {
    fn about(original: &Module) -> Claims {
        let placeholders =
            original.main.nodes_of(|op| op.starts_with("Placeholder")).map(|id| &original.main[id]);
        let switches = placeholders.filter(|node| node.results.iter().any(|ty| ty.dtype == DType::Bool));
        Claims { switches: switches.map(|node| node.name.clone()).collect(), ..Claims::default() }
    }
}

impl Observer for Claims {
    fn after_pass(&mut self, _: &Step, module: &Module, stats: &Stats) -> Result<()> {
        self.accuracy = self.accuracy.max(stats.accuracy);
        for name in &self.switches {
            let value = module.main.find(name).and_then(|id| module.main.constant(id.result(0)));
            if let Some(Ok(value)) = value.filter(|value| value.rank() == 0).map(Tensor::values::<bool>) {
                self.fixed.entry(name.clone()).or_insert(value[0]);
            }
        }
        Ok(())
    }
}

impl Optimizer {
    /// Like [`Optimizer::run`], and then runs the model before and after.
    ///
    /// Fails if an output differs, naming the pass, the rewrite and the first tensor that differs; and if no
    /// output could be compared. Where only some could, the [`Verdict`] lists the others.
    pub fn run_verified(
        &self,
        original: Module,
        options: &VerifyOptions,
        observers: &mut [&mut dyn Observer],
    ) -> Result<(Module, Verdict)> {
        let (judge, mut claims) = (Judge::new(options)?, Claims::about(&original));
        let mut all: Vec<&mut dyn Observer> = vec![&mut claims];
        all.extend(observers.iter_mut().map(|observer| &mut **observer as &mut dyn Observer));
        let result = self.run(original.clone(), &mut all)?;

        let _span = tracing::debug_span!("compare results").entered();
        let trial = Trial {
            original: &original,
            result: &result,
            pipeline: &self.pipeline_for(&original)?,
            options,
            claims,
        };
        let verdict = trial.verdict(&judge).map_err(|error| original.locate(error))?;
        Ok((result, verdict))
    }
}

struct Trial<'a> {
    original: &'a Module,
    result: &'a Module,
    pipeline: &'a Pipeline,
    options: &'a VerifyOptions,
    claims: Claims,
}

impl Trial<'_> {
    fn verdict(&self, judge: &Judge) -> Result<Verdict> {
        let inputs = Inputs::new(self.original, &self.options.feeds, &self.claims.fixed)?;
        let mut tolerance = Tolerance { accuracy: self.claims.accuracy, chosen: self.options.tolerance };
        let (mut reference, mut witness) =
            (Reference::record(self.original, &inputs, judge, self.options)?, judge);
        // A TensorFlow that the model is retargeted for may well be one that cannot run the original.
        if !reference.omissions.is_empty() && matches!(judge, Judge::TensorFlow(_)) {
            let interpreted = Reference::record(self.original, &inputs, &Judge::Interpreter, self.options)?;
            if interpreted.request.outputs.len() > reference.request.outputs.len() {
                (reference, witness) = (interpreted, &Judge::Interpreter);
                tolerance.accuracy = tolerance.accuracy.max(Accuracy::Rounding);
            }
        }

        let mut found = self.first_fault(&reference, judge, tolerance)?;
        if matches!(&found, Some((_, Fault::Fails(error))) if error.code() == Interpreter::CANNOT_RUN) {
            reference.omit_beyond_interpreter(self.result)?;
            found = self.first_fault(&reference, judge, tolerance)?;
        }
        if let Some((draw, fault)) = found {
            let draw = &reference.draws[draw];
            let error = describe(&fault, draw, &inputs, [witness, judge], tolerance);
            let search = Search { reference: &reference, draw, fault: &fault, judge: witness, tolerance };
            return Err(search.explain(self.original, self.pipeline, &error)?.unwrap_or_else(|| {
                error
                    .note(format!(
                        "no pass is named, since on {} no step's result shows this",
                        witness.name()
                    ))
                    .help("a TensorFlow that runs both graphs can tell more; for an older one, pass --target")
            }));
        }

        reference.omit_blank();
        if reference.request.outputs.is_empty() {
            return Err(self.nothing_compared(&reference.omissions));
        }
        let (graph, needed) = (&self.original.main, self.original.main.needed_by_call());
        let has_variables = graph.nodes().any(|(id, node)| needed[id.index()] && is_variable(node));
        Ok(Verdict {
            made_up_weights: has_variables && self.original.saved.is_none(),
            original_ran_on: witness.name().into(),
            result_ran_on: judge.name().into(),
            compared: reference.request.outputs.iter().map(Name::to_string).collect(),
            calls: reference.draws.iter().map(|draw| draw.calls.len()).sum(),
            omitted: reference.omissions,
            tolerance: tolerance.share(DType::F32),
            fixed_flags: self.claims.fixed.iter().map(|(name, &value)| (name.to_string(), value)).collect(),
        })
    }

    /// With the position of its draw.
    fn first_fault(
        &self,
        reference: &Reference<'_>,
        judge: &Judge,
        tolerance: Tolerance,
    ) -> Result<Option<(usize, Fault)>> {
        for (position, draw) in reference.draws.iter().enumerate() {
            if let Some(fault) = reference.fault(self.result, draw, judge, tolerance)? {
                return Ok(Some((position, fault)));
            }
        }
        Ok(None)
    }

    fn nothing_compared(&self, omissions: &[Omission]) -> Diagnostic {
        let mut error =
            Diagnostic::new(code::NOTHING_COMPARED, "cannot verify the result: no output could be compared");
        for omission in omissions.iter().take(MAX_REASONS_SHOWN) {
            error = error.note(omission.to_string());
        }
        if omissions.is_empty() {
            return error.help("the model only runs nodes for their effects; add a tensor to --outputs");
        }
        if self.options.feeds.is_empty() {
            error = error.help("if the model needs particular inputs, give them with --feed IN.npz");
        }
        let python =
            "for ops that regraft cannot compute, let your TensorFlow judge with --verify-with PYTHON";
        error.maybe_help(self.options.python.is_none().then(|| python.into()))
    }
}

fn describe(
    fault: &Fault,
    draw: &Draw,
    inputs: &Inputs,
    judges: [&Judge; 2],
    tolerance: Tolerance,
) -> Diagnostic {
    let (mut error, call) = match fault {
        Fault::Fails(cause) => {
            let error =
                Diagnostic::new(code::RESULTS_DIFFER, "the result does not run, though the original does");
            (error.note(brief(cause)), 0)
        }
        Fault::Differs { output, call, gap } => {
            let error = Diagnostic::new(
                code::RESULTS_DIFFER,
                format!("the result differs from the original at `{output}`"),
            );
            let allowed = match tolerance.share(DType::F32) {
                0.0 => "the same bits were expected".into(),
                share => {
                    format!("floats may be off by {share:e} of the largest value; --tolerance changes that")
                }
            };
            (error.note(gap.to_string()).note(allowed), *call)
        }
    };
    let [first, second] = judges.map(Judge::name);
    let mut setting = if first == second {
        format!("both ran on {first}")
    } else {
        format!("the original ran on {first}, the result on {second}")
    };
    if !draw.calls[call].is_empty() {
        setting += &format!(", fed {}", inputs.describe(&draw.calls[call]));
    }
    if call > 0 {
        error = error.note(format!("this is call {}; the calls before it agreed", call + 1));
    }
    error.note(setting)
}
