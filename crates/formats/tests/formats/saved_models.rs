//! `make_saved_model_samples.py` had TensorFlow write the two models.

use std::fs;
use std::path::{Path, PathBuf};

use insta::assert_snapshot;
use regraft_formats::{
    Checkpoint, CheckpointWriter, Extent, OBJECT_GRAPH, ReadOptions, read, signatures, tag_sets, write,
};
use regraft_ir::{Graph, Interface, Module, Node, NodeId, Port, Type};
use regraft_proto::{GraphDef, Message, MetaGraphDef, SavedModel};
use regraft_tensor::{DType, Tensor};

use crate::{Scratch, TRAINING, decode, load, sample};

const OBJECTS: &str = "saved_models/objects";
const GRAPHS: &str = "saved_models/graphs";

fn whole(path: impl AsRef<Path>) -> Module {
    read(path, &ReadOptions { extent: Extent::Everything, ..ReadOptions::default() }).unwrap()
}

fn with_signature(key: &str) -> ReadOptions {
    ReadOptions { signature: Some(key.into()), ..ReadOptions::default() }
}

fn keys(ports: &[Port]) -> Vec<&str> {
    ports.iter().map(|port| port.key.as_str()).collect()
}

fn value(module: &Module, variable: &str) -> Option<Tensor> {
    module.saved.as_ref().unwrap().value(&module.main[module.main.find(variable).unwrap()]).unwrap()
}

fn meta_graphs(folder: impl AsRef<Path>) -> Vec<MetaGraphDef> {
    decode::<SavedModel>(folder.as_ref().join("saved_model.pb")).meta_graphs
}

impl Scratch {
    /// A copy of a sample whose first MetaGraph is changed.
    fn edited(&self, model: &str, edit: impl FnOnce(&mut MetaGraphDef)) -> PathBuf {
        let folder = sample(model);
        write(&whole(&folder), self.path("edited")).unwrap();
        let mut saved: SavedModel = decode(folder.join("saved_model.pb"));
        edit(&mut saved.meta_graphs[0]);
        self.put("edited/saved_model.pb", saved.encode_to_vec());
        self.path("edited")
    }
}

#[test]
fn keys_come_from_the_restore_function_or_else_from_the_objects() {
    let scratch = Scratch::new();
    let without_saver = scratch.edited(OBJECTS, |meta| {
        meta.saver_def = None;
        let graph = meta.graph_def.as_mut().unwrap();
        graph.node.retain(|node| node.input.iter().all(|input| input != "saver_filename"));
    });
    let without_objects = Scratch::new();
    for model in [without_saver, without_objects.edited(OBJECTS, |meta| meta.object_graph_def = None)] {
        let module = load(model);
        let call = &module.main[module.main.interface().outputs[0].value.node];
        let captured = |position: usize| value(&module, &module.main[call.operands[position].node].name);
        assert_eq!([1, 2].map(captured), [[2f32, 3.], [10., 20.]].map(|values| Some(Tensor::vector(values))));
    }
}

#[test]
fn signatures_and_tags_are_chosen() {
    let sparse = read(sample(GRAPHS), &with_signature("sparse")).unwrap();
    assert_eq!(keys(&sparse.main.interface().inputs), ["s_indices", "s_values", "s_dense_shape"]);
    assert_eq!(value(&sparse, "y"), Some(Tensor::scalar(3f32)));

    let options = ReadOptions { tags: vec!["gpu".into(), "train".into()], ..ReadOptions::default() };
    assert_eq!(keys(&read(sample(GRAPHS), &options).unwrap().main.interface().outputs), ["loss"]);
    let all = load(sample(GRAPHS).join("saved_model.pb"));
    assert_eq!(tag_sets(&all).unwrap(), [vec!["serve"], vec!["train", "gpu"]]);
    assert_eq!(
        keys(&all.main.interface().outputs),
        ["from/raw/y", "from_middle/y", "lookup/ids", "sparse/total"]
    );
}

#[test]
fn a_graph_is_named_after_the_keys() {
    let scratch = Scratch::new();
    let nodes = |model, signature| {
        write(&read(sample(model), &with_signature(signature)).unwrap(), scratch.path("out.pb")).unwrap();
        decode::<GraphDef>(scratch.path("out.pb")).node
    };
    let inputs = |nodes: &[regraft_proto::NodeDef], name: &str| {
        nodes.iter().find(|node| node.name == name).unwrap().input.clone()
    };
    // The variable `y` makes way for the output.
    let raw = nodes(GRAPHS, "from/raw");
    assert_eq!([inputs(&raw, "y")[0].as_str(), &inputs(&raw, "y/read")[0]], ["product", "y_1"]);
    assert_eq!(inputs(&raw, "add")[0], "x");
    assert_eq!(inputs(&nodes(GRAPHS, "from_middle"), "product")[0], "m");
    let lookup = nodes(OBJECTS, "lookup");
    assert_eq!(inputs(&lookup, &inputs(&lookup, "words_out")[0])[0], "words");
    assert_eq!(inputs(&lookup, "init_all_tables"), ["^NoOp"]);
}

#[test]
fn a_copy_keeps_everything_also_in_place_and_as_text() {
    for model in [OBJECTS, GRAPHS] {
        let scratch = Scratch::new();
        write(&whole(sample(model)), scratch.path("copy/saved_model.pbtxt")).unwrap();
        write(&whole(scratch.path("copy")), scratch.path("copy")).unwrap();
        assert_eq!(scratch.names(), ["copy"]);
        assert!(!scratch.path("copy/saved_model.pbtxt").exists());
        let without_graphs = |folder: PathBuf| -> Vec<_> {
            meta_graphs(folder).into_iter().map(|meta| MetaGraphDef { graph_def: None, ..meta }).collect()
        };
        assert!(without_graphs(scratch.path("copy")) == without_graphs(sample(model)), "{model}");
        for file in
            ["assets/words.txt", "variables/variables.index", "variables/variables.data-00000-of-00001"]
        {
            assert_eq!(
                fs::read(scratch.path("copy").join(file)).unwrap(),
                fs::read(sample(model).join(file)).unwrap()
            );
        }
    }
}

#[test]
fn changed_values_get_a_saver_and_cost_the_objects() {
    let (scratch, mut module) = (Scratch::new(), whole(sample(OBJECTS)));
    let (new, old) = (Tensor::vector([7f32, 8.]), value(&module, "same_1"));
    module.save_value("same", new.clone());
    write(&module, scratch.path("out")).unwrap();
    let written = load(scratch.path("out"));
    assert_eq!([value(&written, "same"), value(&written, "same_1")], [Some(new), old]);
    let meta = &meta_graphs(scratch.path("out"))[0];
    assert!(meta.object_graph_def.is_none() && meta.signature_def.len() == 2);
    assert!(written.functions.len() < module.functions.len());
}

#[test]
fn a_meta_graph_becomes_a_saved_model() {
    let scratch = Scratch::new();
    let written = load(scratch.through(sample(TRAINING), &["out"]));
    assert_eq!(tag_sets(&written).unwrap(), [["serve"]]);
    assert_eq!(signatures(&written).unwrap()[0].outputs[0].0, "output");
    let saved_keys = |path| Checkpoint::open(path).unwrap().keys().map(String::from).collect::<Vec<_>>();
    assert_eq!(saved_keys(scratch.path("out")), saved_keys(sample("training")));
}

#[test]
fn refusals() {
    let scratch = Scratch::new();
    let (mut errors, module) = (Vec::new(), whole(sample(GRAPHS)));
    let tags = ReadOptions { tags: vec!["train".into()], ..ReadOptions::default() };
    write(&module, scratch.path("model")).unwrap();
    for options in [tags, with_signature("lookpu")] {
        errors.push(scratch.shown(read(scratch.path("model"), &options)));
    }

    fs::create_dir(scratch.path("photos")).unwrap();
    let precious = ["photos/cat.jpg", "model/NOTES", "file"].map(|name| scratch.put(name, "precious"));
    errors.extend(["photos", "model", "file"].map(|name| scratch.shown(write(&module, scratch.path(name)))));

    let variable = Node::new("VariableV2", []).named("w").with_results([Type::of(DType::F32)]);
    let mut graph = Graph::from_nodes(vec![variable]).unwrap();
    let outputs = vec![Port { key: "w".into(), value: NodeId::new(0).result(0) }];
    graph.set_interface(Interface { outputs, ..Interface::default() });
    errors.push(scratch.shown(write(&Module::new(graph), scratch.path("out"))));

    for name in ["../../file", "missing.txt"] {
        let model = scratch.edited(OBJECTS, |meta| meta.asset_file_def[0].filename = name.into());
        errors.push(scratch.shown(write(&whole(&model), &model)));
    }
    assert_snapshot!(errors.join("\n\n"));
    assert!(precious.iter().all(|path| fs::read(path).unwrap() == b"precious"));
    assert_eq!(scratch.names(), ["edited", "file", "model", "photos"]);
}

#[cfg(unix)]
#[test]
fn a_link_does_not_lead_out_of_the_folder() {
    let scratch = Scratch::new();
    let (model, outside) = (scratch.edited(OBJECTS, |_| {}), scratch.put("outside", "private"));
    std::os::unix::fs::symlink(outside, model.join("assets/more.txt")).unwrap();
    assert_eq!(whole(&model).assets.read("words.txt").unwrap(), b"ant\nbee\ncat\n");
    assert_eq!(whole(&model).assets.read("more.txt").unwrap_err().code(), 130);
    assert_eq!(write(&whole(&model), scratch.path("out")).unwrap_err().code(), 130);
}

#[test]
fn a_damaged_checkpoint_is_not_copied() {
    let scratch = Scratch::new();
    let model = scratch.edited(OBJECTS, |_| {});
    let data = model.join("variables/variables.data-00000-of-00001");
    let mut bytes = fs::read(&data).unwrap();
    bytes[1] ^= 1;
    for damaged in [&bytes[..], &bytes[..4]] {
        fs::write(&data, damaged).unwrap();
        assert_eq!(write(&whole(&model), scratch.path("out")).unwrap_err().code(), 122);
        assert!(!scratch.path("out").exists());
    }
}

#[test]
fn a_checkpoint_that_does_not_fit_does_not_replace_the_model_s_own() {
    let scratch = Scratch::new();
    let model = scratch.edited(OBJECTS, |_| {});
    let own = Checkpoint::open(model.join("variables/variables")).unwrap();
    let index = || fs::read(model.join("variables/variables.index")).unwrap();
    let before = index();
    for (replacement, code) in [(None, 123), (Some(Tensor::vector([0f32; 7])), 124)] {
        let mut writer = CheckpointWriter::create(scratch.path("other")).unwrap();
        for key in own.keys() {
            match &replacement {
                _ if key == OBJECT_GRAPH => writer.add_copy(key, &own, key).unwrap(),
                Some(value) => writer.add(key, value).unwrap(),
                None => {}
            }
        }
        writer.finish().unwrap();
        let options = ReadOptions { checkpoint: Some(scratch.path("other")), ..ReadOptions::default() };
        assert_eq!(write(&read(&model, &options).unwrap(), &model).unwrap_err().code(), code);
        assert_eq!(index(), before);
    }
}

#[test]
fn another_checkpoint_among_the_variables_is_not_lost() {
    let scratch = Scratch::new();
    let model = scratch.edited(OBJECTS, |_| {});
    let other = scratch.put("edited/variables/best.index", "precious");
    assert_eq!(write(&whole(&model), &model).unwrap_err().code(), 133);
    assert!(other.exists());
}

#[test]
fn in_place_an_asset_that_nothing_names_is_not_lost() {
    let scratch = Scratch::new();
    let model = scratch.path("plain");
    let text = "graph(%x: f32[2]) {\n %y = Neg(%x)\n fetch %y\n}";
    write(&whole(scratch.put("plain.rg", text)), &model).unwrap();
    fs::create_dir_all(model.join("assets")).unwrap();
    let labels = scratch.put("plain/assets/labels.txt", "precious");
    write(&whole(&model), &model).unwrap();
    assert_eq!(fs::read_to_string(labels).unwrap(), "precious");
}

#[test]
fn a_table_is_not_written_without_its_saved_entries() {
    let scratch = Scratch::new();
    let text = "graph(%x: i64[2], %strings: string[1]) {
      %saved = RestoreV2(%strings, %strings, %strings) {dtypes = [i64]}
      %table = MutableHashTableV2 {key_dtype = i64, value_dtype = f32}
      %absent = Const {value = -1.0}
      %y = LookupTableFindV2(%table, %x, %absent)
      fetch %y
    }";
    let model = scratch.put("table.rg", text);
    let mut writer = CheckpointWriter::create(scratch.path("entries")).unwrap();
    writer.add("table-keys", &Tensor::vector([1i64])).unwrap();
    writer.add("table-values", &Tensor::vector([10f32])).unwrap();
    writer.finish().unwrap();
    let options = ReadOptions { checkpoint: Some(scratch.path("entries")), ..ReadOptions::default() };
    for name in ["out.pb", "out.meta", "out"] {
        let error = write(&read(&model, &options).unwrap(), scratch.path(name)).unwrap_err();
        assert_eq!((error.code(), error.node()), (134, Some("table")));
        assert!(!scratch.path(name).exists());
        write(&whole(&model), scratch.path(name)).unwrap();
    }
}

#[test]
fn a_mutable_table_starts_with_its_saved_entries() {
    let scratch = Scratch::new();
    let mut writer = CheckpointWriter::create(scratch.path("entries")).unwrap();
    for (key, value) in [
        ("named-keys", Tensor::vector([2i64])),
        ("named-values", Tensor::vector([20f32])),
        ("slots-keys", Tensor::new(&[3, 1], vec![0i64, 1, -1])),
        ("slots-values", Tensor::new(&[3, 1], vec![0f32, 10.0, 5.0])),
    ] {
        writer.add(key, &value).unwrap();
    }
    writer.finish().unwrap();
    let run = |name: &str| {
        let text = r#"graph(%x: i64[2]) {
          %names = Const {value = ["slots-keys", "slots-values"]} %whole = Const {value = ["", ""]}
          %file = Const {value = ""}
          %saved = RestoreV2(%file, %names, %whole) {dtypes = [i64, f32]}
          %empty = Const {value = 0} : i64[] %deleted = Const {value = -1} : i64[]
          %dense = MutableDenseHashTableV2(%empty, %deleted) {value_dtype = f32}
          %restore = LookupTableImportV2(%dense, %saved, %saved:1)
          %NAME = MutableHashTableV2 {key_dtype = i64, value_dtype = f32}
          %absent = Const {value = -1.0}
          %y = LookupTableFindV2(%dense, %x, %absent) %z = LookupTableFindV2(%NAME, %x, %absent)
          %size = LookupTableSizeV2(%dense)
          fetch %y, %z, %size
        }"#;
        let options = ReadOptions { checkpoint: Some(scratch.path("entries")), ..ReadOptions::default() };
        let module = read(scratch.put("table.rg", text.replace("NAME", name)), &options).unwrap();
        regraft_ops::Interpreter::new(&module)?.run(&[Tensor::vector([1i64, 2])])
    };
    let found = [Tensor::vector([10f32, -1.0]), Tensor::vector([-1f32, 20.0]), Tensor::scalar(1i64)];
    assert_eq!(run("named").unwrap(), found);
    assert_eq!(run("unsaved").unwrap_err().node(), Some("unsaved"));
}
