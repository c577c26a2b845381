//! Schedules a plan's kernels for workgroups of a GPU, and prints each as WGSL or CUDA.
//!
//! A kernel sets its status to 1 if it meets an index out of range, an integer division by zero or a failed check.
//! No two threads write one element, and none waits for another workgroup, so results repeat to the bit.

mod machine;
mod movement;
mod operands;
mod product;
mod rows;
mod span;
mod tiling;
mod window;

use regraft_tensor::{DType, Size, Symbol};

pub use self::machine::{Gpu, Language};
pub use self::tiling::Tiling;
use crate::kernel::{Chain, Kernel};
use crate::loops::{self, Builder, QUAD, THREADS};
use crate::schedule::lines;
use crate::{BufferId, Plan, Storage};

/// Symbols from here on say where a call starts in its buffers.
const FIRST_START: u32 = 1 << 29;

/// The slots of a workgroup's own arrays count down from here: the tiles of a product, then those of reductions.
const TILE_SLOT: usize = usize::MAX;

type Context<'a> = crate::schedule::Context<'a, Gpu>;

/// One kernel of a plan, and how to call it.
#[derive(Clone, Debug)]
pub struct Call {
    /// Kernels that differ only in their buffers, or in where they start in them, have the same. It holds no weights
    /// and no names from the model.
    pub source: String,
    /// Each with whether it is written.
    pub buffers: Vec<(BufferId, bool)>,
    /// The number of workgroups, a zero, and the other numbers that it reads. Each has to fit in an `i32`.
    pub sizes: Vec<Size>,
    /// What sort of kernel it is, in one word.
    pub kind: &'static str,
    /// The arithmetic operations that it does. A multiply-add is two, and an elementary function one.
    pub flops: Size,
    /// The bytes that it reads and writes, if none is touched twice.
    pub bytes: Size,
}

/// The tiles that are worth timing for the kernel at this position, the likeliest first. Only a product has any.
pub fn tilings(plan: &Plan, gpu: &Gpu, kernel: usize) -> Vec<Tiling> {
    match &plan.kernels[kernel].0 {
        Kernel::Product(product) => product::tilings(Context { plan, device: gpu, band: None }, product),
        _ => Vec::new(),
    }
}

/// The kernel at this position, with one of its [`tilings`] or else the first.
pub fn generate(plan: &Plan, gpu: &Gpu, kernel: usize, tiling: Option<Tiling>) -> Call {
    let (context, mut kernel) = (Context { plan, device: gpu, band: None }, plan.kernels[kernel].0.clone());
    let (flops, bytes) = (kernel.flops(), kernel.bytes(plan));
    let starts = hide_starts(context, &mut kernel);
    let mut b = Builder::for_gpu();
    let mut sizes = vec![schedule(&mut b, context, &kernel, tiling), Size::ZERO];
    let function = b.finish();
    let source = match gpu.language {
        Language::Wgsl => loops::wgsl::print(&function, &mut sizes, gpu.cuts_loops),
        Language::Cuda => loops::print_cuda(&function, &mut sizes, &|slot| {
            matches!(plan.buffers()[slot].storage, Storage::Scratch | Storage::Constant(_))
        }),
    };
    let start = |symbol: Symbol| Some(Size::new(starts[symbol.0.checked_sub(FIRST_START)? as usize]));
    let bound = function.arguments.iter().filter(|argument| argument.shared.is_none());
    Call {
        source,
        buffers: bound.map(|argument| (BufferId(argument.slot), argument.written)).collect(),
        sizes: sizes.iter().map(|size| size.substitute(&start)).collect(),
        kind: kernel.kind(),
        flops,
        bytes,
    }
}

/// Turns the quads that a kernel skips in each buffer into symbols, and gives their values. The steps of an unrolled
/// loop are then alike.
fn hide_starts(context: Context<'_>, kernel: &mut Kernel) -> Vec<i64> {
    let (starts, mut hidden) = (kernel.rebase(|buffer| !context.is_local(buffer)), Vec::new());
    for view in kernel.views_mut() {
        let start = starts.get(&view.buffer).copied().unwrap_or(0);
        view.offset = &view.offset + start % QUAD as i64;
        if start >= QUAD as i64 {
            view.offset = &view.offset + Size::from(Symbol(FIRST_START + hidden.len() as u32)) * QUAD;
            hidden.push(start / QUAD as i64);
        }
    }
    hidden
}

/// Returns the number of workgroups.
fn schedule(b: &mut Builder, context: Context<'_>, kernel: &Kernel, tiling: Option<Tiling>) -> Size {
    let plan = context.plan;
    match kernel {
        Kernel::Rows(rows) => rows::schedule(b, context, rows),
        Kernel::Product(product) => product::schedule(b, context, product, tiling),
        Kernel::Window(window) => window::schedule(b, plan, window),
        Kernel::Chain(stages) => chain(b, context, stages),
        Kernel::Gather(gather) => movement::gather(b, plan, gather),
        Kernel::Scatter(scatter) => movement::scatter(b, plan, scatter),
        Kernel::Scan(op, lines) => b.for_threads(lines.grid(), |b, at| lines::scan(b, plan, *op, lines, at)),
        Kernel::Sort(first, lines) => movement::sort(b, plan, *first, lines),
        Kernel::Sizes(sizes, output) => movement::sizes(b, plan, sizes, output),
        Kernel::Check(condition) => movement::check(b, plan, condition),
        Kernel::Spread(_) | Kernel::Collect(_) => unreachable!("a GPU's plan has no Winograd convolutions"),
    }
}

/// A workgroup takes one band through all the stages, and keeps what passes between them in its own memory.
fn chain(b: &mut Builder, context: Context<'_>, chain: &Chain) -> Size {
    let mut stages = chain.stages.clone();
    for view in stages.iter_mut().flat_map(Kernel::views_mut).filter(|view| context.is_local(view.buffer)) {
        let floats = context.plan.typical(&context.plan.buffers()[view.buffer.index()].ty.count());
        b.share(view.buffer.index(), DType::F32, floats);
        view.offset = Size::ZERO;
    }
    let taken = 4 * (context.plan.typical(&chain.local_floats) + THREADS);
    let rest = Gpu { shared_bytes: context.device.shared_bytes - taken, ..*context.device };
    b.for_groups(chain.bands(), |b, position| {
        for stage in &stages {
            let context = Context { device: &rest, ..context };
            context.in_band(b, (chain, position.clone()), stage, |b, context, stage| {
                schedule(b, context, stage, None);
            });
        }
    })
}
