//! Elementwise work, with a thread for every few elements; and reductions, softmax and normalization, with a *team*
//! of threads for each row.

use regraft_prim::{BinaryOp, Comparison, Extreme, ReduceOp};
use regraft_tensor::{DType, Size};

use super::span::{self, Span};
use super::{Context, TILE_SLOT};
use crate::formula::{Op, TermId};
use crate::kernel::Rows;
use crate::loops::{Bounds, Builder, Expr, Lanes, THREADS, Var};
use crate::schedule::evaluate::Row;
use crate::view::Position;

/// A thread keeps this many spans in registers between the passes over a row. Longer rows are read again.
const MOST_KEPT_SPANS: usize = 4;
/// A thread sums this many spans at a time, to keep the rounding error of a long row small.
const BLOCK: usize = 256;
/// How many results are combined between two barriers.
const RADIX: usize = 8;
/// With so many threads at work, larger teams would only add barriers.
const ENOUGH_THREADS: usize = 1 << 16;

struct Team<'a> {
    row: Row<'a>,
    size: usize,
    member: Size,
    /// Columns in a span, and spans in the row.
    width: usize,
    spans: Size,
    /// If the thread's spans are few: each with the bounds within which it exists. One that does not repeats the last.
    kept: Option<Vec<(Span, Bounds)>>,
}

pub(super) fn schedule(b: &mut Builder, context: Context<'_>, kernel: &Rows) -> Size {
    let (Rows { rows, columns, formula, output, .. }, plan) = (kernel, context.plan);
    let ((first, count), width) = (context.rows_of(rows), span::width(columns));
    let (spans, position) = (columns.floor_div(width), |row: &Size| Position::new([(&(&first + row), rows)]));
    if !formula.terms.iter().any(|term| term.op.is_reduction()) {
        return b.for_threads([count, spans], |b, [row, span]| {
            let row = Row::started(b, plan, formula, position(&row), columns.clone());
            Span::new(&row, span * width, width).write(b, &row, output);
        });
    }
    let most = match context.band {
        Some(band) => THREADS / band.chain.band_rows,
        None => (ENOUGH_THREADS / plan.typical(rows)).next_power_of_two().clamp(32, THREADS),
    };
    let size = plan.typical(&spans).div_ceil(2).next_power_of_two().min(most);
    let teams = THREADS / size;
    b.for_groups([count.ceil_div(teams)], |b, [group]| {
        let [team, member] = b.coordinates(b.thread(), [&teams.into(), &size.into()]);
        // All threads have to reach the barriers, so a team without a row repeats the last.
        let (row, bounds) = clamped(b, group * teams + team, &count, count.floor_mod(teams) == 0);
        let row = Row::new(plan, formula, position(&row), columns.clone());
        let mut team = Team::new(b, row, (size, member), (width, spans));
        team.scalars(b);
        b.if_within(bounds, |b| {
            if kernel.reduces {
                let mut span = Span::new(&team.row, Size::ZERO, 1);
                b.if_within(vec![(team.member.clone(), Size::ONE)], |b| span.write(b, &team.row, output));
            } else {
                team.for_spans(b, formula.result(), |b, row, span| span.write(b, row, output));
            }
        });
    })
}

/// A position that is at most the last, and the bounds within which it was so already.
fn clamped(b: &mut Builder, at: Size, end: &Size, is_within: bool) -> (Size, Bounds) {
    if is_within { (at, Vec::new()) } else { (b.index(at.lesser(end - 1)), vec![(at, end.clone())]) }
}

impl<'a> Team<'a> {
    fn new(
        b: &mut Builder,
        row: Row<'a>,
        (size, member): (usize, Size),
        (width, spans): (usize, Size),
    ) -> Self {
        let kept = spans.to_usize().filter(|&count| count <= size * MOST_KEPT_SPANS).map(|count| {
            let keep = |skipped: usize| {
                let (span, bounds) = clamped(b, &member + skipped, &spans, skipped + size <= count);
                (Span::new(&row, span * width, width), bounds)
            };
            (0..count).step_by(size).map(keep).collect()
        });
        Team { row, size, member, width, spans, kept }
    }

    /// Computes all that is the same along the row.
    fn scalars(&mut self, b: &mut Builder) {
        for (id, term) in self.row.formula.terms.iter().enumerate().filter(|(_, term)| !term.varies) {
            match term.op {
                Op::Reduce(op) => self.row.scalars[id] = Some(self.reduce(b, op, term.operands[0])),
                Op::ArgReduce(first) => {
                    self.row.scalars[id] = Some(self.arg_reduce(b, first, term.operands[0]))
                }
                _ => self.row.compute_scalar(b, id),
            }
        }
    }

    /// Visits the thread's spans, with `term` at hand.
    fn for_spans(
        &mut self,
        b: &mut Builder,
        term: TermId,
        body: impl FnMut(&mut Builder, &Row<'_>, &mut Span),
    ) {
        self.for_spans_in(b, [Size::ZERO, self.spans.clone()], term, body);
    }

    fn for_spans_in(
        &mut self,
        b: &mut Builder,
        [start, end]: [Size; 2],
        term: TermId,
        mut body: impl FnMut(&mut Builder, &Row<'_>, &mut Span),
    ) {
        let Some(kept) = &mut self.kept else {
            return b.for_range(start + &self.member, end, self.size, |b, span| {
                body(b, &self.row, &mut Span::new(&self.row, span * self.width, self.width));
            });
        };
        for (span, bounds) in kept {
            span.compute(b, &self.row, term);
            b.if_within(bounds.clone(), |b| body(b, &self.row, span));
        }
    }

    fn reduce(&mut self, b: &mut Builder, op: ReduceOp, term: TermId) -> Var {
        let (dtype, block) = (self.row.formula.terms[term].dtype, self.size * BLOCK);
        let total = b.neutral(op, dtype, &Lanes::Scalar);
        b.for_range(Size::ZERO, self.spans.clone(), block, |b, start| {
            let (partial, end) =
                (b.neutral(op, dtype, &Lanes::Scalar), b.index((&start + block).lesser(&self.spans)));
            self.for_spans_in(b, [start, end], term, |b, row, span| {
                span.compute(b, row, term).into_iter().for_each(|value| b.accumulate(op, partial, value));
            });
            b.accumulate(op, total, partial);
        });
        self.combine(b, [(total, dtype)], |b, [total], [other]| b.accumulate(op, total, other));
        total
    }

    fn arg_reduce(&mut self, b: &mut Builder, first: Extreme, term: TermId) -> Var {
        let start = Span::new(&self.row, Size::ZERO, 1).compute(b, &self.row, term)[0];
        let best = [b.compute(Expr::Copy(start)), word(b, Size::ZERO)];
        let challenge = |b: &mut Builder, best: [Var; 2], other: [Var; 2]| {
            let wins = precedes(b, first, other, best);
            best.into_iter()
                .zip(other)
                .for_each(|(best, other)| b.set(best, Expr::Select(wins, other, best)));
        };
        self.for_spans(b, term, |b, row, span| {
            for (at, value) in span.compute(b, row, term).into_iter().enumerate() {
                let position = word(b, &span.first + at);
                challenge(b, best, [value, position]);
            }
        });
        self.combine(b, [(best[0], self.row.formula.terms[term].dtype), (best[1], DType::I32)], challenge);
        b.compute(Expr::Convert(best[1], DType::I64))
    }

    /// Leaves in each thread's variables what `merge` makes of those of the whole team.
    fn combine<const N: usize>(
        &self,
        b: &mut Builder,
        state: [(Var, DType); N],
        merge: impl Fn(&mut Builder, [Var; N], [Var; N]),
    ) {
        if self.size == 1 {
            return;
        }
        let own = state.map(|(var, _)| var);
        let places = |b: &mut Builder, thread: Size| -> [_; N] {
            std::array::from_fn(|part| {
                let dtype = state[part].1;
                let slot = TILE_SLOT - 1 - (2 * dtype as usize + part);
                b.share(slot, dtype, THREADS);
                b.place(slot, dtype, thread.clone(), &Lanes::Scalar)
            })
        };
        let publish = |b: &mut Builder| {
            places(b, b.thread()).into_iter().zip(own).for_each(|(place, var)| b.store(place, var));
        };
        let read =
            |b: &mut Builder, thread: Size| places(b, thread).map(|place| b.compute(Expr::Load(place)));
        publish(b);
        b.barrier();
        let mut left = self.size;
        while left > 1 {
            let radix = left.min(RADIX);
            left /= radix;
            b.if_within(vec![(self.member.clone(), left.into())], |b| {
                for other in 1..radix {
                    let other = read(b, b.thread() + other * left);
                    merge(b, own, other);
                }
                publish(b);
            });
            b.barrier();
        }
        let leader = b.thread() - &self.member;
        own.into_iter().zip(read(b, leader)).for_each(|(own, result)| b.set(own, Expr::Copy(result)));
        b.barrier();
    }
}

/// A new variable of type `i32`.
pub(super) fn word(b: &mut Builder, value: Size) -> Var {
    let long = b.compute(Expr::Index(value));
    b.compute(Expr::Convert(long, DType::I32))
}

/// Whether one value and its position come before another, with this extreme first, NaNs last, and ties in order.
pub(super) fn precedes(b: &mut Builder, first: Extreme, [x, at]: [Var; 2], [y, other_at]: [Var; 2]) -> Var {
    let mut compare = |comparison, x, y| b.compute(Expr::Compare(comparison, x, y));
    let (low, high) = if first == Extreme::Least { (x, y) } else { (y, x) };
    let [beats, loses] = [(low, high), (high, low)].map(|(x, y)| compare(Comparison::Less, x, y));
    let [is_number, other_is_number] = [x, y].map(|value| compare(Comparison::Equal, value, value));
    let (are_alike, is_earlier) =
        (compare(Comparison::Equal, is_number, other_is_number), compare(Comparison::Less, at, other_at));
    let wins_tie = compare(Comparison::Less, loses, is_earlier);
    let wins = b.compute(Expr::Binary(BinaryOp::Or, beats, wins_tie));
    b.compute(Expr::Select(are_alike, wins, is_number))
}
