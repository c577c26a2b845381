//! `make_checkpoint_samples.py` had TensorFlow write the files in `testdata/checkpoints`.

use std::fs;
use std::path::PathBuf;

use insta::assert_snapshot;
use regraft_formats::{Checkpoint, KeyEdits, OBJECT_GRAPH};
use regraft_proto::{Message, TrackableObjectGraph};
use regraft_tensor::{DType, Tensor};

use crate::{Scratch, load, sample, sample_tensor};

const V1_SHARDS: [&str; 2] = ["v1-sharded.ckpt-00000-of-00002", "v1-sharded.ckpt-00001-of-00002"];
const OBJECTS: [&str; 2] = ["objects.ckpt.data-00000-of-00001", "objects.ckpt.index"];

fn saved(name: &str) -> PathBuf {
    sample("../checkpoints").join(name)
}

fn scratch_with(files: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for name in files {
        scratch.put(name, fs::read(saved(name)).unwrap());
    }
    scratch
}

/// `old=new` renames, and any other word drops.
fn edits(words: &str) -> KeyEdits {
    let mut edits = KeyEdits::default();
    for word in words.split_whitespace() {
        match word.split_once('=') {
            Some((old, new)) => edits.renames.push((old.into(), new.into())),
            None => edits.drops.push(word.into()),
        }
    }
    edits
}

fn copied(scratch: &Scratch, source: PathBuf, words: &str) -> regraft_ir::Result<Checkpoint> {
    Checkpoint::open(source)?.copy_to(scratch.path("out"), &edits(words))?;
    Checkpoint::open(scratch.path("out"))
}

/// The keys that Python reaches by a path of attributes, with that path.
fn reached(checkpoint: &Checkpoint) -> Vec<(String, String)> {
    let encoded = checkpoint.read(OBJECT_GRAPH).unwrap();
    let nodes = TrackableObjectGraph::decode(&encoded.strings().unwrap()[0][..]).unwrap().nodes;
    let (mut pending, mut found) = (vec![(String::new(), 0)], Vec::new());
    while let Some((path, id)) = pending.pop() {
        found.extend(nodes[id].attributes.iter().map(|value| (path.clone(), value.checkpoint_key.clone())));
        let children = nodes[id].children.iter();
        pending
            .extend(children.map(|child| (format!("{path}.{}", child.local_name), child.node_id as usize)));
    }
    found.sort();
    found
}

#[test]
fn every_type_is_read_from_v1_and_copied_from_both() {
    for (source, count) in [(saved("v1-types.ckpt"), 14), (sample("types.ckpt"), 19)] {
        let scratch = Scratch::new();
        for checkpoint in [Checkpoint::open(&source).unwrap(), copied(&scratch, source, "").unwrap()] {
            assert_eq!(checkpoint.keys().count(), count);
            for key in checkpoint.keys() {
                assert_eq!(checkpoint.read(key), Ok(sample_tensor(DType::from_name(key).unwrap())));
            }
        }
    }
}

#[test]
fn a_v1_tensor_may_span_shards() {
    let scratch = scratch_with(&V1_SHARDS);
    for name in ["", "v1-sharded.ckpt", "v1-sharded.ckpt-?????-of-00002", V1_SHARDS[1]] {
        let checkpoint = Checkpoint::open(scratch.path(name)).unwrap();
        assert_eq!(checkpoint.keys().collect::<Vec<_>>(), ["empty", "rows", "step"]);
        assert_eq!(checkpoint.read("rows"), Ok(sample_tensor(DType::F32)));
        assert_eq!(checkpoint.read("step"), Ok(Tensor::scalar(7i64)));
        assert_eq!(checkpoint.read("empty").unwrap().dims(), [0, 2]);
    }
}

#[test]
fn a_model_takes_a_v1_checkpoint_along_as_v2() {
    let scratch = scratch_with(&V1_SHARDS);
    let node = "node { name: 'step' op: 'Variable' attr { key: 'dtype' value { type: DT_INT64 } } }";
    let elsewhere = Scratch::new();
    let module = load(elsewhere.through(scratch.put("v1-sharded.pbtxt", node), &["out.meta"]));
    let step = &module.main[module.main.find("step").unwrap()];
    assert_eq!(module.saved.as_ref().unwrap().value(step), Ok(Some(Tensor::scalar(7i64))));
    assert_eq!(elsewhere.names(), ["out.data-00000-of-00001", "out.index", "out.meta"]);
}

#[test]
fn renames_apply_at_once_and_keep_slices() {
    let scratch = Scratch::new();
    let (original, copy) =
        (Checkpoint::open(sample("training")), copied(&scratch, sample("training"), "a=rows rows=a b"));
    let (original, copy) = (original.unwrap(), copy.unwrap());
    assert_eq!(copy.keys().collect::<Vec<_>>(), ["a", "rows"]);
    assert_eq!((copy.read("a"), copy.read("rows")), (original.read("rows"), original.read("a")));
    assert_eq!(copy.describe("a").unwrap().slices, 2);
}

#[test]
fn objects_follow_their_keys_and_variants_pass_through() {
    let scratch = Scratch::new();
    let copy =
        copied(&scratch, saved("objects.ckpt"), "net=model/v..1 net/b=bias optimizer=opt table").unwrap();
    let expected = [
        (".bias", "bias/.ATTRIBUTES/VARIABLE_VALUE"),
        (".iterator", "iterator/.ATTRIBUTES/ITERATOR"),
        (".model.v.1.w", "model/v..1/w/.ATTRIBUTES/VARIABLE_VALUE"),
    ];
    assert_eq!(reached(&copy), expected.map(|(path, key)| (path.into(), key.into())));
    assert_eq!(copy.describe("iterator/.ATTRIBUTES/ITERATOR_STATE").unwrap().dtype, DType::Variant);
    assert!(copy.contains("model/v..1/w/.OPTIMIZER_SLOT/opt/momentum/.ATTRIBUTES/VARIABLE_VALUE"));
    assert_eq!(copy.keys().try_for_each(|key| copy.check(key)), Ok(()));
}

#[test]
fn edits_that_cannot_work_are_refused() {
    let scratch = scratch_with(&OBJECTS);
    let refused = [
        "ne=x",
        "nothing*",
        "net=a net=b",
        "net=a net",
        "net/w=net/b",
        "table=net",
        "net/b/.ATTRIBUTES/VARIABLE_VALUE=b",
        "*-keys",
    ];
    assert_snapshot!(
        refused.map(|words| scratch.shown(copied(&scratch, scratch.path(""), words))).join("\n\n")
    );
    assert_eq!(scratch.names(), OBJECTS);
}

#[test]
fn damage_to_any_value_stops_a_copy() {
    let scratch = scratch_with(&OBJECTS);
    let data = fs::read(saved(OBJECTS[0])).unwrap();
    for at in (0..data.len()).step_by(7) {
        let mut damaged = data.clone();
        damaged[at] ^= 0x81;
        scratch.put(OBJECTS[0], damaged);
        let shown = scratch.shown(copied(&scratch, scratch.path(""), ""));
        assert!(
            shown.starts_with("error[RG0122]: the saved value of `") && shown.contains(OBJECTS[0]),
            "{shown}"
        );
    }
    assert_eq!(scratch.names(), OBJECTS);
}

#[test]
fn damage_to_v1_names_the_file() {
    let (scratch, shard) = (scratch_with(&V1_SHARDS), fs::read(saved(V1_SHARDS[1])).unwrap());
    let fault =
        || scratch.shown(Checkpoint::open(scratch.path("")).and_then(|checkpoint| checkpoint.read("rows")));
    let mut shown = Vec::new();
    for damaged in [[&shard[..20], b"?", &shard[21..]].concat(), shard[..60].to_vec()] {
        scratch.put(V1_SHARDS[1], damaged);
        shown.push(fault());
    }
    fs::remove_file(scratch.path(V1_SHARDS[1])).unwrap();
    shown.push(fault());
    assert_snapshot!(shown.join("\n\n"));
}
