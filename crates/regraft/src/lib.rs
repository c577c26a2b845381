//! A compiler for TensorFlow graphs that needs no TensorFlow.
//!
//! [`load`] a model, [`optimize`] it, then [`save`], [`run`] or [`compile`] it:
//!
//! ```
//! use regraft::{LoadOptions, Recipe};
//!
//! # fn main() -> regraft::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! # let (model, out) = ("../../testdata/models/reshape_int64.pb", folder.path().join("old.pb"));
//! let module = regraft::load(model, &LoadOptions::default())?;
//! let recipe = Recipe::default().with_target("tf-1.3");
//! let (module, summary) = regraft::optimize(module, &recipe)?;
//! regraft::save(&module, out)?;
//! println!("{summary}");
//! # Ok(())
//! # }
//! ```
//!
//! For many calls, keep a [`Session`]:
//!
//! ```
//! use regraft::{Backend, Options, Session, Tensor, ir, prelude::ops};
//!
//! # fn main() -> regraft::Result<()> {
//! let module = ir::text::parse("graph(%x: f32[?]) { %y = Square(%x) fetch %y }", &ops::TensorFlow)?;
//! let session = Session::new(module, Options::new(Backend::Interp))?;
//! assert_eq!(session.run(&[Tensor::vector([3f32])])?, [Tensor::vector([9f32])]);
//! # Ok(())
//! # }
//! ```
//!
//! [`check()`] tells what stops a model on an older TensorFlow:
//!
//! ```
//! # fn main() -> regraft::Result<()> {
//! # let model = "../../testdata/models/reshape_int64.pb";
//! let module = regraft::load(model, &Default::default())?;
//! let assessment = regraft::check(module, "tf-1.3".parse()?, &regraft::pass::Registry::linked()?)?;
//! assert!(assessment.findings.iter().any(|finding| finding.cause.contains("Reshape") && finding.fix.is_ok()));
//! # Ok(())
//! # }
//! ```
//!
//! [`data`] runs and stores tf.data pipelines:
//!
//! ```
//! use regraft::data::{Pipeline, RunOptions};
//!
//! # fn main() -> regraft::Result<()> {
//! # let steps = "../../testdata/data/pipelines/shuffle/pipeline.pb";
//! let elements = Pipeline::open(steps)?.start(&RunOptions::default())?.elements()?;
//! assert_eq!(elements.collect::<regraft::Result<Vec<_>>>()?.len(), 10);
//! # Ok(())
//! # }
//! ```
//!
//! Passes are written with the [`prelude`]. A crate whose `main` calls [`main`] is the whole tool, with that
//! crate's passes added. Notices are `tracing` events at the level `WARN`.

#![warn(missing_docs)]

#[cfg(target_os = "linux")]
mod allocator;
mod check;
mod cli;
mod code;
mod compile;
mod diff;
mod interface;
mod load;
mod optimize;
mod plugin;
mod run;
mod verify;

// The linker drops a crate that nothing names. This one names the crates of the passes that it lists.
use regraft_pipelines as _;
use regraft_transforms as _;

#[cfg(target_os = "linux")]
#[doc(hidden)]
pub use allocator::Allocator;
pub use check::{Assessment, Concession, Finding, Remedy, check};
#[doc(hidden)]
pub use cli::command;
pub use cli::main;
pub use compile::{CompileOptions, compile};
pub use diff::{DiffKind, DiffPart, Difference, diff};
pub use load::{LoadOptions, load, save, select};
pub use optimize::{Optimizer, Recipe, optimize};
pub use plugin::{PLUGIN_TIMEOUT, with_plugins};
pub use regraft_data as data;
pub use regraft_formats::Extent;
pub use regraft_ir::{self as ir, Diagnostic, Module, Result};
pub use regraft_legalize::{Device, Target};
pub use regraft_ops::Changes;
pub use regraft_pass::Gap;
pub use regraft_pass::{self as pass, prelude};
pub use regraft_runtime::{Adapter, Backend, Emit, Isa, KernelProfile, Limits, Options, Profile, Session};
pub use regraft_tensor::{self as tensor, Tensor};
pub use run::{Named, bind_feeds, fit_feed, run};
pub use verify::{Loss, LossMeter, Omission, OutputError, Verdict, VerifyOptions};
