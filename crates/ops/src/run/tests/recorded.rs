//! Holds the interpreter's kernels to the graphs of testdata/state, which real TensorFlow ran.

use std::fs;
use std::path::Path;

use regraft_ir::Assets;
use regraft_testkit::recorded::Tolerance;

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
    let (feeds, target): (Vec<_>, _) = (feeds.collect(), graph.interface().targets[0].node);
    let tolerance = if graph.find("rounded").is_some() { Tolerance::Close } else { Tolerance::Exact };
    let mut interpreter = Interpreter::new(&module);
    for prefix in ["gives ", "then gives "] {
        let expected = graph.nodes().filter_map(|(_, node)| {
            let result = node.name.strip_prefix(prefix)?.replace(' ', ":");
            Some((graph.resolve(&result).unwrap(), node.literal()?))
        });
        let (fetches, expected): (Vec<_>, Vec<_>) = expected.unzip();
        if fetches.is_empty() && prefix != "gives " {
            break;
        }
        let prepared = interpreter.as_mut().map_err(|error| error.clone());
        let outcome = prepared.and_then(|interpreter| interpreter.evaluate(&feeds, &fetches, &[target]));
        let found = match (outcome, note("rejected")) {
            (Ok(found), None) => found,
            (Ok(_), Some(_)) => return Err("it runs".into()),
            (Err(error), Some(node)) if error.node().is_some_and(|name| node == name) => return Ok(()),
            (Err(error), _) => return Err(error.to_string()),
        };
        for ((value, found), expected) in fetches.into_iter().zip(found).zip(expected) {
            let (name, ty) = (graph.value_name(value), graph.ty(value));
            if tolerance.compare(&found, expected).is_err() || !ty.shape.admits(expected.dims()) {
                return Err(format!("`{name}` {prefix}{found:?}, and is inferred to be {ty}"));
            }
        }
    }
    Ok(())
}

#[test]
fn results_and_rejections_are_those_of_tensorflow() {
    let mut failures = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/state")).unwrap() {
        let Some(path) = Some(entry.unwrap().path()).filter(|path| path.extension() == Some("txt".as_ref()))
        else {
            continue;
        };
        for case in fs::read_to_string(path).unwrap().split("\n\n") {
            failures.extend(check(case).err().map(|problem| format!("{case}\n{problem}")));
        }
    }
    assert!(failures.is_empty(), "{} cases fail:\n\n{}", failures.len(), failures.join("\n\n"));
}

#[test]
fn results_have_shapes() {
    let mut module = module(
        "graph(%keys: i64[5, 2], %parts: i32[5], %rows: i32[7, 1], %logits: f32[4, 9]) {
           %empty = Const {value = [0, 0]} : i64[2] %deleted = Const {value = [1, 1]} : i64[2]
           %table = MutableDenseHashTableV2(%empty, %deleted) {value_dtype = f32, value_shape = shape[3]}
           %default = Const {value = 0.0} : f32[3] %two = Const {value = 2} %sizes = Const {value = [6]}
           %found = LookupTableFindV2(%table, %keys, %default)
           %split = DynamicPartition(%found, %parts) {num_partitions = 2}
           %joined = DynamicStitch(%parts, %found)
           %variable = VarHandleOp {dtype = f32, shape = shape[8, 3]}
           %picked = ResourceGatherNd(%variable, %rows) {dtype = f32}
           %shape = VariableShape(%variable)
           %drawn = Multinomial(%logits, %two)
           %gamma = RandomGamma(%sizes, %default)
           fetch %found, %split:1, %joined, %picked, %shape, %drawn, %gamma
         }",
    );
    infer_types(&mut module).unwrap();
    let outputs = module.main.interface().outputs.iter();
    let shapes: Vec<_> =
        outputs.map(|port| module.main.ty(port.value).shape.without_symbols().to_string()).collect();
    assert_eq!(shapes, ["[5, 3]", "[?, 3]", "[?, 3]", "[7, 3]", "[2]", "[4, 2]", "[6, 3]"]);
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
