//! Schedules a plan's kernels for a CPU, and prints them as one C file.
//!
//! A kernel is split into *tasks* that write disjoint elements, so threads can take any ranges of them and the
//! result stays the same to the bit. Its C signature is
//! `int name(void *const *table, const uint32_t *slots, const int64_t *sizes, int64_t begin, int64_t end, void *local)`,
//! and it returns nonzero if it meets an index out of range, an integer division by zero, a failed check, or a
//! number that is not finite in a Winograd convolution.

mod dot;
mod machine;
mod movement;
mod packed;
mod product;
mod rows;
mod schedule;
mod tiling;
mod transpose;
mod window;
mod winograd;

use regraft_tensor::Size;
use rustc_hash::FxHashMap;

pub use machine::{Cpu, Isa};
pub use packed::Packed;

use self::schedule::{Context, Effort, Scheduled};
use crate::loops::{self, Pointer};
use crate::{BufferId, Plan, Storage};

/// The generated code of one plan, and how to call it.
#[derive(Clone, Debug)]
pub struct Code {
    /// C that needs only libm. It holds no weights and no names from the model.
    pub source: String,
    /// By [`Step::Kernel`](crate::Step::Kernel).
    pub calls: Vec<Call>,
    /// Rearranged weights. In the table of pointers, they follow the plan's buffers.
    pub packed: Vec<Packed>,
    /// What `sizes` has to hold.
    pub sizes: Vec<Size>,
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
    /// Whether it reads more weights than the cache keeps, but not many more. In a loop, it then gains by starting
    /// with the tasks that it did last.
    pub(crate) outgrows_cache: bool,
    /// The bytes that `local` has to point at: memory aligned to 64 bytes, which no other thread uses meanwhile.
    pub local_bytes: Size,
    /// What sort of kernel it is, in one word.
    pub kind: &'static str,
    /// The arithmetic operations that it does. A multiply-add is two, and an elementary function one.
    pub flops: Size,
    /// The bytes that it reads and writes, if none is touched twice.
    pub bytes: Size,
}

/// Generates the kernels of a plan.
pub fn generate(plan: &Plan, cpu: &Cpu) -> Code {
    let source = loops::print_prelude(cpu.isa.lanes());
    let mut code = Code { source, calls: Vec::new(), packed: Vec::new(), sizes: Vec::new() };
    let (mut definitions, mut entries) = (FxHashMap::default(), FxHashMap::default());
    let storage = |slot: usize| plan.buffers().get(slot).map(|buffer| &buffer.storage);
    for (mut kernel, _) in plan.kernels.iter().cloned() {
        // Packing reads a constant through its view, from the tensor's own start.
        let starts = kernel
            .rebase(|buffer| !matches!(storage(buffer.index()), Some(Storage::Constant(_) | Storage::Local)));
        let Scheduled { stages, effort: Effort { tasks, work }, local_bytes } =
            schedule::schedule(plan, cpu, &kernel, &mut code.packed);
        let (kind, mut slots, mut calls) = (kernel.kind(), Vec::new(), Vec::new());
        for function in &stages {
            let (body, number) = (loops::print_body(function, &mut code.sizes), definitions.len());
            let callee = definitions.entry(body).or_insert_with_key(|body| {
                let name = format!("{kind}_tasks_{number}");
                code.source += &loops::print_definition(&name, body);
                name
            });
            calls.push(loops::print_call(callee, function, |slot| {
                if matches!(storage(slot), Some(Storage::Local)) {
                    return Pointer::Local;
                }
                slots.push(slot as u32);
                Pointer::Table {
                    position: slots.len() - 1,
                    start: starts.get(&BufferId(slot)).copied().unwrap_or(0),
                }
            }));
        }
        let number = entries.len();
        let name = entries.entry(calls).or_insert_with_key(|calls| {
            let name = format!("{kind}_{number}");
            code.source += &loops::print_entry(&name, calls);
            name
        });
        let (flops, bytes) = (kernel.flops(), kernel.bytes(plan));
        let outgrows_cache = (cpu.l2_bytes * 3 / 4..=8 * cpu.l2_bytes).contains(&plan.typical(&bytes));
        let function = name.clone();
        code.calls.push(Call {
            function,
            slots,
            tasks,
            work,
            outgrows_cache,
            local_bytes,
            kind,
            flops,
            bytes,
        });
    }
    code
}
