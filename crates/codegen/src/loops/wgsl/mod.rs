//! Prints a GPU's kernel as a WGSL module. Each operation is a call of `name_type`, from the [`library`].
//!
//! Binding 0 holds the sizes, binding 1 the status, and the buffers follow.

mod library;

use std::fmt::{self, Write};

use regraft_tensor::{DType, Size};

use super::sizes::{Indices, name};
use super::{Argument, Expr, Function, Place, QUAD, Statement, THREADS, Ty, Var, bits_of};

/// The software device has one budget of rounds for all of a thread's loops. Once that is spent, no loop repeats.
const PROBE: &str = "  var digits = 4 + sizes[0][1];
  while digits > 1 { digits /= 2; }
  if (digits ^ sizes[0][1]) != 1 { atomicMax(&status, 2u); }
";

/// `sizes` starts with the number of workgroups and a zero, and gets the others that the module reads. With
/// `checks_loops`, the status becomes 2 if a loop ends early.
pub(crate) fn print(function: &Function, sizes: &mut Vec<Size>, checks_loops: bool) -> String {
    let indices = Indices {
        given: sizes,
        read: |position| format!("sizes[{}][{}]", position / QUAD, position % QUAD),
        // Indices wrap, and those that are used end up in range.
        literal: |value| (value as i32).to_string(),
    };
    let mut printer = Printer { function, indices, text: String::new() };
    printer.block(&function.body, 1);
    let (body, mut text) = (printer.text, String::new());
    let library = library::needed_by(&body);
    let has_loops = [&body, &library].iter().any(|code| code.contains("for ("));
    let probe = if checks_loops && has_loops { PROBE } else { "" };

    let quads = sizes.len().div_ceil(QUAD);
    _ = writeln!(text, "@group(0) @binding(0) var<uniform> sizes: array<vec4i, {quads}>;");
    _ = writeln!(text, "@group(0) @binding(1) var<storage, read_write> status: atomic<u32>;");
    let mut binding = 1;
    for (index, argument) in function.arguments.iter().enumerate() {
        let (element, width) =
            if is_of_quads(argument) { ("vec4f", QUAD) } else { (stored(argument.dtype), 1) };
        if let Some(length) = argument.shared {
            _ = writeln!(text, "var<workgroup> a{index}: array<{element}, {}>;", length / width);
        } else {
            binding += 1;
            let access = if argument.written { "read_write" } else { "read" };
            _ = writeln!(
                text,
                "@group(0) @binding({binding}) var<storage, {access}> a{index}: array<{element}>;"
            );
        }
    }
    format!(
        "{text}{library}
@compute @workgroup_size({THREADS})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u, @builtin(local_invocation_index) member: u32) {{
  let group = i32(id.y * grid.x + id.x);
  let thread = i32(member);
  if group >= sizes[0][0] {{ return; }}
{body}{probe}}}
"
    )
}

/// A write of one part of a vector may write all of it, and so race with other threads.
fn is_of_quads(argument: &Argument) -> bool {
    argument.has_quads && !argument.is_written_singly
}

/// The type of an element in memory.
fn stored(dtype: DType) -> &'static str {
    match dtype {
        DType::F32 => "f32",
        DType::I8 | DType::I16 | DType::I32 => "i32",
        DType::I64 | DType::U64 => "vec2u",
        _ => "u32",
    }
}

struct Printer<'a> {
    function: &'a Function,
    indices: Indices<'a>,
    text: String,
}

impl Printer<'_> {
    fn block(&mut self, statements: &[Statement], depth: usize) {
        statements.iter().for_each(|statement| self.statement(statement, depth));
    }

    fn line(&mut self, depth: usize, line: impl fmt::Display) {
        _ = writeln!(self.text, "{:1$}{line}", "", 2 * depth);
    }

    fn nest(&mut self, depth: usize, head: String, body: &[Statement]) {
        self.line(depth, head + " {");
        self.block(body, depth + 1);
    }

    fn statement(&mut self, statement: &Statement, depth: usize) {
        let line = match statement {
            Statement::Let(var, expr) => self.declare(var, |printer| printer.expr(expr, printer.ty(var))),
            Statement::Set(var, expr) => format!("{var} = {};", self.expr(expr, self.ty(var))),
            Statement::LetIndex(symbol, size) => {
                format!("let {} = {};", name(*symbol), self.indices.print(size))
            }
            Statement::LetIndexFrom(symbol, var) => {
                format!("let {} = from_long_i32(to_long_{}({var}));", name(*symbol), self.ty(var))
            }
            Statement::Store(place, var) if self.ty(var) == Ty::Scalar(DType::Bool) => {
                format!("{} = u32({var});", self.element(place))
            }
            Statement::Store(place, var) => format!("{} = {var};", self.element(place)),
            Statement::LoadQuad(vars, place) => {
                let quad = self.quad(place).map(|quad| format!("let quad_{} = {quad}; ", vars[0]));
                let parts = vars.iter().enumerate().map(|(at, var)| {
                    self.declare(var, |printer| match quad {
                        Some(_) => format!("quad_{}[{at}]", vars[0]),
                        None => printer.element(&place.nth(at)),
                    })
                });
                let parts = parts.collect::<Vec<_>>().join(" ");
                quad.unwrap_or_default() + &parts
            }
            Statement::StoreQuad(place, vars @ [x, y, z, w]) => match self.quad(place) {
                Some(quad) => format!("{quad} = vec4f({x}, {y}, {z}, {w});"),
                None => {
                    let store = |(at, var)| format!("{} = {var};", self.element(&place.nth(at)));
                    vars.iter().enumerate().map(store).collect::<Vec<_>>().join(" ")
                }
            },
            Statement::Barrier => "workgroupBarrier();".into(),
            Statement::FailUnless(var) => format!("if !{var} {{ atomicMax(&status, 1u); }}"),
            Statement::If(condition, body) => {
                self.nest(depth, format!("if {condition}"), body);
                "}".into()
            }
            Statement::For { counter, start, end, step, body } => {
                let (i, start, end) = (name(*counter), self.indices.print(start), self.indices.print(end));
                self.nest(depth, format!("for (var {i} = {start}; {i} < {end}; {i} += {step})"), body);
                "}".into()
            }
            Statement::IfAtLeast { left, right, then, otherwise } => {
                let (left, right) = (self.indices.print(left), self.indices.print(right));
                self.nest(depth, format!("if {left} >= {right}"), then);
                if !otherwise.is_empty() {
                    self.nest(depth, "} else".into(), otherwise);
                }
                "}".into()
            }
            Statement::TransposeSquare { .. } | Statement::Prefetch(_) | Statement::FreeRegisters => {
                unreachable!("only a CPU's schedules make these")
            }
        };
        self.line(depth, line);
    }

    fn declare(&mut self, var: &Var, value: impl FnOnce(&mut Self) -> String) -> String {
        format!(
            "{} {var} = {};",
            if self.function.assigned.contains(var) { "var" } else { "let" },
            value(self)
        )
    }

    fn expr(&mut self, expr: &Expr, ty: Ty) -> String {
        const FLOAT: Ty = Ty::Scalar(DType::F32);
        let name = |op: &dyn fmt::Debug| format!("{op:?}").to_lowercase();
        match expr {
            Expr::Flushed(x) if ty == FLOAT => format!("flushed({x})"),
            Expr::Copy(x) | Expr::Flushed(x) => x.to_string(),
            Expr::Literal(tensor) if ty == FLOAT => format!("hidden({:#x}u)", bits_of(tensor)),
            Expr::Literal(tensor) => {
                let bits = bits_of(tensor);
                format!("from_long_{ty}(vec2u({}u, {}u))", bits as u32, bits >> 32)
            }
            Expr::Index(size) => format!("to_long_i32({})", self.indices.print(size)),
            Expr::Within(at, end) => {
                format!("size_within({}, {})", self.indices.print(at), self.indices.print(end))
            }
            Expr::Load(place) if ty == Ty::Scalar(DType::Bool) => self.element(place) + " != 0u",
            Expr::Load(place) => self.element(place),
            Expr::Unary(op, x) => format!("{}_{ty}({x})", name(op)),
            Expr::Binary(op, x, y) => format!("{}_{ty}({x}, {y})", name(op)),
            Expr::Compare(comparison, x, y) => format!("{}_{}({x}, {y})", name(comparison), self.ty(x)),
            Expr::Select(condition, x, y) => format!("select({y}, {x}, {condition})"),
            Expr::Convert(x, _) if self.ty(x) == ty => x.to_string(),
            Expr::Convert(x, _) if self.ty(x) == FLOAT => format!("float_to_{ty}({x})"),
            Expr::Convert(x, _) if ty == FLOAT => format!("{}_to_float({x})", self.ty(x)),
            Expr::Convert(x, _) | Expr::Bitcast(x, _) => {
                format!("from_long_{ty}(to_long_{}({x}))", self.ty(x))
            }
            Expr::MulAdd(a, b, c) if ty == FLOAT => format!("fma({a}, {b}, {c})"),
            Expr::MulAdd(a, b, c) => format!("add_{ty}(mul_{ty}({a}, {b}), {c})"),
            Expr::Held(_) | Expr::Splat(_) | Expr::FirstLanes(_) | Expr::Fold(..) => {
                unreachable!("a GPU's kernel has no vectors")
            }
        }
    }

    fn element(&mut self, place: &Place) -> String {
        let (array, index) = (place.argument, self.indices.print(&place.index));
        match is_of_quads(&self.function.arguments[array]) {
            true => format!("a{array}[({index}) >> 2u][({index}) & 3]"),
            false => format!("a{array}[{index}]"),
        }
    }

    fn quad(&mut self, place: &Place) -> Option<String> {
        let quad = place.quad().filter(|_| is_of_quads(&self.function.arguments[place.argument]))?;
        Some(format!("a{}[{}]", place.argument, self.indices.print(&quad)))
    }

    fn ty(&self, var: &Var) -> Ty {
        self.function.types[var.0]
    }
}
