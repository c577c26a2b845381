use std::fs;
use std::path::PathBuf;

use insta::assert_snapshot;
use regraft_formats::{Checkpoint, ReadOptions, read};
use regraft_ir::{Module, Result};
use regraft_tensor::{DType, Tensor};

use crate::{Scratch, TRAINING, load, sample, sample_tensor};

fn value(module: &Module, variable: &str) -> Result<Option<Tensor>> {
    module.saved.as_ref().unwrap().value(&module.main[module.main.find(variable).unwrap()])
}

fn with_checkpoint(model: PathBuf, checkpoint: PathBuf) -> Module {
    read(model, &ReadOptions { checkpoint: Some(checkpoint), ..ReadOptions::default() }).unwrap()
}

fn variable(name: &str, dtype: &str, shape: &str) -> String {
    format!(
        "node {{ name: '{name}' op: 'VariableV2' attr {{ key: 'dtype' value {{ type: {dtype} }} }}
                 attr {{ key: 'shape' value {{ shape {{ {shape} }} }} }} }}"
    )
}

#[test]
fn every_type_is_read() {
    let checkpoint = Checkpoint::open(sample("types.ckpt")).unwrap();
    assert_eq!(checkpoint.keys().count(), 19);
    for key in checkpoint.keys() {
        assert_eq!(checkpoint.read(key), Ok(sample_tensor(DType::from_name(key).unwrap())));
    }
}

#[test]
fn slices_are_joined_and_their_keys_hidden() {
    let checkpoint = Checkpoint::open(sample("training")).unwrap();
    assert_eq!(checkpoint.keys().collect::<Vec<_>>(), ["a", "b", "rows"]);
    assert_eq!(checkpoint.read("rows"), Ok(sample_tensor(DType::F32)));
}

#[test]
fn a_checkpoint_may_be_named_by_any_of_its_files() {
    let scratch = Scratch::with_training();
    scratch.put("older.index", "");
    scratch.put("checkpoint", r#"model_checkpoint_path: "C:\\moved\\model.ckpt-7""#);
    for ending in
        ["", ".index", ".meta", ".data-00001-of-00002"].map(|ending| format!("model.ckpt-7{ending}"))
    {
        assert_eq!(Checkpoint::open(scratch.path(&ending)).unwrap().prefix(), scratch.path("model.ckpt-7"));
    }
    for name in ["", "checkpoint"] {
        assert_eq!(Checkpoint::open(scratch.path(name)).unwrap().prefix(), scratch.path("model.ckpt-7"));
    }
}

#[test]
fn keys_come_from_the_saver_and_not_from_names() {
    let scratch = Scratch::new();
    // A GraphDef has the saver's nodes, but nothing that points to them.
    let graph_def = scratch.through(sample(TRAINING), &["graph.pb"]);
    for module in [load(sample(TRAINING)), with_checkpoint(graph_def, sample("training"))] {
        assert_eq!(value(&module, "a"), Ok(Some(Tensor::scalar(1f32))));
        assert_eq!(value(&module, "b"), Ok(Some(Tensor::vector([2f32, 3.0]))));
        assert_eq!(value(&module, "rows/part_0"), Ok(Some(Tensor::new(&[2, 2], vec![0f32, 1.0, 3.0, 4.0]))));
        assert_eq!(value(&module, "rows/part_1"), Ok(Some(Tensor::new(&[2, 1], vec![2f32, 5.0]))));
        assert_eq!(value(&module, "unsaved"), Ok(None));
    }
}

#[test]
fn the_checkpoint_of_another_step_or_model_is_not_taken_unasked() {
    let scratch = Scratch::with_training();
    let other_step = scratch.put("model.ckpt-3.meta", fs::read(sample(TRAINING)).unwrap());
    assert!(load(other_step).saved.is_none());
    assert!(load(scratch.put("unrelated.pbtxt", variable("w", "DT_FLOAT", ""))).saved.is_none());
}

#[test]
fn without_a_saver_names_are_keys_and_types_must_match() {
    let scratch = Scratch::with_training();
    let nodes = [
        variable("b", "DT_FLOAT", ""),
        variable("a", "DT_FLOAT", ""),
        variable("rows", "DT_HALF", "unknown_rank: true"),
    ];
    let module = load(scratch.put("graph.pbtxt", nodes.concat()));
    assert_eq!(value(&module, "b"), Ok(Some(Tensor::scalar(1f32))));
    assert_snapshot!(
        [scratch.shown(value(&module, "a")), scratch.shown(value(&module, "rows"))].join("\n\n")
    );
}

#[test]
fn faults_name_the_key_and_the_file() {
    let scratch = Scratch::with_training();
    let model = scratch.path("model.ckpt-7.meta");
    let (first, second) = ("model.ckpt-7.data-00000-of-00002", "model.ckpt-7.data-00001-of-00002");
    let mut shown = Vec::new();

    let mut data = fs::read(scratch.path(first)).unwrap();
    data[0] ^= 1;
    scratch.put(first, &data[..6]);
    fs::remove_file(scratch.path(second)).unwrap();
    shown.extend(["a", "rows/part_1", "b"].map(|name| scratch.shown(value(&load(&model), name))));

    scratch.put("other.index", fs::read(sample("types.ckpt.index")).unwrap());
    shown.push(scratch.shown(value(&with_checkpoint(model.clone(), scratch.path("other")), "a")));

    scratch.put("old.ckpt", &fs::read(sample("../checkpoints/v1-types.ckpt")).unwrap()[..100]);
    scratch.put("model.ckpt-7.index", &fs::read(sample("types.ckpt.index")).unwrap()[..100]);
    shown.extend(
        ["model.ckpt-7", "model.ckpt-8", "old.ckpt", ""]
            .map(|name| scratch.shown(Checkpoint::open(scratch.path(name)))),
    );
    assert_snapshot!(shown.join("\n\n"));

    // The damage does not stop a command that needs no values.
    assert_eq!(value(&load(&model), "a").unwrap_err().code(), 122);
}
