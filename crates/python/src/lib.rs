//! `regraft._native`. The classes that users see, and all that touches TensorFlow, are in `python/regraft`.

mod arrays;
mod attrs;
mod calls;
mod checkpoint;
mod data;
mod errors;
mod fork;
mod model;
mod passes;
mod patch;
mod stored;
mod work;

use std::ffi::OsString;

use pyo3::prelude::*;

#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: regraft::Allocator = regraft::Allocator;

/// Runs the `regraft` command, and gives its exit status.
#[pyfunction]
fn command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| regraft::command(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    use super::{
        checkpoint::{load_checkpoint, save_checkpoint},
        command,
        data::{Elements, Pipeline},
        fork::{after_fork, before_fork},
        model::Model,
        passes::{check_fixture, find_fixtures, manuals, register_pass},
        patch::Patch,
        stored::{open_stored, save_stored},
    };
}
