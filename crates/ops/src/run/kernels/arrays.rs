//! TensorArrays, under their three generations of names. Each element is written at most once.
//!
//! The first operand is the array, and the last a "flow", a number that only orders the ops on it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use regraft_ir::{Node, Result};
use regraft_tensor::{DType, Shape, Tensor};

use super::elements::{
    self, first_and_rest, integer, join, known, length, lengths, merge, placed, require_dtype, setting,
    size_vector, unstack, within, zeros,
};
use super::{Kernel, State, bad_operand, lock};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("TensorArray", create),
    Kernel::new("TensorArrayV2", create),
    Kernel::new("TensorArrayV3", create),
    Kernel::new("TensorArraySize", size),
    Kernel::new("TensorArraySizeV2", size),
    Kernel::new("TensorArraySizeV3", size),
    Kernel::new("TensorArrayRead", read),
    Kernel::new("TensorArrayReadV2", read),
    Kernel::new("TensorArrayReadV3", read),
    Kernel::new("TensorArrayWrite", write),
    Kernel::new("TensorArrayWriteV2", write),
    Kernel::new("TensorArrayWriteV3", write),
    Kernel::new("TensorArrayPack", gather),
    Kernel::new("TensorArrayGather", gather),
    Kernel::new("TensorArrayGatherV2", gather),
    Kernel::new("TensorArrayGatherV3", gather),
    Kernel::new("TensorArrayUnpack", unpack),
    Kernel::new("TensorArrayScatter", scatter),
    Kernel::new("TensorArrayScatterV2", scatter),
    Kernel::new("TensorArrayScatterV3", scatter),
    Kernel::new("TensorArrayConcat", concat),
    Kernel::new("TensorArrayConcatV2", concat),
    Kernel::new("TensorArrayConcatV3", concat),
    Kernel::new("TensorArraySplit", split),
    Kernel::new("TensorArraySplitV2", split),
    Kernel::new("TensorArraySplitV3", split),
    Kernel::new("TensorArrayClose", close),
    Kernel::new("TensorArrayCloseV2", close),
    Kernel::new("TensorArrayCloseV3", close),
];

/// What a handle points at: `None` once the array is closed.
type Shared = Mutex<Option<Array>>;

struct Array {
    dtype: DType,
    element_shape: Shape,
    grows: bool,
    clears_after_read: bool,
    /// Whether the first write settles the element shape.
    has_identical_shapes: bool,
    len: usize,
    /// The elements that were written or read; `None` once a read has cleared one.
    used: BTreeMap<usize, Option<Tensor>>,
}

impl Array {
    fn write(&mut self, index: usize, value: Tensor) -> Result<()> {
        if self.grows {
            self.len = self.len.max(index + 1);
        }
        require_dtype("the array", self.dtype, value.dtype())?;
        let shape = merge(&self.element_shape, &value.shape())?;
        if self.has_identical_shapes {
            self.element_shape = shape;
        }
        match self.used.insert(within(index, self.len)?, Some(value)) {
            None => Ok(()),
            Some(_) => Err(bad_operand(format!("element {index} of the array was already written or read"))),
        }
    }

    /// Writes every element, from the first.
    fn fill(&mut self, values: Vec<Tensor>) -> Result<()> {
        if values.len() < self.len || values.len() > self.len && !self.grows {
            return Err(bad_operand(format!("the array has {} element(s), not {}", self.len, values.len())));
        }
        values.into_iter().enumerate().try_for_each(|(index, value)| self.write(index, value))
    }

    fn read(&mut self, index: usize) -> Result<Tensor> {
        let value = match self.used.get(&within(index, self.len)?) {
            Some(Some(value)) => value.clone(),
            Some(None) => {
                return Err(bad_operand(format!(
                    "element {index} of the array was cleared by an earlier read"
                ))
                .help("make the array with `clear_after_read` off"));
            }
            None => zeros(self.dtype, &known(&self.element_shape)?)?,
        };
        self.used.insert(index, (!self.clears_after_read).then(|| value.clone()));
        Ok(value)
    }

    fn require_dtype_of(&self, node: &Node) -> Result<()> {
        require_dtype("the array", self.dtype, setting(node, "dtype")?)
    }
}

fn shared(handle: &Tensor) -> Result<&Shared> {
    let found = || format!("expected a TensorArray, found {}{}", handle.dtype(), handle.shape());
    handle.handle().ok_or_else(|| bad_operand(found()))
}

fn reading(operands: &[Tensor], work: impl FnOnce(&mut Array) -> Result<Vec<Tensor>>) -> Result<Vec<Tensor>> {
    work(lock(shared(&operands[0])?).as_mut().ok_or_else(|| bad_operand("the array is closed"))?)
}

/// Passes the flow on.
fn writing(operands: &[Tensor], work: impl FnOnce(&mut Array) -> Result<()>) -> Result<Vec<Tensor>> {
    reading(operands, |array| work(array).map(|()| operands[operands.len() - 1..].to_vec()))
}

fn index(tensor: &Tensor) -> Result<usize> {
    length(integer(tensor, "the index")?, "the index")
}

fn create(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let is_v3 = node.op == "TensorArrayV3";
    let array = Array {
        dtype: setting(node, "dtype")?,
        element_shape: setting(node, "element_shape")?,
        grows: setting(node, "dynamic_size")?,
        clears_after_read: setting(node, "clear_after_read")?,
        has_identical_shapes: is_v3 && setting(node, "identical_element_shapes")?,
        len: length(integer(&operands[0], "the size")?, "the size")?,
        used: BTreeMap::new(),
    };
    let handle = Tensor::from_handle(DType::Resource, Arc::new(Shared::new(Some(array))));
    Ok(std::iter::once(handle).chain(is_v3.then(|| Tensor::scalar(0f32))).collect())
}

fn size(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    reading(operands, |array| Ok(vec![Tensor::scalar(array.len as i32)]))
}

fn read(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    reading(operands, |array| {
        array.require_dtype_of(node)?;
        Ok(vec![array.read(index(&operands[1])?)?])
    })
}

fn write(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    writing(operands, |array| array.write(index(&operands[1])?, operands[2].clone()))
}

fn gather(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    reading(operands, |array| {
        array.require_dtype_of(node)?;
        let stated = setting(node, "element_shape")?;
        array.element_shape = merge(&array.element_shape, &stated)?;
        let indices = match operands {
            [_, indices, _] => lengths(indices, "the indices")?,
            _ => (0..array.len).collect(),
        };
        let values = indices.into_iter().map(|index| array.read(index)).collect::<Result<Vec<_>>>()?;
        let dims = known(&values.iter().try_fold(stated, |shape, value| merge(&shape, &value.shape()))?)?;
        Ok(vec![join(array.dtype, values.len(), &dims, values.into_iter().map(Ok))?])
    })
}

fn concat(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    reading(operands, |array| {
        array.require_dtype_of(node)?;
        let (mut row, mut sizes) = (setting(node, "element_shape_except0")?, Vec::new());
        let values = (0..array.len).map(|index| array.read(index)).collect::<Result<Vec<_>>>()?;
        for value in &values {
            let (first, rest) = first_and_rest(&value.shape())?;
            row = merge(&row, &rest)?;
            sizes.extend(first);
        }
        let total = sizes.iter().fold(0usize, |total, &size| total.saturating_add(size));
        Ok(vec![join(array.dtype, total, &known(&row)?, values.into_iter().map(Ok))?, size_vector(&sizes)])
    })
}

fn unpack(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    writing(operands, |array| array.fill(unstack(&operands[1])?))
}

fn scatter(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    writing(operands, |array| {
        require_dtype("the array", array.dtype, operands[2].dtype())?;
        placed(&operands[1], &operands[2])?.into_iter().try_for_each(|(index, row)| array.write(index, row))
    })
}

fn split(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    writing(operands, |array| {
        array.fill(elements::split(&operands[1], &lengths(&operands[2], "the lengths")?)?)
    })
}

fn close(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    *lock(shared(&operands[0])?) = None;
    Ok(Vec::new())
}
