//! The output, time and memory of one process, and TensorFlow's scripts that go with it.

use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;

/// One run of regraft, from its start to its exit.
pub(super) struct Usage {
    pub(super) seconds: f64,
    pub(super) peak_bytes: u64,
    pub(super) stdout: Vec<u8>,
}

/// Peak memory is the resident set, in which mapped pages count. It is never less than this process's own,
/// or than that of any program that the command ran.
pub(super) fn measure(command: &mut Command) -> Result<Usage> {
    let mut printed = tempfile::tempfile()?;
    let start = Instant::now();
    let spawned = command.stdout(printed.try_clone()?).stderr(Stdio::piped()).spawn();
    let mut child = spawned.with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let mut log = String::new();
    child.stderr.take().context("there is no pipe")?.read_to_string(&mut log)?;
    let mut status = 0;
    // SAFETY: `rusage` holds only numbers, so zeros are valid; both pointers are to live locals.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage), usage)
    };
    let seconds = start.elapsed().as_secs_f64();
    ensure!(waited > 0 && status == 0, "{command:?} failed:\n{}", log.trim_end());
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    let mut stdout = Vec::new();
    printed.rewind()?;
    printed.read_to_end(&mut stdout)?;
    Ok(Usage { seconds, peak_bytes: usage.ru_maxrss as u64 * unit, stdout })
}

pub(super) fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let log = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}:\n{}", output.status, log.trim_end());
    Ok(output.stdout)
}

pub(super) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).with_context(|| format!("reading {}", String::from_utf8_lossy(json)))
}

pub(super) fn script(name: &str, command: &str) -> Result<Command> {
    let [python, script] = crate::zoo::script(name)?;
    let mut python = Command::new(python);
    python.arg(script).arg(command);
    Ok(python)
}
