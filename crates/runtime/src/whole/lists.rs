//! TensorLists whose length stays what it was at first.

use regraft_ir::Node;
use regraft_ops::LowerError;
use regraft_prim::{Builder, Value};
use regraft_tensor::{DType, Shape, Size};

use super::item::{Item, setting};
use super::refusal::{Attempt, refuse};
use super::rows::{Rows, is_positive, ranked, size_in};

pub(super) fn lower(b: &mut Builder, node: &Node, operands: &[Item]) -> Attempt<Item> {
    let tensor = |index: usize| operands[index].tensor();
    let list = || match &operands[0] {
        Item::List(rows) => {
            setting(node, "element_dtype").map_or(Ok(()), |dtype| rows.require_dtype(dtype))?;
            Ok(rows.clone())
        }
        other => other.tensor().and_then(|_| refuse("the list is not made by the model")),
    };
    let blank = |b: &mut Builder, length: Size, shape: Value| {
        let declared = listed_shape(b, shape)?;
        Rows::new(b, setting(node, "element_dtype")?, length, declared)
    };
    Ok(match node.op.as_str() {
        "TensorListReserve" => Item::List(blank(b, size_in(b, tensor(1)?)?, tensor(0)?)?),
        "TensorListFromTensor" => {
            let length = b.dims(tensor(0)?).first().cloned().unwrap_or(Size::ZERO);
            let mut rows = blank(b, length, tensor(1)?)?;
            rows.fill(b, tensor(0)?)?;
            Item::List(rows)
        }
        "TensorListSetItem" if !setting::<bool>(node, "resize_if_index_out_of_bounds")? => {
            let mut rows = list()?;
            rows.write(b, ranked(b, tensor(1)?, 0)?, tensor(2)?)?;
            Item::List(rows)
        }
        "TensorListScatterIntoExistingList" => {
            let (mut rows, indices) = (list()?, ranked(b, tensor(2)?, 1)?);
            if !rows.spans(b, indices) {
                return refuse("it may make the list longer");
            }
            rows.write(b, indices, tensor(1)?)?;
            Item::List(rows)
        }
        "TensorListLength" => Item::Tensor(b.sizes(DType::I32, &[], &[list()?.length])?),
        "TensorListGetItem" => {
            let (rows, stated) = (list()?, listed_shape(b, tensor(2)?)?);
            require_shape_if(b, &rows, &stated, rows.is_started)?;
            Item::Tensor(rows.read(b, ranked(b, tensor(1)?, 0)?, &stated)?)
        }
        "TensorListStack" => {
            let (rows, stated) = (list()?, listed_shape(b, tensor(1)?)?);
            let expected = setting::<i64>(node, "num_elements")?;
            if expected != -1 {
                b.unify(&rows.length, &expected.into(), |_| {
                    format!("the list has not {expected} element(s)")
                })?;
            }
            require_shape_if(b, &rows, &stated, rows.is_started)?;
            Item::Tensor(rows.table(b, &stated)?)
        }
        "TensorListGather" => {
            let (rows, stated) = (list()?, listed_shape(b, tensor(2)?)?);
            let indices = b.reshape(tensor(1)?, &[b.ty(tensor(1)?).count()])?;
            let meets_written = match rows.is_full {
                true => is_positive(b, &b.ty(indices).count())?,
                false if rows.spans(b, indices) || rows.whole_shape(&stated).is_some() => rows.is_started,
                false => return refuse("the elements that it takes may be too vague to give zeros"),
            };
            require_shape_if(b, &rows, &stated, meets_written)?;
            Item::Tensor(rows.read(b, indices, &stated)?)
        }
        _ => return refuse("only lists of a fixed length, with elements of one shape, are compiled"),
    })
}

/// Fails, as TensorFlow does, where neither the model nor a written element gives the shape of the elements.
fn require_shape_if(b: &mut Builder, rows: &Rows, stated: &Shape, meets_written: Value) -> Attempt<()> {
    if rows.whole_shape(stated).is_none() {
        b.check(meets_written, meets_written, "nothing was written, and the elements' shape is too vague")?;
    }
    Ok(())
}

/// A shape as list ops take it: -1 is an unknown size, or by itself an unknown rank.
fn listed_shape(b: &Builder, value: Value) -> Attempt<Shape> {
    let is_valid = |size: &Size| *size == -1 || size.is_at_least(0);
    match (b.rank(value), b.to_sizes(value)) {
        (0, Some(sizes)) if sizes[0] == -1 => Ok(Shape::UNKNOWN),
        (1, Some(sizes)) if sizes.iter().all(is_valid) => {
            Ok(Shape::new(sizes.into_iter().map(|size| (size != -1).then_some(size))))
        }
        _ => Err(LowerError::NotStatic("the shape of the elements".into()).into()),
    }
}
