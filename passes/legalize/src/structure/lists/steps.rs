//! What each op on a list or an optional does to the tensors that stand for it.

use regraft_pass::prelude::*;

use super::builder::Builder;
use super::family::Form;
use super::journal::grows;
use super::table::{self, Table, encode};

/// The parts of the list that an op gives, if it gives one, and its other results.
pub(super) type Step = (Vec<Value>, Vec<Value>);

/// `lists` has the parts of each list that the node takes, and `operands` the rest. `None` if it is malformed.
pub(super) fn step(
    b: &Builder<'_, '_>,
    form: &Form,
    node: &Node,
    lists: &[&[Value]],
    operands: &[Value],
) -> Option<Step> {
    match form {
        Form::Unread => Some((vec![b.constant(Tensor::scalar(false))], Vec::new())),
        Form::Whole => whole(b, node, lists.first().map(|parts| parts[0]), operands),
        Form::Optional(dtypes) => optional(b, node, dtypes, lists.first().copied(), operands),
        Form::Table(dtype) => match *lists {
            [] => Some((make(b, node, *dtype, operands)?.parts(), Vec::new())),
            [list] => apply(b, node, Table::of(list), operands),
            [front, back] => Some((Table::of(front).append(b, Table::of(back)).parts(), Vec::new())),
            _ => None,
        },
    }
}

fn whole(b: &Builder<'_, '_>, node: &Node, tensor: Option<Value>, operands: &[Value]) -> Option<Step> {
    let Some(tensor) = tensor else { return Some((vec![*operands.first()?], Vec::new())) };
    let result = match (node.op.trim_start_matches("TensorList"), operands) {
        ("GetItem", &[index, _]) => b.op("Gather", [tensor, index]),
        ("Gather", &[indices, _]) => b.op("Gather", [tensor, b.flat(indices)]),
        ("Stack", _) => tensor,
        ("Length", _) => b.size(tensor, 0),
        _ => return None,
    };
    // The list may have declared what the tensor's type does not show.
    let known = &node.results.first()?.shape;
    let is_vaguer = b.ty(result).shape.rank().is_none() && known.rank().is_some();
    Some((
        Vec::new(),
        vec![if is_vaguer { b.reshape(result, b.op("Shape", [result]), known) } else { result }],
    ))
}

fn optional(
    b: &Builder<'_, '_>,
    node: &Node,
    dtypes: &[DType],
    parts: Option<&[Value]>,
    operands: &[Value],
) -> Option<Step> {
    let made = |has: bool, values: Vec<Value>| {
        ([vec![b.constant(Tensor::scalar(has))], values].concat(), Vec::new())
    };
    Some(match node.op.as_str() {
        "OptionalFromValue" => made(true, operands.to_vec()),
        "OptionalNone" => made(false, dtypes.iter().map(|&dtype| b.zeros(dtype, &[])).collect()),
        "OptionalHasValue" => (Vec::new(), parts?[..1].to_vec()),
        _ => (Vec::new(), parts?[1..].to_vec()),
    })
}

fn make(b: &Builder<'_, '_>, node: &Node, dtype: DType, operands: &[Value]) -> Option<Table> {
    Some(match (node.op.trim_start_matches("TensorList"), operands) {
        ("EmptyTensorList", &[shape, _]) => Table::unwritten(b, dtype, b.int(0), encode(b, shape)),
        ("Reserve", &[shape, length]) => Table::unwritten(b, dtype, length, encode(b, shape)),
        ("FromTensor", &[tensor, shape]) => Table::unstack(b, tensor, encode(b, shape)),
        ("Split", &[tensor, shape, lengths]) => Table::split(b, tensor, lengths, encode(b, shape)),
        ("Scatter" | "ScatterV2", &[tensor, indices, shape, ref length @ ..]) => {
            let least = length.first().map_or_else(|| b.int(0), |&it| b.op("Maximum", [it, b.int(0)]));
            let list = Table::unwritten(b, dtype, b.greatest(b.plus(indices, 1), least), encode(b, shape));
            list.write(b, indices, Table::unstack(b, tensor, list.declared))
        }
        _ => return None,
    })
}

fn apply(b: &Builder<'_, '_>, node: &Node, list: Table, operands: &[Value]) -> Option<Step> {
    let changed = |list: Table| (list.parts(), Vec::new());
    let read = |value: Value| (Vec::new(), vec![value]);
    let single = |element| Table::unstack(b, b.expand(element, 0), list.declared);
    let result = node.results.last()?;
    Some(match (node.op.trim_start_matches("TensorList"), operands) {
        ("SetItem", &[index, element]) => {
            let indices = b.pack(&[index]);
            changed(if grows(node) { list.reach(b, indices) } else { list }.write(
                b,
                indices,
                single(element),
            ))
        }
        ("ScatterIntoExistingList", &[tensor, indices]) => {
            changed(list.reach(b, indices).write(b, indices, Table::unstack(b, tensor, list.declared)))
        }
        ("PushBack", &[element]) => changed(list.append(b, single(element))),
        ("Resize", &[length]) => changed(list.resize(b, length)),
        ("PopBack", &[shape]) => {
            let last = b.plus(list.len(b), -1);
            (list.resize(b, last).parts(), vec![list.element(b, last, encode(b, shape), &result.shape)])
        }
        ("GetItem", &[index, shape]) => read(list.element(b, index, encode(b, shape), &result.shape)),
        ("Stack", &[shape]) => read(list.stack(b, encode(b, shape), &result.shape)),
        ("Gather", &[indices, shape]) => {
            read(list.select(b, b.flat(indices)).stack(b, encode(b, shape), &result.shape))
        }
        ("Concat", []) => (Vec::new(), list.join(b, stated_row(b, node), None).into()),
        ("ConcatV2", &[shape, leading]) => (Vec::new(), list.join(b, encode(b, shape), Some(leading)).into()),
        ("Length", []) => read(list.len(b)),
        ("ElementShape", []) => read(b.cast(list.element_shape(b), result.dtype)),
        _ => return None,
    })
}

/// The code of the shape in the attribute of a `TensorListConcat`, whose first size says nothing.
fn stated_row(b: &Builder<'_, '_>, node: &Node) -> Value {
    let shape = node.attrs.get("element_shape").and_then(Attr::to::<&Shape>);
    let Some([_, row @ ..]) = shape.and_then(Shape::dims) else { return table::unknown(b) };
    let sizes = row.iter().map(|dim| i32::try_from(dim.as_ref()?.known()?).ok());
    encode(b, b.ints(&Vec::from_iter([None].into_iter().chain(sizes).map(|size| size.unwrap_or(-1)))))
}
