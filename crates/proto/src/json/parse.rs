use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use prost::Name;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Unexpected, Visitor};

use crate::schema::{self, Assigned};
use crate::{SyntaxError, scalar, wire};

/// Translates the JSON form of an `M` to its binary form. Fields may be spelt `like_this` or `likeThis`.
///
/// `serde_json` limits how deep the source may nest.
pub fn to_binary<M: Name>(source: &[u8]) -> Result<Vec<u8>, SyntaxError> {
    let mut json = serde_json::Deserializer::from_slice(crate::without_byte_order_mark(source));
    let mut out = Vec::new();
    let parsed = json.deserialize_map(Object { message: &schema::descriptor::<M>(), out: &mut out });
    parsed.and_then(|()| json.end()).map(|()| out).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        let message = error.to_string().replace(&format!(" at line {line} column {column}"), "");
        SyntaxError { line, column: column.max(1), message }
    })
}

/// Appends the fields of one message.
struct Object<'a> {
    message: &'a MessageDescriptor,
    out: &'a mut Vec<u8>,
}

impl<'de> Visitor<'de> for Object<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an object with the fields of {}", self.message.name())
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<(), A::Error> {
        if schema::is_any(self.message) { any(object, self.out) } else { self.members(object) }
    }
}

impl Object<'_> {
    fn members<'de, A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let mut assigned = Assigned::default();
        while let Some(name) = object.next_key::<String>()? {
            let field = schema::field(self.message, &name).map_err(Error::custom)?;
            object.next_value_seed(Member { field: &field, assigned: &mut assigned, out: self.out })?;
        }
        Ok(())
    }
}

/// The key `@type` says what the others mean. Printers put it first, and so does sorting.
fn any<'de, A: MapAccess<'de>>(mut object: A, out: &mut Vec<u8>) -> Result<(), A::Error> {
    let url: String = match object.next_key::<String>()?.as_deref() {
        None => return Ok(()),
        Some("@type") => object.next_value()?,
        Some(_) => return Err(Error::custom("expected `@type` as the first key")),
    };
    let message = &schema::any_payload(&url).map_err(Error::custom)?;
    scalar::put_bytes(out, 1, url.as_bytes());
    wire::delimited(out, 2, |out| Object { message, out }.members(object))
}

/// Appends all that one key of an object holds: nothing, a value, a list or a map.
struct Member<'a> {
    field: &'a FieldDescriptor,
    assigned: &'a mut Assigned,
    out: &'a mut Vec<u8>,
}

impl<'de> DeserializeSeed<'de> for Member<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_option(self)
    }
}

impl<'de> Visitor<'de> for Member<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} for `{}`", if self.field.is_map() { "an object" } else { "a list" }, self.field.name())
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        self.assigned.add(self.field).map_err(Error::custom)?;
        if self.field.is_map() {
            json.deserialize_map(self)
        } else if self.field.is_list() {
            json.deserialize_seq(self)
        } else {
            Single::new(self.field, self.out).deserialize(json)
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(Single::new(self.field, self.out))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Kind::Message(entry) = self.field.kind() else {
            return Err(Error::invalid_type(Unexpected::Map, &self));
        };
        while let Some(key) = map.next_key::<String>()? {
            wire::delimited(self.out, self.field.number(), |out| {
                Single::new(&entry.map_entry_key_field(), out).visit_str(&key)?;
                map.next_value_seed(Single::new(&entry.map_entry_value_field(), out))
            })?;
        }
        Ok(())
    }
}

/// Appends one value.
struct Single<'a> {
    number: u32,
    kind: Kind,
    out: &'a mut Vec<u8>,
}

impl<'a> Single<'a> {
    fn new(field: &FieldDescriptor, out: &'a mut Vec<u8>) -> Self {
        Self { number: field.number(), kind: field.kind(), out }
    }

    fn integer<E: Error>(self, value: i128) -> Result<(), E> {
        match self.kind {
            Kind::Float | Kind::Double => self.visit_f64(value as f64),
            Kind::Bool | Kind::String | Kind::Bytes | Kind::Message(_) => {
                Err(E::invalid_type(Unexpected::Other("a number"), &self))
            }
            _ => scalar::put_integer(self.out, self.number, &self.kind, value).map_err(E::custom),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Single<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        match &self.kind {
            Kind::Message(message) => {
                wire::delimited(self.out, self.number, |out| json.deserialize_map(Object { message, out }))
            }
            _ => json.deserialize_any(self),
        }
    }
}

impl Visitor<'_> for Single<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Bool => f.write_str("true or false"),
            Kind::String => f.write_str("a string"),
            Kind::Bytes => f.write_str("a string in base64"),
            Kind::Float | Kind::Double => f.write_str("a number"),
            Kind::Enum(values) => write!(f, "the name of a {}", values.name()),
            _ => f.write_str("an integer"),
        }
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<(), E> {
        if self.kind != Kind::Bool {
            return Err(E::invalid_type(Unexpected::Bool(value), &self));
        }
        scalar::put_integer(self.out, self.number, &self.kind, value.into()).map_err(E::custom)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<(), E> {
        self.integer(value.into())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<(), E> {
        self.integer(value.into())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<(), E> {
        /// From here on, a double no longer tells which integer was written.
        const EXACT_BELOW: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
        if matches!(self.kind, Kind::Float | Kind::Double) {
            scalar::put_float(self.out, self.number, &self.kind, value);
            Ok(())
        } else if value.fract() == 0.0 && value.abs() < EXACT_BELOW {
            self.integer(value as i128)
        } else {
            Err(E::invalid_type(Unexpected::Float(value), &self))
        }
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<(), E> {
        let invalid = |expected: &Self| E::invalid_value(Unexpected::Str(&format!("{text:.40}")), expected);
        match (&self.kind, text.parse::<i128>()) {
            (Kind::String, _) => scalar::put_bytes(self.out, self.number, text.as_bytes()),
            (Kind::Bytes, _) => {
                let digits = text.trim_end_matches('=');
                let bytes = STANDARD_NO_PAD.decode(digits).or_else(|_| URL_SAFE_NO_PAD.decode(digits));
                let bytes = bytes.map_err(|_| invalid(&self))?;
                scalar::put_bytes(self.out, self.number, &bytes);
            }
            (Kind::Bool, _) => return Err(invalid(&self)),
            (Kind::Enum(values), Err(_)) => {
                let value = schema::enum_value(values, text).map_err(E::custom)?;
                self.integer(value.into())?;
            }
            (Kind::Float | Kind::Double, _) | (_, Err(_)) => {
                let value = text.parse().map_err(|_| invalid(&self))?;
                self.visit_f64(value)?;
            }
            (_, Ok(value)) => self.integer(value)?,
        }
        Ok(())
    }
}
