//! Dealing rows out and putting them together again, as a lookup in a partitioned variable does.

use regraft_ir::{Node, Result};
use regraft_tensor::Tensor;
use rustc_hash::FxHashMap;

use super::elements::{join, placed, within, zeros};
use super::{Kernel, State, bad_operand};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("DynamicPartition", partition),
    Kernel::new("DynamicStitch", stitch),
    Kernel::new("ParallelDynamicStitch", stitch),
];

/// The shape of what `data` has for each index.
fn row_dims<'a>(indices: &Tensor, data: &'a Tensor) -> Result<&'a [usize]> {
    data.dims().strip_prefix(indices.dims()).ok_or_else(|| {
        bad_operand(format!(
            "the data's shape {} must start with the indices' {}",
            data.shape(),
            indices.shape()
        ))
    })
}

/// Each index with its row.
fn rows(indices: &Tensor, data: &Tensor) -> Result<Vec<(usize, Tensor)>> {
    let dims = [&[indices.len()], row_dims(indices, data)?].concat();
    placed(&indices.reshape(&dims[..1]).map_err(bad_operand)?, &data.reshape(&dims).map_err(bad_operand)?)
}

fn partition(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (data, indices, count) = (&operands[0], &operands[1], node.results.len());
    let (row, mut parts) = (row_dims(indices, data)?, vec![Vec::new(); count]);
    for (index, value) in rows(indices, data)? {
        parts[within(index, count)?].push(value);
    }
    parts.into_iter().map(|part| join(data.dtype(), part.len(), row, part.into_iter().map(Ok))).collect()
}

/// A row that no index names is zeros, where TensorFlow's is whatever was in its memory.
fn stitch(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (all_indices, all_data) = operands.split_at(operands.len() / 2);
    let mut inputs = all_indices.iter().zip(all_data).peekable();
    let &(indices, first) = inputs.peek().ok_or_else(|| bad_operand("there is nothing to stitch"))?;
    let (dtype, row, mut merged) = (first.dtype(), row_dims(indices, first)?, FxHashMap::default());
    for (indices, data) in inputs {
        if row_dims(indices, data)? != row {
            return Err(bad_operand(format!("{} has no rows of the shape {row:?}", data.shape())));
        }
        merged.extend(rows(indices, data)?);
    }
    let count = merged.keys().max().map_or(0, |last| last + 1);
    let parts = (0..count).map(|index| merged.remove(&index).map_or_else(|| zeros(dtype, row), Ok));
    Ok(vec![join(dtype, count, row, parts)?])
}
