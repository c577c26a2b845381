//! Runs one graph in four ways, and compares the results.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::Result;
use regraft::ir::Accuracy;
use regraft::pass::{Registry, Summary, is_blank};
use regraft::prelude::ops::Interpreter;
use regraft::{Module, Optimizer, Tensor};
use regraft_testkit::random::{Precision, Sample};

use super::Args;
use crate::one_line;
use crate::tensorflow::{Outcome, TensorFlow};
use crate::trial::Fault;

/// The second call shows what the first did to variables and to random numbers.
const CALLS: usize = 2;

pub(super) enum Verdict {
    Same,
    /// It does not count: the kind of reason, and the details.
    Dismissed(&'static str, String),
    /// The kind of fault, and the details.
    Wrong(&'static str, String),
}

pub(super) struct Hearing {
    pub(super) verdict: Verdict,
    pub(super) original: Option<Module>,
    pub(super) summary: Summary,
}

impl Hearing {
    pub(super) fn is_exact(&self) -> bool {
        self.summary.passes.iter().all(|(_, stats)| stats.accuracy == Accuracy::Exact)
    }
}

pub(super) struct Court {
    optimizer: Optimizer,
    today: TensorFlow,
    /// Where the results run, if not on today's release.
    target: Option<TensorFlow>,
}

impl Court {
    pub(super) fn new(args: &Args) -> Result<Court> {
        Ok(Court {
            optimizer: Optimizer::new(&args.recipe(), Registry::linked()?)?,
            today: TensorFlow::today()?,
            target: args.target.map(TensorFlow::new).transpose()?,
        })
    }

    pub(super) fn hear(&mut self, sample: &Sample) -> Result<Hearing> {
        let mut hearing = Hearing { verdict: Verdict::Same, original: None, summary: Summary::default() };
        let verdict = catch_unwind(AssertUnwindSafe(|| self.judge(sample, &mut hearing)));
        hearing.verdict = verdict.unwrap_or_else(|_| Ok(Verdict::Wrong("regraft panics", String::new())))?;
        Ok(hearing)
    }

    fn judge(&mut self, sample: &Sample, hearing: &mut Hearing) -> Result<Verdict> {
        let wrong = |charge, why: String| Ok(Verdict::Wrong(charge, one_line(&why)));
        let (original, inputs) = match sample.module() {
            Ok(module) => (module, sample.inputs()),
            Err(error) => return wrong("the graph does not parse", error.to_string()),
        };
        hearing.original = Some(original.clone());
        let before = match values(self.today.run(&original, &inputs, CALLS)?) {
            Ok(before) if before.iter().all(is_blank) => {
                return Ok(Verdict::Dismissed("no values", String::new()));
            }
            Ok(before) => before,
            Err(fault) => return Ok(Verdict::Dismissed("rejected by TensorFlow", fault.to_string())),
        };
        // Precisions are known for the first call.
        let within = |least: Precision, found: &[Tensor]| {
            let mut outputs = sample.outputs().iter().zip(found.iter().zip(&before));
            outputs.try_for_each(|((name, precision), (found, expected))| {
                precision.or(least).compare(found, expected).map_err(|how| format!("{name}: {how}"))
            })
        };
        if let Err(why) = interpret(&original, &inputs).and_then(|found| within(Precision::Exact, &found)) {
            return wrong("the interpreter differs on the original", why);
        }

        let result = match self.optimizer.run(original, &mut [&mut hearing.summary]) {
            Ok(result) => result,
            // A variable may not be fit to freeze, and a target may lack an op.
            Err(error) if error.code() / 100 == 5 || error.code() / 100 == 2 && self.target.is_some() => {
                return Ok(Verdict::Dismissed("refused", one_line(&error.to_string())));
            }
            Err(error) => return wrong("the pipeline fails", error.to_string()),
        };
        let keys = result.main.interface().inputs.iter().map(|port| &port.key);
        let original = hearing.original.iter().flat_map(|module| &module.main.interface().inputs);
        if !keys.eq(original.map(|port| &port.key)) {
            return wrong("the inputs are not those of the original", String::new());
        }
        let is_old = self.target.is_some();
        // As in the sweep, the sign of a zero does not count on an old release.
        let least = if is_old { Precision::Signless } else { Precision::Exact };
        let release = self.target.as_mut().unwrap_or(&mut self.today);
        let compared = values(release.run(&result, &inputs, CALLS)?).and_then(|after| {
            let compared = match (after.len() == before.len(), hearing.is_exact() && !is_old) {
                (false, _) => Err("the outputs are not those of the original".into()),
                (true, false) => within(least, &after),
                (true, true) => {
                    after.iter().zip(&before).enumerate().try_for_each(|(at, (after, before))| {
                        let output = at % sample.outputs().len();
                        let compared = sample.repeatability(output).compare(after, before);
                        compared.map_err(|how| format!("{}: {how}", sample.outputs()[output].0))
                    })
                }
            };
            compared.map_err(Fault::Differs)
        });
        match compared {
            Ok(()) => {}
            Err(fault) if is_old && crate::sweep::foretell(&hearing.summary.notices, &fault) => {
                return Ok(Verdict::Dismissed("failed after a notice", fault.to_string()));
            }
            Err(Fault::Differs(how)) => return wrong("the result differs on TensorFlow", how),
            Err(fault) => return wrong("the result does not run on TensorFlow", fault.to_string()),
        }
        match interpret(&result, &inputs).and_then(|found| within(least, &found)) {
            Ok(()) => Ok(Verdict::Same),
            Err(why) => wrong("the interpreter differs on the result", why),
        }
    }
}

fn values(outcome: Outcome) -> Result<Vec<Tensor>, Fault> {
    match outcome {
        Outcome::Gives(values) => Ok(values),
        Outcome::Unloadable(why) | Outcome::Rejects(why) => Err(Fault::Rejects(why)),
        Outcome::Aborts => Err(Fault::Aborts),
    }
}

fn interpret(module: &Module, inputs: &[Tensor]) -> Result<Vec<Tensor>, String> {
    let outputs = Interpreter::new(module).and_then(|mut interpreter| {
        interpreter.limit_iterations(1000);
        interpreter.run(inputs)
    });
    outputs.map_err(|error| error.to_string())
}
