//! TensorFlow's ops: signatures, type rules, effects and lowerings.
//!
//! An op's [`OpSpec`] holds one lowering to primitives. Over constants it is the op's evaluation
//! ([`evaluate`]), over symbolic sizes its shape rule ([`infer_types`]), and over a whole graph what a code
//! generator compiles ([`lower`]).

#![warn(missing_docs)]

#[doc(hidden)]
pub mod custom;
#[doc(hidden)]
pub mod datasets;
mod effects;
mod families;
mod infer;
mod lower;
mod lowering;
#[doc(hidden)]
pub mod random;
mod run;
mod semantics;
pub mod signature;
mod spec;
pub mod views;
mod vocabulary;

pub use custom::custom_ops;
#[doc(hidden)]
pub use effects::own_effects;
pub use effects::{Effects, effects, is_variable};
pub use infer::{infer_types, objection};
#[doc(hidden)]
pub use inventory;
pub use lower::{LowerError, Lowered, evaluate, lower};
pub use lowering::Lowering;
pub use regraft_prim as prim;
pub use run::{Changes, Interpreter};
#[doc(hidden)]
pub use run::{Delegate, interpreted_ops, seed_random_ops};
pub use semantics::TensorFlow;
pub use signature::{Signature, attr, signature};
pub use spec::{Computation, OpSpec, ShapeRule, can_evaluate, evaluated_ops, has_lowering};
#[doc(hidden)]
pub use vocabulary::read_vocabulary;
