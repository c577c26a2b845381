//! Reads the files that a model may read.

use std::path::Path;

use regraft_ir::Result;
use regraft_tensor::Tensor;

use super::{Kernel, State, bad_operand};

pub(super) const KERNELS: &[Kernel] =
    &[Kernel::new("ReadFile", |state, _, operands| Ok(vec![Tensor::string(read(state, &operands[0])?)]))];

pub(super) fn read(state: &State, path: &Tensor) -> Result<Vec<u8>> {
    match (path.rank(), path.strings().as_deref()) {
        (0, Ok([path])) => state.module.assets.read_path(Path::new(&*String::from_utf8_lossy(path))),
        _ => Err(bad_operand(format!("a file's name must be one string, not {path:?}"))),
    }
}
