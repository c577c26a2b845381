use std::fs;

use regraft_formats::write;
use regraft_ir::{Interface, Module, Rewriter};
use regraft_ops::TensorFlow;
use regraft_proto::collection_def::Kind;
use regraft_proto::{GraphDef, Message, MetaGraphDef, VariableDef};

use crate::{Scratch, TRAINING, decode, load, sample};

/// The training sample, with only what the named nodes need.
fn pruned_to(names: &[&str]) -> Module {
    let mut module = load(sample(TRAINING));
    module.main.set_interface(Interface::default());
    let needed = module.main.needed_by(names.iter().map(|name| module.main.find(name).unwrap()));
    Rewriter::new(&mut module.main, &TensorFlow).retain(|id| needed[id.index()]).unwrap();
    module
}

fn written(module: &Module) -> MetaGraphDef {
    let scratch = Scratch::new();
    write(module, scratch.path("out.meta")).unwrap();
    decode(scratch.path("out.meta"))
}

#[test]
fn a_meta_graph_comes_back_the_same() {
    let scratch = Scratch::new();
    let last = scratch.through(sample(TRAINING), &["a.rg", "b.meta.json", "c.meta.pbtxt", "d.meta"]);
    assert!(decode::<MetaGraphDef>(last) == decode(sample(TRAINING)));
}

#[test]
fn the_interface_is_what_the_file_states() {
    let graph = load(sample(TRAINING)).main;
    let Interface { inputs, outputs, initializers, kept, .. } = graph.interface();
    assert_eq!([&inputs[0].key, &outputs[0].key], ["x", "z"]);
    assert_eq!(graph[initializers[0]].op, "LookupTableImportV2");
    assert_eq!(graph[kept[2]].name, "save/restore_all");
}

#[test]
fn a_graph_def_runs_its_initializers_under_one_name() {
    let scratch = Scratch::new();
    let graph: GraphDef = decode(scratch.through(sample(TRAINING), &["once.pb", "twice.pb"]));
    let inits: Vec<_> = graph.node.iter().filter(|node| node.name.starts_with("init_all_tables")).collect();
    assert_eq!(inits.len(), 1);
    assert_eq!(inits[0].input, ["^key_value_init/LookupTableImportV2"]);

    let meta = written(&load(scratch.path("twice.pb")));
    assert_eq!(
        meta.collection_def["table_initializer"],
        crate::parse("node_list { value: 'init_all_tables' }")
    );
}

#[test]
fn what_names_a_removed_node_is_repaired_or_dropped() {
    let meta = written(&pruned_to(&["y"]));
    assert_eq!(meta.saver_def, None);
    assert!(meta.signature_def.is_empty());
    assert_eq!(
        meta.collection_def.keys().collect::<Vec<_>>(),
        ["outputs", "trainable_variables", "variables"]
    );
    assert_eq!(meta.collection_def["outputs"], crate::parse("node_list { value: 'y:0' }"));

    let Some(Kind::BytesList(variables)) = &meta.collection_def["variables"].kind else { panic!() };
    let variables = variables.value.iter().map(|entry| VariableDef::decode(entry.clone()).unwrap());
    let names: Vec<_> =
        variables.map(|def| [def.variable_name, def.initializer_name, def.snapshot_name]).collect();
    assert_eq!(names, [["a:0", "a", "a/read:0"], ["b:0", "b", "y/ReadVariableOp:0"]]);
}

#[test]
fn a_loop_that_stays_keeps_its_context() {
    let meta = written(&pruned_to(&["z"]));
    assert_eq!(meta.collection_def.keys().collect::<Vec<_>>(), ["outputs", "while_context"]);
    assert!(meta.signature_def.contains_key("serving_default"));
}

#[test]
fn the_checkpoint_follows_a_meta_graph_that_has_variables() {
    let scratch = Scratch::new();
    write(&pruned_to(&["z"]), scratch.path("pure.meta")).unwrap();
    assert_eq!(scratch.names(), ["pure.meta"]);

    for _ in 0..2 {
        scratch.through(sample(TRAINING), &["new.meta"]);
        let copied =
            ["new.data-00000-of-00002", "new.data-00001-of-00002", "new.index", "new.meta", "pure.meta"];
        assert_eq!(scratch.names(), copied);
    }
    assert!(load(scratch.path("new.meta")).saved.unwrap().origin().ends_with("new"));
}

#[test]
fn another_checkpoint_is_not_overwritten() {
    let scratch = Scratch::new();
    scratch.put("out.index", fs::read(sample("types.ckpt.index")).unwrap());
    let error = write(&load(sample(TRAINING)), scratch.path("out.meta")).unwrap_err();
    assert!(error.message().starts_with("another checkpoint is already at"));
    assert_eq!(scratch.names(), ["out.index"]);
}
