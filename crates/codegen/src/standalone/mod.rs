//! A program as files that need no runtime: C source, a header, weights, a Makefile and an example.
//!
//! The source is the kernels and the [driver](crate::driver), tables that describe the model, and the C of this
//! folder, which is the same for every model. In that C, `@name@` stands for the prefix of the public names.

mod quote;
mod tables;
mod values;
mod weights;

use std::fmt::Write;

use regraft_prim::{Origin, Program, Type, Value};
use regraft_tensor::Symbol;

use self::quote::quoted;
use self::tables::Tables;
use self::values::Values;
use self::weights::Weights;
use crate::Plan;
use crate::cpu::{self, Cpu};
use crate::driver::{COMPILER_FLAGS, Driver};

/// `REGRAFT_MAX_RANK` of the header.
const MAX_RANK: usize = 16;

/// What to write.
pub struct Model<'a> {
    /// Starts the names of the files and the functions.
    pub name: &'a Prefix,
    /// One whole call.
    pub program: &'a Program,
    /// By parameter, what callers know it as.
    pub input_names: &'a [&'a str],
    /// The same, by result.
    pub output_names: &'a [&'a str],
    /// How errors name what an instruction was made from.
    pub node_name: &'a dyn Fn(Origin) -> String,
}

/// A word that can start the name of a file, of a target of `make`, and of anything in C and C++.
#[derive(Clone, Debug)]
pub struct Prefix(String);

/// A model, compiled ahead of time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bundle {
    /// Each file's name and contents.
    pub files: Vec<(String, Vec<u8>)>,
    /// One line for each input and each output, as at the top of the header.
    pub summary: String,
}

/// Why a model cannot be written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// An input or an output has more axes than the header can describe.
    Rank {
        /// What callers know it as.
        name: String,
        /// How many it may have.
        most: usize,
    },
    /// It needs a size that is none of its inputs'.
    UndecidedSize,
    /// There is no memory to lay out the weights in.
    OutOfMemory,
}

struct Port<'a> {
    name: &'a str,
    ty: &'a Type,
}

impl Prefix {
    /// `None` unless it is a letter, followed by at most 63 letters, digits and underscores.
    pub fn new(word: &str) -> Option<Prefix> {
        let is_identifier = word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        (is_identifier && word.len() <= 64).then(|| Prefix(word.into()))
    }
}

impl Model<'_> {
    /// `plan` has to be the program's, for this processor.
    pub fn bundle(&self, plan: &Plan, cpu: &Cpu) -> Result<Bundle, Refusal> {
        let (inputs, outputs, sizes) = (self.inputs(), self.outputs(), self.sizes());
        if let Some(port) = inputs.iter().chain(&outputs).find(|port| port.ty.dims.len() > MAX_RANK) {
            return Err(Refusal::Rank { name: port.name.into(), most: MAX_RANK });
        }
        let code = cpu::generate(plan, cpu);
        let (driver, weights) =
            (Driver::new(plan, &code), Weights::new(plan, &code).ok_or(Refusal::OutOfMemory)?);
        let mut tables = Tables { model: self, plan, code: &code, values: Values::new(sizes.clone()) };
        let printed = tables.print(&driver, &weights);
        if tables.values.is_undecided {
            return Err(Refusal::UndecidedSize);
        }

        let (name, summary) = (&self.name.0, self.summary(&sizes));
        let named = |template: &str| template.replace("@name@", name);
        let source = [
            &named(include_str!("preamble.c")),
            &code.source,
            &driver.source,
            include_str!("sizes.c"),
            &printed,
            include_str!("pool.c"),
            &named(include_str!("open.c")),
            &named(include_str!("run.c")),
        ];
        let header = named(include_str!("model.h"))
            .replace("@inputs@", &inputs.len().to_string())
            .replace("@outputs@", &outputs.len().to_string())
            .replace("@sizes@", &sizes.len().to_string())
            .replace("@summary@", &summary);
        let makefile =
            named(include_str!("Makefile.in")).replace("@flags@", &COMPILER_FLAGS.join(" ")).replace(
                " @instructions@",
                &cpu.isa.flags().iter().map(|flag| format!(" {flag}")).collect::<String>(),
            );
        let files = vec![
            (format!("{name}.h"), header.into_bytes()),
            (format!("{name}.c"), source.concat().into_bytes()),
            (format!("{name}.weights"), weights.file),
            (format!("{name}_example.c"), named(include_str!("example.c")).into_bytes()),
            ("Makefile".into(), makefile.into_bytes()),
        ];
        Ok(Bundle { files, summary })
    }

    fn ports<'a>(&'a self, names: &[&'a str], values: &[Value]) -> Vec<Port<'a>> {
        names.iter().zip(values).map(|(name, &value)| Port { name, ty: &self.program[value].ty }).collect()
    }

    fn inputs(&self) -> Vec<Port<'_>> {
        self.ports(self.input_names, self.program.parameters())
    }

    fn outputs(&self) -> Vec<Port<'_>> {
        self.ports(self.output_names, self.program.results())
    }

    /// The run-time sizes, in the order that they first appear in the inputs.
    fn sizes(&self) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        for size in self.inputs().iter().flat_map(|port| &port.ty.dims) {
            size.for_each_symbol(&mut |symbol| {
                symbols.extend((!symbols.contains(&symbol)).then_some(symbol))
            });
        }
        symbols
    }

    fn summary(&self, sizes: &[Symbol]) -> String {
        let mut text = String::new();
        for (role, ports) in [("inputs", self.inputs()), ("outputs", self.outputs())] {
            for (index, Port { name, ty }) in ports.into_iter().enumerate() {
                let axis = |size: &regraft_tensor::Size| match size.known() {
                    Some(known) => known.to_string(),
                    None => (sizes.iter().position(|&symbol| size.as_symbol() == Some(symbol)))
                        .map_or_else(|| "?".into(), |index| format!("sizes[{index}]")),
                };
                let axes: Vec<_> = ty.dims.iter().map(axis).collect();
                _ = writeln!(text, "  {role}[{index}] {}: {}[{}]", quoted(name), ty.dtype, axes.join(", "));
            }
        }
        text
    }
}

impl Bundle {
    /// Whether a Makefile is one that some release wrote for a bundle.
    pub fn is_own_makefile(contents: &[u8]) -> bool {
        include_str!("Makefile.in").lines().next().is_some_and(|first| contents.starts_with(first.as_bytes()))
    }

    /// Whether a file is one of these, or one that `make` builds from them.
    pub fn owns(&self, file: &str) -> bool {
        let source = format!("{}.c", file.strip_suffix(".o").unwrap_or(file));
        self.files.iter().any(|(name, _)| name == file || *name == source)
    }
}
