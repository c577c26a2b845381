//! Attribute values. One that the IR cannot hold exactly stays encoded, as [`Attr::Opaque`].

use std::collections::BTreeMap;

use regraft_ir::{Attr, Attrs, Diagnostic, FunctionRef, Result};
use regraft_proto::attr_value::{ListValue, Value};
use regraft_proto::tensor_shape_proto::Dim;
use regraft_proto::{AttrValue, Message, NameAttrList, TensorShapeProto};
use regraft_tensor::{DType, MAX_RANK, Shape, Size};

use super::{Budget, tensor, uncarry};
use crate::code;

pub(super) fn import_all(attrs: BTreeMap<String, AttrValue>, budget: &Budget) -> Result<Attrs> {
    let mut imported = Vec::with_capacity(attrs.len());
    for (name, value) in attrs {
        let attr =
            import_any(&value, budget).map_err(|error| error.note(format!("in the attribute `{name}`")))?;
        imported.push((name, attr));
    }
    Ok(imported.into_iter().collect())
}

pub(super) fn import_any(value: &AttrValue, budget: &Budget) -> Result<Attr> {
    Ok(import(value, budget)?.unwrap_or_else(|| Attr::Opaque(value.encode_to_vec().into())))
}

fn import(attr: &AttrValue, budget: &Budget) -> Result<Option<Attr>> {
    let Some(value) = &attr.value else { return Ok(None) };
    Ok(match value {
        Value::S(bytes) => Some(Attr::String(bytes.clone())),
        Value::I(value) => Some(Attr::Int(*value)),
        Value::F(value) => Some(Attr::Float(*value)),
        Value::B(value) => Some(Attr::Bool(*value)),
        Value::Type(number) => DType::from_number(*number).map(Attr::Type),
        Value::Shape(shape) => import_shape(shape).map(Attr::Shape),
        Value::Tensor(proto) => tensor::import(proto, budget)?.map(Attr::from),
        Value::Func(function) => Some(import_function(function, budget)?),
        Value::Placeholder(name) => Some(Attr::Placeholder(name.into())),
        Value::List(list) => import_list(list, budget)?,
    })
}

fn import_list(list: &ListValue, budget: &Budget) -> Result<Option<Attr>> {
    let mut items = Vec::new();
    items.extend(list.s.iter().cloned().map(Attr::String).map(Some));
    items.extend(list.i.iter().copied().map(Attr::Int).map(Some));
    items.extend(list.f.iter().copied().map(Attr::Float).map(Some));
    items.extend(list.b.iter().copied().map(Attr::Bool).map(Some));
    items.extend(list.r#type.iter().map(|&number| DType::from_number(number).map(Attr::Type)));
    items.extend(list.shape.iter().map(|shape| import_shape(shape).map(Attr::Shape)));
    for proto in &list.tensor {
        items.push(tensor::import(proto, budget)?.map(Attr::from));
    }
    for function in &list.func {
        items.push(Some(import_function(function, budget)?));
    }
    let items: Option<Vec<_>> = items.into_iter().collect();
    let kind = |item: Option<&Attr>| item.map(std::mem::discriminant);
    Ok(items.filter(|items| kind(items.first()) == kind(items.last())).map(Attr::List))
}

fn import_function(function: &NameAttrList, budget: &Budget) -> Result<Attr> {
    let attrs = import_all(function.attr.clone(), budget)?;
    Ok(FunctionRef { name: function.name.as_str().into(), attrs }.into())
}

/// `None` for a shape that has named or impossible sizes, or too many.
pub fn import_shape(shape: &TensorShapeProto) -> Option<Shape> {
    if shape.unknown_rank {
        return shape.dim.is_empty().then_some(Shape::UNKNOWN);
    }
    let plain =
        shape.dim.len() <= MAX_RANK && shape.dim.iter().all(|dim| dim.size >= -1 && dim.name.is_empty());
    let dims = shape.dim.iter().map(|dim| usize::try_from(dim.size).ok().map(Size::from));
    plain.then(|| Shape::new(dims))
}

pub(super) fn export_all(attrs: &Attrs) -> Result<BTreeMap<String, AttrValue>> {
    let exported = attrs.iter().map(|(name, attr)| {
        let value = export(attr).map_err(|error| error.note(format!("in the attribute `{name}`")))?;
        Ok((name.as_str().into(), AttrValue { value }))
    });
    exported.collect()
}

fn export(attr: &Attr) -> Result<Option<Value>> {
    Ok(Some(match attr {
        Attr::String(bytes) => Value::S(bytes.clone()),
        Attr::Int(value) => Value::I(*value),
        Attr::Float(value) => Value::F(*value),
        Attr::Bool(value) => Value::B(*value),
        Attr::Type(dtype) => Value::Type(dtype.number()),
        Attr::Shape(shape) => Value::Shape(export_shape(shape)),
        Attr::Tensor(value) => Value::Tensor(Box::new(tensor::export(value)?)),
        Attr::Function(function) => Value::Func(NameAttrList {
            name: function.name.as_str().into(),
            attr: export_all(&function.attrs)?,
        }),
        Attr::Placeholder(name) => Value::Placeholder(name.as_str().into()),
        Attr::List(items) => Value::List(Box::new(export_list(items)?)),
        Attr::Opaque(bytes) => return Ok(uncarry::<AttrValue>(Some(bytes))?.value),
    }))
}

fn export_list(items: &[Attr]) -> Result<ListValue> {
    let mut list = ListValue::default();
    for item in items {
        match export(item)? {
            Some(Value::S(bytes)) => list.s.push(bytes),
            Some(Value::I(value)) => list.i.push(value),
            Some(Value::F(value)) => list.f.push(value),
            Some(Value::B(value)) => list.b.push(value),
            Some(Value::Type(number)) => list.r#type.push(number),
            Some(Value::Shape(shape)) => list.shape.push(shape),
            Some(Value::Tensor(tensor)) => list.tensor.push(*tensor),
            Some(Value::Func(function)) => list.func.push(function),
            Some(Value::List(_) | Value::Placeholder(_)) | None => {
                let message = "TensorFlow has no list of lists or of placeholders";
                return Err(Diagnostic::new(code::BAD_NODE, message));
            }
        }
    }
    Ok(list)
}

/// Symbolic sizes become unknown.
pub fn export_shape(shape: &Shape) -> TensorShapeProto {
    let sizes = shape.dims().unwrap_or_default().iter().map(|dim| dim.as_ref().and_then(Size::known));
    let dim = sizes.map(|size| Dim { size: size.unwrap_or(-1), name: String::new() }).collect();
    TensorShapeProto { dim, unknown_rank: shape.rank().is_none() }
}
