//! Reading numbers.

use std::str::FromStr;

use regraft_ir::Node;
use regraft_tensor::{DType, Element, Tensor};

use super::{elementwise, trim};
use crate::families::checked::{Results, quoted, setting};
use crate::{LowerError, Lowered, register_ops};

register_ops! {
    "StringToNumber" => elementwise(to_number);
}

fn to_number(node: &Node, operands: &[Tensor]) -> Results {
    let texts = operands[0].strings()?;
    let numbers = parse_all(setting(node, "out_type")?, &mut texts.iter().map(|text| &text[..]))?;
    Ok(vec![numbers.reshape(operands[0].dims())?])
}

/// A vector of the numbers that `texts` spell.
pub(in crate::families) fn parse_all(
    dtype: DType,
    texts: &mut dyn Iterator<Item = &[u8]>,
) -> Lowered<Tensor> {
    match dtype {
        DType::F32 => each(texts, |text| unusual_float(text).map(|x| x as f32)),
        DType::F64 => each(texts, unusual_float),
        DType::I32 => each::<i32>(texts, |_| None),
        DType::I64 => each::<i64>(texts, |_| None),
        DType::U32 => each::<u32>(texts, |_| None),
        DType::U64 => each::<u64>(texts, |_| None),
        _ => Err(LowerError::invalid(format!("text cannot be read as {dtype}"))),
    }
}

fn each<T: Element + FromStr>(
    texts: &mut dyn Iterator<Item = &[u8]>,
    otherwise: fn(&str) -> Option<T>,
) -> Lowered<Tensor> {
    let parse = |bytes| {
        let number =
            str::from_utf8(trim(bytes)).ok().and_then(|text| text.parse().ok().or_else(|| otherwise(text)));
        number.ok_or_else(|| {
            LowerError::invalid(format!("{} is not a number of type {}", quoted(bytes), T::DTYPE))
        })
    };
    Ok(Tensor::vector(texts.map(parse).collect::<Lowered<Vec<_>>>()?))
}

/// The floats that C reads and Rust does not: `0x1.8p3` and `nan(payload)`.
fn unusual_float(text: &str) -> Option<f64> {
    let text = text.to_ascii_lowercase();
    let (sign, text) = match text.strip_prefix('-') {
        Some(rest) => (-1.0, rest),
        None => (1.0, text.strip_prefix('+').unwrap_or(&text)),
    };
    if let Some(payload) = text.strip_prefix("nan(").and_then(|rest| rest.strip_suffix(')')) {
        return payload.chars().all(|c| c.is_ascii_alphanumeric() || c == '_').then_some(f64::NAN);
    }
    let text = text.strip_prefix("0x")?;
    let (digits, exponent) = text.split_once('p').unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut mantissa = 0u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if mantissa >> 60 == 0 {
            mantissa = (mantissa << 4) | digit;
        } else {
            // A digit that does not fit still decides a tie.
            (mantissa, exponent) = (mantissa | u64::from(digit != 0), exponent + 4);
        }
    }
    let magnitude = libm::scalbn(mantissa as f64, exponent.clamp(-9999, 9999) as i32);
    (whole.len() + fraction.len() > 0).then_some(sign * magnitude)
}
