use std::fmt::Display;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use regraft_ir::{Diagnostic, Result};
use regraft_legalize::Target;
use regraft_ops::signature::Release;

use crate::code;

/// The script that records the built-in targets too.
const SCRIPT: &str = include_str!("record_release.py");

/// Record the ops and kernels of the TensorFlow that a Python imports, for use as `--target FILE`.
#[derive(clap::Args)]
pub(super) struct Args {
    /// A Python, 3.6 or later, that has TensorFlow 1.3 or later.
    python: PathBuf,
    /// Where the record goes.
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// A module to import first, which registers ops, such as tensorflow_text. May be repeated.
    #[arg(long = "import", value_name = "MODULE")]
    modules: Vec<String>,
    /// A library of custom ops to load first. May be repeated.
    #[arg(long = "load", value_name = "LIBRARY")]
    libraries: Vec<PathBuf>,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let text: &'static str = self.record()?.leak();
        let release = Release::parse(text).map_err(|error| self.failure(error.message()))?;
        regraft_formats::write_atomically(&self.output, |out| out.write_all(text.as_bytes()))?;
        let others = release.ops().filter(|op| !Target::any_has(op)).count();
        Ok(format!(
            "wrote {}: TensorFlow {}, {} ops ({others} in no built-in target), kernels for {}\n",
            self.output.display(),
            release.version(),
            release.ops().count(),
            if release.header().has_gpu { "the CPU and the GPU" } else { "the CPU" },
        ))
    }

    fn record(&self) -> Result<String> {
        let _span = tracing::debug_span!("record TensorFlow").entered();
        let folder = tempfile::tempdir().map_err(|cause| self.failure(cause))?;
        let (script, record) = (folder.path().join("record_release.py"), folder.path().join("record.txt"));
        fs::write(&script, SCRIPT).map_err(|cause| self.failure(cause))?;
        let mut command = Command::new(&self.python);
        command.args(["-W", "ignore"]).args([&script, &record]).stdin(Stdio::null());
        for module in &self.modules {
            command.arg("--import").arg(module);
        }
        for library in &self.libraries {
            command.arg("--load").arg(library);
        }
        let output = command.output().map_err(|cause| self.failure(cause))?;
        if !output.status.success() {
            let log = String::from_utf8_lossy(&output.stderr);
            tracing::debug!("{log}");
            let last_words =
                log.trim().lines().last().map_or_else(|| output.status.to_string(), String::from);
            return Err(self.failure(last_words).help("`-v` shows all that it printed"));
        }
        fs::read_to_string(record).map_err(|_| self.failure("it recorded nothing"))
    }

    fn failure(&self, cause: impl Display) -> Diagnostic {
        Diagnostic::new(code::CANNOT_CAPTURE, format!("cannot record TensorFlow with `{}`", self.python.display()))
            .note(cause.to_string())
            .help("give a Python, 3.6 or later, that can import TensorFlow and all that `--import` and `--load` name")
    }
}
