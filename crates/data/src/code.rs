//! The codes of this crate's diagnostics. `docs/data.md` lists them.

use std::fmt::Display;

use regraft_ir::Diagnostic;

pub(crate) const NOT_A_PIPELINE: u16 = 800;
pub(crate) const CALLBACK: u16 = 801;
pub(crate) const NEWER_VERSION: u16 = 802;
pub(crate) const BAD_STRUCTURE: u16 = 803;
pub(crate) const CANNOT_RUN: u16 = 810;
pub(crate) const BAD_STEP: u16 = 811;
pub(crate) const CANNOT_READ: u16 = 812;
pub(crate) const DAMAGED: u16 = 813;
pub(crate) const BAD_POSITION: u16 = 814;
/// Unwinds the steps when their time is up. No caller sees it.
pub(crate) const PAUSED: u16 = 819;
pub(crate) const BAD_FOLDER: u16 = 820;
pub(crate) const NO_SPLIT: u16 = 821;
pub(crate) const INEXACT: u16 = 822;
pub(crate) const BAD_NAME: u16 = 823;
pub(crate) const BAD_INFO: u16 = 824;
pub(crate) const CANNOT_WRITE: u16 = 825;

/// A step is given something that it cannot work on.
pub(crate) fn bad_step(problem: impl Display) -> Diagnostic {
    Diagnostic::new(BAD_STEP, problem.to_string())
}

/// Refuses what a later release has written.
pub(crate) fn require_version(what: &str, found: u64, known: u32) -> Result<(), Diagnostic> {
    match found {
        1.. if found <= known.into() => Ok(()),
        _ => Err(Diagnostic::new(
            NEWER_VERSION,
            format!("{what} has version {found}, and this regraft reads up to {known}"),
        )
        .help("install a newer regraft")),
    }
}
