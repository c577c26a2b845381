//! The results of ops on lists, arrays, tables and datasets.
//!
//! A list's type holds the element shape that it was made with, for as long as every write is checked against that.
//! A table's holds the shapes of one key and of one value, and a dataset's the types of an element's components.

use regraft_ir::{Node, Operand, Type};
use regraft_tensor::{DType, Dim, MAX_RANK, Shape, Size};

use super::node::{Types, blank};
use crate::attr;

/// `None` for any other op.
pub(super) fn result_types(node: &Node, operands: &[Operand<'_>]) -> Option<Types> {
    let shape =
        |index: usize| operands.get(index).map(|operand| operand.ty.shape.clone()).unwrap_or_default();
    let stated = |index: usize| operands.get(index).and_then(listed_shape).unwrap_or_default();
    let held = || match operands.first().and_then(|list| list.ty.held.as_deref()) {
        Some([element]) => element.shape.clone(),
        _ => Shape::UNKNOWN,
    };
    let list = |element: Shape| {
        let dtype = attr(node, "element_dtype").and_then(|dtype| dtype.to());
        let kept = || operands.first().and_then(|list| Some(list.ty.held.as_deref()?.first()?.dtype));
        let held = dtype.or_else(kept).filter(|_| element.rank().is_some());
        Type { held: held.map(|dtype| [Type::new(dtype, element)].into()), ..tensor(Shape::scalar()) }
    };
    let stacked = |count: Dim, element: Shape| match element.dims() {
        Some(dims) => tensor(Shape::new([count].into_iter().chain(dims.iter().cloned()))),
        None => Type::UNKNOWN,
    };
    let either = |first: Shape, second: Shape| if first.rank().is_some() { first } else { second };
    let count_of = |index: usize| shape(index).size(0).filter(|_| shape(index).rank() == Some(1)).cloned();
    let attribute = |name| attr(node, name).and_then(|shape| shape.to::<Shape>()).unwrap_or_default();
    let entry = || <&[Type; 2]>::try_from(operands.first()?.ty.held.as_deref()?).ok();
    let found = match node.op.as_str() {
        "EmptyTensorList" | "TensorListReserve" => vec![list(stated(0))],
        "TensorListFromTensor" => vec![list(stated(1))],
        "TensorListSetItem" | "TensorListPushBack" | "TensorListResize" => vec![list(held())],
        "TensorListPopBack" => vec![list(held()), tensor(held())],
        "TensorListGetItem" => vec![tensor(held())],
        "TensorListStack" => {
            let count = attr(node, "num_elements").and_then(|count| count.to::<i64>());
            vec![stacked(count.and_then(dim), either(held(), stated(1)))]
        }
        "TensorListGather" => vec![stacked(count_of(1), either(held(), stated(2)))],
        "TensorArrayGather" | "TensorArrayGatherV2" | "TensorArrayGatherV3" => {
            vec![stacked(
                count_of(1),
                attr(node, "element_shape").and_then(|shape| shape.to()).unwrap_or_default(),
            )]
        }
        "TensorArrayV3" => vec![Type::UNKNOWN, tensor(Shape::scalar())],
        "TensorArrayWriteV3" | "TensorArrayScatterV3" | "TensorArraySplitV3" => vec![tensor(shape(3))],
        "TensorArrayWriteV2"
        | "TensorArrayScatterV2"
        | "TensorArraySplitV2"
        | "TensorArrayWrite"
        | "TensorArrayScatter"
        | "TensorArraySplit" => vec![tensor(shape(3))],
        "TensorArrayUnpack" => vec![tensor(shape(2))],
        "TensorArrayPack" => vec![stacked(None, attribute("element_shape"))],
        "TensorArrayConcat" | "TensorArrayConcatV2" | "TensorArrayConcatV3" => {
            vec![stacked(None, attribute("element_shape_except0")), tensor(Shape::of_rank(1))]
        }
        "TensorListConcat" | "TensorListConcatV2" => {
            let row = held().dims().and_then(|dims| Some(Shape::new(dims.get(1..)?.to_vec())));
            vec![stacked(None, row.unwrap_or_default()), tensor(Shape::of_rank(1))]
        }
        "TensorListScatter"
        | "TensorListScatterV2"
        | "TensorListSplit"
        | "TensorListScatterIntoExistingList"
        | "OptionalNone"
        | "OptionalFromValue" => vec![tensor(Shape::scalar())],
        "OptionalGetValue" => {
            let shapes: Vec<Shape> = attr(node, "output_shapes")?.to()?;
            shapes.into_iter().map(tensor).collect()
        }
        "StackPush" | "StackPushV2" => vec![tensor(shape(1))],
        _ if crate::datasets::makes_dataset(node) => {
            vec![Type {
                held: crate::datasets::element_types(node).map(Into::into),
                ..tensor(Shape::scalar())
            }]
        }
        op if op.contains("HashTable") => {
            let key = if operands.is_empty() { Shape::scalar() } else { shape(0) };
            let value = attr(node, "value_shape").map_or(Some(Shape::scalar()), |shape| shape.to())?;
            let of = |name, shape| Some(Type::new(attr(node, name)?.to()?, shape));
            vec![Type {
                held: Some([of("key_dtype", key)?, of("value_dtype", value)?].into()),
                ..Type::UNKNOWN
            }]
        }
        "LookupTableFind" | "LookupTableFindV2" => {
            let ([key, value], keys) = (entry()?, shape(1));
            let batch = keys.dims()?.get(..keys.rank()?.checked_sub(key.shape.rank()?)?)?;
            vec![tensor(Shape::new([batch, value.shape.dims()?].concat()))]
        }
        "TensorListLength" | "TensorArraySize" | "TensorArraySizeV2" | "TensorArraySizeV3"
        | "LookupTableSize" | "LookupTableSizeV2" | "OptionalHasValue" => {
            vec![tensor(Shape::scalar())]
        }
        _ => return None,
    };
    let mut results = blank(node);
    for (result, found) in results.iter_mut().zip(found) {
        (result.shape, result.held) = (found.shape, found.held);
    }
    Some(results)
}

fn tensor(shape: Shape) -> Type {
    Type::new(DType::Unknown, shape)
}

fn dim(size: i64) -> Dim {
    (size >= 0).then(|| Size::new(size))
}

/// The numbers in an element shape. A symbolic size could turn out to be -1, which states nothing.
fn listed_shape(operand: &Operand<'_>) -> Option<Shape> {
    let [rank @ ..=MAX_RANK] = *operand.ty.shape.to_known()? else { return None };
    Some(match (operand.constant, &operand.ty.elements) {
        (Some(constant), _) => Shape::new(constant.to_i64s().ok()?.into_iter().map(dim)),
        (_, Some(sizes)) => Shape::new(sizes.iter().map(|size| dim(size.as_ref()?.known()?))),
        _ => Shape::of_rank(rank),
    })
}
