//! `TensorProto`s that may hold the variants of ragged and sparse tensors.

use regraft_formats::parts::{export_shape, export_tensor, import_shape, import_tensor, packed_strings};
use regraft_ir::{Diagnostic, Result};
use regraft_proto::{Message, TensorProto, VariantTensorDataProto};
use regraft_tensor::{DType, Tensor, element_count};

use crate::code::{self, bad_step};
use crate::value::{Boxed, Ragged, variant};

const RAGGED: &str = "RaggedTensorVariant";
const BOXED: &str = "tensorflow::Tensor";

pub(crate) fn import(proto: &TensorProto) -> Result<Tensor> {
    if proto.dtype != DType::Variant.number() {
        return import_tensor(proto);
    }
    let malformed = || bad_step("a tensor of variants is malformed");
    let dims =
        import_shape(&proto.tensor_shape.clone().unwrap_or_default()).and_then(|shape| shape.to_known());
    let dims = dims.ok_or_else(malformed)?;
    let items = match element_count(&dims).ok_or_else(malformed)? {
        _ if proto.tensor_content.is_empty() => Some(proto.variant_val.clone()),
        count => packed_strings(&proto.tensor_content, count).and_then(|items| {
            items.into_iter().map(|item| VariantTensorDataProto::decode(item).ok()).collect()
        }),
    };
    let item = |item: &VariantTensorDataProto| {
        let mut tensors = item.tensors.iter().map(import_tensor).collect::<Result<Vec<_>>>()?;
        match (item.type_name.as_str(), tensors.pop()) {
            (RAGGED, Some(values)) => Ok(variant(Ragged { splits: tensors, values })),
            (BOXED, Some(tensor)) => Ok(variant(Boxed(tensor))),
            (name, _) => Err(unknown(name)),
        }
    };
    let handles = items.ok_or_else(malformed)?.iter().map(item).collect::<Result<_>>()?;
    Tensor::from_handles(DType::Variant, &dims, handles).map_err(|_| malformed())
}

pub(crate) fn export(tensor: &Tensor) -> Result<TensorProto> {
    if !tensor.dtype().is_handle() {
        return export_tensor(tensor);
    }
    let item = |handle: &Tensor| {
        let (name, tensors): (_, Vec<_>) = match (handle.handle::<Ragged>(), handle.handle::<Boxed>()) {
            (Some(ragged), _) => (RAGGED, ragged.splits.iter().chain([&ragged.values]).collect()),
            (_, Some(Boxed(tensor))) => (BOXED, vec![tensor]),
            _ => return Err(unknown("an object of the run")),
        };
        let tensors = tensors.into_iter().map(export_tensor).collect::<Result<_>>()?;
        Ok(VariantTensorDataProto { type_name: name.into(), tensors, ..Default::default() })
    };
    Ok(TensorProto {
        dtype: DType::Variant.number(),
        tensor_shape: Some(export_shape(&tensor.shape())),
        variant_val: tensor.handles().map_err(bad_step)?.iter().map(item).collect::<Result<_>>()?,
        ..TensorProto::default()
    })
}

fn unknown(name: &str) -> Diagnostic {
    Diagnostic::new(code::CANNOT_RUN, format!("cannot carry a variant that holds {name}"))
        .help("map the elements to dense, ragged or sparse tensors")
}
