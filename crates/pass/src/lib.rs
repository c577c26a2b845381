//! The pass API: traits, registry, pipelines and observers. Built-in passes and plugins use it alike.
//!
//! A pass is a struct of options whose doc comments are its manual. It implements [`Rewrite`] to
//! change one node at a time, or [`Pass`] to see the whole module.
//!
//! ```
//! use regraft_pass::prelude::*;
//!
//! /// Turns `x * x` into `Square(x)`.
//! #[derive(Default, Deserialize, Describe)]
//! #[serde(default, rename_all = "kebab-case")]
//! struct MulToSquare {
//!     /// Leave integers as they are.
//!     only_floats: bool,
//! }
//!
//! inventory::submit! { PassInfo::rewrite::<MulToSquare>("mul-to-square") }
//!
//! impl Rewrite for MulToSquare {
//!     type Root = ops::Mul;
//!
//!     fn rewrite(&self, mul: ops::Mul, patch: &mut Patch<'_>) -> Outcome {
//!         (mul.x == mul.y).or_skip("the factors differ")?;
//!         if self.only_floats && !patch.ty(mul.x).dtype.is_float() {
//!             return skip("it is not a float");
//!         }
//!         patch.replace_with(ops::Square { x: mul.x })
//!     }
//! }
//!
//! # fn main() -> Result<()> {
//! use regraft_pass::{Pipeline, Registry, Summary};
//!
//! let pipeline = Pipeline::parse("mul-to-square(only-floats)", &Registry::linked()?)?;
//! let mut summary = Summary::default();
//! let module = pipeline.run(Module::default(), &mut [&mut summary])?;
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

pub mod analysis;
mod code;
mod context;
mod driver;
mod editor;
mod facts;
mod floats;
mod gap;
mod manual;
mod observe;
mod patch;
mod pipeline;
mod registry;
#[doc(hidden)]
pub mod remote;
mod rewrite;
mod rules;
mod scope;
#[cfg(test)]
mod tests;

pub use analysis::{Analysis, GraphAnalysis};
pub use context::{Context, Pass};
pub use editor::Editor;
pub use facts::{has_effect, is_pure, state_name, updates_in_place};
pub use floats::{Computed, FloatTensor};
pub use gap::{Gap, is_blank};
pub use manual::{Describe, Manual, OptionManual};
pub use observe::{Observer, Site, Skip, Skips, Stats, Summary, Verifier};
pub use patch::Patch;
pub use pipeline::{Pipeline, Step};
#[doc(hidden)]
pub use pipeline::{read_text, target_beside};
pub use registry::{Options, PassInfo, PipelineInfo, Registry};
pub use regraft_ops::is_variable;
pub use regraft_pass_macros::Describe;
pub use rewrite::{AnyNode, Declined, OrSkip, Outcome, Rewrite, Root, Rule, skip};

use self::scope::Scope;

/// Everything that a pass needs. Its crate depends on this one and on `serde`.
pub mod prelude {
    pub use inventory;
    pub use regraft_ir::{self as ir, Accuracy, Attr, Attrs, Diagnostic, Edge, Graph, Module, Name, Node};
    pub use regraft_ir::{NodeId, Result, Type, Value, View, did_you_mean};
    pub use regraft_ops::{custom_op, declare_views};
    pub use regraft_tensor::{self as tensor, DType, Shape, Size, Tensor};
    pub use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
    pub use serde::Deserialize;

    pub use crate::FloatTensor;
    pub use crate::analysis::{self, GraphAnalysis, Interval};
    pub use crate::{Analysis, AnyNode, Context, Declined, Describe, Editor, OrSkip, Outcome, Pass};
    pub use crate::{PassInfo, Patch, Rewrite, Root, Rule, skip};
    pub use crate::{has_effect, is_pure, is_variable, state_name, updates_in_place};

    /// Typed views of ops, such as [`ops::Mul`], with their signatures, effects and evaluation.
    pub mod ops {
        pub use regraft_ops::views::*;
        pub use regraft_ops::*;
    }
}
