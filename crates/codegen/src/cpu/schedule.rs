//! Picks each kernel's schedule, and holds what all schedules share.

use regraft_tensor::Size;

use super::{Cpu, Packed, dot, movement, product, rows, transpose, window, winograd};
use crate::kernel::{Chain, Kernel, Product};
use crate::loops::{Builder, Function, Lanes, Place};
use crate::view::count;
use crate::{BufferId, Plan, Storage};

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

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub(super) plan: &'a Plan,
    pub(super) cpu: &'a Cpu,
    pub(super) band: Option<&'a Band<'a>>,
}

/// The rows that a stage of a chain is to do.
pub(super) struct Band<'a> {
    pub(super) chain: &'a Chain,
    item: Size,
    /// Within the item.
    pub(super) first: Size,
    pub(super) count: Size,
}

/// The items and rows of a product that are to be done.
pub(super) struct Part {
    pub(super) first_item: Size,
    pub(super) items: Size,
    pub(super) first_row: Size,
    pub(super) rows: Size,
}

pub(super) fn schedule(plan: &Plan, cpu: &Cpu, kernel: &Kernel, packed: &mut Vec<Packed>) -> Scheduled {
    let context = Context { plan, cpu, band: None };
    let Kernel::Chain(chain) = kernel else {
        let mut b = Builder::new(context.lanes());
        let effort = single(&mut b, context, kernel, packed);
        return Scheduled { stages: vec![b.finish()], effort, local_bytes: Size::ZERO };
    };
    let (mut stages, mut effort) = (Vec::new(), Effort { tasks: Size::ZERO, work: Size::ZERO });
    for stage in &chain.stages {
        let (mut b, mut stage) = (Builder::new(context.lanes()), stage.clone());
        effort.tasks =
            b.for_tasks([chain.items.clone(), chain.rows.ceil_div(chain.band_rows)], |b, [item, band]| {
                let first = band * chain.band_rows;
                let count = match chain.rows.floor_mod(chain.band_rows) == 0 {
                    true => chain.band_rows.into(),
                    false => b.index((&chain.rows - &first).lesser(chain.band_rows)),
                };
                let band = Band { chain, item, first, count };
                for view in stage.views_mut().into_iter().filter(|view| context.is_local(view.buffer)) {
                    let row: Size = plan.buffers()[view.buffer.index()].ty.dims[1..].iter().product();
                    view.offset = &view.offset - band.flat_first() * row;
                }
                effort.work =
                    &effort.work + single(b, Context { band: Some(&band), ..context }, &stage, packed).work;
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
        Kernel::Sizes(sizes, output) => movement::sizes(b, context, sizes, output),
        Kernel::Check(condition) => movement::check(b, context, condition),
        Kernel::Chain(_) => unreachable!("chains do not nest"),
    }
}

/// One word for what a kernel is.
pub(super) fn kind(kernel: &Kernel) -> &'static str {
    match kernel {
        Kernel::Rows(_) => "rows",
        Kernel::Product(Product { filtering: None, .. }) => "product",
        Kernel::Product(_) => "winograd",
        Kernel::Window(_) => "window",
        Kernel::Spread(_) => "spread",
        Kernel::Collect(_) => "collect",
        Kernel::Chain(chain) if matches!(chain.stages[0], Kernel::Spread(_)) => "winograd",
        Kernel::Chain(_) => "chain",
        Kernel::Gather(_) => "gather",
        Kernel::Scatter(_) => "scatter",
        Kernel::Sizes(..) => "sizes",
        Kernel::Check(_) => "check",
    }
}

impl Band<'_> {
    fn flat_first(&self) -> Size {
        &self.item * &self.chain.rows + &self.first
    }
}

impl Context<'_> {
    pub(super) fn lanes(self) -> usize {
        self.cpu.isa.lanes()
    }

    pub(super) fn place(self, b: &mut Builder, buffer: BufferId, index: Size, lanes: &Lanes) -> Place {
        b.place(buffer.index(), self.plan.buffers()[buffer.index()].ty.dtype, index, lanes)
    }

    pub(super) fn is_local(self, buffer: BufferId) -> bool {
        matches!(self.plan.buffers()[buffer.index()].storage, Storage::Local)
    }

    /// Whether whole vectors may fail to cover this many elements.
    pub(super) fn is_ragged(self, count: &Size) -> bool {
        count.floor_mod(self.lanes()) != 0
    }

    /// The first of a kernel's rows that are to be done, and how many.
    pub(super) fn rows_of(self, all: &Size) -> (Size, Size) {
        self.band.map_or((Size::ZERO, all.clone()), |band| (band.flat_first(), band.count.clone()))
    }

    pub(super) fn part_of(self, product: &Product) -> Part {
        let (items, rows) = (count(&product.left.axes), count(&product.rows));
        let Some(band) = self.band else {
            return Part { first_item: Size::ZERO, items, first_row: Size::ZERO, rows };
        };
        let (first_item, items) =
            if product.batch_is_inner { (Size::ZERO, items) } else { (band.item.clone(), Size::ONE) };
        Part { first_item, items, first_row: band.first.clone(), rows: band.count.clone() }
    }
}
