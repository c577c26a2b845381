//! How far lossy passes have moved a model's outputs.

use std::fmt;

use regraft_ir::{Accuracy, Module, Port, Result, printable};
use regraft_pass::{Observer, Stats, Step};
use regraft_tensor::Tensor;
use serde::Serialize;

use super::inputs::Inputs;
use super::judge::Judge;
use super::reference::{Reference, brief, unrunnable};
use super::{Claims, MAX_REASONS_SHOWN, Omission, VerifyOptions};
use crate::Gap;

/// Watches a run for lossy rewrites, and then measures what they have cost.
pub struct LossMeter(Claims);

/// What lossy passes have done to the outputs. It displays as a line for each.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// What ran both graphs.
    pub ran_on: String,
    /// How many calls of each graph were compared.
    pub calls: usize,
    /// Whether the user gave all the inputs.
    pub given_inputs: bool,
    /// The outputs that were measured.
    pub outputs: Vec<OutputError>,
    /// The outputs of which nothing is known.
    pub omitted: Vec<Omission>,
}

/// How far one output has moved, over all calls.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct OutputError {
    /// Its key.
    pub output: String,
    /// The largest finite magnitude that it had, if it is of floats.
    pub largest: Option<f64>,
    /// The greatest distance between a finite float and what that became.
    pub worst: f64,
    /// The root of the mean square of those distances.
    pub root_mean_square: f64,
    /// How many elements changed by no finite distance: all that changed, unless it is of floats.
    pub changed: usize,
    /// How many elements were compared.
    pub total: usize,
}

impl Observer for LossMeter {
    fn after_pass(&mut self, step: &Step, module: &Module, stats: &Stats) -> Result<()> {
        self.0.after_pass(step, module, stats)
    }
}

impl LossMeter {
    /// Begins to watch what becomes of a module.
    pub fn new(original: &Module) -> LossMeter {
        LossMeter(Claims::about(original))
    }

    /// Runs the model before and after, unless no rewrite was lossy. Only then is the original asked for, so that
    /// other runs need not keep it. What cannot be run is omitted with its reason, and is no error.
    pub fn measure(
        &self,
        original: impl FnOnce() -> Result<Module>,
        result: &Module,
        options: &VerifyOptions,
    ) -> Option<Loss> {
        (self.0.accuracy == Accuracy::Lossy).then(|| {
            let _span = tracing::debug_span!("measure the output error").entered();
            original().and_then(|original| self.compare(&original, result, options)).unwrap_or_else(|error| {
                let omit = |port: &Port| Omission { output: port.key.to_string(), reason: brief(&error) };
                Loss {
                    omitted: result.main.interface().outputs.iter().map(omit).collect(),
                    ..Loss::default()
                }
            })
        })
    }

    fn compare(&self, original: &Module, result: &Module, options: &VerifyOptions) -> Result<Loss> {
        let (judge, inputs) = (Judge::new(options)?, Inputs::new(original, &options.feeds, &self.0.fixed)?);
        let result = with_keys_of(original, result);
        let mut reference = Reference::record(original, &inputs, &judge, options)?;
        reference.omit_blank();
        let keys = &reference.request.outputs;
        let mut outputs: Vec<_> = keys
            .iter()
            .map(|key| OutputError { output: key.to_string(), ..OutputError::default() })
            .collect();
        let (mut omitted, mut calls) = (reference.omissions.clone(), 0);
        for draw in reference.draws.iter().filter(|_| !keys.is_empty()) {
            match reference.run(&result, reference.request.bind(&result.main)?, draw, &judge)? {
                Ok(results) => {
                    for (before, after) in draw.results.iter().zip(&results) {
                        outputs
                            .iter_mut()
                            .zip(before.iter().zip(after))
                            .for_each(|(sum, pair)| sum.add(pair));
                        calls += 1;
                    }
                }
                Err(error) => {
                    let reason = unrunnable("the result", &error);
                    omitted.extend(
                        outputs.drain(..).map(|it| Omission { output: it.output, reason: reason.clone() }),
                    );
                    break;
                }
            }
        }
        Ok(Loss { ran_on: judge.name().into(), calls, given_inputs: inputs.styles() == 1, outputs, omitted })
    }
}

/// An input or an output that has been renamed is still in its place.
fn with_keys_of(original: &Module, result: &Module) -> Module {
    let (old, mut new) = (original.main.interface(), result.main.interface().clone());
    for (old, new) in [(&old.inputs, &mut new.inputs), (&old.outputs, &mut new.outputs)] {
        if old.len() == new.len() {
            let pairs = old.iter().zip(new).filter(|(old, _)| result.main.resolve(&old.key).is_err());
            pairs.for_each(|(old, new)| new.key = old.key.clone());
        }
    }
    let mut result = result.clone();
    result.main.set_interface(new);
    result
}

impl OutputError {
    fn add(&mut self, (before, after): (&Tensor, &Tensor)) {
        let mut squares = self.root_mean_square.powi(2) * self.total as f64;
        let floats = |tensor: &Tensor| tensor.dtype().is_float().then(|| tensor.to_f64s().ok()).flatten();
        match floats(before).zip(floats(after)).filter(|_| before.dims() == after.dims()) {
            Some((before, after)) => {
                let finite = before.iter().map(|value| value.abs()).filter(|size| size.is_finite());
                self.largest = Some(finite.fold(self.largest.unwrap_or(0.0), f64::max));
                for (old, new) in before.into_iter().zip(after) {
                    let distance = (old - new).abs();
                    if distance.is_finite() {
                        (self.worst, squares) = (self.worst.max(distance), squares + distance * distance);
                    } else if old != new && !(old.is_nan() && new.is_nan()) {
                        self.changed += 1;
                    }
                }
            }
            None => match Gap::between(before, after, 0.0) {
                None => {}
                Some(Gap::Values { differing, .. }) => self.changed += differing.min(before.len()),
                Some(_) => self.changed += before.len().max(1),
            },
        }
        self.total += before.len();
        self.root_mean_square = (squares / self.total.max(1) as f64).sqrt();
    }
}

impl fmt::Display for OutputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let OutputError { output, largest, worst, root_mean_square, changed, total } = self;
        write!(f, "`{output}`: ")?;
        match largest {
            _ if *worst == 0.0 && *changed == 0 => write!(f, "no element changed"),
            None => write!(f, "{changed} of {total} elements changed"),
            Some(largest) => {
                write!(f, "off by up to {worst:.2e}")?;
                if *largest > 0.0 {
                    write!(f, ", or {:.3}% of its largest value", 100.0 * worst / largest)?;
                }
                write!(f, "; root mean square {root_mean_square:.2e}")?;
                match changed {
                    0 => Ok(()),
                    _ => write!(
                        f,
                        "; {changed} of {total} elements changed in shape, or to or from NaN or an infinity"
                    ),
                }
            }
        }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Loss { ran_on, calls, given_inputs, outputs, omitted } = self;
        let (plural, inputs) =
            (if *calls == 1 { "" } else { "s" }, if *given_inputs { "the given" } else { "made-up" });
        if outputs.is_empty() {
            writeln!(f, "the output error is NOT known, since the model could not be run:")?;
        } else {
            writeln!(f, "output error in {calls} call{plural} with {inputs} inputs, on {ran_on}:")?;
        }
        outputs.iter().try_for_each(|output| writeln!(f, "  {}", printable(&output.to_string())))?;
        let (shown, rest) = omitted.split_at(omitted.len().min(MAX_REASONS_SHOWN));
        shown.iter().try_for_each(|omission| writeln!(f, "  {}", printable(&omission.to_string())))?;
        if !rest.is_empty() {
            writeln!(f, "  nor were {} more", rest.len())?;
        }
        if !given_inputs {
            writeln!(f, "  to measure it on inputs of your own, pass --feed IN.npz")?;
        }
        Ok(())
    }
}
