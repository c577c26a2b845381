use std::fmt::Write;
use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use regraft_formats::{ReadOptions, read, write};
use regraft_ir::{Attr, Graph, Module, Node, NodeId, Rewriter, Type};
use regraft_ops::TensorFlow;
use regraft_proto::attr_value::Value;
use regraft_proto::{GraphDef, TensorProto};
use regraft_tensor::{Bytes, DType, Tensor};

use crate::{Scratch, converted, decode, load, parse, sample, sample_tensor};

const EVERY_FORM: &[&str] = &["a.rg", "b.json", "c.pbtxt", "d.pb"];

fn load_text(text: &str) -> Module {
    load(Scratch::new().put("model.pbtxt", text))
}

#[track_caller]
fn assert_kept(text: &str) {
    let scratch = Scratch::new();
    let written = scratch.through(scratch.put("model.pbtxt", text), EVERY_FORM);
    assert_eq!(decode::<GraphDef>(written), parse(text));
}

fn constant(tensor: &str) -> String {
    let attrs = format!("attr {{ key: 'value' value {{ tensor {{ dtype: DT_INT32 {tensor} }} }} }}");
    format!("node {{ name: 'c' op: 'Const' attr {{ key: 'dtype' value {{ type: DT_INT32 }} }} {attrs} }}")
}

fn written_tensor(tensor: Tensor) -> TensorProto {
    let scratch = Scratch::new();
    let graph = Graph::from_nodes(vec![Node::constant(tensor).named("c")]).unwrap();
    write(&Module::new(graph), scratch.path("c.pb")).unwrap();
    match decode::<GraphDef>(scratch.path("c.pb")).node.remove(0).attr.remove("value").unwrap().value {
        Some(Value::Tensor(tensor)) => *tensor,
        other => panic!("{other:?}"),
    }
}

#[test]
fn tensorflows_constants_of_every_type_are_read() {
    let module = load(sample("types.pb"));
    assert_eq!(module.main.len(), 37);
    for (_, node) in module.main.nodes() {
        let found = node.literal().unwrap();
        match node.name.strip_suffix("_splat") {
            None => assert_eq!(*found, sample_tensor(DType::from_name(&node.name).unwrap())),
            Some(dtype) => {
                assert_eq!(found.single(), Some(converted(DType::from_name(dtype).unwrap(), &[], &[1])));
                assert_eq!(found.dims(), [1000, 1000]);
            }
        }
    }
}

#[test]
fn a_short_list_of_values_repeats_its_last() {
    let value = |tensor: &str| load_text(&constant(tensor)).main[NodeId::new(0)].attrs.get("value").cloned();
    let three = "tensor_shape { dim { size: 3 } }";
    assert_eq!(value(three), Some(Tensor::vector([0i32; 3]).into()));
    assert_eq!(value(&format!("{three} int_val: [1, 2]")), Some(Tensor::vector([1i32, 2, 2]).into()));
    assert_eq!(value(&format!("{three} int_val: [1, 2, 3, 4]")), Some(Tensor::vector([1i32, 2, 3]).into()));

    let huge = "tensor_shape { dim { size: 1000000000000 } } int_val: [1, 2]";
    assert!(matches!(value(huge), Some(Attr::Opaque(_))));
    assert_kept(&constant(huge));
}

#[test]
fn strings_may_be_packed() {
    let packed = constant(r"tensor_shape { dim { size: 2 } } tensor_content: '\001\002abc'");
    let module = load_text(&packed.replace("DT_INT32", "DT_STRING"));
    assert_eq!(*module.main[NodeId::new(0)].literal().unwrap().strings().unwrap(), ["a", "bc"]);
}

#[test]
fn a_splat_is_written_as_exactly_one_value() {
    let zeros = written_tensor(Tensor::zeros(DType::F32, &[1 << 20, 1 << 20]).unwrap());
    assert_eq!((zeros.float_val, zeros.tensor_content.len()), (vec![0.0], 0));
    assert_eq!(written_tensor(Tensor::scalar(-2i8).splat(&[3]).unwrap()).int_val, [-2]);
    assert_eq!(written_tensor(Tensor::scalar(65535u16)).int_val, [65535]);
    assert_eq!(written_tensor(Tensor::zeros(DType::String, &[3]).unwrap()).string_val, [""]);
}

#[test]
fn a_bfloat16_is_where_old_and_new_releases_look_for_it() {
    let one = converted(DType::BF16, &[], &[1]);
    let written = written_tensor(one.clone());
    assert_eq!([written.half_val, written.int_val], [[0x3f80]; 2]);
    let old = load_text(&constant("int_val: 0x3f80").replace("DT_INT32", "DT_BFLOAT16"));
    assert_eq!(old.main[NodeId::new(0)].literal(), Some(&one));
}

#[test]
fn a_body_counts_results_within_each_named_output() {
    let module = load(sample("functions.pb"));
    let (_, inner) = module.functions.iter().find(|(name, _)| name.contains("inner")).unwrap();
    let body = &inner.body;
    let returned = body.interface().outputs.iter().map(|port| body[port.value.node].operands[0]);
    assert_eq!(returned.map(|value| body.value_name(value)).collect::<Vec<_>>(), ["unique:1", "split:1"]);

    let (_, outer) = module.functions.iter().find(|(name, _)| name.contains("outer")).unwrap();
    let interface = outer.body.interface();
    let arguments = interface.inputs.iter().map(|port| outer.body.ty(port.value).dtype);
    assert_eq!(arguments.collect::<Vec<_>>(), [DType::I32, DType::Resource]);
    assert_eq!(outer.body[interface.targets[0].node].op, "AssignAddVariableOp");
}

#[test]
fn tensorflows_functions_come_back_the_same() {
    let scratch = Scratch::new();
    let written = scratch.through(sample("functions.pb"), EVERY_FORM);
    assert_eq!(decode::<GraphDef>(written), decode(sample("functions.pb")));
}

#[test]
fn what_the_ir_does_not_model_is_kept() {
    assert_kept(
        "node { name: 'late' op: 'Custom' input: ['early:2', '^early'] device: '/gpu:0'
                attr { key: 'unset' value {} }
                attr { key: 'ref' value { type: DT_FLOAT_REF } }
                attr { key: 'mixed' value { list { i: 1 s: 'a' } } }
                attr { key: 'named' value { shape { dim { size: -2 name: 'batch' } } } }
                attr { key: 'handle' value { tensor { dtype: DT_VARIANT variant_val { type_name: 'List' } } } }
                experimental_debug_info { original_node_names: 'was' }
                experimental_type { type_id: TFT_PRODUCT args { type_id: TFT_TENSOR } } }
         node { name: 'early' op: 'Addons>Custom' attr { key: 'empty' value { list {} } } }
         library {} version: 3 versions { producer: 0 bad_consumers: 4 }
         debug_info { files: 'model.py' frames_by_id { key: 1 value { file_index: 0 line: 2 } } }",
    );
}

#[test]
fn unknown_ops_and_generic_signatures_are_kept_in_functions() {
    assert_kept(
        "node { name: 'call' op: 'z' }
         library {
           function {
             signature { name: 'z' description: 'Comes first.' output_arg { name: 'y' type: DT_FLOAT } }
             node_def { name: 'custom' op: 'Custom' }
             node_def { name: 'user' op: 'Custom' input: ['custom:second:3', 'custom:first:0'] }
             ret { key: 'y' value: 'user:out:0' }
           }
           function {
             signature {
               name: 'generic'
               input_arg { name: 'xs' type_attr: 'T' number_attr: 'N' }
               input_arg { name: 'split' type: DT_INT32 }
               output_arg { name: 'parts' type_attr: 'T' number_attr: 'N' }
               attr { name: 'T' type: 'type' } attr { name: 'N' type: 'int' }
             }
             node_def { name: 'sum' op: 'AddN' input: ['xs', '^split']
                        attr { key: 'T' value { placeholder: 'T' } } attr { key: 'N' value { placeholder: 'N' } } }
             node_def { name: 'parts' op: 'Split' input: ['split', 'sum:sum:0']
                        attr { key: 'T' value { placeholder: 'T' } }
                        attr { key: 'num_split' value { placeholder: 'N' } } }
             ret { key: 'parts' value: 'parts:output' }
             arg_attr { key: 0 value {} }
             arg_attr { key: 1 value { attr { key: '_user_specified_name' value { s: 'axis' } } } }
             resource_arg_unique_id { key: 1 value: 0 }
           }
           gradient { function_name: 'z' gradient_func: 'generic' }
         }",
    );
}

#[test]
fn an_argument_may_share_its_name_with_a_node() {
    assert_kept(
        "library { function {
           signature { name: 'f' input_arg { name: 'x' type: DT_BOOL } output_arg { name: 'y' type: DT_BOOL } }
           node_def { name: 'x' op: 'LogicalNot' input: 'x' }
           ret { key: 'y' value: 'x:y:0' } } }",
    );
}

#[test]
fn a_rewritten_graph_is_written_with_producers_first() {
    let mut module = load_text(
        "node { name: 'b' op: 'NoOp' input: '^a' } node { name: 'a' op: 'NoOp' } node { name: 'c' op: 'NoOp' }",
    );
    Rewriter::new(&mut module.main, &TensorFlow).retain(|id| id.index() < 2).unwrap();
    let scratch = Scratch::new();
    write(&module, scratch.path("out.pb")).unwrap();
    let names: Vec<_> =
        decode::<GraphDef>(scratch.path("out.pb")).node.into_iter().map(|node| node.name).collect();
    assert_eq!(names, ["a", "b"]);
}

#[test]
fn the_content_decides_and_the_output_may_be_the_input() {
    let scratch = Scratch::new();
    let expected = fs::read(scratch.through(sample("functions.pb"), &["expected.pb"])).unwrap();
    for name in ["a.rg", "a.json", "a.pbtxt", "a.pb", "a.meta", "a.meta.pbtxt", "a.meta.json"] {
        fs::rename(scratch.through(sample("functions.pb"), &[name]), scratch.path("model.pb")).unwrap();
        let written = scratch.through(scratch.path("model.pb"), &["model.pb"]);
        assert!(fs::read(written).unwrap() == expected, "{name}");
    }
    assert_eq!(scratch.names(), ["expected.pb", "model.pb"]);
}

#[test]
fn a_binary_graph_that_starts_like_json_is_binary() {
    let scratch = Scratch::new();
    let text = format!("node {{ name: '{}' op: 'NoOp' }}", "n".repeat(115));
    let binary = scratch.through(scratch.put("model.pbtxt", text), &["model.pb"]);
    assert!(fs::read(&binary).unwrap().starts_with(b"\n{\n"));
    assert_eq!(load(binary).main.len(), 1);
}

#[test]
fn a_long_chain_listed_backwards_is_fine() {
    let mut text = String::new();
    for index in 0..20_000 {
        writeln!(text, "node {{ name: 'n{index}' op: 'NoOp' input: '^n{}' }}", index + 1).unwrap();
    }
    let scratch = Scratch::new();
    let written =
        scratch.through(scratch.put("a.pbtxt", text + "node { name: 'n20000' op: 'NoOp' }"), &["b.pb"]);
    assert_eq!(load(written).main.topological_order().unwrap()[0].index(), 20_000);
}

fn tensor() -> impl Strategy<Value = Tensor> {
    let dtypes: Vec<_> = DType::ALL.iter().copied().filter(|dtype| dtype.byte_size().is_some()).collect();
    let byte = || prop_oneof![any::<u8>(), Just(0xff), Just(0)];
    let numbers = (select(dtypes), 0..3usize, vec(byte(), 32)).prop_map(|(dtype, count, mut bytes)| {
        bytes.truncate(count * dtype.byte_size().unwrap());
        bytes.iter_mut().for_each(|byte| *byte &= if dtype == DType::Bool { 1 } else { 0xff });
        Tensor::from_bytes(dtype, &[count], bytes.into()).unwrap()
    });
    let strings = vec(vec(any::<u8>(), 0..3).prop_map(Bytes::from), 0..3);
    prop_oneof![5 => numbers, 1 => strings.prop_map(|strings| Tensor::from_strings(&[strings.len()], strings).unwrap())]
}

/// Unknown ops with tensors, whose edges lead to later nodes.
fn graph() -> impl Strategy<Value = Vec<Node>> {
    vec((vec(tensor(), 0..4), vec(any::<Index>(), 0..3), vec(any::<Index>(), 0..2)), 1..6).prop_map(|specs| {
        let last = specs.len();
        let nodes = specs.into_iter().enumerate().map(|(at, (tensors, operands, controls))| {
            let later = |index: &Index| NodeId::new(at + 1 + index.index(last - at));
            let mut node = Node::new("Custom", operands.iter().map(|index| later(index).result(0)));
            node.controls = controls.iter().map(later).collect();
            node.named(format!("scope/{at}")).with_attr("tensors", tensors)
        });
        nodes
            .chain([Node::new("Custom", []).named("last")])
            .map(|node| node.with_results([Type::UNKNOWN]))
            .collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

    #[test]
    fn every_form_keeps_every_bit(nodes in graph()) {
        let scratch = Scratch::new();
        write(&Module::new(Graph::from_nodes(nodes.clone()).unwrap()), scratch.path("first.pb")).unwrap();
        let module = load(scratch.through(scratch.path("first.pb"), EVERY_FORM));
        prop_assert_eq!(module.main.nodes().map(|(_, node)| node.clone()).collect::<Vec<_>>(), nodes);
    }

    #[test]
    fn a_damaged_file_is_refused_or_can_be_written(at: Index, byte: u8, name in select(&["functions.pb", "types.pb"])) {
        let scratch = Scratch::new();
        let mut bytes = fs::read(sample(name)).unwrap();
        *at.get_mut(&mut bytes) = byte;
        match read(scratch.put("model.pb", bytes), &ReadOptions::default()) {
            Ok(module) => prop_assert_eq!(write(&module, scratch.path("out.pb")), Ok(())),
            Err(error) => prop_assert!(error.to_string().contains("model.pb")),
        }
    }
}

#[test]
fn a_graph_large_enough_for_several_threads_keeps_its_order() {
    use regraft_ir::{Graph, Module, Node, NodeId, Type};
    use regraft_tensor::DType;

    const COUNT: usize = 40_000;
    let node = |at: usize| match at {
        0 => Node::new("Placeholder", []).with_attr("dtype", DType::F32),
        _ => Node::new("Neg", [NodeId::new(at / 2).result(0)]).with_attr("T", DType::F32),
    };
    let nodes = (0..COUNT).map(|at| node(at).named(format!("n{at}")).with_results([Type::of(DType::F32)]));
    let module = Module::new(Graph::from_nodes(nodes.collect()).unwrap());
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("large.pb");
    regraft_formats::write(&module, &path).unwrap();
    let again = regraft_formats::read(&path, &Default::default()).unwrap();
    assert!(again.main.nodes().eq(module.main.nodes()));
}
