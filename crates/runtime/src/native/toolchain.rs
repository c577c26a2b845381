//! The system's C compiler.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use libloading::Library;
use regraft_codegen::cpu::Cpu;
use regraft_codegen::driver::COMPILER_FLAGS;
use regraft_ir::{Diagnostic, Result};

use super::host;
use crate::cache::Cache;

const LIBRARY_FLAGS: [&str; 3] = ["-O2", "-shared", "-w"];

/// Turns generated C into loaded libraries.
pub(crate) struct Toolchain {
    pub(crate) cpu: Cpu,
    /// The program, then any arguments of the user's.
    command: Vec<OsString>,
    version: Vec<u8>,
    cache: Cache,
}

impl Toolchain {
    /// Finds the compiler that `CC` names, or else a usual one. `None` if there is none.
    pub(crate) fn find() -> Result<Option<Toolchain>> {
        let named = std::env::var("CC").ok().filter(|command| !command.trim().is_empty());
        let candidates = named.as_deref().map_or(vec!["cc", "gcc", "clang"], |command| vec![command]);
        for candidate in candidates {
            let words = if Path::new(candidate).is_file() {
                vec![candidate]
            } else {
                candidate.split_whitespace().collect()
            };
            let answer =
                Command::new(words[0]).args(&words[1..]).arg("--version").stdin(Stdio::null()).output();
            if let Some(output) = answer.ok().filter(|output| output.status.success()) {
                let command = words.into_iter().map(OsString::from).collect();
                return Ok(Some(Toolchain {
                    cpu: host::cpu()?,
                    command,
                    version: output.stdout,
                    cache: Cache::open()?,
                }));
            }
        }
        Ok(None)
    }

    /// The library built from `source`, from the cache if it is there.
    pub(super) fn library(&self, source: &str) -> Result<Library> {
        let flags =
            [&COMPILER_FLAGS[..], &LIBRARY_FLAGS, host::instructions_for(self.cpu.isa).flags()].concat();
        let mut key = blake3::Hasher::new();
        let words = self
            .command
            .iter()
            .map(|word| word.as_encoded_bytes())
            .chain(flags.iter().map(|flag| flag.as_bytes()));
        for part in words.chain([std::env::consts::ARCH.as_bytes(), &self.version, source.as_bytes()]) {
            key.update(part).update(&[0]);
        }
        let path = self
            .cache
            .get_or_build(&key.finalize(), |folder, output| self.compile(source, &flags, folder, output))?;
        // SAFETY: the library is our own generated C, which runs nothing when it is loaded, and the cache has
        // checked that the file is whole.
        unsafe { Library::new(&path) }.map_err(|error| {
            let cause =
                std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            Diagnostic::new(602, format!("cannot load the generated kernels: {cause}")).in_file(&path).help(
                "set REGRAFT_CACHE_DIR to a folder that programs may run from, or use `--backend interp`",
            )
        })
    }

    fn compile(&self, source: &str, flags: &[&str], folder: &Path, output: &Path) -> Result<()> {
        let _span = tracing::info_span!("building kernels", bytes = source.len()).entered();
        let failed = |cause: String| {
            Diagnostic::new(
                603,
                format!("`{}` could not build the generated kernels", self.command[0].display()),
            )
            .note(cause)
            .help("set CC to GCC 10 or later or to Clang, or use `--backend interp`")
        };
        let input = folder.join("kernels.c");
        std::fs::write(&input, source).map_err(|error| failed(error.to_string()))?;
        let mut command = Command::new(&self.command[0]);
        command
            .args(&self.command[1..])
            .args(flags)
            .arg(&input)
            .arg("-o")
            .arg(output)
            .arg("-lm")
            .stdin(Stdio::null());
        let done = command.output().map_err(|error| failed(error.to_string()))?;
        if !done.status.success() {
            let complaints = String::from_utf8_lossy(&done.stderr);
            return Err(failed(format!(
                "{}\n{}",
                done.status,
                complaints.lines().take(12).collect::<Vec<_>>().join("\n")
            )));
        }
        Ok(())
    }
}

/// Looks up a function.
///
/// # Safety
///
/// `F` has to be its signature, and it may be called only while the library is loaded.
pub(super) unsafe fn function<F: Copy>(library: &Library, name: &str) -> Result<F> {
    // SAFETY: the caller answers for the type.
    let found = unsafe { library.get::<F>(name.as_bytes()) };
    Ok(*found.map_err(|error| Diagnostic::new(602, format!("cannot load the generated kernels: {error}")))?)
}
