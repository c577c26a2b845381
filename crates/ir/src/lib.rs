//! The typed SSA graph, with its rewriter, verifier and text form.
//!
//! A [`Module`] holds a main [`Graph`] and a library of [`Function`]s. A [`Node`] is generic: this
//! crate learns what an op means only through [`Semantics`]. Passes stage their edits in a [`Patch`],
//! and a [`Rewriter`] applies them.

#![warn(missing_docs)]

mod assets;
mod attr;
mod diagnostic;
mod expansion;
mod graph;
mod interface;
mod module;
mod node;
mod order;
mod overlay;
mod rewrite;
mod semantics;
mod suggest;
pub mod text;
#[cfg(test)]
mod toy;
mod types;
mod verify;
#[doc(hidden)]
pub mod wire;

pub use assets::Assets;
pub use attr::{Attr, Attrs, FromAttr, FunctionRef};
pub use diagnostic::{Diagnostic, Result, printable};
#[doc(hidden)]
pub use expansion::{Expansion, Expansions};
pub use graph::{Edge, Graph, Use};
pub use interface::{Interface, Port, Target};
pub use module::{Function, Module, SavedValues, Versions};
pub use node::{Name, Node, NodeId, Value};
pub use overlay::Overlay;
pub use rewrite::{Accuracy, Change, Edit, Patch, Rewriter};
pub use semantics::{Operand, Role, Semantics, View};
pub use suggest::{did_you_mean, near_names};
pub use types::Type;
pub use verify::verify;
