//! Prints loops as C, or as CUDA. Each operation is a call of `name_type`, which the headers beside this file define.

use std::fmt::{self, Write};

use regraft_tensor::{DType, Size, Tensor};

use super::sizes::{Indices, name};
use super::{Expr, Function, Lanes, Place, Statement, THREADS, Ty, Var};

/// What every kernel relies on, for vectors of this many floats.
pub(crate) fn print_prelude(lanes: usize) -> String {
    let headers = [super::SCALAR_PRELUDE, [include_str!("vector.h"), include_str!("vector_math.h")]].concat();
    format!("#define LANES {lanes}\n\n{}", headers.join("\n"))
}

/// A function's parameter list and body. Each size that it reads has its position in `sizes`.
pub(crate) fn print_body(function: &Function, sizes: &mut Vec<Size>) -> String {
    let mut printer = Printer::new(function, sizes, None);
    printer.text +=
        &format!("({}const idx *restrict sizes, idx begin, idx end) {{\n", printer.pointers("restrict"));
    printer.block(&function.body, 1);
    printer.text + "  return 0;\n}\n"
}

/// A function for one thread and the kernel that calls it, with `@name@` for its name. `is_aligned` says whether the
/// buffer in a slot starts at a multiple of 16 bytes.
pub(crate) fn print_cuda(
    function: &Function,
    sizes: &mut Vec<Size>,
    is_aligned: &dyn Fn(usize) -> bool,
) -> String {
    let mut printer = Printer::new(function, sizes, Some(is_aligned));
    printer.text += &format!(
        "\nINLINE void @name@_thread({}const idx *sizes, u32 *status, idx group, idx thread) {{\n",
        printer.pointers("__restrict__")
    );
    let mut pointers = Vec::new();
    for (index, argument) in function.arguments.iter().enumerate() {
        let ty = Ty::Scalar(argument.dtype);
        match argument.shared {
            Some(length) => {
                printer.line(1, format_args!("__shared__ __align__(16) {ty} a{index}[{length}];"))
            }
            None => pointers.push(format!("({ty} *)call.buffers[{}], ", pointers.len())),
        }
    }
    printer.block(&function.body, 1);
    let pointers = pointers.concat();
    // Unless one block at a time is said to be enough, the assembler spills registers to fit more.
    format!(
        "{}}}\n\n__global__ void __launch_bounds__({THREADS}, 1) @name@(const struct arguments call) {{\n  \
         @name@_thread({pointers}call.sizes, call.status, blockIdx.x, threadIdx.x);\n}}\n",
        printer.text
    )
}

/// Gives a body its name. It stays a call, or its arithmetic could be moved across the driver's change of mode.
pub(crate) fn print_definition(name: &str, body: &str) -> String {
    format!("\nstatic __attribute__((noinline)) int {name}{body}")
}

/// Where a function's argument points.
pub(crate) enum Pointer {
    /// Some elements into the buffer whose slot is at this position among the call's.
    Table {
        position: usize,
        start: i64,
    },
    Local,
}

/// A call of `function` as `callee`, up to its range of tasks. `pointer` is asked about each argument's slot.
pub(crate) fn print_call(
    callee: &str,
    function: &Function,
    mut pointer: impl FnMut(usize) -> Pointer,
) -> String {
    let arguments = function.arguments.iter().map(|argument| match pointer(argument.slot) {
        Pointer::Table { position, start } => {
            format!("({} *)table[slots[{position}]] + {start}, ", Ty::Scalar(argument.dtype))
        }
        Pointer::Local => "local, ".into(),
    });
    format!("{callee}({}sizes", arguments.collect::<String>())
}

/// The function `name`, for the driver. Each of its tasks makes these calls in turn.
pub(crate) fn print_entry(name: &str, calls: &[String]) -> String {
    let body = match calls {
        [only] => format!("  return {only}, begin, end);\n"),
        _ => {
            let stages: String =
                calls.iter().map(|call| format!("    if ({call}, task, task + 1)) return 1;\n")).collect();
            format!("  for (i64 task = begin; task < end; task++) {{\n{stages}  }}\n  return 0;\n")
        }
    };
    let parameters =
        "void *const *table, const u32 *slots, const i64 *sizes, i64 begin, i64 end, void *local";
    format!("\nstatic int {name}({parameters}) {{\n{body}}}\n")
}

struct Printer<'a> {
    function: &'a Function,
    indices: Indices<'a>,
    /// For CUDA: see [`print_cuda`].
    is_aligned: Option<&'a dyn Fn(usize) -> bool>,
    text: String,
}

impl<'a> Printer<'a> {
    fn new(
        function: &'a Function,
        given: &'a mut Vec<Size>,
        is_aligned: Option<&'a dyn Fn(usize) -> bool>,
    ) -> Self {
        let indices = Indices { given, read: |position| format!("sizes[{position}]"), literal: integer };
        Printer { function, indices, is_aligned, text: String::new() }
    }

    fn pointers(&self, restrict: &str) -> String {
        let pointers =
            self.function.arguments.iter().enumerate().filter(|(_, argument)| argument.shared.is_none());
        let declarations = pointers.map(|(index, argument)| {
            let constness = if argument.written { "" } else { "const " };
            format!("{constness}{} *{restrict} a{index}, ", Ty::Scalar(argument.dtype))
        });
        declarations.collect()
    }

    fn block(&mut self, statements: &[Statement], depth: usize) {
        statements.iter().for_each(|statement| self.statement(statement, depth));
    }

    fn line(&mut self, depth: usize, line: impl fmt::Display) {
        let _ = writeln!(self.text, "{:1$}{line}", "", 2 * depth);
    }

    fn statement(&mut self, statement: &Statement, depth: usize) {
        let line = match statement {
            Statement::Let(var, expr) => {
                format!("{} {var} = {};", self.ty(var), self.expr(expr, self.ty(var)))
            }
            Statement::Set(var, expr) => format!("{var} = {};", self.expr(expr, self.ty(var))),
            Statement::LetIndex(symbol, size) => {
                format!("const idx {} = {};", name(*symbol), self.size(size))
            }
            Statement::LetIndexFrom(symbol, var) => format!("const idx {} = {var};", name(*symbol)),
            Statement::Store(place, var) if place.lanes == Lanes::Scalar => {
                format!("{} = {var};", self.element(place))
            }
            Statement::Store(place, var) => {
                format!("{}, {var});", self.vector_access("store", place, self.ty(var)))
            }
            Statement::TransposeSquare { to, from } => {
                let [to, from] =
                    [to, from].map(|place| format!("&{}, {}", self.element(place), self.size(&place.stride)));
                format!("transpose_square({to}, {from});")
            }
            Statement::Prefetch(place) => {
                format!("prefetch(a{}, {});", place.argument, self.size(&place.index))
            }
            Statement::FreeRegisters => "free_registers();".into(),
            Statement::LoadQuad([x, y, z, w], place) => {
                format!("f32 {x}, {y}, {z}, {w}; load_{}, {x}, {y}, {z}, {w});", self.quad(place))
            }
            Statement::StoreQuad(place, [x, y, z, w]) => {
                format!("store_{}, {x}, {y}, {z}, {w});", self.quad(place))
            }
            Statement::Barrier => "__syncthreads();".into(),
            Statement::FailUnless(var) => format!("if (!{var}) FAIL_KERNEL;"),
            Statement::If(condition, body) => {
                self.line(depth, format!("if ({condition}) {{"));
                self.block(body, depth + 1);
                "}".into()
            }
            Statement::For { counter, start, end, step, body } => {
                let (i, start, end) = (name(*counter), self.size(start), self.size(end));
                self.line(depth, format!("for (idx {i} = {start}; {i} < {end}; {i} += {step}) {{"));
                self.block(body, depth + 1);
                "}".into()
            }
            Statement::IfAtLeast { left, right, then, otherwise } => {
                let (left, right) = (self.size(left), self.size(right));
                self.line(depth, format!("if ({left} >= {right}) {{"));
                self.block(then, depth + 1);
                if !otherwise.is_empty() {
                    self.line(depth, "} else {");
                    self.block(otherwise, depth + 1);
                }
                "}".into()
            }
        };
        self.line(depth, line);
    }

    fn expr(&mut self, expr: &Expr, ty: Ty) -> String {
        let name = |op: &dyn fmt::Debug| format!("{op:?}").to_lowercase();
        match expr {
            Expr::Copy(x) | Expr::Flushed(x) => x.to_string(),
            Expr::Literal(tensor) => literal(tensor),
            Expr::Index(size) => self.size(size),
            Expr::Load(place) if place.lanes == Lanes::Scalar => self.element(place),
            Expr::Load(place) => self.vector_access("load", place, ty) + ")",
            Expr::Held(x) => format!("held({x})"),
            Expr::Splat(x) => format!("splat_{ty}({x})"),
            Expr::FirstLanes(count) => format!("first_lanes({})", self.size(count)),
            Expr::Unary(op, x) => format!("{}_{ty}({x})", name(op)),
            Expr::Binary(op, x, y) => format!("{}_{ty}({x}, {y})", name(op)),
            Expr::Compare(comparison, x, y) => format!("{}_{}({x}, {y})", name(comparison), self.ty(x)),
            Expr::Select(condition, x, y) if ty == Ty::Vector => format!("select_vec({condition}, {x}, {y})"),
            Expr::Select(condition, x, y) => format!("{condition} ? {x} : {y}"),
            Expr::Convert(x, dtype) => match self.ty(x) {
                Ty::Mask | Ty::Vector => format!("mask_to_vec({x})"),
                _ if *dtype == DType::Bool => format!("{x} != 0"),
                Ty::Scalar(from) if from.is_float() && dtype.is_integer() => format!("float_to_{ty}({x})"),
                _ => format!("({ty}){x}"),
            },
            Expr::Bitcast(x, _) => format!("{ty}_from_bits({}_to_bits({x}))", self.ty(x)),
            Expr::Within(at, end) => format!("size_within({}, {})", self.size(at), self.size(end)),
            Expr::MulAdd(a, b, c) if matches!(ty, Ty::Scalar(dtype) if dtype.is_integer()) => {
                format!("add_{ty}(mul_{ty}({a}, {b}), {c})")
            }
            Expr::MulAdd(a, b, c) => format!("{a} * {b} + {c}"),
            Expr::Fold(op, x) => format!("fold_{}({x})", name(op)),
        }
    }

    fn element(&mut self, place: &Place) -> String {
        format!("a{}[{}]", place.argument, self.size(&place.index))
    }

    /// A call that is still open.
    fn vector_access(&mut self, verb: &str, place: &Place, ty: Ty) -> String {
        let element = self.element(place);
        let count = if let Lanes::First(count) = &place.lanes { self.size(count) } else { "LANES".into() };
        match (&place.lanes, ty == Ty::Vector && place.stride == 1) {
            (Lanes::Full, true) => format!("{verb}_vec(&{element}"),
            (_, true) => format!("{verb}_first(&{element}, {count}"),
            _ => format!("{verb}_strided_{ty}(&{element}, {}, {count}", self.size(&place.stride)),
        }
    }

    /// A call that is still open, without its verb.
    fn quad(&mut self, place: &Place) -> String {
        let argument = &self.function.arguments[place.argument];
        let is_aligned =
            argument.shared.is_some() || self.is_aligned.is_some_and(|holds| holds(argument.slot));
        format!("{}(&{}", if is_aligned { "quad" } else { "four" }, self.element(place))
    }

    fn size(&mut self, size: &Size) -> String {
        self.indices.print(size)
    }

    fn ty(&self, var: &Var) -> Ty {
        self.function.types[var.0]
    }
}

fn integer(value: i64) -> String {
    if value == i64::MIN { "INT64_MIN".into() } else { value.to_string() }
}

/// By its bits, which is exact for every float.
fn literal(tensor: &Tensor) -> String {
    let (bits, ty) = (super::bits_of(tensor), Ty::Scalar(tensor.dtype()));
    if tensor.dtype().is_float() {
        format!("{ty}_from_bits({bits:#x}u)")
    } else {
        format!("({ty}){bits:#x}u")
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Ty::Scalar(DType::Bool) => "flag",
            Ty::Scalar(dtype) => dtype.name(),
            Ty::Vector => "vec",
            Ty::Mask => "mask",
        })
    }
}

impl fmt::Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}
