//! `--verify`, with wrong rewrites planted among the correct passes.

use regraft::pass::{Manual, Registry};
use regraft::prelude::*;
use regraft::{Optimizer, Recipe, Verdict, VerifyOptions};

use crate::{Folder, MODEL};

/// A pass that tries one function on every node.
#[derive(Clone, Copy)]
struct Planted(fn(&mut Patch<'_>) -> Outcome);

impl Rewrite for Planted {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        (self.0)(patch)
    }
}

impl Pass for Planted {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.rewrite(&[self])
    }
}

fn verified(text: &str, planted: fn(&mut Patch<'_>) -> Outcome) -> Result<Verdict> {
    let mut registry = Registry::linked()?;
    registry.add_pass("planted", Manual::default(), move |_| Ok(Box::new(Planted(planted))))?;
    let recipe = Recipe::default().with_passes("remove-identities,fold-constants,planted,cse,dce");
    let module = ir::text::parse(text, &ops::TensorFlow)?;
    Ok(Optimizer::new(&recipe, registry)?.run_verified(module, &VerifyOptions::default(), &mut [])?.1)
}

#[track_caller]
fn blame(text: &str, planted: fn(&mut Patch<'_>) -> Outcome) -> String {
    verified(text, planted).unwrap_err().to_string()
}

/// Right only where the operand is never negative.
fn drop_abs(patch: &mut Patch<'_>) -> Outcome {
    let node = patch.root_node();
    if node.op == "Abs" { patch.replace_with_value(node.operands[0]) } else { Ok(()) }
}

#[test]
fn a_wrong_rewrite_is_named_among_right_ones() {
    let model = "graph(%x: f32[?, 2]) {
      %one = Const {value = 1.0}  %two = AddV2(%one, %one)  %same = Identity(%x)
      %square = Square(%same)  %a = Abs(%square)  %b = Abs(%a)
      %shifted = Sub(%b, %two)  %c = Abs(%shifted)  %scaled = Mul(%c, %two)
      %again = Square(%x)  %sum = AddV2(%scaled, %again)  %last = Square(%sum)  %d = Abs(%last)  %y = Neg(%d)
      fetch %y
    }";
    insta::assert_snapshot!(blame(model, drop_abs));
    let harmless = model.replace("Sub(", "AddV2(");
    assert_eq!(verified(&harmless, drop_abs).unwrap().compared, ["y"]);
}

#[test]
fn a_wrong_rewrite_is_found_in_a_function_and_in_either_branch() {
    let error = blame(
        r#"graph(%x: f32[8]) { %call = f(%x) : f32[8]  %y = Neg(%call) fetch %y }
           function @f(%v: f32[8]) { %w = Abs(%v) %z = Neg(%w) fetch %z }"#,
        drop_abs,
    );
    assert!(error.contains("at node `w` in function `f`") && error.contains("differs is `call`"), "{error}");
    for (taken, other) in [("%s", "%s:1"), ("%s:1", "%s")] {
        let model = format!(
            "graph(%x: f32[8], %p: bool[]) {{
               %s = Switch(%x, %p)  %a = Abs({taken})  %n = Neg(%a)  %b = Neg({other})  %y = Merge(%n, %b)  fetch %y }}"
        );
        assert!(blame(&model, drop_abs).contains("at node `a`"));
    }
}

#[test]
fn state_that_only_a_later_call_reads_is_compared() {
    let error = blame(
        "graph(%x: f32[8]) {
           %v = VarHandleOp {dtype = f32, shape = shape[8]}  %zero = Const {value = 0.0} : f32[8]
           %init = AssignVariableOp(%v, %zero)  %y = ReadVariableOp(%v) {dtype = f32}
           %a = Abs(%x)  %save = AssignVariableOp(%v, %a) after(%y)
           fetch %y  target %save  init %init }",
        drop_abs,
    );
    assert!(
        error.contains("this is call 2") && error.contains("differs from the original at `y`"),
        "{error}"
    );
}

#[test]
fn the_tolerance_is_what_the_rewrite_declares() {
    fn by_reciprocal(patch: &mut Patch<'_>) -> Outcome {
        let div = ops::RealDiv::from_node(patch.root_node()).or_skip("it is no division")?;
        let y = patch.constant(Tensor::scalar(1f32 / 3.0));
        patch.replace_with(ops::Mul { x: div.x, y })
    }
    let declared = |patch: &mut Patch<'_>| by_reciprocal(patch).map(|()| patch.declare(Accuracy::Rounding));
    let model = "graph(%x: f32[64]) { %three = Const {value = 3.0}  %y = RealDiv(%x, %three)  fetch %y }";
    assert!(blame(model, by_reciprocal).contains("the same bits were expected"));
    assert_eq!(verified(model, declared).unwrap().tolerance, 1e-4);
    assert!(blame(&model.replace("3.0", "3.01"), declared).contains("pass `planted`"));
}

#[test]
fn both_graphs_draw_the_same_numbers_and_merging_two_draws_is_found() {
    let model = "graph { %s = Const {value = [4]}  %a = RandomUniform(%s) {dtype = f32}
                         %b = RandomUniform(%s) {dtype = f32}  %y = Sub(%a, %b)  fetch %y }";
    assert_eq!(verified(model, drop_abs).unwrap().calls, 3);
    let merged = blame(model, |patch| {
        let sub =
            ops::Sub::from_node(patch.root_node()).filter(|sub| sub.x != sub.y).or_skip("it is done")?;
        patch.replace_with(ops::Sub { y: sub.x, ..sub })
    });
    assert!(merged.contains("pass `planted`"), "{merged}");
}

#[test]
fn a_rewrite_that_keeps_the_result_from_running_is_named() {
    let model = "graph(%x: i32[4]) { %two = Const {value = 2}  %y = FloorDiv(%x, %two)  fetch %y }";
    let error = blame(model, |patch| {
        (patch.root_node().literal() == Some(&Tensor::scalar(2))).or_skip("it is not two")?;
        let zero = patch.constant(Tensor::scalar(0));
        patch.replace_with_value(zero)
    });
    assert!(error.contains("the result does not run") && error.contains("at node `two`"), "{error}");
}

#[test]
fn the_command_says_what_it_compared() {
    let folder = Folder::with_model(MODEL);
    let verdict = |flags| folder.ok(&format!("opt model.pb -o out.pb --verify {flags}")).stdout;
    assert!(verdict("").contains("verified 1 output in 4 calls on regraft's interpreter: the same bits"));
    assert!(verdict("--draws 12 --seed 5").contains("in 12 calls"));
    assert!(
        verdict("--feed in.npz --tolerance 1e-3").contains("in 1 call on regraft's interpreter: within 1e-3")
    );
    folder.exits(2, "opt model.pb -o out.pb --feed in.npz");
    folder.feed(&[("pixel", Tensor::scalar(1f32))]);
    assert!(
        folder.refusal("opt model.pb -o new.pb --verify --feed in.npz").contains("did you mean `pixels`")
    );
    assert!(
        folder.refusal("opt model.pb -o new.pb --verify-with ./nothing").contains("cannot run TensorFlow")
    );
}

#[test]
fn the_command_names_a_rewrite_and_writes_nothing() {
    let folder = Folder::with_model(
        "graph(%x: f32[?, 2]) {
           %w = Const {value = [[0.1, 0.7], [0.3, 0.9]]}  %scale = Const {value = [1.1, 3.3]}
           %product = MatMul(%x, %w)  %scaled = Mul(%product, %scale)  %y = Neg(%scaled)  fetch %y }",
    );
    let opt = "opt model.pb -o out.pb --pipeline inference --verify";
    let error = folder.refusal(&format!("{opt} --tolerance 0"));
    assert!(error.contains("pass `fold-batch-norms`") && error.contains("differs is `scaled`"), "{error}");
    folder.ok(opt);
}

#[test]
fn a_wrong_rule_in_a_pipeline_file_is_named() {
    let folder = Folder::with_model(
        "graph(%x: f32[8]) {
           %square = Square(%x)  %a = Abs(%square)  %b = Abs(%x)  %sum = AddV2(%a, %b)  %y = Neg(%sum)  fetch %y }",
    );
    folder.write(
        "mine.toml",
        "version = 1\nsteps = ['default', 'relu-for-abs', 'default']\n\
         [rules.relu-for-abs]\nmatch = 'Abs(x)'\nreplace = 'Relu(x)'\naccuracy = 'exact'\n",
    );
    let error = folder.refusal("opt model.pb -o out.pb --pipeline mine.toml --verify");
    for part in ["pass `relu-for-abs` (mine.toml:2)", "rewrite 2 of 2, at node `b`", "differs is `b`"] {
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn variables_without_a_checkpoint_get_made_up_values() {
    let model =
        "graph { %w = VariableV2 {dtype = f32, shape = shape[4, 4]}  %a = Abs(%w)  %y = Neg(%a)  fetch %y }";
    assert!(verified(model, |_| Ok(())).unwrap().to_string().contains("with made-up weights"));
    assert!(blame(model, drop_abs).contains("at node `a`"));
}

#[test]
fn what_cannot_be_compared_is_never_called_verified() {
    let folder = Folder::with_model(
        "graph(%x: f32[2]) {
           %y = Neg(%x)  %custom = Mine(%x) : f32[2]  %nan = Const {value = nan}  %blank = Mul(%x, %nan)
           fetch %y, %custom, %blank }",
    );
    let told = folder.ok("opt model.rg -o out.pb --verify").stdout;
    assert!(
        told.contains("verified only 1 of 3 outputs") && told.contains("`custom` was not compared"),
        "{told}"
    );
    insta::assert_snapshot!(
        folder.refusal("opt model.rg -o new.pb --verify --outputs custom,blank --report r.json")
    );
}

#[test]
fn indices_are_made_to_fit_and_endless_loops_are_given_up() {
    let folder = Folder::with_model(
        "graph(%i: i64[?], %words: string[?]) {
           %table = Const {value = [[1.0, 2.0]]}  %y = Gather(%table, %i)  fetch %y, %words }",
    );
    assert!(folder.ok("opt model.rg -o out.pb --verify").stdout.contains("verified 2 outputs"));
    folder.write(
        "loop.rg",
        "graph { %t = Const {value = true}  %y = While(%t) {cond = @same, body = @same}  fetch %y }
         function @same(%p: bool[]) { fetch %p }",
    );
    assert!(folder.refusal("opt loop.rg -o new.pb --verify").contains("a loop has not ended"));
}

#[test]
fn a_flag_that_a_pass_fixes_is_fed_to_the_original() {
    let folder = Folder::with_model(
        "graph(%x: f32[2]) {
           %is_training = Placeholder {dtype = bool}  %s = Switch(%x, %is_training)
           %a = Neg(%s)  %b = Square(%s:1)  %y = Merge(%a, %b)  fetch %y }",
    );
    for (passes, value) in [("inference", false), ("fix-training-flags(value),default", true)] {
        folder.ok(&format!("opt model.rg -o out.pb --verify --report r.json --passes {passes}"));
        let report: serde_json::Value = serde_json::from_slice(&folder.read("r.json")).unwrap();
        assert_eq!(report["verification"]["fixed_flags"]["is_training"], value);
    }
}

#[test]
fn state_that_became_an_input_is_fed_back() {
    let folder = Folder::with_model(
        "graph(%x: f32[]) {
          %sum = VarHandleOp {dtype = f32, shape = shape[]}
          %one = Const {value = 1.0}
          %start = AssignVariableOp(%sum, %one)
          %add = AssignAddVariableOp(%sum, %x)
          %y = ReadVariableOp(%sum) after(%add) {dtype = f32}
          fetch %y
          init %start
        }",
    );
    let said = folder.ok("opt model.rg -o pure.rg --passes state-to-io --verify").stdout;
    assert!(said.contains("verified 1 output"), "{said}");
    assert!(folder.text("pure.rg").contains("fetch %y, %sum_out"));
}
