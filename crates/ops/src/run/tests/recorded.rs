//! Holds the kernels of tables and containers to the graphs of testdata/state, which real TensorFlow ran.

use std::fs;
use std::path::Path;

use regraft_ir::Assets;

use super::*;
use crate::infer_types;

/// A model's folder with one asset, and that asset's path.
fn with_asset(module: &mut Module, contents: &[u8]) -> (tempfile::TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join(Assets::FOLDER)).unwrap();
    fs::write(folder.path().join(Assets::FOLDER).join("words.txt"), contents).unwrap();
    module.assets.model_folder = Some(folder.path().into());
    (folder, module.assets.path("words.txt").unwrap().display().to_string())
}

fn string(text: String) -> Tensor {
    Tensor::from_strings(&[], vec![text.into()]).unwrap()
}

fn check(case: &str) -> Result<(), String> {
    let mut module = text::parse(case, &TensorFlow).map_err(|error| error.to_string())?;
    infer_types(&mut module).unwrap();
    let graph = module.main.clone();
    let note = |name| Some(graph[graph.find(name)?].literal()?.strings().ok()?[0].clone());
    let asset = note("vocabulary").map(|contents| with_asset(&mut module, &contents));
    let feeds = asset.iter().map(|(_, path)| (graph.resolve("file").unwrap(), string(path.clone())));
    let expected = graph.nodes().filter_map(|(_, node)| {
        let result = node.name.strip_prefix("gives ")?.replace(' ', ":");
        Some((graph.resolve(&result).unwrap(), node.literal()?))
    });
    let (fetches, expected): (Vec<_>, Vec<_>) = expected.unzip();
    let mut interpreter = Interpreter::new(&module).map_err(|error| error.to_string())?;
    let outcome =
        interpreter.evaluate(&feeds.collect::<Vec<_>>(), &fetches, &[graph.interface().targets[0].node]);
    let found = match (outcome, note("rejected")) {
        (Ok(found), None) => found,
        (Ok(_), Some(_)) => return Err("it runs".into()),
        (Err(error), Some(node)) if error.node().is_some_and(|name| node == name) => return Ok(()),
        (Err(error), _) => return Err(error.to_string()),
    };
    for ((value, found), expected) in fetches.into_iter().zip(found).zip(expected) {
        let (name, ty) = (graph.value_name(value), graph.ty(value));
        if found != *expected || !ty.shape.admits(expected.dims()) {
            return Err(format!("`{name}` is {found:?}, and is inferred to be {ty}"));
        }
    }
    Ok(())
}

#[test]
fn results_and_rejections_are_those_of_tensorflow() {
    let mut failures = Vec::new();
    for family in ["tables", "lists", "arrays", "stacks", "optionals", "partitions"] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../testdata/state/{family}.txt"));
        for case in fs::read_to_string(path).unwrap().split("\n\n") {
            failures.extend(check(case).err().map(|problem| format!("{case}\n{problem}")));
        }
    }
    assert!(failures.is_empty(), "{} cases fail:\n\n{}", failures.len(), failures.join("\n\n"));
}

/// TensorFlow 2.21 no longer loads these ops, which differ from the later ones only in their handles.
#[test]
fn arrays_run_under_their_first_names() {
    let mut interpreter = interpreter(
        "graph {
           %flow = Const {value = 0.0} %two = Const {value = 2} %values = Const {value = [5, 6]}
           %array = TensorArray(%two) {dtype = i32, dynamic_size = true}
           %filled = TensorArrayUnpack(%array, %values, %flow)
           %grown = TensorArrayWrite(%array, %two, %two, %filled)
           %all = TensorArrayPack(%array, %grown) {dtype = i32}
           fetch %all
         }",
    );
    for _ in 0..2 {
        assert_eq!(interpreter.run(&[]), Ok(vec![Tensor::vector([5, 6, 2])]));
    }
}

#[test]
fn a_table_keeps_its_entries_between_calls() {
    let mut interpreter = interpreter(
        "graph(%key: i32[], %value: i32[]) {
           %table = MutableHashTableV2 {key_dtype = i32, value_dtype = i32}
           %old = LookupTableFindV2(%table, %key, %key)
           %put = LookupTableInsertV2(%table, %key, %value) after(%old)
           target %put
           fetch %old
         }",
    );
    let olds = [[1, 10], [2, 20], [1, 30], [1, 0]].map(|inputs| call(&mut interpreter, &inputs).unwrap()[0]);
    assert_eq!(olds, [1, 2, 10, 30]);
}

#[test]
fn a_table_is_filled_from_no_file_but_an_asset() {
    let mut module = module(
        "graph(%file: string[]) {
           %table = HashTableV2 {key_dtype = string, value_dtype = i64}
           %fill = InitializeTableFromTextFileV2(%table, %file) {key_index = -2, value_index = -1}
           target %fill
         }",
    );
    let (folder, asset) = with_asset(&mut module, b"a\n");
    let beside = folder.path().join("beside.txt");
    fs::write(&beside, "a\n").unwrap();
    let fills = |path: String| Interpreter::new(&module).unwrap().run(&[string(path)]).is_ok();
    let paths =
        [asset.replace("words", "../beside"), beside.display().to_string(), "words.txt".into(), asset];
    assert_eq!(paths.map(fills), [false, false, false, true]);
}

#[test]
fn a_list_keeps_its_element_shape_through_a_loop() {
    let mut module = module(
        "graph(%n: i32[]) {
           %shape = Const {value = [-1, 4]}
           %list = TensorListReserve(%shape, %n) {element_dtype = f32}
           %loop = While(%n, %list) {cond = @more, body = @step}
           %unknown = Const {value = -1}
           %all = TensorListStack(%loop:1, %unknown) {element_dtype = f32, num_elements = 3}
           fetch %all
         }
         function @more(%n: i32[], %list: variant[]) { fetch %n }
         function @step(%n: i32[], %list: variant[]) {
           %one = Const {value = 1} %row = Const {value = 1.0} : f32[2, 4]
           %next = Sub(%n, %one)
           %written = TensorListSetItem(%list, %next, %row)
           fetch %next, %written
         }",
    );
    infer_types(&mut module).unwrap();
    assert_eq!(
        module.main.ty(module.main.resolve("all").unwrap()).shape.without_symbols().to_string(),
        "[3, ?, 4]"
    );
    let all = Interpreter::new(&module).unwrap().run(&[Tensor::scalar(3)]);
    assert_eq!(all, Ok(vec![Tensor::scalar(1f32).splat(&[3, 2, 4]).unwrap()]));
}

#[test]
fn a_list_too_large_for_memory_is_an_error() {
    let mut interpreter = interpreter(
        "graph(%n: i32[]) {
           %shape = Const {value = [1000000, 1000000]}
           %list = TensorListReserve(%shape, %n) {element_dtype = i32}
           %all = TensorListStack(%list, %shape) {element_dtype = i32}
           fetch %all
         }",
    );
    for (length, node) in [(2, "all"), (i32::MAX, "list")] {
        assert_eq!(call(&mut interpreter, &[length]).unwrap_err().node(), Some(node));
    }
}
