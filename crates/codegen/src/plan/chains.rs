//! Joins kernels in which each row of one needs only the same row of another, so that the tensor between them never
//! exists whole. Attention is such a chain, and so is a depthwise convolution with the pointwise one after it.

use regraft_tensor::{DType, Size};
use rustc_hash::FxHashSet;

use super::{BufferId, Plan, Step, Storage};
use crate::Target;
use crate::formula::Op;
use crate::gpu::Gpu;
use crate::kernel::{Chain, Kernel};
use crate::view::{Matrix, View, count};

/// A multiple of the rows in most tiles of a product.
const ROW_STEP: usize = 12;
/// With fewer rows, the start of each stage would show.
const LEAST_ROWS: usize = 24;
/// Fewer would leave threads idle.
const LEAST_BANDS: usize = 24;
/// How many steps before its consumer a producer is looked for.
const FARTHEST: usize = 16;

/// How a kernel's rows can be cut.
struct Shape {
    /// The batch that no band may span, if it has one.
    items: Option<Size>,
    rows: Size,
    /// A band has a multiple of this many rows.
    line: usize,
    /// What each band reads anew, apart from what changes from item to item.
    weight_bytes: usize,
}

pub(super) fn join(plan: &mut Plan, target: Target) {
    let mut users = vec![0; plan.buffers.len()];
    for (kernel, _) in &plan.kernels {
        let mut buffers = kernel.buffers();
        buffers.sort_unstable_by_key(|buffer| buffer.0);
        buffers.dedup();
        buffers.into_iter().for_each(|buffer| users[buffer.0] += 1);
    }
    let mut steps = std::mem::take(&mut plan.steps);
    Joiner { plan, target, users }.steps(&mut steps);
    plan.steps = steps;
}

struct Joiner<'a> {
    plan: &'a mut Plan,
    target: Target,
    /// By buffer, how many kernels touch it.
    users: Vec<usize>,
}

impl Joiner<'_> {
    fn steps(&mut self, steps: &mut Vec<Step>) {
        let mut earlier = std::mem::take(steps);
        while let Some(mut step) = earlier.pop() {
            step.regions_mut().into_iter().for_each(|region| self.steps(region));
            if let Step::Kernel(last) = step {
                self.grow(last, &mut earlier);
            }
            steps.push(step);
        }
        steps.reverse();
    }

    /// Makes a kernel the end of a chain, whose other stages it takes from the `earlier` steps.
    fn grow(&mut self, last: usize, earlier: &mut Vec<Step>) {
        let (mut members, mut links) = (vec![last], Vec::new());
        let (mut end, mut best) = (earlier.len(), None);
        while let Some((position, kernel, link)) = self.producer([members[0], last], earlier, end) {
            members.insert(0, kernel);
            links.insert(0, link);
            let Some(cut) = self.cut(&members, &links) else {
                members.remove(0);
                links.remove(0);
                break;
            };
            earlier.remove(position);
            (end, best) = (position, Some(cut));
        }
        let Some(mut chain) = best else { return };
        let mut origins = Vec::new();
        for &member in &members {
            chain.stages.push(self.plan.kernels[member].0.clone());
            origins.extend(&self.plan.kernels[member].1);
        }
        for (buffer, columns) in links {
            let local = self.plan.local(&[chain.band_rows.into(), columns], &mut chain.local_floats);
            let views = chain.stages.iter_mut().flat_map(Kernel::views_mut);
            for view in views.filter(|view| view.buffer == buffer) {
                (view.buffer, view.offset) = (local.buffer, local.offset.clone());
            }
        }
        self.plan.kernels[last] = (Kernel::Chain(chain), origins);
    }

    /// The step before `end` whose rows only `consumer` reads, and that can wait until the `last` kernel.
    /// Also gives its kernel, its buffer and the length of its rows.
    fn producer(
        &self,
        [consumer, last]: [usize; 2],
        steps: &[Step],
        end: usize,
    ) -> Option<(usize, usize, (BufferId, Size))> {
        let mut overwritten = Vec::from_iter(self.plan.kernels[last].0.written());
        for (position, step) in steps.iter().enumerate().rev().take(FARTHEST) {
            let Step::Kernel(index) = *step else { return None };
            let kernel = &self.plan.kernels[index].0;
            if let Some((output, columns)) = whole_rows(kernel).filter(|_| position < end) {
                let buffer = &self.plan.buffers[output.rows.buffer.0];
                let is_private = matches!(buffer.storage, Storage::Scratch)
                    && buffer.ty.dtype == DType::F32
                    && self.users[output.rows.buffer.0] == 2
                    && buffer.ty.count() == count(&output.rows.axes) * columns;
                let mut inputs = kernel.buffers();
                inputs.pop();
                if is_private
                    && reads_by_row(&self.plan.kernels[consumer].0, output, columns)
                    && inputs.iter().all(|input| *input != output.rows.buffer && !overwritten.contains(input))
                {
                    return Some((position, index, (output.rows.buffer, columns.clone())));
                }
            }
            overwritten.extend(kernel.written());
        }
        None
    }

    /// A chain without its stages, if these kernels can be cut alike and that pays.
    fn cut(&self, members: &[usize], links: &[(BufferId, Size)]) -> Option<Chain> {
        let shapes = members.iter().map(|&member| self.shape(&self.plan.kernels[member].0));
        let shapes: Vec<_> = shapes.collect::<Option<_>>()?;
        let lead = shapes.iter().find(|shape| shape.items.is_some())?;
        let (items, rows) = (lead.items.clone()?, lead.rows.clone());
        let agrees = |shape: &Shape| match &shape.items {
            Some(own) => *own == items && shape.rows == rows,
            None => shape.rows == &items * &rows,
        };
        if !shapes.iter().all(agrees) {
            return None;
        }
        let band_rows = match self.target {
            Target::Cpu(cpu) => self.band_in_cache(cpu.l2_bytes, [&items, &rows], &shapes, links),
            Target::Gpu(gpu) => self.band_in_workgroup(gpu, members, links),
        };
        Some(Chain { items, rows, band_rows: band_rows?, stages: Vec::new(), local_floats: Size::ZERO })
    }

    fn band_in_cache(
        &self,
        cache: usize,
        [items, rows]: [&Size; 2],
        shapes: &[Shape],
        links: &[(BufferId, Size)],
    ) -> Option<usize> {
        let typical = |size: &Size| self.plan.typical(size);
        let all_rows = typical(&(items * rows));
        let pays = links.iter().all(|(_, columns)| 4 * all_rows * typical(columns) > cache / 2)
            && shapes.iter().map(|shape| shape.weight_bytes).sum::<usize>() <= cache / 2;
        let row_bytes: usize = links.iter().map(|(_, columns)| 4 * typical(columns)).sum();
        let wanted = (cache / 8 / row_bytes).min(all_rows / LEAST_BANDS).max(LEAST_ROWS);
        let step = shapes.iter().map(|shape| shape.line).find(|&line| line > 1).unwrap_or(ROW_STEP);
        let bands = typical(rows).div_ceil(wanted);
        let band_rows = typical(rows).div_ceil(bands).next_multiple_of(step);
        let is_enough = typical(items) * typical(rows).div_ceil(band_rows) >= LEAST_BANDS / 2;
        (pays && is_enough).then_some(band_rows)
    }

    /// Only products without weights gain, as in attention: a narrow band would read weights too often.
    /// The links may take half of a workgroup's memory.
    fn band_in_workgroup(&self, gpu: Gpu, members: &[usize], links: &[(BufferId, Size)]) -> Option<usize> {
        let stages = || members.iter().map(|&member| &self.plan.kernels[member].0);
        let suits = |stage: &Kernel| match stage {
            Kernel::Product(product) => {
                product.borders.is_empty()
                    && self.plan.buffers[product.left.buffer.0].ty.dtype == DType::F32
                    && self.plan.constant_under(&product.right).is_none()
            }
            Kernel::Rows(rows) => (rows.formula.terms.iter().filter(|term| term.op.is_reduction()))
                .all(|term| matches!(term.op, Op::Reduce(_)) && term.dtype == DType::F32),
            _ => false,
        };
        let buffers: FxHashSet<_> = stages().flat_map(Kernel::buffers).collect();
        let floats = links.iter().map(|(_, columns)| columns.to_usize().filter(|&columns| columns > 0));
        let row_bytes = 4 * floats.sum::<Option<usize>>()?;
        let fits = gpu.is_tiled && stages().all(suits) && buffers.len() - links.len() <= gpu.most_buffers;
        [16, 8].into_iter().find(|rows| fits && rows * row_bytes <= gpu.shared_bytes / 2)
    }

    fn shape(&self, kernel: &Kernel) -> Option<Shape> {
        Some(match kernel {
            Kernel::Rows(rows) => Shape { items: None, rows: rows.rows.clone(), line: 1, weight_bytes: 0 },
            Kernel::Window(window) => {
                let pixels = window.pixels();
                let line = pixels[2].to_usize().filter(|&line| line > 1)?;
                Shape { items: Some(Size::ONE), rows: pixels.iter().product(), line, weight_bytes: 0 }
            }
            Kernel::Product(product) => {
                let items = count(&product.left.axes);
                if product.batch_is_inner && items != 1 {
                    return None;
                }
                let weights = self.plan.typical(&(count(&product.depth) * product.columns()));
                let weight_bytes = if items == 1 { 4 * weights } else { 0 };
                Shape { items: Some(items), rows: count(&product.rows), line: 1, weight_bytes }
            }
            _ => return None,
        })
    }
}

/// A kernel's output and the length of its rows, if they follow one another from the start of its buffer.
fn whole_rows(kernel: &Kernel) -> Option<(&Matrix, &Size)> {
    let (output, columns) = match kernel {
        Kernel::Rows(rows) if !rows.reduces => (&rows.output, &rows.columns),
        Kernel::Product(product) => (&product.finish.output, product.columns()),
        Kernel::Window(window) => (&window.finish.output, &window.input.axes[3].size),
        _ => return None,
    };
    is_plain(&output.view(columns)).then_some((output, columns))
}

/// Whether each row of a kernel reads just that row of `matrix`.
fn reads_by_row(kernel: &Kernel, matrix: &Matrix, columns: &Size) -> bool {
    let mut views = kernel.footprint();
    let is_it = |view: &View| view.buffer == matrix.rows.buffer;
    let is_whole = |view: &View| is_plain(view) && count(&view.axes) == count(&matrix.rows.axes) * columns;
    match kernel {
        Kernel::Rows(rows) => {
            let is_read = views.pop().is_some_and(|output| !is_it(&output)) && views.iter().any(is_it);
            is_read && rows.columns == *columns && views.iter().filter(|view| is_it(view)).all(is_whole)
        }
        Kernel::Product(product) => {
            is_it(&views[0])
                && !views[1..].iter().any(is_it)
                && count(&product.depth) == *columns
                && is_whole(&views[0])
        }
        _ => false,
    }
}

fn is_plain(view: &View) -> bool {
    view.offset == 0 && view.is_contiguous()
}
