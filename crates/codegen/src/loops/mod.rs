//! The loop-level form of a kernel: scalars and vectors, loads and stores, counted loops. A GPU's kernel is what one
//! thread of a workgroup does: it has no vectors, but barriers, shared arrays and accesses of four elements.
//!
//! Every index is a [`Size`], over the model's symbols and the loop counters alike. Index arithmetic is therefore
//! simplified as it is built, whatever is known is a constant in the code, and no name from a model can reach it.

mod builder;
mod c;
mod sizes;
pub(crate) mod wgsl;
mod workgroup;

use regraft_prim::{BinaryOp, Comparison, ReduceOp, UnaryOp};
use regraft_tensor::{DType, Size, Symbol, Tensor};
use rustc_hash::FxHashSet;

pub(crate) use builder::Builder;
pub(crate) use c::{
    Pointer, print_body, print_call, print_cuda, print_definition, print_entry, print_prelude,
};
pub(crate) use workgroup::{Bounds, QUAD, THREADS};

/// What every CUDA kernel relies on.
pub(crate) const CUDA_PRELUDE: [&str; 2] = [include_str!("cuda.h"), include_str!("scalar.h")];
/// What C without vectors relies on.
pub(crate) const SCALAR_PRELUDE: [&str; 2] = [include_str!("cpu.h"), include_str!("scalar.h")];

/// Symbols from here on are a kernel's own: the range of tasks, the workgroup and its thread, then counters and indices.
const FIRST_LOCAL: u32 = 1 << 30;
const BEGIN: Symbol = Symbol(FIRST_LOCAL);
const END: Symbol = Symbol(FIRST_LOCAL + 1);
const GROUP: Symbol = Symbol(FIRST_LOCAL + 2);
const THREAD: Symbol = Symbol(FIRST_LOCAL + 3);

/// A function that does a range of a kernel's tasks.
#[derive(Debug, Default)]
pub(crate) struct Function {
    pub(crate) arguments: Vec<Argument>,
    types: Vec<Ty>,
    /// The variables that change after their first value.
    assigned: FxHashSet<Var>,
    body: Vec<Statement>,
}

/// A pointer that a kernel takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Argument {
    /// Its position in the caller's table of pointers.
    pub(crate) slot: usize,
    dtype: DType,
    pub(crate) written: bool,
    /// Its length, if it is no pointer but an array in the workgroup's memory.
    pub(crate) shared: Option<usize>,
    has_quads: bool,
    is_written_singly: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Var(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ty {
    Scalar(DType),
    /// Of `f32`.
    Vector,
    /// One boolean for each lane of a vector.
    Mask,
}

/// How many elements an operation works on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Lanes {
    Scalar,
    Full,
    /// A vector's first lanes. The others are loaded as zero, and not stored.
    First(Size),
}

/// Elements in memory.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    argument: usize,
    index: Size,
    lanes: Lanes,
    stride: Size,
}

impl Place {
    /// Makes the lanes this far apart, rather than adjacent.
    pub(crate) fn strided(self, stride: &Size) -> Place {
        Place { stride: stride.clone(), ..self }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Expr {
    Copy(Var),
    /// A scalar.
    Literal(Tensor),
    /// As an `i64`.
    Index(Size),
    Load(Place),
    /// A vector that stays in a register, and is not loaded again for each use.
    Held(Var),
    /// A factor of a [`MulAdd`](Expr::MulAdd), as zero if it is subnormal. Only WGSL has no mode that does this.
    Flushed(Var),
    /// A scalar in every lane.
    Splat(Var),
    /// The mask of this many first lanes.
    FirstLanes(Size),
    Unary(UnaryOp, Var),
    Binary(BinaryOp, Var, Var),
    Compare(Comparison, Var, Var),
    Select(Var, Var, Var),
    Convert(Var, DType),
    /// To a type of the same width.
    Bitcast(Var, DType),
    /// Whether the first is at least zero, and below the second.
    Within(Size, Size),
    /// `a * b + c`, rounded once where the machine can. A [`BinaryOp::Mul`] is always rounded by itself.
    MulAdd(Var, Var, Var),
    /// A vector's lanes as one scalar.
    Fold(ReduceOp, Var),
}

#[derive(Clone, Debug)]
enum Statement {
    Let(Var, Expr),
    Set(Var, Expr),
    LetIndex(Symbol, Size),
    /// An index that was computed as data.
    LetIndexFrom(Symbol, Var),
    Store(Place, Var),
    /// Four adjacent floats, from a multiple of four.
    LoadQuad([Var; QUAD], Place),
    StoreQuad(Place, [Var; QUAD]),
    /// Waits for all the threads of the workgroup, and for what they wrote to its memory.
    Barrier,
    /// Copies four rows of four floats, as columns. Each place's stride is from one row to the next.
    TransposeSquare {
        to: Place,
        from: Place,
    },
    /// Asks for memory that will be read soon. The address need not be valid.
    Prefetch(Place),
    /// Frees every vector register for what follows. Compilers would else keep constants in them, and spill sums.
    FreeRegisters,
    /// On a GPU, the thread then goes on.
    FailUnless(Var),
    If(Var, Vec<Statement>),
    For {
        counter: Symbol,
        start: Size,
        end: Size,
        step: usize,
        body: Vec<Statement>,
    },
    IfAtLeast {
        left: Size,
        right: Size,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
}

fn bits_of(literal: &Tensor) -> u64 {
    let bytes = literal.bytes().expect("a literal is a number or a boolean");
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}
