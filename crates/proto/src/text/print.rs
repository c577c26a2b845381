use std::io::{self, Write};

use prost::Name;
use prost_reflect::MessageDescriptor;

use crate::scalar::{self, Value};
use crate::wire::{self, WireError};
use crate::{MAX_DEPTH, schema};

/// Writes the text form of an encoded `M`, with its fields in the order of the encoding.
pub fn from_binary<M: Name>(binary: &[u8], out: &mut dyn Write) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    fields(&schema::descriptor::<M>(), binary, 0, &mut out)?;
    out.flush()
}

fn fields(message: &MessageDescriptor, binary: &[u8], depth: usize, out: &mut impl Write) -> io::Result<()> {
    let indent = [b' '; 2 * MAX_DEPTH].get(..2 * depth).ok_or(WireError::Malformed)?;
    for field in wire::fields(binary) {
        let (number, payload) = field?;
        let field = message.get_field(number).ok_or(WireError::Malformed)?;
        scalar::for_each(&field.kind(), payload, |value| {
            out.write_all(indent)?;
            out.write_all(field.name().as_bytes())?;
            out.write_all(if matches!(value, Value::Message(..)) { b" {\n" } else { b": " })?;
            match value {
                Value::Message(message, binary) => {
                    fields(message, binary, depth + 1, out)?;
                    out.write_all(indent)?;
                    out.write_all(b"}")
                }
                Value::Bool(value) => write!(out, "{value}"),
                Value::Narrow(value) => write!(out, "{value}"),
                Value::Wide(value) => write!(out, "{value}"),
                Value::Float(float) if float.value().is_nan() => {
                    out.write_all(if float.value().is_sign_negative() { b"-nan" } else { b"nan" })
                }
                Value::Float(float) => write!(out, "{float}"),
                Value::Enum(values, number) => match values.get_value(number) {
                    Some(value) => out.write_all(value.name().as_bytes()),
                    None => write!(out, "{number}"),
                },
                Value::String(text) => quoted(text.as_bytes(), out),
                Value::Bytes(bytes) => quoted(bytes, out),
            }?;
            out.write_all(b"\n")
        })?;
    }
    Ok(())
}

fn quoted(bytes: &[u8], out: &mut impl Write) -> io::Result<()> {
    out.write_all(b"\"")?;
    for &byte in bytes {
        match byte {
            b'"' | b'\'' | b'\\' => out.write_all(&[b'\\', byte]),
            b'\n' => out.write_all(b"\\n"),
            b'\r' => out.write_all(b"\\r"),
            b'\t' => out.write_all(b"\\t"),
            b' '..=b'~' => out.write_all(&[byte]),
            _ => out.write_all(&[b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
        }?;
    }
    out.write_all(b"\"")
}
