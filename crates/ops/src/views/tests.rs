use regraft_ir::{Attr, Attrs, NodeId};

use super::*;
use crate::signature::tests::sample;
use crate::{attr, signature};

/// A view's declaration.
pub(super) struct Description {
    pub(super) op: &'static str,
    pub(super) operands: &'static [(&'static str, bool)],
    pub(super) required: &'static [&'static str],
    pub(super) optional: &'static [&'static str],
    pub(super) rebuild: fn(&Node) -> Option<Node>,
}

fn values(count: usize) -> Vec<Value> {
    (0..count).map(|index| NodeId::new(index).result(0)).collect()
}

#[test]
fn views_have_the_inputs_and_attributes_of_the_registry() {
    for view in ALL {
        let signature = signature(view.op).unwrap();
        let operands = view.operands.iter().map(|&(name, is_list)| (name.trim_start_matches("r#"), is_list));
        let expected = signature.operands.iter().map(|arg| (arg.name, arg.length_attr().is_some()));
        assert_eq!(operands.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{}", view.op);

        let is_inferred =
            |name| signature.operands.iter().any(|arg| [arg.type_attr(), arg.count].contains(&name));
        let stated = signature.attrs.iter().filter(|def| !is_inferred(Some(def.name)));
        let mut expected: Vec<_> = stated.map(|def| (def.name, def.default.is_some())).collect();
        let required = view.required.iter().map(|&name| (name, false));
        let mut found: Vec<_> = required.chain(view.optional.iter().map(|&name| (name, true))).collect();
        expected.sort();
        found.sort();
        assert_eq!(found, expected, "{}", view.op);
    }
}

#[test]
fn a_node_survives_its_view() {
    for view in ALL {
        let signature = signature(view.op).unwrap();
        let value = |name| match name {
            "data_format" => signature.default(name).unwrap().clone(),
            _ => sample(signature.attr_def(name).unwrap()),
        };
        let names = view.required.iter().chain(view.optional);
        let count = view.operands.iter().map(|&(_, is_list)| if is_list { 3 } else { 1 }).sum();
        let attrs: Attrs = names.map(|&name| (name, value(name))).collect();
        let node = Node { attrs, ..Node::new(view.op, values(count)) };

        let rebuilt = (view.rebuild)(&node).unwrap_or_else(|| panic!("{} is not read", view.op));
        assert_eq!(rebuilt.operands, node.operands, "{}", view.op);
        assert!(node.attrs.iter().all(|(name, value)| attr(&rebuilt, name) == Some(value)), "{}", view.op);
    }
}

#[test]
fn defaults_are_read_and_not_written() {
    let [x, w] = values(2)[..] else { unreachable!() };
    let node = Conv2D::new(x, w, vec![1; 4], Padding::Same).into_node();
    assert_eq!(
        node.attrs,
        Attrs::from_iter([("padding", Attr::from("SAME")), ("strides", vec![1i64; 4].into())])
    );
    assert_eq!(Conv2D::from_node(&node).unwrap().dilations, [1; 4]);
}

#[test]
fn malformed_nodes_do_not_match() {
    assert_eq!(Mul::from_node(&Node::new("Mul", values(3))), None);
    assert_eq!(ConcatV2::from_node(&Node::new("ConcatV2", [])), None);
    assert_eq!(LeakyRelu::from_node(&Node::new("LeakyRelu", values(1)).with_attr("alpha", "steep")), None);
}
