//! Looks names up in the schema, for both parsers.

use std::sync::LazyLock;

use prost::Name;
use prost_reflect::{DescriptorPool, EnumDescriptor, FieldDescriptor, MessageDescriptor};

static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let descriptors = include_bytes!("generated/descriptors.bin");
    DescriptorPool::decode(descriptors.as_slice()).expect("the generated descriptors are valid")
});

pub(crate) fn descriptor<M: Name>() -> MessageDescriptor {
    POOL.get_message_by_name(&M::full_name()).expect("the message is one of this crate's")
}

pub(crate) fn is_any(message: &MessageDescriptor) -> bool {
    message.full_name() == "google.protobuf.Any"
}

/// The message that an `Any` with this type URL holds.
pub(crate) fn any_payload(url: &str) -> Result<MessageDescriptor, String> {
    let name = url.rsplit('/').next().unwrap_or(url);
    POOL.get_message_by_name(name).ok_or_else(|| format!("the fields of `{name}` are not known"))
}

/// A field by either of its spellings, `tensor_shape` or `tensorShape`.
pub(crate) fn field(message: &MessageDescriptor, name: &str) -> Result<FieldDescriptor, String> {
    message.get_field_by_name(name).or_else(|| message.get_field_by_json_name(name)).ok_or_else(|| {
        let hint = suggestion(name, message.fields().map(|field| field.name().to_owned()));
        format!("{} has no field `{name}`{hint}", message.name())
    })
}

pub(crate) fn enum_value(kind: &EnumDescriptor, name: &str) -> Result<i32, String> {
    kind.get_value_by_name(name).map(|value| value.number()).ok_or_else(|| {
        let hint = suggestion(name, kind.values().map(|value| value.name().to_owned()));
        format!("`{name}` is not a {}{hint}", kind.name())
    })
}

fn suggestion(name: &str, known: impl Iterator<Item = String>) -> String {
    let name = format!("{name:.64}").to_lowercase();
    let distance = |known: &str| strsim::damerau_levenshtein(&name, &known.to_lowercase());
    let near = known.filter(|known| distance(known) <= name.len().div_ceil(3).min(3));
    let nearest = near.min_by_key(|known| (distance(known), known.len().abs_diff(name.len())));
    nearest.map_or_else(String::new, |known| format!("; did you mean `{known}`?"))
}

/// The single-valued fields that one message has set so far.
///
/// In the binary form a later value replaces an earlier one. In a file edited by hand, that would hide a slip.
#[derive(Default)]
pub(crate) struct Assigned(Vec<FieldDescriptor>);

impl Assigned {
    pub(crate) fn add(&mut self, field: &FieldDescriptor) -> Result<(), String> {
        if field.is_list() || field.is_map() {
            return Ok(());
        }
        let group = field.containing_oneof();
        for earlier in &self.0 {
            if earlier == field {
                return Err(format!("`{}` is given twice", field.name()));
            }
            if group.is_some() && earlier.containing_oneof() == group {
                return Err(format!("`{}` and `{}` cannot both be given", earlier.name(), field.name()));
            }
        }
        self.0.push(field.clone());
        Ok(())
    }
}
