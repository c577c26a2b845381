//! Schedules a plan's kernels for a CPU, and prints them as one C file.
//!
//! A kernel is split into *tasks* that write disjoint elements, so threads can take any ranges of them and the
//! result stays the same to the bit. Its C signature is
//! `int name(void *const *table, const uint32_t *slots, const int64_t *sizes, int64_t begin, int64_t end, void *local)`,
//! and it returns nonzero if it meets an index out of range, an integer division by zero or a failed check.

mod evaluate;
mod machine;
mod movement;
mod packed;
mod product;
mod rows;
mod tiling;
mod window;

use regraft_prim::Program;
use regraft_tensor::{Size, Symbol};
use rustc_hash::FxHashMap;

pub use machine::{Cpu, Isa};
pub use packed::Packed;

use crate::kernel::Kernel;
use crate::loops::{self, Builder, Lanes, Place};
use crate::{BufferId, Plan, Storage, Unsupported};

/// The generated code of one plan, and how to call it.
#[derive(Clone, Debug)]
pub struct Code {
    /// C that needs only libm. It holds no weights and no names from the model.
    pub source: String,
    /// By [`Step::Kernel`](crate::Step::Kernel).
    pub calls: Vec<Call>,
    /// Rearranged weights. In the table of pointers, they follow the plan's buffers.
    pub packed: Vec<Packed>,
    /// The symbols whose values `sizes` has to hold.
    pub symbols: Vec<Symbol>,
}

/// One use of a generated function. Kernels that differ only in their buffers share one.
#[derive(Clone, Debug)]
pub struct Call {
    /// The function's name.
    pub function: String,
    /// The positions of its arguments in the table of pointers.
    pub slots: Vec<u32>,
    /// The number of tasks.
    pub tasks: Size,
    /// A rough count of vector operations over all tasks, to decide whether threads pay.
    pub work: Size,
    /// The bytes that `local` has to point at: memory aligned to 64 bytes, which no other thread uses meanwhile.
    pub local_bytes: Size,
    /// What sort of kernel it is, in one word.
    pub kind: &'static str,
    /// The arithmetic operations that it does. A multiply-add is two, and an elementary function one.
    pub flops: Size,
    /// The bytes that it reads and writes, if none is touched twice.
    pub bytes: Size,
}

/// Fuses a program for a processor, if every instruction passes [`check`](crate::check).
pub fn plan(program: &Program, _cpu: &Cpu) -> Result<Plan, Unsupported> {
    Plan::new(program)
}

/// Generates the kernels of a plan.
pub fn generate(plan: &Plan, cpu: &Cpu) -> Code {
    let source = loops::print_prelude(cpu.isa.lanes());
    let mut code = Code { source, calls: Vec::new(), packed: Vec::new(), symbols: Vec::new() };
    let (mut definitions, mut entries) = (FxHashMap::default(), FxHashMap::default());
    for (mut kernel, _) in plan.kernels.iter().cloned() {
        // Packing reads a constant through its view, from the tensor's own start.
        let starts =
            kernel.rebase(|buffer| !matches!(plan.buffers()[buffer.index()].storage, Storage::Constant(_)));
        let (mut b, context) = (Builder::new(cpu.isa.lanes()), Context { plan, cpu });
        let (kind, Effort { tasks, work }) = match &kernel {
            Kernel::Rows(rows) => ("rows", rows::schedule(&mut b, context, rows)),
            Kernel::Product(product) => {
                ("product", product::schedule(&mut b, context, product, &mut code.packed))
            }
            Kernel::Window(window) => ("window", window::schedule(&mut b, context, window)),
            Kernel::Gather(gather) => ("gather", movement::gather(&mut b, context, gather)),
            Kernel::Scatter(scatter) => ("scatter", movement::scatter(&mut b, context, scatter)),
            Kernel::Sizes(sizes, output) => ("sizes", movement::sizes(&mut b, context, sizes, *output)),
            Kernel::Check(condition) => ("check", movement::check(&mut b, context, condition)),
        };
        let function = b.finish();
        let slots: Vec<_> = function.arguments.iter().map(|argument| argument.slot as u32).collect();
        let starts: Vec<_> =
            slots.iter().map(|&slot| starts.get(&BufferId(slot as usize)).copied().unwrap_or(0)).collect();
        let (body, number) = (loops::print_body(&function, &mut code.symbols), entries.len());
        let callee = definitions.entry(body).or_insert_with_key(|body| {
            let name = format!("{kind}_{number}_tasks");
            code.source += &loops::print_definition(&name, body);
            name
        });
        let name = entries.entry((callee.clone(), starts)).or_insert_with_key(|(callee, starts)| {
            let name = format!("{kind}_{number}");
            code.source += &loops::print_entry(&name, callee, &function, starts);
            name
        });
        let (local_bytes, flops, bytes) = (Size::ZERO, kernel.flops(), kernel.bytes(plan));
        code.calls.push(Call { function: name.clone(), slots, tasks, work, local_bytes, kind, flops, bytes });
    }
    code
}

/// What a schedule reports: see [`Call`].
struct Effort {
    tasks: Size,
    work: Size,
}

#[derive(Clone, Copy)]
struct Context<'a> {
    plan: &'a Plan,
    cpu: &'a Cpu,
}

impl Context<'_> {
    fn lanes(self) -> usize {
        self.cpu.isa.lanes()
    }

    fn place(self, b: &mut Builder, buffer: BufferId, index: Size, lanes: &Lanes) -> Place {
        b.place(buffer.index(), self.plan.buffers()[buffer.index()].ty.dtype, index, lanes)
    }

    /// Whether whole vectors may fail to cover this many elements.
    fn is_ragged(self, count: &Size) -> bool {
        count.floor_mod(self.lanes()) != 0
    }
}
