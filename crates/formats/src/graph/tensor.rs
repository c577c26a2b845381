//! `TensorProto`, which holds either raw bytes or a list of values whose last one repeats.

use bytes::Bytes;
use prost::encoding::decode_varint;
use regraft_ir::{Diagnostic, Result};
use regraft_proto::{TensorProto, TensorShapeProto};
use regraft_tensor::{DType, Tensor, TensorError, element_count};

use super::{Budget, attr};
use crate::code;

/// The list of a `TensorProto` that holds values of some type.
#[derive(Clone, Copy, PartialEq)]
enum List {
    Float,
    Double,
    Int,
    String,
    SingleComplex,
    Int64,
    Bool,
    DoubleComplex,
    Half,
    Uint32,
    Uint64,
    Float8,
}

impl List {
    fn of(dtype: DType) -> List {
        use DType::*;
        match dtype {
            F32 => List::Float,
            F64 => List::Double,
            String => List::String,
            C64 => List::SingleComplex,
            I64 => List::Int64,
            Bool => List::Bool,
            C128 => List::DoubleComplex,
            F16 | BF16 => List::Half,
            U32 => List::Uint32,
            U64 => List::Uint64,
            F8E5M2 | F8E4M3Fn | F8E4M3Fnuz | F8E4M3B11Fnuz | F8E5M2Fnuz | F4E2M1Fn => List::Float8,
            _ => List::Int,
        }
    }

    /// Each list with its field's name and its length in `proto`.
    fn all(proto: &TensorProto) -> [(List, &'static str, usize); 12] {
        [
            (List::Float, "float_val", proto.float_val.len()),
            (List::Double, "double_val", proto.double_val.len()),
            (List::Int, "int_val", proto.int_val.len()),
            (List::String, "string_val", proto.string_val.len()),
            (List::SingleComplex, "scomplex_val", proto.scomplex_val.len()),
            (List::Int64, "int64_val", proto.int64_val.len()),
            (List::Bool, "bool_val", proto.bool_val.len()),
            (List::DoubleComplex, "dcomplex_val", proto.dcomplex_val.len()),
            (List::Half, "half_val", proto.half_val.len()),
            (List::Uint32, "uint32_val", proto.uint32_val.len()),
            (List::Uint64, "uint64_val", proto.uint64_val.len()),
            (List::Float8, "float8_val", proto.float8_val.len()),
        ]
    }
}

/// `None` for a tensor that has to stay encoded: a handle, an unknown type, or one too large to fill in.
pub(super) fn import(proto: &TensorProto, budget: &Budget) -> Result<Option<Tensor>> {
    let dtype =
        DType::from_number(proto.dtype).filter(|&dtype| dtype != DType::Unknown && !dtype.is_handle());
    let Some(dtype) = dtype else { return Ok(None) };
    let (dims, count) = import_dims(proto.tensor_shape.as_ref())
        .ok_or_else(|| Diagnostic::new(code::BAD_TENSOR, "a tensor's sizes are negative or too large"))?;

    let content = &proto.tensor_content;
    if !content.is_empty() && count > 0 {
        let tensor = match dtype {
            DType::String => Tensor::from_strings(&dims, packed_strings(content, count).unwrap_or_default()),
            _ => Tensor::from_bytes(dtype, &dims, content.clone()),
        };
        let help = "`tensor_content` holds raw bytes: after a change of type or shape, they must change too";
        return tensor.map(Some).map_err(|error| bad_tensor(error).help(help));
    }
    let list = match List::of(dtype) {
        // Where TensorFlow 1.3 kept them.
        List::Half if dtype == DType::BF16 && proto.half_val.is_empty() => List::Int,
        list => list,
    };
    refuse_stray_values(proto, dtype, list)?;
    let tensor = match dtype.byte_size() {
        None => fill(dtype, &dims, proto.string_val.clone(), 1, budget, Tensor::from_strings),
        Some(width) => fill(dtype, &dims, listed_bytes(proto, list, width), width, budget, |dims, bytes| {
            Tensor::from_bytes(dtype, dims, bytes.into())
        }),
    };
    tensor.transpose().map_err(bad_tensor)
}

/// A tensor that is no part of a graph, and holds no handles.
pub fn import_alone(proto: &TensorProto) -> Result<Tensor> {
    import(proto, &Budget::for_file(0))?
        .ok_or_else(|| Diagnostic::new(code::BAD_TENSOR, "a tensor is too large, or of an unknown type"))
}

/// A tensor whose every value is listed, and whose type and shape are stated elsewhere.
pub(crate) fn import_listed(
    proto: &TensorProto,
    dtype: DType,
    dims: &[usize],
) -> Result<Tensor, TensorError> {
    match dtype.byte_size() {
        Some(width) => Tensor::from_bytes(dtype, dims, listed_bytes(proto, List::of(dtype), width).into()),
        None => Tensor::from_strings(dims, proto.string_val.clone()),
    }
}

/// The sizes of a fully known shape, and their product.
pub(crate) fn import_dims(shape: Option<&TensorShapeProto>) -> Option<(Vec<usize>, usize)> {
    let dims = shape.iter().flat_map(|shape| &shape.dim).map(|dim| dim.size.try_into().ok());
    let dims: Vec<_> = dims.collect::<Option<_>>()?;
    element_count(&dims).map(|count| (dims, count))
}

/// Splits `count` varints off the front of `bytes`.
pub(crate) fn split_lengths(bytes: &mut Bytes, count: usize) -> Option<Vec<usize>> {
    (0..count).map(|_| decode_varint(bytes).ok()?.try_into().ok()).collect()
}

/// All the lengths, then all the contents.
pub fn packed_strings(content: &Bytes, count: usize) -> Option<Vec<Bytes>> {
    let mut rest = content.clone();
    let lengths = split_lengths(&mut rest, count)?.into_iter();
    let strings = lengths.map(|length| (length <= rest.len()).then(|| rest.split_to(length)));
    strings.collect::<Option<_>>().filter(|_| rest.is_empty())
}

/// TensorFlow would read zeros here without a word, which is never what an edit of the `dtype` meant.
fn refuse_stray_values(proto: &TensorProto, dtype: DType, own: List) -> Result<()> {
    let lists = List::all(proto);
    let own = lists.iter().find(|(list, ..)| *list == own);
    match (own, lists.iter().find(|(.., length)| *length > 0)) {
        (Some((_, own, 0)), Some((_, stray, _))) => {
            let message = format!("a tensor of type {dtype} has its values in `{stray}`");
            Err(Diagnostic::new(code::BAD_TENSOR, message).help(format!("move them to `{own}`")))
        }
        _ => Ok(()),
    }
}

fn listed_bytes(proto: &TensorProto, list: List, width: usize) -> Vec<u8> {
    fn join<T: Copy, const N: usize>(values: &[T], width: usize, bytes: fn(T) -> [u8; N]) -> Vec<u8> {
        values.iter().flat_map(|&value| bytes(value).into_iter().take(width)).collect()
    }
    match list {
        List::Float => join(&proto.float_val, width, f32::to_le_bytes),
        List::Double => join(&proto.double_val, width, f64::to_le_bytes),
        List::Int => join(&proto.int_val, width, i32::to_le_bytes),
        List::SingleComplex => join(&proto.scomplex_val, width, f32::to_le_bytes),
        List::Int64 => join(&proto.int64_val, width, i64::to_le_bytes),
        List::Bool => join(&proto.bool_val, width, |value| [value.into()]),
        List::DoubleComplex => join(&proto.dcomplex_val, width, f64::to_le_bytes),
        List::Half => join(&proto.half_val, width, i32::to_le_bytes),
        List::Uint32 => join(&proto.uint32_val, width, u32::to_le_bytes),
        List::Uint64 => join(&proto.uint64_val, width, u64::to_le_bytes),
        List::Float8 | List::String => proto.float8_val.to_vec(),
    }
}

/// Makes a tensor of listed elements, each `width` items long: extra ones are dropped, and the last repeats.
fn fill<T: Clone>(
    dtype: DType,
    dims: &[usize],
    mut items: Vec<T>,
    width: usize,
    budget: &Budget,
    make: impl Fn(&[usize], Vec<T>) -> Result<Tensor, TensorError>,
) -> Option<Result<Tensor, TensorError>> {
    let count: usize = dims.iter().product();
    let listed = (items.len() / width).min(count);
    items.truncate(listed * width);
    match listed {
        0 => Some(Tensor::zeros(dtype, dims)),
        1 => Some(make(&[], items).and_then(|element| element.splat(dims))),
        _ => budget.spend(count - listed, width * size_of::<T>()).then(|| {
            let last = items[items.len() - width..].to_vec();
            items.extend(last.iter().cycle().take((count - listed) * width).cloned());
            make(dims, items)
        }),
    }
}

/// Writes every value or exactly one, since TensorFlow 1.3's importer takes nothing in between.
pub fn export(tensor: &Tensor) -> Result<TensorProto> {
    let (dtype, tensor_shape) = (tensor.dtype(), Some(attr::export_shape(&tensor.shape())));
    let mut proto = TensorProto { dtype: dtype.number(), tensor_shape, ..TensorProto::default() };
    match tensor.single() {
        single if dtype == DType::String => {
            proto.string_val = single.as_ref().unwrap_or(tensor).strings().map_err(bad_tensor)?.into_owned();
        }
        Some(single) if tensor.is_splat() || !holds_odd_nan(&single) => {
            list_element(&mut proto, dtype, single.bytes().map_err(bad_tensor)?);
        }
        _ => proto.tensor_content = tensor.bytes().map_err(bad_tensor)?,
    }
    Ok(proto)
}

/// Text and JSON keep the sign and payload of a NaN only as raw bytes.
fn holds_odd_nan(element: &Tensor) -> bool {
    let bytes = element.bytes().unwrap_or_default();
    match element.dtype() {
        DType::F32 | DType::C64 => words(&bytes, f32::from_le_bytes)
            .iter()
            .any(|value| value.is_nan() && value.to_bits() != 0x7fc0_0000),
        DType::F64 | DType::C128 => words(&bytes, f64::from_le_bytes)
            .iter()
            .any(|value| value.is_nan() && value.to_bits() != 0x7ff8 << 48),
        _ => false,
    }
}

fn list_element(proto: &mut TensorProto, dtype: DType, bytes: Bytes) {
    let widened = || match (dtype.storage(), bytes.len()) {
        (DType::I8, _) => words(&bytes, |byte| i8::from_le_bytes(byte).into()),
        (DType::I16, _) => words(&bytes, |pair| i16::from_le_bytes(pair).into()),
        (_, 1) => words(&bytes, |byte| u8::from_le_bytes(byte).into()),
        (_, 2) => words(&bytes, |pair| u16::from_le_bytes(pair).into()),
        _ => words(&bytes, i32::from_le_bytes),
    };
    match List::of(dtype) {
        List::Float => proto.float_val = words(&bytes, f32::from_le_bytes),
        List::Double => proto.double_val = words(&bytes, f64::from_le_bytes),
        List::Int => proto.int_val = widened(),
        List::String => proto.string_val = vec![bytes],
        List::SingleComplex => proto.scomplex_val = words(&bytes, f32::from_le_bytes),
        List::Int64 => proto.int64_val = words(&bytes, i64::from_le_bytes),
        List::Bool => proto.bool_val = words(&bytes, |[byte]| byte != 0),
        List::DoubleComplex => proto.dcomplex_val = words(&bytes, f64::from_le_bytes),
        // TensorFlow 1.3 looks for it in `int_val`, and would silently read zero.
        List::Half if dtype == DType::BF16 => (proto.half_val, proto.int_val) = (widened(), widened()),
        List::Half => proto.half_val = widened(),
        List::Uint32 => proto.uint32_val = words(&bytes, u32::from_le_bytes),
        List::Uint64 => proto.uint64_val = words(&bytes, u64::from_le_bytes),
        List::Float8 => proto.float8_val = bytes,
    }
}

fn words<T, const N: usize>(bytes: &[u8], read: fn([u8; N]) -> T) -> Vec<T> {
    bytes.as_chunks().0.iter().copied().map(read).collect()
}

fn bad_tensor(error: TensorError) -> Diagnostic {
    Diagnostic::new(code::BAD_TENSOR, error.to_string())
}
