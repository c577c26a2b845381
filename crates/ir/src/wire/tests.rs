use regraft_tensor::{DType, Shape, Size, Symbol, Tensor};

use super::*;
use crate::{Attr, Graph, Module, Node, NodeId, Type};

fn module() -> Module {
    let (n, m) = (Size::from(Symbol(0)), Size::from(Symbol(1)));
    let sizes = [(n.clone() * 3 - 1i64).floor_div(2), n.lesser(&m) * &m, n.broadcast(&m).unwrap()];
    let user = Node {
        controls: [NodeId::new(1)].into_iter().collect(),
        ..Node::new("Use", [NodeId::new(0).result(0)])
    };
    let nodes = vec![
        Node::constant(Tensor::vector(vec![0.5f32; 1000])).named("weights"),
        Node::constant(Tensor::scalar(-1i64).splat(&[1 << 20, 1 << 10]).unwrap()).named("splat"),
        Node::constant(Tensor::from_strings(&[2], vec!["a".into(), "".into()]).unwrap()).named("words"),
        user.named("user")
            .with_attr("list", vec![f32::NAN, -0.0])
            .with_results([Type::new(DType::F32, Shape::of_sizes(&sizes)), Type::UNKNOWN]),
    ];
    Module::new(Graph::from_nodes(nodes).unwrap())
}

/// What arrives, and how many bytes that took.
fn cross(module: &Module, from: &mut Blobs, to: &mut Blobs) -> (Module, usize) {
    let mut bytes = Vec::new();
    from.send(module, &mut bytes).unwrap();
    (to.receive(&mut &bytes[..]).unwrap(), bytes.len())
}

#[test]
fn a_module_crosses_whole_and_its_weights_only_once() {
    let (original, mut here, mut there) = (module(), Blobs::default(), Blobs::default());
    let (remote, outward) = cross(&original, &mut here, &mut there);
    let (returned, back) = cross(&remote, &mut there, &mut here);
    let (_, again) = cross(&returned, &mut here, &mut there);
    assert!(returned.main.nodes().eq(original.main.nodes()));
    assert_eq!(returned.main.uses(NodeId::new(1)), original.main.uses(NodeId::new(1)));
    assert_eq!([back, again], [outward - 4000 - 8; 2]);

    let weights = |module: &Module| module.main[NodeId::new(0)].literal().unwrap().bytes().unwrap().as_ptr();
    assert_eq!(weights(&returned), weights(&original));
}

#[test]
fn a_damaged_message_is_refused_or_safe_to_walk() {
    let mut bytes = Vec::new();
    Blobs::default().send(&module(), &mut bytes).unwrap();
    let receive = |bytes: &[u8]| Blobs::default().receive::<Module>(&mut &*bytes);
    for at in 0..bytes.len() - 4000 {
        assert!(receive(&bytes[..at]).is_err());
        for byte in [0, 1, 3, 0x7f, 0xff] {
            let damaged = [&bytes[..at], &[byte], &bytes[at + 1..]].concat();
            if let Ok(Module { main, .. }) = receive(&damaged) {
                for (id, _) in main.nodes() {
                    assert!(
                        main.uses(id)
                            .iter()
                            .all(|edge| main[edge.user].predecessors().any(|from| from == id))
                    );
                }
            }
        }
    }
}

#[test]
fn nesting_is_limited() {
    let mut bytes = Vec::new();
    let deep = (0..=MAX_DEPTH).fold(Attr::Int(0), |inner, _| Attr::List(vec![inner]));
    Blobs::default().send(&deep, &mut bytes).unwrap();
    let error = Blobs::default().receive::<Attr>(&mut &bytes[..]).unwrap_err();
    assert_eq!(error.to_string(), "values nest too deeply");
}
