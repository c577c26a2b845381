//! Picks each kernel's schedule, and holds what all schedules share.

use regraft_tensor::Size;

use super::{Cpu, Packed, dot, movement, product, rows, transpose, window, winograd};
use crate::Plan;
use crate::kernel::Kernel;
use crate::loops::{Builder, Function};
use crate::schedule::lines;
use crate::view::count;

/// A kernel as loops.
pub(super) struct Scheduled {
    /// For each task, they run one after another.
    pub(super) stages: Vec<Function>,
    pub(super) effort: Effort,
    pub(super) local_bytes: Size,
}

/// What a schedule reports: see [`Call`](super::Call).
pub(super) struct Effort {
    pub(super) tasks: Size,
    pub(super) work: Size,
}

pub(super) type Context<'a> = crate::schedule::Context<'a, Cpu>;

pub(super) fn schedule(plan: &Plan, cpu: &Cpu, kernel: &Kernel, packed: &mut Vec<Packed>) -> Scheduled {
    let context = Context { plan, device: cpu, band: None };
    let Kernel::Chain(chain) = kernel else {
        let mut b = Builder::new(context.lanes());
        let effort = single(&mut b, context, kernel, packed);
        return Scheduled { stages: vec![b.finish()], effort, local_bytes: Size::ZERO };
    };
    let (mut stages, mut effort) = (Vec::new(), Effort { tasks: Size::ZERO, work: Size::ZERO });
    for stage in &chain.stages {
        let mut b = Builder::new(context.lanes());
        effort.tasks = b.for_tasks(chain.bands(), |b, position| {
            context.in_band(b, (chain, position), stage, |b, context, stage| {
                effort.work = &effort.work + single(b, context, stage, packed).work;
            });
        });
        stages.push(b.finish());
    }
    Scheduled { stages, effort, local_bytes: &chain.local_floats * 4 }
}

fn single(b: &mut Builder, context: Context<'_>, kernel: &Kernel, packed: &mut Vec<Packed>) -> Effort {
    match kernel {
        Kernel::Rows(rows) => match transpose::source(context, rows) {
            Some(source) => transpose::schedule(b, context, rows, source),
            None => rows::schedule(b, context, rows),
        },
        Kernel::Product(product) if dot::suits(context, product) => {
            dot::schedule(b, context, product, packed)
        }
        Kernel::Product(product) => product::schedule(b, context, product, packed),
        Kernel::Window(window) => window::schedule(b, context, window),
        Kernel::Spread(spread) => winograd::spread(b, context, spread),
        Kernel::Collect(collect) => winograd::collect(b, context, collect),
        Kernel::Gather(gather) => movement::gather(b, context, gather),
        Kernel::Scatter(scatter) => movement::scatter(b, context, scatter),
        Kernel::Scan(op, lines) => {
            let tasks = b.for_tasks(lines.grid(), |b, at| lines::scan(b, context.plan, *op, lines, at));
            Effort { tasks, work: count(&lines.input.axes) * 4 }
        }
        Kernel::Sort(..) => unreachable!("a CPU's plan has no sorts"),
        Kernel::Sizes(sizes, output) => movement::sizes(b, context, sizes, output),
        Kernel::Check(condition) => movement::check(b, context, condition),
        Kernel::Chain(_) => unreachable!("chains do not nest"),
    }
}

impl Context<'_> {
    pub(super) fn lanes(self) -> usize {
        self.device.isa.lanes()
    }

    /// Whether whole vectors may fail to cover this many elements.
    pub(super) fn is_ragged(self, count: &Size) -> bool {
        count.floor_mod(self.lanes()) != 0
    }
}
