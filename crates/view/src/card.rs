//! All that the page says of one node.

use regraft_ir::{Attr, Graph, Module, NodeId, Type, text};
use serde::Serialize;

const MOST_LETTERS: usize = 300;

#[derive(PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Card {
    name: String,
    op: String,
    /// A node's name and one of its results.
    inputs: Vec<(String, u32)>,
    types: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    controls: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    attrs: Vec<(String, String)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<Role>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Input,
    Output,
}

impl Card {
    pub(crate) fn of(module: &Module, graph: &Graph, id: NodeId, role: Option<Role>) -> Card {
        let (node, name) = (&graph[id], |id: NodeId| graph[id].name.to_string());
        let attrs = node.attrs.iter().filter(|(key, _)| !key.starts_with('_'));
        let device = (!node.device.is_empty()).then(|| ("device".into(), node.device.to_string()));
        Card {
            name: name(id),
            op: node.op.to_string(),
            inputs: node.operands.iter().map(|value| (name(value.node), value.port)).collect(),
            types: node.results.iter().map(spelled_type).collect(),
            controls: node.controls.iter().copied().map(name).collect(),
            attrs: attrs.map(|(key, attr)| (key.to_string(), spelled(attr))).chain(device).collect(),
            calls: module.callees(node).into_iter().map(ToString::to_string).collect(),
            role,
        }
    }
}

pub(crate) fn spelled_type(ty: &Type) -> String {
    format!("{}{}", ty.dtype, ty.shape.without_symbols())
}

/// What is too long to show whole ends in a digest, so that a change of it is still seen.
fn spelled(attr: &Attr) -> String {
    let abridged = |start: String, whole: &[u8]| format!("{start} … #{}", &blake3::hash(whole).to_hex()[..8]);
    match attr {
        Attr::Tensor(tensor)
            if tensor.stored_bytes() > MOST_LETTERS && tensor.dtype().byte_size().is_some() =>
        {
            abridged(format!("{tensor:?}"), &tensor.bytes().unwrap_or_default())
        }
        _ => match text::print_attr(attr) {
            text if text.len() > MOST_LETTERS => {
                abridged(text.chars().take(MOST_LETTERS).collect(), text.as_bytes())
            }
            text => text,
        },
    }
}
