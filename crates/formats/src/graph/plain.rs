//! A short way for the nodes that most graphs are made of: a name, an op, inputs, a device and attributes.
//!
//! It borrows the strings from the file, and decodes an attribute that recurs, such as `T: float`, only once.

use bytes::Bytes;
use regraft_ir::{Attr, Attrs, Name, Node};
use regraft_proto::wire::{self, Payload};
use regraft_proto::{AttrValue, Message};
use rustc_hash::FxHashMap;

use super::{Budget, attr};

/// Longer attributes seldom recur.
const MAX_REMEMBERED_BYTES: usize = 64;
const MAX_REMEMBERED: usize = 1024;

/// One entry of `NodeDef.attr`.
#[derive(Clone, PartialEq, prost::Message)]
struct Entry {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    value: Option<AttrValue>,
}

#[derive(Default)]
pub(super) struct Reader<'a> {
    seen: FxHashMap<&'a [u8], (Name, Attr)>,
    entries: Vec<&'a [u8]>,
}

impl<'a> Reader<'a> {
    /// The node without edges and results, with its inputs put in `inputs`. `None` if it has other fields, or any
    /// fault: the full decoder then reads it, or says what is wrong.
    pub(super) fn node(
        &mut self,
        encoded: &'a Bytes,
        inputs: &mut Vec<&'a str>,
        budget: &Budget,
    ) -> Option<Node> {
        let mut node = Node::default();
        inputs.clear();
        self.entries.clear();
        for field in wire::fields(encoded) {
            let (number, Payload::Delimited(bytes)) = field.ok()? else { return None };
            match number {
                1 => node.name = str::from_utf8(bytes).ok()?.into(),
                2 => node.op = str::from_utf8(bytes).ok()?.into(),
                3 => inputs.push(str::from_utf8(bytes).ok()?),
                4 => node.device = str::from_utf8(bytes).ok()?.into(),
                5 => self.entries.push(bytes),
                _ => return None,
            }
        }
        if node.name.is_empty() || node.op.is_empty() {
            return None;
        }
        let mut attrs = Vec::with_capacity(self.entries.len());
        // Of two entries with one name the last counts, and `Attrs` keeps the first that it is given.
        for &entry in self.entries.iter().rev() {
            let is_short = entry.len() <= MAX_REMEMBERED_BYTES;
            if let Some(known) = is_short.then(|| self.seen.get(entry)).flatten() {
                attrs.push(known.clone());
                continue;
            }
            let Entry { name, value } = Entry::decode(encoded.slice_ref(entry)).ok()?;
            let attr = attr::import_any(&value.unwrap_or_default(), budget).ok()?;
            // Each tensor is charged to the budget.
            let is_tensor = |attr: &Attr| matches!(attr, Attr::Tensor(_) | Attr::Function(_));
            let is_free =
                !is_tensor(&attr) && !matches!(&attr, Attr::List(items) if items.iter().any(is_tensor));
            if is_short && is_free && self.seen.len() < MAX_REMEMBERED {
                self.seen.insert(entry, (name.as_str().into(), attr.clone()));
            }
            attrs.push((name.into(), attr));
        }
        Some(Node { attrs: Attrs::from_iter(attrs), ..node })
    }
}
