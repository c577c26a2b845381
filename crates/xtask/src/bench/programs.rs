//! Times one program on one model, and holds its result against TensorFlow's.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regraft_tensor::{Tensor, npz};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

/// How far a result may be from TensorFlow's, as a share of TensorFlow's largest element.
pub(super) const TOLERANCE: f64 = 1e-4;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Peer {
    Onnxruntime,
    Openvino,
    Tensorflow,
    Xla,
    /// Always uses one thread.
    Tract,
}

impl Peer {
    pub(super) fn title(self) -> &'static str {
        match self {
            Peer::Onnxruntime => "ONNX Runtime",
            Peer::Openvino => "OpenVINO",
            Peer::Tensorflow => "TensorFlow",
            Peer::Xla => "XLA",
            Peer::Tract => "tract",
        }
    }

    pub(super) fn reads_onnx(self) -> bool {
        matches!(self, Peer::Onnxruntime | Peer::Tract)
    }
}

/// One turn of one program.
#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Timing {
    pub(super) median_ms: f64,
    pub(super) load_ms: f64,
    pub(super) version: Option<String>,
    /// In the unit of [`TOLERANCE`].
    #[serde(skip_deserializing)]
    pub(super) error: f64,
}

/// One model on one number of threads.
pub(super) struct Trial<'a> {
    folder: PathBuf,
    threads: String,
    launcher: &'a [OsString],
    regraft: &'a Path,
    expected: Tensor,
    scratch: TempDir,
}

impl<'a> Trial<'a> {
    pub(super) fn new(
        folder: PathBuf,
        threads: u16,
        launcher: &'a [OsString],
        regraft: &'a Path,
    ) -> Result<Self> {
        let (io, scratch) = (folder.join("io.npz"), TempDir::new()?);
        npz::write(File::create(scratch.path().join("feed.npz"))?, &[("x", read_array(&io, "in/x:0")?)])?;
        let expected = read_array(&io, "out/Identity:0")?;
        Ok(Trial { folder, threads: threads.to_string(), launcher, regraft, expected, scratch })
    }

    pub(super) fn time_regraft(&self) -> Result<Timing> {
        let regraft = |subcommand: &str| {
            let mut command = self.command(&[self.regraft.into(), subcommand.into()]);
            command
                .arg(self.folder.join("frozen.pb"))
                .arg("--feed")
                .arg(self.scratch.path().join("feed.npz"));
            command.args([
                "--inputs",
                "x",
                "--outputs",
                "Identity",
                "--no-fallback",
                "--threads",
                &self.threads,
            ]);
            command
        };
        output(regraft("run").arg("-o").arg(self.result()))?;
        let error = self.check_result("Identity").context("regraft's result is wrong")?;
        Ok(Timing { error, ..parse(&output(regraft("bench").arg("--json"))?)? })
    }

    pub(super) fn time_peer(&self, peer: Peer) -> Result<Timing> {
        let mut command = self.command(&crate::zoo::script("time_peer.py")?);
        command.arg(crate::name_of(&peer)).arg(&self.folder).arg(&self.threads).arg(self.result());
        let timing = parse(&output(&mut command)?)?;
        let error = self.check_result("y").with_context(|| format!("{}'s result is wrong", peer.title()))?;
        Ok(Timing { error, ..timing })
    }

    fn command(&self, words: &[OsString]) -> Command {
        let words = [self.launcher, words].concat();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        command
    }

    fn result(&self) -> PathBuf {
        self.scratch.path().join("result.npz")
    }

    /// Uses the file up, so that no program can pass on another's result.
    fn check_result(&self, key: &str) -> Result<f64> {
        let found = read_array(&self.result(), key)?;
        fs::remove_file(self.result())?;
        checked_error(&found, &self.expected)
    }
}

fn checked_error(found: &Tensor, expected: &Tensor) -> Result<f64> {
    ensure!(
        (found.dtype(), found.dims()) == (expected.dtype(), expected.dims()),
        "it is {found:?}, and TensorFlow's is {expected:?}"
    );
    let (found, expected) = (found.to_f64s()?, expected.to_f64s()?);
    // In this order, the magnitude of a NaN is the greatest of all.
    let differences = found.iter().zip(&expected).map(|(a, b)| (a - b).abs());
    let largest = expected.iter().map(|x| x.abs()).fold(f64::MIN_POSITIVE, f64::max);
    let error = differences.max_by(f64::total_cmp).unwrap_or(0.0) / largest;
    ensure!(error <= TOLERANCE, "it differs from TensorFlow's by {error:.1e} of the largest output");
    Ok(error)
}

fn read_array(path: &Path, key: &str) -> Result<Tensor> {
    let read = || {
        let array = npz::read(File::open(path)?)?.into_iter().find(|(name, _)| name == key);
        array.map(|(_, tensor)| tensor).with_context(|| format!("it has no array `{key}`"))
    };
    read().with_context(|| format!("reading {}", path.display()))
}

pub(super) fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot start {:?}", command.get_program()))?;
    let log = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}:\n{}", output.status, log.trim_end());
    Ok(output.stdout)
}

fn parse(json: &[u8]) -> Result<Timing> {
    serde_json::from_slice(json)
        .with_context(|| format!("reading the timing {}", String::from_utf8_lossy(json)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_near_result_of_the_same_type_passes() {
        let passes = |found: Tensor| checked_error(&found, &Tensor::vector([1f32, -100.0])).is_ok();
        assert!(passes(Tensor::vector([1.009f32, -100.0])));
        assert!(!passes(Tensor::vector([1.011f32, -100.0])));
        assert!(!passes(Tensor::vector([f32::NAN, -100.0])));
        assert!(!passes(Tensor::vector([1f32])));
        assert!(!passes(Tensor::vector([1f64, -100.0])));
    }
}
