use regraft_ir::{Operand, Type};
use regraft_tensor::DType::{Bool, F32, I32, I64};
use regraft_tensor::{Shape, Tensor};

use super::*;
use crate::views::description::sample;

fn complete(mut node: Node, operands: &[DType]) -> Result<Node> {
    let types: Vec<Type> = operands.iter().map(|&dtype| Type::of(dtype)).collect();
    let operands: Vec<_> = types.iter().map(|ty| Operand { ty, constant: None }).collect();
    signature(&node.op).unwrap().complete(&mut node, &operands)?;
    Ok(node)
}

#[test]
fn every_op_types_a_node_and_names_its_ports() {
    assert_eq!(REGISTRY.ops().count(), 1910);
    assert!(REGISTRY.ops().is_sorted());
    for op in REGISTRY.ops() {
        let signature = signature(op).unwrap();
        let attrs: Attrs = signature.attrs.iter().map(|def| (def.name, sample(def))).collect();
        let typed = |(dtype, is_ref)| Type { is_ref, ..Type::of(dtype) };
        let types: Vec<_> = signature.operand_types(&attrs).unwrap().into_iter().map(typed).collect();
        let operands: Vec<_> = types.iter().map(|ty| Operand { ty, constant: None }).collect();

        let mut node = Node { attrs: attrs.clone(), ..Node::new(op, []) };
        let is_inferred = |name: &str| {
            signature.operands.iter().any(|arg| matches!(arg.element, ArgType::Attr(attr) if attr == name))
        };
        node.attrs.retain(|name, _| !is_inferred(name));
        signature.complete(&mut node, &operands).unwrap();
        signature.check(&node, &operands).unwrap();
        assert!(attrs.iter().all(|(name, value)| attr(&node, name) == Some(value)), "{op}");
        assert!(types.iter().chain(&node.results).all(|ty| ty.dtype != DType::Unknown), "{op}");

        for port in 0..node.results.len() {
            let (arg, index) = signature.result_at(&attrs, port).unwrap();
            assert_eq!(signature.result_port(&attrs, arg.name, index), Some(port), "{op}");
        }
        assert_eq!(signature.result_at(&attrs, node.results.len()), None);
    }
}

#[test]
fn defaults_of_every_kind_are_read() {
    let default = |op, name| signature(op).unwrap().default(name).unwrap().clone();
    assert_eq!(default("Conv2D", "dilations"), vec![1i64; 4].into());
    assert_eq!(default("LeakyRelu", "alpha"), Attr::Float(0.2));
    assert_eq!(default("DecodeCSV", "field_delim"), ",".into());
    assert_eq!(default("ArgMax", "output_type"), I64.into());
    assert_eq!(default("Placeholder", "shape"), Shape::UNKNOWN.into());
    assert_eq!(default("ImageSummary", "bad_color"), Tensor::vector([255u8, 0, 0, 255]).into());
}

#[test]
fn ports_count_within_a_named_output() {
    let attrs: Attrs = [("num_split", 2i64)].into_iter().collect();
    let split = signature("SparseSplit").unwrap();
    assert_eq!(split.result_port(&attrs, "output_values", 1), Some(3));
    assert_eq!(split.result_port(&attrs, "output_values", 2), None);
}

#[test]
fn operands_decide_types_and_counts_and_leave_defaults_out() {
    let stitch = complete(Node::new("DynamicStitch", []), &[I32, I32, F32, F32]).unwrap();
    assert_eq!(stitch.attrs, Attrs::from_iter([("N", Attr::Int(2)), ("T", F32.into())]));
    let fill = complete(Node::new("Fill", []), &[I32, Bool]).unwrap();
    assert_eq!(fill.attrs, Attrs::from_iter([("T", Bool)]));
    let retyped = complete(Node::new("Reshape", []).with_attr("Tshape", I64), &[F32, I32]).unwrap();
    assert_eq!(retyped.attrs.get("Tshape"), Some(&I32.into()));
}

#[test]
fn errors_name_the_attribute_or_operand() {
    let error = |node, operands: &[DType]| complete(node, operands).unwrap_err().to_string();
    let errors = [
        error(Node::new("Mul", []), &[F32, I32]),
        error(Node::new("Mul", []), &[F32]),
        error(Node::new("DynamicStitch", []), &[I32, I32, F32]),
        error(Node::new("Assign", []), &[F32, F32]),
        error(Node::new("Reshape", []), &[F32, F32]),
        error(Node::new("ConcatV2", []), &[F32, I32]),
        error(Node::new("Cast", []).with_attr("DstType", F32).with_attr("dstT", F32), &[I32]),
        error(Node::new("MirrorPad", []).with_attr("mode", 1i64), &[F32, I32]),
        error(Node::new("Unpack", []).with_attr("num", 1i64 << 40), &[F32]),
    ];
    insta::assert_snapshot!(errors.join("\n"));
}
