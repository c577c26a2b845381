//! The time and memory of one process, and TensorFlow's scripts that go with it.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

/// One run of regraft, from its start to its exit.
pub(super) struct Usage {
    pub(super) seconds: f64,
    pub(super) peak_bytes: u64,
}

/// Peak memory is the resident set, in which mapped pages count. It is never less than this process's own.
pub(super) fn measure(command: &mut Command) -> Result<Usage> {
    let start = Instant::now();
    let spawned = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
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
    Ok(Usage { seconds, peak_bytes: usage.ru_maxrss as u64 * unit })
}

pub(super) fn script(name: &str, command: &str) -> Result<Command> {
    let [python, script] = crate::zoo::script(name)?;
    let mut python = Command::new(python);
    python.arg(script).arg(command);
    Ok(python)
}
