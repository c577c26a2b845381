//! What is fed and fetched when the user does not say, or says something unusual.

use regraft::Tensor;

use crate::{Folder, MODEL, RUN};

/// The names under one key of `inspect`'s JSON.
fn listed(folder: &Folder, arguments: &str, key: &str) -> Vec<String> {
    let report = folder.json(&format!("inspect {arguments} --json"));
    let name = |item: &serde_json::Value| item.get("name").unwrap_or(item).as_str().unwrap().to_owned();
    report[key].as_array().unwrap().iter().map(name).collect()
}

#[test]
fn what_saves_initializes_and_logs_is_no_output() {
    let folder = Folder::with_model(
        r#"graph(%x: f32[2], %unused: f32[], %saver_filename: string[], %unused_control_flow_input_1: i64[]) {
          %w = VariableV2 {dtype = f32, shape = shape[2]}
          %ones = Const {value = 1.0} : f32[2]
          %initial = Neg(%ones)
          %w/Assign = Assign(%w, %initial)
          %init = NoOp after(%w/Assign)
          %w/read = Identity(%w)
          %stray = Const {value = 7}
          %y = Mul(%x, %w)
          %tag = Const {value = "y"}
          %histogram = HistogramSummary(%tag, %y)
          %gradients_1/y_grad = Neg(%y)
          %k = Const {value = 1}
          %best = TopKV2(%x, %k)
        }"#,
    );
    assert_eq!(listed(&folder, "model.pb", "outputs"), ["y", "best", "best:1"]);
    assert_eq!(listed(&folder, "model.pb", "inputs"), ["x", "unused"]);
    assert_eq!(listed(&folder, "model.pb --outputs y", "inputs"), ["x"]);
    assert_eq!(listed(&folder, "model.pb --outputs y,init", "targets"), ["init"]);
}

#[test]
fn what_branches_and_loops_leave_behind_is_no_output() {
    let folder = Folder::with_model(
        "graph(%x: f32[], %go: bool[]) {
          %cond/pred_id = Identity(%go)
          %cond/Switch = Switch(%x, %go)
          %cond/unused = Neg(%cond/Switch:1)
          %either = Merge(%cond/Switch, %cond/Switch:1)
          %enter = Enter(%x) {frame_name = \"loop\"}
          %head = Merge(%enter, %next)
          %stay = Enter(%go) {frame_name = \"loop\", is_constant = true}
          %test = LoopCond(%stay)
          %turn = Switch(%head, %test)
          %next = NextIteration(%turn:1)
          %exit = Exit(%turn)
          %unused_exit = Exit(%turn)
          %after = Neg(%exit)
        }",
    );
    assert_eq!(listed(&folder, "model.pb", "outputs"), ["either", "after"]);
}

#[test]
fn a_stated_interface_is_used_by_its_keys() {
    let folder =
        Folder::with_model("graph(%x: f32[] as given) { %y = Neg(%x) %z = Abs(%y) fetch %y as negated }");
    folder.feed(&[("given", Tensor::scalar(2f32))]);
    for flags in ["", "--inputs given --outputs negated"] {
        folder.ok(&format!("{} {flags}", RUN.replace("model.pb", "model.rg")));
        assert_eq!(folder.results(), [("negated".into(), Tensor::scalar(-2f32))]);
    }
    assert!(folder.refusal("inspect model.rg --outputs negate").contains("did you mean `negated`?"));
}

#[test]
fn a_training_flag_is_false_unless_it_is_fed() {
    let folder = Folder::with_model(
        "graph(%x: f32[], %is_training: bool[]) { %n = Neg(%x) %y = Select(%is_training, %n, %x) }",
    );
    assert_eq!(listed(&folder, "model.pb", "inputs"), ["x"]);
    folder.feed(&[("x", Tensor::scalar(2f32))]);
    assert!(folder.ok(RUN).stderr.contains("`is_training` is not fed, and is taken to be false"));
    assert_eq!(folder.results()[0].1, Tensor::scalar(2f32));
    folder.feed(&[("x", Tensor::scalar(2f32)), ("is_training", Tensor::scalar(true))]);
    folder.ok(RUN);
    assert_eq!(folder.results()[0].1, Tensor::scalar(-2f32));
    assert!(
        folder.ok("opt model.pb -o out.pb").stderr.contains("has to be fed the training flag `is_training`")
    );
}

#[test]
fn a_feed_may_name_any_tensor_unless_the_inputs_are_named() {
    let folder = Folder::with_model(MODEL);
    folder.feed(&[("scaled", Tensor::new(&[1, 2], vec![5f32, 6.]))]);
    assert!(folder.ok(RUN).stderr.contains("`scaled` is fed"));
    assert_eq!(folder.results()[0].1, Tensor::vector([11f32]));
    assert!(folder.refusal(&format!("{RUN} --inputs pixels")).contains("`scaled`, which is not an input"));
}

#[test]
fn a_custom_op_can_be_the_output() {
    let folder = Folder::with_model("graph(%x: f32[2]) { %boxes = MyDetector(%x) : () %y = Neg(%x) }");
    folder.ok("opt model.pb -o out.pb --outputs boxes:1");
    assert_eq!(listed(&folder, "out.pb", "outputs"), ["boxes"]);
}

#[test]
fn a_table_keeps_its_initializer() {
    let folder = Folder::with_model(
        r#"graph(%word: string[1]) {
          %table = HashTableV2 {key_dtype = string, value_dtype = i64}
          %keys = Const {value = ["a", "b"]}
          %values = Const {value = [1, 2]} : i64[2]
          %fill = InitializeTableV2(%table, %keys, %values)
          %missing = Const {value = -1} : i64[]
          %id = LookupTableFindV2(%table, %word, %missing)
        }"#,
    );
    assert_eq!(listed(&folder, "model.pb", "initializers"), ["fill"]);
    folder.ok("opt model.pb -o out.pb");
    folder.ok("convert out.pb out.rg");
    assert!(folder.text("out.rg").contains("%init_all_tables = NoOp after(%fill)"));
}
