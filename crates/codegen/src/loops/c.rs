//! Prints loops as C. Each operation is a call of `name_type`, which the headers beside this file define.

use std::fmt::{self, Write};

use regraft_tensor::{Atom, DType, Size, Symbol, Tensor};

use super::{BEGIN, END, Expr, FIRST_LOCAL, Function, Lanes, Place, Statement, Ty, Var};

/// What every kernel relies on, for vectors of this many floats.
pub(crate) fn print_prelude(lanes: usize) -> String {
    let headers = [include_str!("scalar.h"), include_str!("vector.h"), include_str!("vector_math.h")];
    format!("#define LANES {lanes}\n\n{}", headers.join("\n"))
}

/// A function's parameter list and body. Each symbol of the model that it reads has its position in `symbols`.
pub(crate) fn print_body(function: &Function, symbols: &mut Vec<Symbol>) -> String {
    let mut printer = Printer { function, symbols, text: String::from("(") };
    for (index, argument) in function.arguments.iter().enumerate() {
        let constness = if argument.written { "" } else { "const " };
        printer.text += &format!("{constness}{} *restrict a{index}, ", Ty::Scalar(argument.dtype));
    }
    printer.text += "const i64 *restrict sizes, i64 begin, i64 end) {\n";
    printer.block(&function.body, 1);
    printer.text + "  return 0;\n}\n"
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
    symbols: &'a mut Vec<Symbol>,
    text: String,
}

impl Printer<'_> {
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
                format!("const i64 {} = {};", self.symbol(*symbol), self.size(size))
            }
            Statement::LetIndexFrom(symbol, var) => format!("const i64 {} = {var};", self.symbol(*symbol)),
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
            Statement::FailUnless(var) => format!("if (!{var}) return 1;"),
            Statement::For { counter, start, end, step, body } => {
                let (i, start, end) = (self.symbol(*counter), self.size(start), self.size(end));
                self.line(depth, format!("for (i64 {i} = {start}; {i} < {end}; {i} += {step}) {{"));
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
            Expr::Copy(x) => x.to_string(),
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

    fn size(&mut self, size: &Size) -> String {
        let (terms, constant) = size.parts();
        let mut parts = Vec::new();
        for term in terms {
            let mut factors: Vec<_> = term.factors.iter().map(|atom| self.atom(atom)).collect();
            factors.extend((term.coefficient != 1).then(|| integer(term.coefficient)));
            parts.push(factors.join(" * "));
        }
        parts.extend((constant != 0 || terms.is_empty()).then(|| integer(constant)));
        parts.join(" + ")
    }

    fn atom(&mut self, atom: &Atom) -> String {
        let (name, a, b) = match atom {
            Atom::Symbol(symbol) => return self.symbol(*symbol),
            Atom::FloorDiv(a, b) if a.is_at_least(0) && b.is_at_least(1) => ("size_udiv", a, b),
            Atom::FloorDiv(a, b) => ("size_div", a, b),
            Atom::Min(a, b) => ("min_i64", a, b),
            Atom::Max(a, b) => ("max_i64", a, b),
            Atom::Broadcast(a, b) => ("size_broadcast", a, b),
        };
        format!("{name}({}, {})", self.size(a), self.size(b))
    }

    fn symbol(&mut self, symbol: Symbol) -> String {
        match symbol {
            BEGIN => "begin".into(),
            END => "end".into(),
            Symbol(local @ FIRST_LOCAL..) => format!("x{}", local - END.0),
            _ => {
                let position = self.symbols.iter().position(|&other| other == symbol).unwrap_or_else(|| {
                    self.symbols.push(symbol);
                    self.symbols.len() - 1
                });
                format!("sizes[{position}]")
            }
        }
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
    let bytes = tensor.bytes().expect("a literal is a number or a boolean");
    let bits = bytes.iter().rev().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
    let ty = Ty::Scalar(tensor.dtype());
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
