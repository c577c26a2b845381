use std::io::{self, Write};

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use prost::{Message, Name};
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};

use crate::scalar::{self, Value};
use crate::wire::{self, Payload, WireError};
use crate::{Any, MAX_DEPTH, schema};

/// Writes the JSON form of an encoded `M`.
///
/// JSON has only one NaN, and no way to spell an `Any` whose fields are unknown; the latter is an error.
pub fn from_binary<M: Name>(binary: &[u8], out: &mut dyn Write) -> io::Result<()> {
    let mut printer = Printer { out: io::BufWriter::new(out), depth: 0, empty: true };
    printer.value(Value::Message(&schema::descriptor::<M>(), binary))?;
    writeln!(printer.out)?;
    printer.out.flush()
}

struct Printer<W> {
    out: W,
    depth: usize,
    /// Whether the innermost open list or object has no item yet.
    empty: bool,
}

impl<W: Write> Printer<W> {
    fn value(&mut self, value: Value<'_>) -> io::Result<()> {
        match value {
            Value::Message(message, binary) => self.nested(b"{}", |this| this.members(message, binary)),
            Value::Bool(value) => write!(self.out, "{value}"),
            Value::Narrow(value) => write!(self.out, "{value}"),
            Value::Wide(value) => write!(self.out, "\"{value}\""),
            Value::Float(float) => match float.value() {
                f64::INFINITY => self.string("Infinity"),
                f64::NEG_INFINITY => self.string("-Infinity"),
                value if value.is_nan() => self.string("NaN"),
                _ => write!(self.out, "{float}"),
            },
            Value::Enum(values, number) => match values.get_value(number) {
                Some(value) => self.string(value.name()),
                None => write!(self.out, "{number}"),
            },
            Value::String(text) => self.string(text),
            Value::Bytes(bytes) => write!(self.out, "\"{}\"", Base64Display::new(bytes, &STANDARD)),
        }
    }

    fn members(&mut self, message: &MessageDescriptor, binary: &[u8]) -> io::Result<()> {
        if schema::is_any(message) && !binary.is_empty() {
            let any = Any::decode(binary)?;
            let payload = schema::any_payload(&any.type_url).map_err(io::Error::other)?;
            self.key("@type")?;
            self.string(&any.type_url)?;
            return match schema::is_any(&payload) {
                true => Err(WireError::Malformed.into()),
                false => self.members(&payload, &any.value),
            };
        }
        let mut fields = wire::fields(binary).collect::<Result<Vec<_>, _>>()?;
        fields.sort_by_key(|(number, _)| *number);
        for run in fields.chunk_by(|a, b| a.0 == b.0) {
            let field = message.get_field(run[0].0).ok_or(WireError::Malformed)?;
            self.key(field.json_name())?;
            self.member(&field, run)?;
        }
        Ok(())
    }

    /// `run` holds every occurrence of `field`.
    fn member(&mut self, field: &FieldDescriptor, run: &[(u32, Payload<'_>)]) -> io::Result<()> {
        let mut payloads = run.iter().map(|(_, payload)| *payload);
        match &field.kind() {
            Kind::Message(entry) if field.is_map() => {
                self.nested(b"{}", |this| payloads.try_for_each(|payload| this.map_entry(entry, payload)))
            }
            kind if field.is_list() => self.nested(b"[]", |this| {
                payloads.try_for_each(|payload| {
                    scalar::for_each(kind, payload, |value| this.item().and_then(|()| this.value(value)))
                })
            }),
            kind => self.value(scalar::decode(kind, run[run.len() - 1].1)?),
        }
    }

    fn map_entry(&mut self, entry: &MessageDescriptor, payload: Payload<'_>) -> io::Result<()> {
        let Payload::Delimited(binary) = payload else { return Err(WireError::Malformed.into()) };
        let kinds = [entry.map_entry_key_field().kind(), entry.map_entry_value_field().kind()];
        let [mut key, mut value] = kinds.each_ref().map(scalar::default_payload);
        for field in wire::fields(binary) {
            match field? {
                (1, payload) => key = payload,
                (_, payload) => value = payload,
            }
        }
        match scalar::decode(&kinds[0], key)? {
            Value::String(key) => self.key(key),
            Value::Narrow(key) => self.key(&key.to_string()),
            Value::Wide(key) => self.key(&key.to_string()),
            _ => Err(WireError::Malformed.into()),
        }?;
        self.value(scalar::decode(&kinds[1], value)?)
    }

    fn nested(
        &mut self,
        brackets: &[u8; 2],
        items: impl FnOnce(&mut Self) -> io::Result<()>,
    ) -> io::Result<()> {
        self.out.write_all(&brackets[..1])?;
        self.depth += 1;
        self.empty = true;
        items(self)?;
        self.depth -= 1;
        if !std::mem::take(&mut self.empty) {
            self.new_line()?;
        }
        self.out.write_all(&brackets[1..])
    }

    fn item(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.empty) {
            self.out.write_all(b",")?;
        }
        self.new_line()
    }

    fn key(&mut self, key: &str) -> io::Result<()> {
        self.item()?;
        self.string(key)?;
        self.out.write_all(b": ")
    }

    fn string(&mut self, text: &str) -> io::Result<()> {
        Ok(serde_json::to_writer(&mut self.out, text)?)
    }

    fn new_line(&mut self) -> io::Result<()> {
        // A message in a list is two levels, of two spaces each.
        let indent = [b' '; 4 * MAX_DEPTH].get(..2 * self.depth).ok_or(WireError::Malformed)?;
        self.out.write_all(b"\n")?;
        self.out.write_all(indent)
    }
}
