use std::path::PathBuf;

use regraft_ir::{Diagnostic, Result};

use super::model::Model;
use super::show::quoted;
use crate::{CompileOptions, Emit, Isa, code};

/// Compile a model ahead of time, into C, CUDA or WGSL that needs no runtime.
///
/// For C and CUDA it writes the source, a header, the weights, a Makefile and an example program; for WGSL, shaders,
/// weights and a dispatch plan. Sizes that stay open are arguments at run time. An op that cannot be compiled is refused.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft compile model.pb -o built && make -C built
  regraft compile model.pb -o built --cpu neon --name wake_word
  regraft compile model.pb -o built --emit cuda && make -C built
  regraft compile model.pb -o built --shape ids=batch,length --shape mask=batch,length")]
pub(super) struct Args {
    #[command(flatten)]
    model: Model,
    /// The folder to write: a new one, an empty one, or an earlier result of the same name.
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The language of the kernels.
    #[arg(long, value_enum, default_value_t = Language::C)]
    emit: Language,
    /// The processor to schedule C for [default: this machine's].
    #[arg(long, value_enum, ignore_case = true)]
    cpu: Option<CpuName>,
    /// Starts the names of the files and of the C functions.
    #[arg(long, value_name = "PREFIX", default_value_t = CompileOptions::default().name)]
    name: String,
    /// An input's shape. `?` leaves a size as it is, and axes with the same word share one run-time size.
    #[arg(long = "shape", value_name = "INPUT=batch,28,?")]
    shapes: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    /// C for GCC and Clang, which runs on the CPU.
    C,
    /// Shaders and a dispatch plan, for any implementation of WebGPU.
    Wgsl,
    /// CUDA kernels, behind the same header as the C.
    Cuda,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CpuName {
    /// x86-64 with AVX2 and FMA.
    Avx2,
    /// x86-64 with AVX-512 F, VL, BW and DQ.
    Avx512,
    /// 64-bit Arm.
    Neon,
    /// Whatever the C compiler assumes.
    Generic,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let emit = match self.emit {
            Language::C => Emit::C,
            Language::Wgsl => Emit::Wgsl,
            Language::Cuda => Emit::Cuda,
        };
        if self.cpu.is_some() && emit != Emit::C {
            return Err(Diagnostic::new(code::IDLE_FLAG, "`--cpu` means nothing to a GPU's kernels")
                .help("leave it out"));
        }
        let module = self.model.load()?;
        self.model.announce_outputs(&module);
        let cpu = self.cpu.map(|name| match name {
            CpuName::Avx2 => Isa::Avx2,
            CpuName::Avx512 => Isa::Avx512,
            CpuName::Neon => Isa::Neon,
            CpuName::Generic => Isa::Generic,
        });
        let options = CompileOptions { name: self.name, emit, cpu, shapes: self.shapes };
        let summary = crate::compile(module, &options, &self.output)?;
        let folder = quoted(&self.output.display().to_string());
        Ok(match emit {
            Emit::Wgsl => format!("wrote {folder}, to run as {}.plan.json says:\n{summary}", options.name),
            _ => format!("wrote {folder}, to build with `make -C {folder}`:\n{summary}"),
        })
    }
}
