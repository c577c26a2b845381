//! Reading the bytes of strings as numbers.

use regraft_ir::Node;
use regraft_tensor::{Bytes, DType, Shape, Tensor};

use super::extended;
use crate::families::checked::{Results, natural, one_integer, room, setting};
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "DecodeRaw" => OpSpec::computed(decode).shapes(|cx| Ok(vec![extended(&cx.shape(0), Some(&[None]))]));
    "DecodePaddedRaw" => OpSpec::computed(decode_padded).shapes(padded_shape);
}

fn width(dtype: DType) -> Lowered<usize> {
    dtype.byte_size().ok_or_else(|| LowerError::invalid(format!("bytes cannot be read as {dtype}")))
}

fn decode(node: &Node, operands: &[Tensor]) -> Results {
    let strings = operands[0].strings()?;
    let length = strings.first().map_or(0, Bytes::len);
    let other = strings.iter().map(Bytes::len).find(|&other| other != length);
    ensure!(
        other.is_none(),
        "the strings must have one length, not {length} and {}",
        other.unwrap_or_default()
    );
    numbers(node, &operands[0], length)
}

fn padded_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let width = width(cx.attr("out_type")?)? as i64;
    let size = cx.integer(1).ok().filter(|&length| length > 0).map(|length| (length / width).into());
    Ok(vec![extended(&cx.shape(0), Some(&[size]))])
}

fn decode_padded(node: &Node, operands: &[Tensor]) -> Results {
    let length = natural(one_integer(&operands[1], "fixed_length")?, "fixed_length")?;
    ensure!(length > 0, "`fixed_length` must be positive");
    numbers(node, &operands[0], length)
}

/// Each string is first cut, or padded with zeros, to `length`.
fn numbers(node: &Node, input: &Tensor, length: usize) -> Results {
    let dtype: DType = setting(node, "out_type")?;
    let (width, strings) = (width(dtype)?, input.strings()?);
    ensure!(length.is_multiple_of(width), "{length} bytes are not a whole number of {dtype} values");
    let dims = [input.dims(), &[length / width]].concat();
    let is_swapped = width > 1 && !setting::<bool>(node, "little_endian")?;
    if let [only] = &*strings
        && only.len() >= length
        && !is_swapped
        && dtype != DType::Bool
    {
        return Ok(vec![Tensor::from_bytes(dtype, &dims, only.slice(..length))?]);
    }
    let mut bytes = room(&[strings.len(), length])?;
    for string in strings.iter() {
        let end = bytes.len() + length;
        bytes.extend_from_slice(&string[..length.min(string.len())]);
        bytes.resize(end, 0);
    }
    if is_swapped {
        bytes.chunks_exact_mut(if dtype.is_complex() { width / 2 } else { width }).for_each(<[u8]>::reverse);
    } else if dtype == DType::Bool {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    Ok(vec![Tensor::from_bytes(dtype, &dims, bytes.into())?])
}
