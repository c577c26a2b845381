//! The flags of `opt` that compare results.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use regraft_ir::{Module, Result};

use super::model::Model;
use crate::VerifyOptions;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Verifying")]
pub(super) struct Verify {
    /// Run the model before and after. If they differ, name the rewrite to blame, and write nothing.
    #[arg(long, groups = ["verifying", "comparing"])]
    verify: bool,
    /// Like --verify, with the TensorFlow of this Python as the judge.
    #[arg(long, value_name = "PYTHON", groups = ["verifying", "comparing"])]
    verify_with: Option<PathBuf>,
    /// Values for some or all of the inputs, also to measure what lossy passes lose [default: made up].
    #[arg(long, value_name = "IN.npz", requires = "comparing")]
    feed: Option<PathBuf>,
    /// How many sets of inputs to make up.
    #[arg(long, value_name = "N", default_value_t = VerifyOptions::default().draws, requires = "comparing")]
    draws: NonZeroUsize,
    /// Decides the made-up inputs.
    #[arg(long, value_name = "N", default_value_t = 0, requires = "comparing")]
    seed: u32,
    /// How far floats may be off, as a share of their tensor's largest [default: as the rewrites declare].
    #[arg(long, value_name = "SHARE", value_parser = share, requires = "verifying")]
    tolerance: Option<f64>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..1.0).contains(share)).ok_or("it must be at least 0 and below 1")
}

impl Verify {
    pub(super) fn is_asked_for(&self) -> bool {
        self.verify || self.verify_with.is_some()
    }

    pub(super) fn options(self, model: &Model, module: &Module) -> Result<VerifyOptions> {
        let Verify { verify: _, verify_with: python, feed, draws, seed, tolerance } = self;
        let feeds = feed.map(|path| model.read_feed(&path, module)).transpose()?.unwrap_or_default();
        Ok(VerifyOptions { feeds, draws, seed, tolerance, python })
    }
}
