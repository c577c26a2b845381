//! A peer in a process of its own, `time_peer.py`, which is stopped except while it answers a request.
//!
//! Idle thread pools spin, and would take the CPU from the program whose turn it is.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Stdio};

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::case::Case;
use super::machine::Cpus;
use super::peer::{Format, Peer};
use super::usage::parse;

const TURN_SECONDS: f64 = 0.5;

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Request<'a> {
    Load { model: PathBuf, io: &'a Path, result: &'a Path },
    Turn { seconds: f64 },
}

#[derive(Default, Deserialize)]
pub(super) struct Imported {
    pub(super) version: String,
    pub(super) peak_bytes: u64,
}

#[derive(Deserialize)]
pub(super) struct Loaded {
    /// To the end of the first call.
    pub(super) load_ms: f64,
}

#[derive(Deserialize)]
pub(super) struct Turn {
    pub(super) median_ms: f64,
    pub(super) peak_bytes: u64,
}

pub(super) struct Worker {
    pub(super) imported: Imported,
    child: Child,
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    log: TempPath,
    ended: bool,
}

impl Worker {
    pub(super) fn start(peer: Peer, cpus: &Cpus) -> Result<Worker> {
        Worker::start_in(None, peer, cpus)
    }

    /// With another Python than the peers' own.
    pub(super) fn start_in(python: Option<&Path>, peer: Peer, cpus: &Cpus) -> Result<Worker> {
        let [own, script] = crate::zoo::script("time_peer.py")?;
        let log = tempfile::NamedTempFile::new()?.into_temp_path();
        let mut command = cpus.command(python.unwrap_or(own.as_ref()));
        command.arg(script).arg(crate::name_of(&peer)).arg(cpus.threads.to_string());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(&log)?);
        #[cfg(target_os = "linux")]
        end_with_this_process(&mut command);
        let mut child =
            command.spawn().with_context(|| format!("cannot start {:?}", command.get_program()))?;
        let (requests, answers) = child.stdin.take().zip(child.stdout.take()).context("there is no pipe")?;
        let answers = BufReader::new(answers);
        let mut worker =
            Worker { imported: Imported::default(), child, requests, answers, log, ended: false };
        worker.imported = worker.answer().with_context(|| format!("importing {}", peer.title()))?;
        Ok(worker)
    }

    /// Replaces the model, and saves the result of its first call as `y`.
    pub(super) fn load(&mut self, case: &Case<'_>, format: Format, result: &Path) -> Result<Loaded> {
        self.ask(&Request::Load { model: case.folder.join(format.file()), io: &case.example, result })
    }

    pub(super) fn take_turn(&mut self) -> Result<Turn> {
        self.ask(&Request::Turn { seconds: TURN_SECONDS })
    }

    /// Whether the peer crashed during a request.
    pub(super) fn has_ended(&self) -> bool {
        self.ended
    }

    fn ask<T: DeserializeOwned>(&mut self, request: &Request<'_>) -> Result<T> {
        let line = serde_json::to_string(request)? + "\n";
        self.signal(libc::SIGCONT);
        // If the pipe is broken, reading the answer says why.
        _ = self.requests.write_all(line.as_bytes());
        self.answer()
    }

    fn answer<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = Vec::new();
        if self.answers.read_until(b'\n', &mut line)? == 0 {
            self.ended = true;
            let status = self.child.wait()?;
            let log = fs::read(&self.log)?;
            let log = String::from_utf8_lossy(&log);
            bail!("it ended with {status}: {}", log.trim_end().lines().last().unwrap_or("no message"));
        }
        self.signal(libc::SIGSTOP);
        parse::<Result<T, String>>(&line)?.map_err(|message| anyhow!(message))
    }

    fn signal(&self, signal: libc::c_int) {
        if !self.ended {
            // SAFETY: `kill` takes no pointers, and the id is still the child's, since it was not waited for.
            unsafe { libc::kill(self.child.id() as libc::pid_t, signal) };
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// A stopped process would not see its input close, and so would outlive a benchmark that is killed.
#[cfg(target_os = "linux")]
fn end_with_this_process(command: &mut std::process::Command) {
    use std::os::unix::process::CommandExt;

    // SAFETY: the closure makes one system call, without pointers, which is allowed after a fork.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong);
            Ok(())
        })
    };
}
