//! Reports, dumps, histories, traces and `diff`.

use serde_json::{Value, json};

use crate::{Folder, MODEL};

fn read_json(folder: &Folder, name: &str) -> Value {
    serde_json::from_slice(&folder.read(name)).unwrap()
}

const WITH_A_SKIP: &str = "graph(%x: f32[2]) {
  %one = Const {value = 1.0}  %two = AddV2(%one, %one)  %scaled = Mul(%x, %two)  %y = Identity(%scaled)  fetch %y }";

#[test]
fn a_report_has_the_passes_the_skips_and_the_origins() {
    let folder = Folder::with_model(WITH_A_SKIP);
    folder.ok("opt model.rg -o out.pb --passes remove-identities,fold-constants --report r.json");
    let report = read_json(&folder, "r.json");
    assert_eq!([&report["version"], &report["before"]["nodes"], &report["after"]["ops"]["Const"]], [1, 5, 1]);
    let fold = &report["passes"][1];
    assert_eq!(json!([fold["pass"], fold["changes"], fold["growth"]]), json!(["fold-constants", 1, -1]));
    assert_eq!(report["skips"][0]["node"], "y");
    assert_eq!(report["origins"], json!([{ "function": null, "node": "two", "from": ["one", "two"] }]));
    folder.refusal("opt model.rg -o new.pb --report no/such/r.json");
    folder.refusal("opt model.rg -o no/such/new.pb --report new.json");
}

#[test]
fn why_tells_what_became_of_a_node() {
    let folder = Folder::with_model(WITH_A_SKIP);
    let told = folder.ok("opt model.rg -o out.pb --why one,two,y,x --skips").stdout;
    insta::assert_snapshot!(told.split("\npass ").next().unwrap());
    assert!(folder.refusal("opt model.rg -o new.pb --why scald").contains("did you mean `scaled`"));
}

#[test]
fn dumps_leave_weights_out_unless_they_are_files() {
    let weights = Vec::from_iter((0..100).map(|weight| weight as f32));
    let folder = Folder::with_model(&format!(
        "graph(%x: f32[100]) {{ %w = Const {{value = {weights:?}}} %i = Identity(%x) %y = Mul(%i, %w) fetch %y }}"
    ));
    let opt = "opt model.rg -o out.rg --passes cse,remove-identities";
    insta::assert_snapshot!(folder.ok(&format!("{opt} --dump-before=cse,cs --dump-changed")).stderr);
    folder.ok(&format!("{opt} --dump-before --dump-after=remove-identities --dump-dir dumps"));
    folder.ok("diff model.rg dumps/001-before-cse.rg --check");
    folder.ok("diff out.rg dumps/002-after-remove-identities.rg --check");
    assert!(!folder.path("dumps/001-after-cse.rg").exists());
}

#[test]
fn a_trace_has_a_span_for_each_pass() {
    let folder = Folder::with_model(MODEL);
    folder.ok("opt model.pb -o out.pb --passes cse --trace trace.json");
    let trace = read_json(&folder, "trace.json");
    let of_cse =
        trace.as_array().unwrap().iter().filter(|event| event["args"]["name"].to_string().contains("cse"));
    assert_eq!(Vec::from_iter(of_cse.map(|event| &event["ph"])), ["B", "E"]);
}

const BEFORE: &str = "graph(%x: f32[2, 2]) {
  %w = Const {value = [[1.0, 1.0], [1.0, 1.0]]}  %a = NoOp  %b = NoOp
  %y = MatMul(%x, %w) after(%a, %b)  %z = f(%y) : f32[2, 2]
}
function @f(%v: f32[2, 2]) { %r = Neg(%v) fetch %r }";

#[test]
fn diff_ignores_order_defaults_and_encodings() {
    let folder = Folder::with_model(BEFORE);
    folder.write(
        "other.rg",
        "graph(%x: f32[2, 2]) {
           %b = NoOp  %a = NoOp  %w = Const {value = 1.0} : f32[2, 2]
           %y = MatMul(%x, %w) after(%b, %a) {transpose_a = false}  %z = f(%y) : f32[2, 2]
         }
         function @f(%v: f32[2, 2]) { %r = Neg(%v) fetch %r }",
    );
    assert_eq!(folder.ok("diff model.pb other.rg --check").stdout, "the models are the same\n");
    assert_eq!(folder.json("diff model.pb other.rg --json")["same"], true);
}

#[test]
fn diff_shows_nodes_weights_and_functions() {
    let folder = Folder::with_model(BEFORE);
    let changed = BEFORE.replace("1.0]]", "1.5]]").replace("%b = NoOp", "%c = NoOp").replace("Neg", "Abs");
    let changed = changed.replace("after(%a, %b)", "after(%a) {transpose_b = true}");
    folder.write("other.rg", changed + "function @g(%v: i32[]) { fetch %v }");
    let shown = folder.ok("diff model.pb other.rg").stdout;
    assert_eq!(folder.exits(1, "diff model.pb other.rg --check").stdout, shown);
    insta::assert_snapshot!(shown);
    let only_w = &folder.json("diff model.pb other.rg --outputs w --json")["differences"];
    assert_eq!(only_w.as_array().unwrap().len(), 1);
    assert_eq!(only_w[0]["parts"][0]["gap"]["distance"], 0.5);
}
