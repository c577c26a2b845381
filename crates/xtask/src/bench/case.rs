//! One input of one model on one number of threads: how regraft runs it, and what TensorFlow's result is.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regraft_tensor::{Tensor, npz};
use serde::Deserialize;
use tempfile::TempDir;

use super::machine::Cpus;
use super::usage::output;
use crate::zoo::{Batch, Model, Variant};

/// How far a result may be from TensorFlow's, as a share of TensorFlow's largest element.
pub(super) const TOLERANCE: f64 = 1e-4;

/// What `regraft bench --json` prints.
#[derive(Deserialize)]
pub(super) struct Timing {
    pub(super) median_ms: f64,
    pub(super) load_ms: f64,
}

pub(super) struct Case<'a> {
    pub(super) folder: PathBuf,
    /// The file with the input and TensorFlow's result.
    pub(super) example: PathBuf,
    cpus: &'a Cpus,
    scratch: TempDir,
}

impl<'a> Case<'a> {
    /// Every size is in the graph.
    pub(super) fn fixed(model: Model, batch: Batch, cpus: &'a Cpus) -> Result<Self> {
        Case::new(model.folder(batch.variant())?, "io.npz", cpus)
    }

    /// The batch, and the length of any sequence, come with the input.
    pub(super) fn open(model: Model, batch: Batch, cpus: &'a Cpus) -> Result<Self> {
        Case::new(model.folder(Variant::Open)?, batch.open_example(), cpus)
    }

    fn new(folder: PathBuf, example: &str, cpus: &'a Cpus) -> Result<Self> {
        let case = Case { example: folder.join(example), folder, cpus, scratch: TempDir::new()? };
        npz::write(File::create(case.feed())?, &[("x", read_array(&case.example, "in/x:0")?)])?;
        Ok(case)
    }

    /// The error of regraft's result, in the unit of [`TOLERANCE`].
    pub(super) fn check_regraft(&self, regraft: &Path) -> Result<f64> {
        let result = self.scratch_file("result.npz");
        output(self.regraft(regraft, "run").arg("-o").arg(&result))?;
        self.check_result(&result, "Identity").context("regraft's result is wrong")
    }

    /// The command that prints a [`Timing`].
    pub(super) fn bench(&self, regraft: &Path) -> Command {
        let mut command = self.regraft(regraft, "bench");
        command.arg("--json");
        command
    }

    /// Uses the file up, so that no program can pass on an earlier result.
    pub(super) fn check_result(&self, result: &Path, key: &str) -> Result<f64> {
        let found = read_array(result, key)?;
        fs::remove_file(result)?;
        checked_error(&found, &read_array(&self.example, "out/Identity:0")?)
    }

    pub(super) fn scratch_file(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn feed(&self) -> PathBuf {
        self.scratch_file("feed.npz")
    }

    pub(super) fn regraft(&self, regraft: &Path, subcommand: &str) -> Command {
        let mut command = self.cpus.command(regraft);
        command.arg(subcommand).arg(self.folder.join("frozen.pb")).arg("--feed").arg(self.feed());
        command.args(["--inputs", "x", "--outputs", "Identity", "--no-fallback", "--threads"]);
        command.arg(self.cpus.threads.to_string());
        command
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
