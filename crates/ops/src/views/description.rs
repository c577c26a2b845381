//! Holds a view's declaration to the registry, in the test that comes with it.

use regraft_ir::{Attr, Attrs, FunctionRef, Node, NodeId, View};
use regraft_tensor::{DType, Shape, Tensor};

use crate::signature::{AttrDef, AttrKind};
use crate::{Signature, attr, signature};

/// A view's declaration.
#[allow(missing_docs)]
pub struct Description {
    pub op: &'static str,
    pub operands: &'static [(&'static str, bool)],
    pub required: &'static [&'static str],
    pub optional: &'static [&'static str],
    pub rebuild: fn(&Node) -> Option<Node>,
}

/// A node, taken through its view.
pub fn rebuild<V: View>(node: &Node) -> Option<Node> {
    Some(V::from_node(node)?.into_node())
}

impl Description {
    /// Panics if the declaration is wrong.
    pub fn check(&self) {
        let signature = signature(self.op).unwrap_or_else(|| panic!("there is no op {}", self.op));
        self.has_the_fields_of(signature);
        self.keeps_a_node_of(signature);
    }

    fn has_the_fields_of(&self, signature: &Signature) {
        let operands = self.operands.iter().map(|&(name, is_list)| (name.trim_start_matches("r#"), is_list));
        let expected = signature.operands.iter().map(|arg| (arg.name, arg.length_attr().is_some()));
        assert_eq!(operands.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{}", self.op);

        let is_inferred =
            |name| signature.operands.iter().any(|arg| [arg.type_attr(), arg.count].contains(&name));
        let stated = signature.attrs.iter().filter(|def| !is_inferred(Some(def.name)));
        let mut expected: Vec<_> = stated.map(|def| (def.name, def.default.is_some())).collect();
        let required = self.required.iter().map(|&name| (name, false));
        let mut found: Vec<_> = required.chain(self.optional.iter().map(|&name| (name, true))).collect();
        expected.sort();
        found.sort();
        assert_eq!(found, expected, "{}", self.op);
    }

    fn keeps_a_node_of(&self, signature: &Signature) {
        let value = |def: &AttrDef| match (def.name, &def.default) {
            ("data_format", Some(default)) => default.clone(),
            _ => sample(def),
        };
        let defs = self.required.iter().chain(self.optional).filter_map(|name| signature.attr_def(name));
        let attrs: Attrs = defs.map(|def| (def.name, value(def))).collect();
        let count = self.operands.iter().map(|&(_, is_list)| if is_list { 3 } else { 1 }).sum();
        let node = Node { attrs, ..Node::new(self.op, (0..count).map(|index| NodeId::new(index).result(0))) };

        let rebuilt = (self.rebuild)(&node).unwrap_or_else(|| panic!("{} is not read", self.op));
        assert_eq!(rebuilt.operands, node.operands, "{}", self.op);
        assert!(node.attrs.iter().all(|(name, value)| attr(&rebuilt, name) == Some(value)), "{}", self.op);
    }
}

/// Some value that the attribute may hold.
pub(crate) fn sample(def: &AttrDef) -> Attr {
    let least = def.minimum.unwrap_or(0).max(2);
    let item = def.allowed.as_ref().map(|allowed| allowed[0].clone()).unwrap_or_else(|| match def.kind {
        AttrKind::String => "text".into(),
        AttrKind::Int => least.into(),
        AttrKind::Float => Attr::Float(0.5),
        AttrKind::Bool => true.into(),
        AttrKind::Type => DType::F32.into(),
        AttrKind::Shape => Shape::UNKNOWN.into(),
        AttrKind::Tensor => Tensor::scalar(1f32).into(),
        AttrKind::Function => FunctionRef { name: "f".into(), attrs: Attrs::new() }.into(),
    });
    if def.is_list { Attr::List(vec![item; least as usize]) } else { item }
}
