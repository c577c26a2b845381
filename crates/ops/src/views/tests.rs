use regraft_ir::{Attr, Attrs, Node, NodeId, Value, View};

use super::*;

fn values(count: usize) -> Vec<Value> {
    (0..count).map(|index| NodeId::new(index).result(0)).collect()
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
