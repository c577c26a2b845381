//! The elements of tensors, both ways, bit for bit.

use std::fmt::Write;

use regraft_tensor::{Bytes, DType, Tensor, bf16, element_count, f16};

use super::scan::{Scanner, Span, write_base64, write_string};
use super::separated;
use crate::Result;

/// A tensor with more numbers than this is written in base64.
const MAX_LISTED: usize = 64;

/// A tensor with more axes than this is written as a flat list.
const MAX_NESTED: usize = 8;

/// Elements as they are written, before their type is known.
pub(super) struct Literal<'a> {
    elements: Vec<(Element<'a>, Span)>,
    /// The lengths of the nested lists.
    dims: Vec<usize>,
    span: Span,
}

enum Element<'a> {
    Number(&'a str),
    Complex(&'a str, &'a str),
    String(Bytes),
}

impl Literal<'_> {
    /// The element type and shape of a literal for which none are stated.
    pub(super) fn natural_type(&self) -> (DType, &[usize]) {
        let dtype = |(element, _): &(Element<'_>, Span)| match element {
            Element::Number("true" | "false") => DType::Bool,
            Element::Number(text) if is_integer(text) => DType::I32,
            Element::Number(_) => DType::F32,
            Element::Complex(..) => DType::C64,
            Element::String(_) => DType::String,
        };
        let mut dtypes = self.elements.iter().map(dtype);
        let first = dtypes.clone().next().unwrap_or(DType::F32);
        (dtypes.find(|&dtype| dtype != DType::I32).unwrap_or(first), &self.dims)
    }
}

pub(super) fn is_integer(text: &str) -> bool {
    text.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit())
}

impl<'a> Scanner<'a> {
    pub(super) fn literal(&mut self) -> Result<Literal<'a>> {
        let (start, mut elements) = (self.start(), Vec::new());
        let dims = self.nested(&mut elements)?;
        Ok(Literal { elements, dims, span: self.since(start) })
    }

    /// Collects the elements of nested lists, and returns the lists' lengths.
    fn nested(&mut self, elements: &mut Vec<(Element<'a>, Span)>) -> Result<Vec<usize>> {
        let start = self.start();
        if !self.sees('[') {
            elements.push((self.element()?, self.since(start)));
            return Ok(Vec::new());
        }
        let rows = self.list(['[', ']'], |this| this.nested(elements))?;
        if rows.iter().any(|row| *row != rows[0]) {
            return Err(self.invalid(self.since(start), "the items of this list differ in shape"));
        }
        Ok([rows.len()].into_iter().chain(rows.into_iter().next().unwrap_or_default()).collect())
    }

    fn element(&mut self) -> Result<Element<'a>> {
        let number = |this: &mut Self| this.number().ok_or_else(|| this.expected("a tensor's element"));
        if self.sees_string() {
            return self.string().map(Element::String);
        }
        if !self.eat('(') {
            return number(self).map(Element::Number);
        }
        let (real, (), imaginary, ()) = (number(self)?, self.expect(',')?, number(self)?, self.expect(')')?);
        Ok(Element::Complex(real, imaginary))
    }

    /// One element is a splat, a list may be flat or nested, and a string of a numeric type is its bytes.
    pub(super) fn tensor(&self, literal: &Literal<'_>, dtype: DType, dims: &[usize]) -> Result<Tensor> {
        let whole = |message: String| self.invalid(literal.span.clone(), message);
        let is_splat = literal.dims.is_empty();
        if let ([(Element::String(bytes), _)], true) = (&literal.elements[..], is_splat)
            && dtype != DType::String
        {
            return Tensor::from_bytes(dtype, dims, bytes.clone()).map_err(|error| whole(error.to_string()));
        }
        let is_flat = literal.dims.len() == 1 && element_count(dims) == Some(literal.elements.len());
        if !is_splat && !is_flat && literal.dims != dims {
            return Err(whole(format!("these elements have the shape {:?}, not {dims:?}", literal.dims)));
        }
        let (mut strings, mut bytes) = (Vec::new(), Vec::new());
        for (element, span) in &literal.elements {
            let fits = match (element, dtype) {
                (Element::String(string), DType::String) => {
                    strings.push(string.clone());
                    true
                }
                (Element::Complex(real, imaginary), DType::C64 | DType::C128) => {
                    [real, imaginary].iter().all(|text| encode(text, part_type(dtype), &mut bytes))
                }
                (Element::Number(text), _) => encode(text, dtype.storage(), &mut bytes),
                _ => false,
            };
            if !fits {
                return Err(self.invalid(span.clone(), format!("this is not a value of type {dtype}")));
            }
        }
        let stored_dims = if is_splat { &[] } else { dims };
        let stored = match dtype {
            DType::String => Tensor::from_strings(stored_dims, strings),
            _ => Tensor::from_bytes(dtype, stored_dims, bytes.into()),
        };
        stored
            .and_then(|stored| if is_splat { stored.splat(dims) } else { Ok(stored) })
            .map_err(|error| whole(error.to_string()))
    }
}

fn part_type(complex: DType) -> DType {
    if complex == DType::C64 { DType::F32 } else { DType::F64 }
}

/// Appends the bytes of a number, if `dtype` can hold it.
fn encode(text: &str, dtype: DType, bytes: &mut Vec<u8>) -> bool {
    let bits = match (dtype.integer_range(), dtype) {
        (Some((least, most)), _) => {
            text.parse::<i128>().ok().filter(|value| (least..=most).contains(value)).map(|value| value as u64)
        }
        (_, DType::Bool) => text.parse::<bool>().ok().map(u64::from),
        _ => float_bits(text, dtype),
    };
    let Some((bits, width)) = bits.zip(dtype.byte_size()) else { return false };
    bytes.extend(&bits.to_le_bytes()[..width]);
    true
}

/// The bits of a number as a float type. A finite number that would become infinite has none.
pub(super) fn float_bits(text: &str, dtype: DType) -> Option<u64> {
    let usual_nan = usual_nan(dtype)?;
    if let Some(hex) = text.strip_prefix("nan(0x").and_then(|rest| rest.strip_suffix(')')) {
        let bits = u64::from_str_radix(hex, 16).ok()?;
        return (bits >> 1 <= usual_nan | (usual_nan - 1) && float_value(bits, dtype).is_nan())
            .then_some(bits);
    }
    let bits = match dtype {
        _ if text == "nan" => usual_nan,
        DType::F16 => f16::from_f64(text.parse().ok()?).to_bits().into(),
        DType::BF16 => bf16::from_f64(text.parse().ok()?).to_bits().into(),
        DType::F32 => text.parse::<f32>().ok()?.to_bits().into(),
        _ => text.parse::<f64>().ok()?.to_bits(),
    };
    (float_value(bits, dtype).is_finite() || text == "nan" || text.ends_with("inf")).then_some(bits)
}

fn usual_nan(dtype: DType) -> Option<u64> {
    match dtype {
        DType::F16 => Some(0x7e00),
        DType::BF16 => Some(0x7fc0),
        DType::F32 => Some(0x7fc0_0000),
        DType::F64 => Some(0x7ff8_0000_0000_0000),
        _ => None,
    }
}

fn float_value(bits: u64, dtype: DType) -> f64 {
    match dtype {
        DType::F16 => f16::from_bits(bits as u16).to_f64(),
        DType::BF16 => bf16::from_bits(bits as u16).to_f64(),
        DType::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

pub(super) fn write_float(out: &mut String, bits: u64, dtype: DType) {
    _ = match float_value(bits, dtype) {
        _ if Some(bits) == usual_nan(dtype) => write!(out, "nan"),
        value if value.is_nan() => write!(out, "nan({bits:#x})"),
        value if dtype == DType::F64 => write!(out, "{value:?}"),
        value => write!(out, "{:?}", value as f32),
    };
}

fn write_number(out: &mut String, bytes: &[u8], dtype: DType) {
    if dtype.is_complex() {
        out.push('(');
        separated(out, bytes.chunks(bytes.len() / 2), |out, part| write_number(out, part, part_type(dtype)));
        return out.push(')');
    }
    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    _ = match dtype.integer_range() {
        Some((least, most)) if i128::from(bits) > most => write!(out, "{}", i128::from(bits) + 2 * least),
        Some(_) => write!(out, "{bits}"),
        None if dtype == DType::Bool => write!(out, "{}", bits != 0),
        None => return write_float(out, bits, dtype),
    };
}

/// Writes the elements without their type.
pub(super) fn write_literal(out: &mut String, tensor: &Tensor) {
    let splat = tensor.single().filter(|_| tensor.is_splat());
    let stored = splat.as_ref().unwrap_or(tensor);
    let flat = [stored.len()];
    let dims = if stored.is_empty() || stored.rank() > MAX_NESTED { &flat } else { stored.dims() };
    match (stored.strings(), stored.bytes(), stored.dtype().byte_size()) {
        (Ok(strings), ..) => write_nested(out, dims, 0, &|out, index| write_string(out, &strings[index])),
        (_, Ok(bytes), _) if stored.len() > MAX_LISTED => write_base64(out, &bytes),
        (_, Ok(bytes), Some(width)) => write_nested(out, dims, 0, &|out, index| {
            write_number(out, &bytes[index * width..][..width], stored.dtype().storage());
        }),
        // A handle exists only while a model runs. No file can hold one, and this is not read back.
        _ => out.push_str("handle"),
    }
}

fn write_nested(out: &mut String, dims: &[usize], outer: usize, element: &dyn Fn(&mut String, usize)) {
    let Some((&length, inner)) = dims.split_first() else { return element(out, outer) };
    out.push('[');
    separated(out, 0..length, |out, index| write_nested(out, inner, outer * length + index, element));
    out.push(']');
}
