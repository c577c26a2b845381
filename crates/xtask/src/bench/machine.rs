//! What the benchmark runs on, and how it keeps each program to the same CPUs.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::process::Command;
use std::{env, fmt, fs, thread};

use anyhow::{Result, ensure};
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Machine {
    processor: String,
    vectors: &'static str,
    cpus: usize,
    system: &'static str,
    c_compiler: Option<String>,
    /// The CPUs to pin programs to, in order of preference; none where pinning is not possible.
    pinned_to: Vec<usize>,
}

impl Machine {
    pub(super) fn detect() -> Machine {
        let processor = field("/proc/cpuinfo", "model name")
            .or_else(|| first_line("sysctl", &["-n", "machdep.cpu.brand_string"]));
        Machine {
            processor: processor.unwrap_or_else(|| env::consts::ARCH.into()),
            vectors: vectors(),
            cpus: thread::available_parallelism().map_or(1, usize::from),
            system: env::consts::OS,
            c_compiler: first_line("cc", &["--version"]),
            pinned_to: first_line("taskset", &["--version"])
                .and_then(|_| preferred_cpus())
                .unwrap_or_default(),
        }
    }

    pub(super) fn cpus_for(&self, threads: u16) -> Result<Cpus> {
        let (count, cpus) = (usize::from(threads), self.cpus);
        ensure!(count <= cpus, "{threads} threads need more than the {cpus} CPU(s) here; lower `--threads`");
        let list = |chosen: &[usize]| chosen.iter().map(usize::to_string).collect::<Vec<_>>().join(",");
        Ok(Cpus { threads, list: self.pinned_to.get(..count).map(list) })
    }
}

/// The CPUs that every program gets for one number of threads.
pub(super) struct Cpus {
    pub(super) threads: u16,
    list: Option<String>,
}

impl Cpus {
    /// Runs a program on these CPUs, under the process id that it starts with.
    pub(super) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let Some(list) = &self.list else { return Command::new(program) };
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", list]).arg(program);
        command
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with {}, {} CPU(s), {}", self.processor, self.vectors, self.cpus, self.system)?;
        if let Some(compiler) = &self.c_compiler {
            write!(f, ", {compiler}")?;
        }
        f.write_str(match self.pinned_to.is_empty() {
            true => ". Programs were not pinned to CPUs.",
            false => ". Calls were pinned to the same CPUs in every program, one a thread.",
        })
    }
}

fn vectors() -> &'static str {
    #[cfg(target_arch = "x86_64")]
    match (is_x86_feature_detected!("avx512f"), is_x86_feature_detected!("avx2")) {
        (true, _) => return "AVX-512",
        (_, true) => return "AVX2",
        _ => {}
    }
    if cfg!(target_arch = "aarch64") { "NEON" } else { "baseline vectors" }
}

/// The allowed CPUs from the last, since the first serves most interrupts, and one a core before any second.
fn preferred_cpus() -> Option<Vec<usize>> {
    let mut cores = BTreeSet::new();
    let allowed = parse_cpu_list(&field("/proc/self/status", "Cpus_allowed_list")?)?;
    let (firsts, seconds): (Vec<_>, Vec<_>) = allowed.into_iter().rev().partition(|cpu| {
        let siblings =
            fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"));
        siblings.map_or(true, |siblings| cores.insert(siblings))
    });
    Some([firsts, seconds].concat())
}

/// Reads a list such as `0-3,8`.
fn parse_cpu_list(list: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

/// The value of the first `name: value` line of a file.
fn field(path: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let (_, value) =
        text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().into())
}

fn first_line(program: &str, arguments: &[&str]) -> Option<String> {
    let output =
        Command::new(program).args(arguments).output().ok().filter(|output| output.status.success())?;
    String::from_utf8(output.stdout).ok()?.lines().next().map(Into::into)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cpu_list_has_ranges_and_single_numbers() {
        assert_eq!(super::parse_cpu_list("0-2,8"), Some(vec![0, 1, 2, 8]));
        assert_eq!(super::parse_cpu_list("all"), None);
    }
}
