use std::fs;

use insta::assert_snapshot;
use regraft_formats::{ReadOptions, read, write, write_atomically};
use regraft_ir::{Graph, Module, Node};
use regraft_tensor::{DType, Tensor};

use crate::{Scratch, TRAINING, load, sample};

/// The error for each file, under the file's name.
fn errors(files: &[(&str, &[u8])]) -> String {
    let scratch = Scratch::new();
    let error =
        |(name, contents): &(&str, &[u8])| scratch.shown(read(scratch.put(name, contents), &<_>::default()));
    files.iter().map(error).collect::<Vec<_>>().join("\n\n")
}

fn text_errors(texts: &[impl AsRef<str>]) -> String {
    errors(&texts.iter().map(|text| ("model.pbtxt", text.as_ref().as_bytes())).collect::<Vec<_>>())
}

#[test]
fn other_kinds_of_file() {
    assert_snapshot!(errors(&[
        ("empty.pb", b""),
        ("model.h5", b"\x89HDF\r\n\x1a\n"),
        ("model.tflite", b"\x1c\0\0\0TFL3"),
        ("model.onnx", b"\x08\x07\x12\x01p\x3a\x00"),
        ("saved_model.pb", b"\x08\x01\x12\x00"),
        ("pointer.pb", b"version https://git-lfs.github.com/spec/v1\n"),
        ("page.pb", b"\n<!DOCTYPE html>"),
        ("model.json", br#"{ "format": "graph-model" }"#),
        ("labels.txt", b"cat\ndog\n"),
        ("noise.pb", b"\x07\x00\xff"),
        ("model.ckpt.index", &fs::read(sample("types.ckpt.index")).unwrap()),
    ]));
}

#[test]
fn folders_and_missing_files() {
    let scratch = Scratch::with_training();
    fs::create_dir(scratch.path("export")).unwrap();
    scratch.put("export/saved_model.pb", "");
    let error = |name| scratch.shown(read(scratch.path(name), &ReadOptions::default()));
    assert_snapshot!(["", "export", "model.ckpt-7", "model.ckpt-7.mtea"].map(error).join("\n\n"));
}

#[test]
fn cut_and_mistyped_files() {
    assert_snapshot!(errors(&[
        ("cut.pb", &fs::read(sample("functions.pb")).unwrap()[..2000]),
        ("no_graph.meta", b"\x0a\x03\x2a\x011"),
        ("typo.pbtxt", "\u{feff}# é\r\nnode {\r\n  name: 'é' inptu: 'x'\r\n}".as_bytes()),
        ("typo.json", b"{\"node\": [\n  {\"attr\": {\"T\": {\"type\": \"DT_INT23\"}}}]}"),
    ]));
}

#[test]
fn a_meta_graph_is_refused_wherever_its_graph_is_cut() {
    let (scratch, whole) = (Scratch::new(), fs::read(sample(TRAINING)).unwrap());
    for length in (50..whole.len() / 2).step_by(199) {
        let error = read(scratch.put("cut.meta", &whole[..length]), &ReadOptions::default()).unwrap_err();
        assert!(error.message().contains("cut short"), "{length}: {error}");
    }
}

#[test]
fn broken_graphs() {
    let x = "node { name: 'image' op: 'Placeholder' attr { key: 'dtype' value { type: DT_BOOL } } }";
    let tensor = |fields| {
        format!("node {{ name: 'c' op: 'Const' attr {{ key: 'value' value {{ tensor {{ {fields} }} }} }} }}")
    };
    assert_snapshot!(text_errors(&[
        format!("{x} node {{ name: 'y' op: 'LogicalNot' input: 'imgae' }}"),
        format!("{x} node {{ name: 'y' op: 'LogicalNot' input: 'image:1' }}"),
        format!("{x} {x}"),
        "node { name: 'a' op: 'NoOp' input: '^b' } node { name: 'b' op: 'NoOp' input: '^a' }".into(),
        "node { name: 'a' op: 'Custom' } node { name: 'b' op: 'Custom' input: 'a:4000000000' }".into(),
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtyep' value { type: DT_BOOL } } }".into(),
        "node { name: 'x' }".into(),
        "node { op: 'NoOp' }".into(),
        tensor("dtype: DT_INT32 tensor_content: '12345678'"),
        tensor("dtype: DT_INT32 int64_val: 5"),
        tensor("dtype: DT_INT32 tensor_shape { dim { size: -1 } }"),
    ]));
}

#[test]
fn broken_functions() {
    let function = |input: &str, rest: &str| {
        format!(
            "function {{
               signature {{ name: 'f' input_arg {{ name: 'x' type: DT_BOOL }} output_arg {{ name: 'y' type: DT_BOOL }} }}
               node_def {{ name: 'first' op: 'LogicalNot' input: 'x' }}
               node_def {{ name: 'second' op: 'LogicalNot' input: '{input}' }} {rest} }}"
        )
    };
    let returns = "ret { key: 'y' value: 'second:y:0' }";
    let libraries = [
        function("frist:y:0", returns),
        function("first:z:0", returns),
        function("first", returns),
        function("x", ""),
        function("x", "ret { key: 'y' value: 'second:y:1' }"),
        function("x", returns).replace("'y' type: DT_BOOL", "'y' type: DT_FLOAT"),
        function("x", &format!("{returns} control_ret {{ key: 'k' value: 'secnd' }}")),
        function("x", returns) + &function("first:y:0", returns),
    ];
    assert_snapshot!(text_errors(&libraries.map(|library| format!("library {{ {library} }}"))));
}

#[test]
fn a_result_known_only_by_name_is_not_given_a_number() {
    let scratch = Scratch::new();
    let module = load(scratch.put(
        "model.pbtxt",
        "library { function { signature { name: 'f' }
           node_def { name: 'a' op: 'Custom' } node_def { name: 'b' op: 'Custom' input: 'a:second:0' } } }",
    ));
    let inlined =
        Graph::from_nodes(module.functions["f"].body.nodes().map(|(_, node)| node.clone()).collect());
    assert_snapshot!(scratch.shown(write(&Module::new(inlined.unwrap()), scratch.path("out.pb"))));
}

#[test]
fn a_refused_write_leaves_what_was_there() {
    let scratch = Scratch::new();
    let old = scratch.put("out.pb", "old");
    let weights = Tensor::from_bytes(DType::U8, &[1 << 20], vec![0; 1 << 20].into()).unwrap();
    let nodes = (0..2100).map(|index| Node::constant(weights.clone()).named(format!("w{index}")));
    let huge = Module::new(Graph::from_nodes(nodes.collect()).unwrap());
    let halfway =
        |out: &mut dyn std::io::Write| out.write_all(b"new").map_or(Ok(()), |()| Err("the disk is full"));
    let errors = [
        write(&huge, &old),
        write_atomically(&old, halfway),
        write(&Module::default(), scratch.path("out.onnx")),
        write(&Module::default(), scratch.path("absent/export")),
        write(&Module::default(), scratch.path("absent/out.pb")),
    ];
    assert_snapshot!(errors.map(|error| scratch.shown(error)).join("\n\n"));
    assert_eq!((scratch.names(), fs::read(old).unwrap()), (vec!["out.pb".to_owned()], b"old".to_vec()));
}
