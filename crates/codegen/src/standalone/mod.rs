//! A program as files that need no runtime.
//!
//! For a CPU and for CUDA, they are C source, a header, weights, a Makefile and an example. The source is the kernels
//! and their order, tables that describe the model, and the C of this folder, which is the same for every model. In
//! that C, `@name@` stands for the prefix of the public names. For WGSL, they are shaders, weights and a plan.

mod cpu;
mod cuda;
mod quote;
mod tables;
mod values;
mod weights;
mod wgsl;

use std::fmt::Write;

use regraft_prim::{Origin, Program, Type, Value};
use regraft_tensor::Symbol;

use self::quote::quoted;
use crate::gpu::{self, Gpu, Language};
use crate::{Plan, Target};

/// Each one's name and contents.
type Files = Vec<(String, Vec<u8>)>;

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
    name: String,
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
    /// `plan` has to be the program's, for this target.
    pub fn bundle(&self, plan: &Plan, target: Target) -> Result<Bundle, Refusal> {
        let mut ports = self.inputs().into_iter().chain(self.outputs());
        if let Some(port) = ports.find(|port| port.ty.dims.len() > MAX_RANK) {
            return Err(Refusal::Rank { name: port.name.into(), most: MAX_RANK });
        }
        let files = match target {
            Target::Cpu(cpu) => cpu::files(self, plan, &cpu),
            Target::Gpu(gpu) if gpu.language == Language::Cuda => cuda::files(self, plan, &gpu),
            Target::Gpu(gpu) => wgsl::files(self, plan, &gpu),
        };
        Ok(Bundle { files: files?, summary: self.summary(&self.sizes()), name: self.name.0.clone() })
    }

    fn named(&self, template: &str) -> String {
        template.replace("@name@", &self.name.0)
    }

    /// The files that offer the header's functions. `memory` is how the example gets what the device can use.
    fn c_files(&self, source: String, weights: Vec<u8>, makefile: &str, memory: &str) -> Files {
        let (name, sizes) = (&self.name.0, self.sizes());
        let header = (self.named(include_str!("model.h")))
            .replace("@inputs@", &self.inputs().len().to_string())
            .replace("@outputs@", &self.outputs().len().to_string())
            .replace("@sizes@", &sizes.len().to_string())
            .replace("@summary@", &self.summary(&sizes));
        let example = self.named(include_str!("example.c")).replace("@memory@\n", memory);
        vec![
            (format!("{name}.h"), header.into_bytes()),
            (format!("{name}.c"), source.into_bytes()),
            (format!("{name}.weights"), weights),
            (format!("{name}_example.c"), example.into_bytes()),
            ("Makefile".into(), self.named(makefile).into_bytes()),
        ]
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

/// A GPU's calls, the distinct sources among them, and by call the position of its source.
fn gpu_calls(plan: &Plan, gpu: &Gpu) -> (Vec<gpu::Call>, Vec<String>, Vec<usize>) {
    let mut calls: Vec<_> =
        (0..plan.kernels.len()).map(|kernel| gpu::generate(plan, gpu, kernel, None)).collect();
    let (mut sources, mut known) = (Vec::new(), rustc_hash::FxHashMap::default());
    let positions = calls.iter_mut().map(|call| {
        *known.entry(std::mem::take(&mut call.source)).or_insert_with_key(|source| {
            sources.push(source.clone());
            sources.len() - 1
        })
    });
    let positions = positions.collect();
    (calls, sources, positions)
}

impl Bundle {
    /// Whether a folder holds what some release wrote for a bundle of this name, given a way to read its files.
    pub fn has_predecessor(&self, read: impl Fn(&str) -> Option<Vec<u8>>) -> bool {
        let first_line = include_str!("cpu/Makefile.in").lines().next().unwrap_or_default();
        let plan = read(&format!("{}.plan.json", self.name));
        read("Makefile").is_some_and(|text| text.starts_with(first_line.as_bytes()))
            || plan.is_some_and(|text| wgsl::is_plan(&text))
    }

    /// Whether a file is one that a bundle of this name has for some target, or that `make` builds from those.
    pub fn owns(&self, file: &str) -> bool {
        const ENDINGS: [&str; 9] = [
            ".h",
            ".c",
            ".o",
            ".weights",
            ".plan.json",
            "_example",
            "_example.c",
            "_kernels.cu",
            "_kernels.o",
        ];
        let is_shader = |rest: &str| {
            let number = rest.strip_prefix('_').and_then(|rest| rest.strip_suffix(".wgsl"));
            number.is_some_and(|number| number.parse::<u32>().is_ok())
        };
        file == "Makefile"
            || file.strip_prefix(&self.name).is_some_and(|rest| ENDINGS.contains(&rest) || is_shader(rest))
    }
}
