//! TensorLists. A list is a value: a write gives a new list, which shares all but a few nodes with the old one.

use std::sync::Arc;

use regraft_ir::{Node, Result};
use regraft_tensor::{DType, Shape, Size, Tensor};
use rpds::RedBlackTreeMapSync;

use super::elements::{
    self, first_and_rest, integer, join, known, length, lengths, merge, placed, require_dtype, setting,
    size_vector, unstack, within, zeros,
};
use super::{Kernel, State, bad_operand};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("EmptyTensorList", empty),
    Kernel::new("TensorListReserve", reserve),
    Kernel::new("TensorListFromTensor", from_tensor),
    Kernel::new("TensorListScatter", scatter),
    Kernel::new("TensorListScatterV2", scatter),
    Kernel::new("TensorListSplit", split),
    Kernel::new("TensorListLength", |_, _, operands| {
        Ok(vec![Tensor::scalar(List::of(&operands[0])?.len as i32)])
    }),
    Kernel::new("TensorListElementShape", element_shape),
    Kernel::new("TensorListGetItem", get_item),
    Kernel::new("TensorListSetItem", set_item),
    Kernel::new("TensorListPushBack", push_back),
    Kernel::new("TensorListPopBack", pop_back),
    Kernel::new("TensorListResize", resize),
    Kernel::new("TensorListScatterIntoExistingList", scatter_into),
    Kernel::new("TensorListConcatLists", concat_lists),
    Kernel::new("TensorListStack", stack),
    Kernel::new("TensorListGather", gather),
    Kernel::new("TensorListConcat", concat),
    Kernel::new("TensorListConcatV2", concat),
];

#[derive(Clone)]
struct List {
    dtype: DType,
    element_shape: Shape,
    /// The length beyond which nothing may be pushed.
    limit: Option<i64>,
    len: usize,
    /// The others read as zeros.
    written: RedBlackTreeMapSync<usize, Tensor>,
}

impl List {
    fn new(node: &Node, element_shape: &Tensor, len: usize) -> Result<List> {
        let (dtype, element_shape) = (setting(node, "element_dtype")?, listed_shape(element_shape)?);
        Ok(List { dtype, element_shape, limit: None, len, written: RedBlackTreeMapSync::new_sync() })
    }

    fn of(tensor: &Tensor) -> Result<&List> {
        tensor.handle().ok_or_else(|| {
            bad_operand(format!("expected a TensorList, found {}{}", tensor.dtype(), tensor.shape()))
        })
    }

    /// A list whose elements are of the type that the node expects.
    fn for_node<'a>(node: &Node, tensor: &'a Tensor) -> Result<&'a List> {
        let list = List::of(tensor)?;
        require_dtype("the list", list.dtype, setting(node, "element_dtype")?).map(|()| list)
    }

    fn into_results(self) -> Vec<Tensor> {
        vec![Tensor::from_handle(DType::Variant, Arc::new(self))]
    }

    /// Writes elements, and grows to hold them.
    fn with(mut self, elements: impl IntoIterator<Item = (usize, Tensor)>) -> List {
        for (index, element) in elements {
            self.len = self.len.max(index + 1);
            self.written.insert_mut(index, element);
        }
        self
    }

    fn with_checked(&self, index: usize, element: &Tensor) -> Result<List> {
        merge(&self.element_shape, &element.shape())?;
        Ok(self.clone().with([(index, element.clone())]))
    }

    fn resized(&self, len: usize) -> List {
        let mut list = List { len, ..self.clone() };
        for (index, _) in self.written.range(len..) {
            list.written.remove_mut(index);
        }
        list
    }

    /// The one shape that agrees with the list's, with the `stated` one, and with each of `elements`.
    fn common_dims<'a>(
        &self,
        stated: &Tensor,
        mut elements: impl Iterator<Item = &'a Tensor>,
    ) -> Result<Vec<usize>> {
        let shape = merge(&self.element_shape, &listed_shape(stated)?)?;
        known(&elements.try_fold(shape, |shape, element| merge(&shape, &element.shape()))?)
    }

    fn element(&self, index: usize, dims: &[usize]) -> Result<Tensor> {
        self.written.get(&index).map_or_else(|| zeros(self.dtype, dims), |element| Ok(element.clone()))
    }

    fn stacked(
        &self,
        indices: impl ExactSizeIterator<Item = usize> + Clone,
        stated: &Tensor,
    ) -> Result<Tensor> {
        let dims = self.common_dims(stated, indices.clone().filter_map(|index| self.written.get(&index)))?;
        join(self.dtype, indices.len(), &dims, indices.map(|index| self.element(index, &dims)))
    }
}

/// A shape as list ops take it: -1 is an unknown size, or by itself an unknown rank.
fn listed_shape(tensor: &Tensor) -> Result<Shape> {
    match (tensor.rank(), &*tensor.to_i64s().map_err(bad_operand)?) {
        (0, [-1]) => Ok(Shape::UNKNOWN),
        (1, sizes) if sizes.iter().all(|&size| size >= -1) => {
            Ok(Shape::new(sizes.iter().map(|&size| (size >= 0).then(|| Size::new(size)))))
        }
        _ => Err(bad_operand(format!("an element shape must be -1 or a vector of sizes, not {tensor:?}"))),
    }
}

fn scalar_length(tensor: &Tensor, what: &str) -> Result<usize> {
    length(integer(tensor, what)?, what)
}

fn empty(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let limit = Some(integer(&operands[1], "`max_num_elements`")?).filter(|&limit| limit != -1);
    Ok(List { limit, ..List::new(node, &operands[0], 0)? }.into_results())
}

fn reserve(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    Ok(List::new(node, &operands[0], scalar_length(&operands[1], "the length")?)?.into_results())
}

fn from_tensor(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let list = List::new(node, &operands[1], 0)?;
    merge(&list.element_shape, &first_and_rest(&operands[0].shape())?.1)?;
    Ok(list.with(unstack(&operands[0])?.into_iter().enumerate()).into_results())
}

fn scatter(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let len = operands.get(3).map(|len| integer(len, "the length")).transpose()?.filter(|&len| len != -1);
    let len = len.map(|len| length(len, "the length")).transpose()?;
    let list = List::new(node, &operands[2], len.unwrap_or(0))?.with(placed(&operands[1], &operands[0])?);
    match len {
        Some(len) if list.len > len => {
            Err(bad_operand(format!("there is no element {} among {len}", list.len - 1)))
        }
        _ => Ok(list.into_results()),
    }
}

fn split(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let list = List::new(node, &operands[1], 0)?;
    merge(&first_and_rest(&list.element_shape)?.1, &first_and_rest(&operands[0].shape())?.1)?;
    let parts = elements::split(&operands[0], &lengths(&operands[2], "the lengths")?)?;
    Ok(list.with(parts.into_iter().enumerate()).into_results())
}

fn element_shape(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let dtype = setting(node, "shape_type")?;
    let shape = match List::of(&operands[0])?.element_shape.dims() {
        None => Tensor::from_i64s(dtype, &[], &[-1]),
        Some(dims) => {
            let sizes = dims.iter().map(|dim| dim.as_ref().and_then(Size::known).unwrap_or(-1));
            Tensor::from_i64s(dtype, &[dims.len()], &sizes.collect::<Vec<_>>())
        }
    };
    Ok(vec![shape.map_err(bad_operand)?])
}

fn get_item(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let list = List::for_node(node, &operands[0])?;
    let index = within(scalar_length(&operands[1], "the index")?, list.len)?;
    if let Some(element) = list.written.get(&index) {
        return Ok(vec![element.clone()]);
    }
    // The other elements have a say only if the stated shapes leave something open.
    let stated = list.common_dims(&operands[2], std::iter::empty());
    Ok(vec![zeros(list.dtype, &stated.or_else(|_| list.common_dims(&operands[2], list.written.values()))?)?])
}

fn set_item(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (list, index) = (List::for_node(node, &operands[0])?, scalar_length(&operands[1], "the index")?);
    if !setting::<bool>(node, "resize_if_index_out_of_bounds")? {
        within(index, list.len)?;
    }
    Ok(list.with_checked(index, &operands[2])?.into_results())
}

fn push_back(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let list = List::for_node(node, &operands[0])?;
    // TensorFlow compares without a sign, so a negative limit is none.
    if list.limit.is_some_and(|limit| (0..=list.len as i64).contains(&limit)) {
        return Err(bad_operand(format!("the list is full, with {} element(s)", list.len)));
    }
    Ok(list.with_checked(list.len, &operands[1])?.into_results())
}

fn pop_back(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let list = List::for_node(node, &operands[0])?;
    let last = list.len.checked_sub(1).ok_or_else(|| bad_operand("cannot pop from an empty list"))?;
    let element = match list.written.get(&last) {
        Some(element) => element.clone(),
        None => zeros(list.dtype, &list.common_dims(&operands[1], std::iter::empty())?)?,
    };
    Ok([list.resized(last).into_results(), vec![element]].concat())
}

fn resize(_: &mut State, _: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    Ok(List::of(&operands[0])?.resized(scalar_length(&operands[1], "the length")?).into_results())
}

fn scatter_into(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    Ok(List::for_node(node, &operands[0])?.clone().with(placed(&operands[2], &operands[1])?).into_results())
}

fn concat_lists(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (front, back) = (List::for_node(node, &operands[0])?, List::for_node(node, &operands[1])?);
    if front.element_shape != back.element_shape {
        let (front, back) = (&front.element_shape, &back.element_shape);
        return Err(bad_operand(format!("the lists have different element shapes, {front} and {back}")));
    }
    let moved = back.written.iter().map(|(index, element)| (front.len + index, element.clone()));
    Ok(front.resized(length((front.len + back.len) as i64, "the length")?).with(moved).into_results())
}

fn stack(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let (list, expected) = (List::for_node(node, &operands[0])?, setting::<i64>(node, "num_elements")?);
    if ![-1, list.len as i64].contains(&expected) {
        return Err(bad_operand(format!("the list has {} element(s), not {expected}", list.len)));
    }
    Ok(vec![list.stacked(0..list.len, &operands[1])?])
}

fn gather(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let list = List::for_node(node, &operands[0])?;
    let indices = lengths(&operands[1].reshape(&[operands[1].len()]).map_err(bad_operand)?, "the indices")?;
    indices.iter().try_for_each(|&index| within(index, list.len).map(drop))?;
    Ok(vec![list.stacked(indices.iter().copied(), &operands[2])?])
}

fn concat(_: &mut State, node: &Node, operands: &[Tensor]) -> Result<Vec<Tensor>> {
    let list = List::for_node(node, &operands[0])?;
    let (stated_first, mut row) = match operands.get(1) {
        Some(stated) => first_and_rest(&merge(&list.element_shape, &listed_shape(stated)?)?)?,
        None => (None, first_and_rest(&setting(node, "element_shape")?)?.1),
    };
    // TensorFlow consults the elements only if the list's own shape leaves something open.
    if list.element_shape.to_known().is_some() {
        known(&row)?;
    }
    let mut firsts = Vec::new();
    for element in list.written.values() {
        let (first, rest) = first_and_rest(&element.shape())?;
        merge(&Shape::new([stated_first.map(Size::from)]), &Shape::new([first.map(Size::from)]))?;
        row = merge(&row, &rest)?;
        firsts.extend(first);
    }
    firsts.dedup();
    // An element that was never written is as long as the last operand says, or else as all others are.
    let usual = stated_first.or(firsts.first().copied().filter(|_| firsts.len() == 1));
    let listed = operands.get(2).map(Tensor::to_i64s).transpose().map_err(bad_operand)?.unwrap_or_default();
    let size = |index| match (list.written.get(&index), usual, listed.get(index)) {
        (Some(element), ..) => Ok(element.dims()[0]),
        (.., Some(&listed)) => length(listed, "a leading size"),
        (_, Some(usual), _) => length(usual as i64, "a leading size"),
        _ => Err(bad_operand(format!("element {index} was never written, and nothing says how long it is"))),
    };
    let (sizes, row) = ((0..list.len).map(size).collect::<Result<Vec<_>>>()?, known(&row)?);
    let parts =
        sizes.iter().enumerate().map(|(index, &size)| list.element(index, &[&[size], &*row].concat()));
    Ok(vec![join(list.dtype, sizes.iter().sum(), &row, parts)?, size_vector(&sizes)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_shares_the_other_elements_with_the_old_list() {
        let node = Node::new("TensorListReserve", []).with_attr("element_dtype", DType::I32);
        let old = List::new(&node, &Tensor::scalar(-1), 0)
            .unwrap()
            .with((0..1000).map(|at| (at, Tensor::scalar(0))));
        let new = old.with_checked(500, &Tensor::scalar(1)).unwrap();
        let shared =
            old.written.values().zip(new.written.values()).filter(|(old, new)| std::ptr::eq(*old, *new));
        assert_eq!(shared.count(), 999);
    }
}
