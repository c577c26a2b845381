//! The flags of `opt` that compare results.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use regraft_ir::{Module, Result};

use super::flags::Model;
use crate::VerifyOptions;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Verifying")]
pub(super) struct Verify {
    /// Run the model before and after. If they differ, name the rewrite to blame, and write nothing.
    #[arg(long, group = "verifying")]
    verify: bool,
    /// Like --verify, with the TensorFlow of this Python as the judge.
    #[arg(long, value_name = "PYTHON", group = "verifying")]
    verify_with: Option<PathBuf>,
    /// Values for some or all of the inputs [default: made up].
    #[arg(long, value_name = "IN.npz", requires = "verifying")]
    feed: Option<PathBuf>,
    /// How many sets of inputs to make up.
    #[arg(long, value_name = "N", default_value_t = VerifyOptions::default().draws, requires = "verifying")]
    draws: NonZeroUsize,
    /// Decides the made-up inputs.
    #[arg(long, value_name = "N", default_value_t = 0, requires = "verifying")]
    seed: u32,
    /// How far floats may be off, as a share of their tensor's largest [default: as the rewrites declare].
    #[arg(long, value_name = "SHARE", value_parser = share, requires = "verifying")]
    tolerance: Option<f64>,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..1.0).contains(share)).ok_or("it must be at least 0 and below 1")
}

impl Verify {
    /// `None` if the user has not asked to verify.
    pub(super) fn options(self, model: &Model, module: &Module) -> Result<Option<VerifyOptions>> {
        let Verify { verify, verify_with: python, feed, draws, seed, tolerance } = self;
        let feeds = feed.map(|path| model.read_feed(&path, module)).transpose()?.unwrap_or_default();
        Ok((verify || python.is_some()).then_some(VerifyOptions { feeds, draws, seed, tolerance, python }))
    }
}
