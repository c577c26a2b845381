//! tf.data pipelines and stored datasets.
//!
//! A [`Pipeline`] is the steps: it can be saved as one small file, and [started](Pipeline::start) to give its
//! elements. A [`Stored`] dataset is the data, in a folder that TensorFlow or tensorflow-datasets also opens.

#![warn(missing_docs)]

mod code;
mod pipeline;
mod records;
mod run;
mod stored;
mod structure;
mod value;
mod variants;

// Functions go through passes before they run, and the linker drops a crate that nothing names.
use regraft_pipelines as _;

pub use pipeline::{Description, Pipeline, StepDescription};
pub use records::Compression;
#[doc(hidden)]
pub use run::WorkersHeld;
pub use run::{Cardinality, Elements, Epochs, RunOptions, Skipped};
pub use stored::{Info, Layout, SaveOptions, Split, Stored};
pub use structure::{Component, Structure};
pub use value::{Ragged, Sparse, Value};
