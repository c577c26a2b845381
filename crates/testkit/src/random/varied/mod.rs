//! Random graphs of many ops, types and shapes, which lean toward what optimizers match and nearly match.
//!
//! A graph is made together with its inputs, and each node is evaluated as it is added. So a step sees the sizes and
//! the elements of its operands, and is taken back if its result would be unspecified or at the mercy of rounding.

mod algebra;
mod draw;
mod flow;
mod frames;
mod indexing;
mod layers;
mod layout;
mod precision;
mod sample;
#[cfg(test)]
mod tests;
mod writer;

use proptest::collection::vec;
use proptest::prelude::*;

pub use self::precision::Precision;
pub use self::sample::Sample;
use self::writer::{Mode, Val, Writer};

/// Builds on a value, or declines.
type Step = fn(&mut Writer, &Val) -> Option<Val>;

/// Each with its weight.
const STEPS: &[(usize, Step)] = &[
    (5, Writer::unary),
    (5, Writer::unary_pair),
    (12, Writer::binary),
    (4, Writer::there_and_back),
    (2, Writer::add_many),
    (3, Writer::compare),
    (4, Writer::select),
    (5, Writer::casts),
    (5, Writer::reduce),
    (3, Writer::search),
    (1, Writer::accumulate),
    (3, Writer::transpose),
    (6, Writer::between_transposes),
    (6, Writer::reshape),
    (5, Writer::computed_shape),
    (3, Writer::concat),
    (3, Writer::take_apart),
    (3, Writer::pad),
    (3, Writer::repeat),
    (1, Writer::reverse),
    (2, Writer::slice),
    (4, Writer::strided_slice),
    (3, Writer::gather),
    (2, Writer::scatter),
    (4, Writer::dense),
    (6, Writer::window),
    (2, Writer::dilated),
    (1, Writer::blocks),
    (4, Writer::pass_on),
    (2, Writer::guard),
    (2, Writer::feed_inside),
    (2, Writer::noise),
    (3, Writer::subnormal),
    (1, Writer::variable),
    (4, Writer::twins),
    (2, Writer::call),
    (3, Writer::branch),
    (3, Writer::functional_loop),
    (3, Writer::switch),
    (2, Writer::frame),
];

/// Like [`fixtures`](super::fixtures), with the graphs of [`Sample`] and their `// feed:` lines.
pub fn varied_fixtures() -> impl Strategy<Value = String> {
    vec(any::<u64>().no_shrink(), 2..10).prop_filter_map("it has no values", |steps| {
        let sample = Writer::default().sample(steps);
        sample.has_values.then(|| sample.to_string())
    })
}

impl Sample {
    /// The graph with this number.
    pub fn new(seed: u64) -> Sample {
        let mut rng = fastrand::Rng::with_seed(seed);
        let count = rng.usize(3..14);
        Writer::default().sample((0..count).map(|_| rng.u64(..)))
    }
}

impl Writer {
    fn any_step(&self) -> Step {
        let mut left = self.below(STEPS.iter().map(|(weight, _)| weight).sum());
        let is_drawn =
            |(weight, _): &&(usize, Step)| left.checked_sub(*weight).map(|rest| left = rest).is_none();
        STEPS.iter().find(is_drawn).expect("the draw is less than the sum").1
    }

    /// Takes a step from `x`, and often the same kind of step again: a slice of a slice, or a pad of a pad.
    fn step_from(&mut self, x: &Val) -> Option<Val> {
        let step = self.any_step();
        let y = self.attempt(|writer| step(writer, x))?;
        let again = self.chance(20).then(|| self.attempt(|writer| step(writer, &y))).flatten();
        Some(again.unwrap_or(y))
    }

    /// Takes a step from some value in scope.
    fn advance(&mut self) {
        let mut step = || {
            self.attempt(|writer| {
                let x = writer.operand();
                if writer.mode.is_dead && writer.chance(30) { writer.trap(&x) } else { writer.step_from(&x) }
            })
        };
        let result = (0..4).find_map(|_| step());
        self.scope.values.extend(result);
    }

    /// The same step twice, perhaps with constants of the other sign: work for the passes that merge, or a trap.
    fn twins(&mut self, x: &Val) -> Option<Val> {
        let step = if self.chance(40) {
            self.pick::<Step>(&[Writer::call, Writer::branch])
        } else {
            self.any_step()
        };
        let (is_mirrored, rng, known) = (self.chance(40), self.rng.clone(), self.scope.values.len());
        let first = step(self, x)?;
        let shared = self.scope.values.split_off(known);
        self.rng = rng;
        let second = self.in_mode(Mode { is_mirrored, ..self.mode }, |writer| step(writer, x));
        self.scope.values.extend(shared.into_iter().chain([first]));
        second
    }
}
