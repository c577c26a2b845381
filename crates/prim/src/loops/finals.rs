//! Finds the last value of state that a loop only writes, so that the loop need not carry it.

use regraft_tensor::DType;

use super::counters::Counters;
use super::hoist::Placed;
use super::uses;
use crate::{BinaryOp, Builder, Comparison, Prim, Program, ReduceOp, Result, Value};

/// A loop that has been added to a builder.
pub(super) struct Finals<'a> {
    pub(super) condition: &'a Program,
    pub(super) body: &'a Program,
    pub(super) counters: &'a Counters,
    /// By value of the body.
    pub(super) placed: &'a [Placed],
    pub(super) initial: &'a [Value],
    pub(super) last: &'a [Value],
}

impl Finals<'_> {
    /// The last state, from as few of the loop's results as can be.
    pub(super) fn shortcuts(&self, b: &mut Builder) -> Result<Vec<Value>> {
        let (body, positions) = (self.body, 0..self.last.len());
        // A narrower one could well come round to where it started.
        let is_wide = |at: usize| [DType::I32, DType::I64].contains(&b.dtype(self.last[at]));
        let rising: Vec<_> =
            positions.clone().filter(|&at| self.counters.step(at) == Some(1) && is_wide(at)).collect();
        let Some(&counter) = rising.first() else { return Ok(self.last.to_vec()) };
        let has_run = b.compare(Comparison::NotEqual, self.initial[counter], self.last[counter])?;
        let (in_body, in_condition) = (uses(body), uses(self.condition));
        let reads = |at: usize| {
            in_body[body.parameters[at].index()] + in_condition[self.condition.parameters[at].index()]
        };
        let source = |at: usize| body.before_reshapes(body.results[at]);

        let mut last = self.last.to_vec();
        for at in positions.clone() {
            let (next, dims) = (&body[body.results[at]], b.dims(last[at]));
            match (reads(at), self.placed[body.results[at].index()]) {
                (0, Placed::Invariant(value)) => last[at] = b.select(has_run, value, self.initial[at])?,
                (0, _)
                    if let Some(twin) =
                        positions.clone().find(|&other| reads(other) > 0 && source(other) == source(at)) =>
                {
                    let value = b.reshape(self.last[twin], &dims)?;
                    last[at] = b.select(has_run, value, self.initial[at])?;
                }
                (1, _)
                    if let (Prim::Scatter(Some(ReduceOp::Sum)), &[counts, index, amount]) =
                        (&next.prim, &next.operands[..])
                        && counts == body.parameters[at]
                        && dims.len() == 1
                        && let Placed::Invariant(amount) = self.placed[amount.index()]
                        && let Some(&counter) =
                            rising.iter().find(|&&at| body.parameters[at] == body.before_reshapes(index)) =>
                {
                    b.set_origin(next.origin);
                    last[at] = self.added_where_counted(b, counter, self.initial[at], amount)?;
                }
                _ => {}
            }
        }
        Ok(last)
    }

    /// The vector with `amount` added at each position that the counter has had.
    fn added_where_counted(
        &self,
        b: &mut Builder,
        counter: usize,
        vector: Value,
        amount: Value,
    ) -> Result<Value> {
        let (start, end) =
            (b.convert(self.initial[counter], DType::I64)?, b.convert(self.last[counter], DType::I64)?);
        let length = b.dims(vector).remove(0);
        let (positions, zero) = (b.iota(DType::I64, length.clone())?, b.scalar(DType::I64, 0.0)?);
        let limit = b.sizes(DType::I64, &[], &[length])?;
        let (from_zero, to_limit) =
            (b.compare(Comparison::LessEqual, zero, start)?, b.compare(Comparison::LessEqual, end, limit)?);
        let (is_inside, is_empty) =
            (b.binary(BinaryOp::And, from_zero, to_limit)?, b.compare(Comparison::Equal, start, end)?);
        let is_valid = b.binary(BinaryOp::Or, is_inside, is_empty)?;
        b.check(is_valid, is_valid, "an index is out of range")?;
        let (has_come, has_left) = (
            b.compare(Comparison::LessEqual, start, positions)?,
            b.compare(Comparison::Less, positions, end)?,
        );
        let (was_met, added) =
            (b.binary(BinaryOp::And, has_come, has_left)?, b.binary(BinaryOp::Add, vector, amount)?);
        b.select(was_met, added, vector)
    }
}
