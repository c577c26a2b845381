//! Values between their wire encoding and their meaning, as the schema's field kinds direct.

use std::fmt;

use bytes::BufMut;
use prost::encoding::{WireType, encode_key, encode_varint};
use prost_reflect::{EnumDescriptor, Kind, MessageDescriptor};

use crate::wire::{self, Payload, WireError};

/// One decoded value of a field.
pub(crate) enum Value<'a> {
    Bool(bool),
    /// An integer of at most 32 bits.
    Narrow(i64),
    /// A 64-bit integer, which JSON must quote.
    Wide(i128),
    Float(Float),
    Enum(&'a EnumDescriptor, i32),
    String(&'a str),
    Bytes(&'a [u8]),
    Message(&'a MessageDescriptor, &'a [u8]),
}

/// Displays the shortest decimal that every parser reads back as the same number.
#[derive(Clone, Copy)]
pub(crate) enum Float {
    Single(f32),
    Double(f64),
}

impl Float {
    pub(crate) fn value(self) -> f64 {
        match self {
            Self::Single(value) => value.into(),
            Self::Double(value) => value,
        }
    }
}

impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Single(value) = *self {
            // Parsers go through a double. For a few floats that rounds twice, or lands beyond the largest.
            let short = format!("{value:?}");
            if short.parse().is_ok_and(|read: f64| read as f32 == value && read.abs() <= f32::MAX.into()) {
                return f.write_str(&short);
            }
        }
        write!(f, "{:?}", self.value())
    }
}

/// What a field of this kind holds when it is left out.
pub(crate) fn default_payload(kind: &Kind) -> Payload<'static> {
    match kind.wire_type() {
        WireType::LengthDelimited => Payload::Delimited(&[]),
        _ => Payload::Number(0),
    }
}

/// Calls `visit` with the value in `payload`, or with each value if it is a packed list.
pub(crate) fn for_each<'a, E: From<WireError>>(
    kind: &'a Kind,
    payload: Payload<'a>,
    mut visit: impl FnMut(Value<'a>) -> Result<(), E>,
) -> Result<(), E> {
    match payload {
        Payload::Delimited(mut packed) if kind.wire_type() != WireType::LengthDelimited => {
            while !packed.is_empty() {
                visit(decode(kind, wire::take_payload(&mut packed, 0, kind.wire_type())?)?)?;
            }
            Ok(())
        }
        single => visit(decode(kind, single)?),
    }
}

pub(crate) fn decode<'a>(kind: &'a Kind, payload: Payload<'a>) -> Result<Value<'a>, WireError> {
    use Payload::{Delimited, Number};
    let unzigzag = |bits: u64| (bits >> 1) as i64 ^ -((bits & 1) as i64);
    Ok(match (kind, payload) {
        (Kind::Bool, Number(bits)) => Value::Bool(bits != 0),
        (Kind::Int32 | Kind::Sfixed32, Number(bits)) => Value::Narrow((bits as i32).into()),
        (Kind::Uint32 | Kind::Fixed32, Number(bits)) => Value::Narrow((bits as u32).into()),
        (Kind::Sint32, Number(bits)) => Value::Narrow(unzigzag(bits)),
        (Kind::Int64 | Kind::Sfixed64, Number(bits)) => Value::Wide((bits as i64).into()),
        (Kind::Uint64 | Kind::Fixed64, Number(bits)) => Value::Wide(bits.into()),
        (Kind::Sint64, Number(bits)) => Value::Wide(unzigzag(bits).into()),
        (Kind::Float, Number(bits)) => Value::Float(Float::Single(f32::from_bits(bits as u32))),
        (Kind::Double, Number(bits)) => Value::Float(Float::Double(f64::from_bits(bits))),
        (Kind::Enum(values), Number(bits)) => Value::Enum(values, bits as i32),
        (Kind::String, Delimited(bytes)) => {
            Value::String(str::from_utf8(bytes).map_err(|_| WireError::Malformed)?)
        }
        (Kind::Bytes, Delimited(bytes)) => Value::Bytes(bytes),
        (Kind::Message(message), Delimited(bytes)) => Value::Message(message, bytes),
        _ => return Err(WireError::Malformed),
    })
}

/// Appends an integer, enum or boolean field, if `value` is in the kind's range.
pub(crate) fn put_integer(out: &mut Vec<u8>, number: u32, kind: &Kind, value: i128) -> Result<(), String> {
    let (low, high): (i128, i128) = match kind {
        Kind::Bool => (0, 1),
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 | Kind::Enum(_) => (i32::MIN.into(), i32::MAX.into()),
        Kind::Uint32 | Kind::Fixed32 => (0, u32::MAX.into()),
        Kind::Uint64 | Kind::Fixed64 => (0, u64::MAX.into()),
        _ => (i64::MIN.into(), i64::MAX.into()),
    };
    if !(low..=high).contains(&value) {
        return Err(format!("{value} is outside this field's range, {low} to {high}"));
    }
    let zigzag = matches!(kind, Kind::Sint32 | Kind::Sint64);
    put_bits(out, number, kind, if zigzag { (value << 1) ^ (value >> 127) } else { value } as u64);
    Ok(())
}

/// Appends a float or double field.
pub(crate) fn put_float(out: &mut Vec<u8>, number: u32, kind: &Kind, value: f64) {
    let bits = match kind {
        // A cast leaves the sign of a NaN unspecified.
        Kind::Float if value.is_nan() => (0x7fc0_0000 | u32::from(value.is_sign_negative()) << 31).into(),
        Kind::Float => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    };
    put_bits(out, number, kind, bits);
}

fn put_bits(out: &mut Vec<u8>, number: u32, kind: &Kind, bits: u64) {
    encode_key(number, kind.wire_type(), out);
    match kind.wire_type() {
        WireType::ThirtyTwoBit => out.put_u32_le(bits as u32),
        WireType::SixtyFourBit => out.put_u64_le(bits),
        _ => encode_varint(bits, out),
    }
}

/// Appends a string or bytes field.
pub(crate) fn put_bytes(out: &mut Vec<u8>, number: u32, bytes: &[u8]) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}
