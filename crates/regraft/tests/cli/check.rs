//! `regraft check`, and what `inspect` says of legalizing.

use insta::assert_snapshot;
use serde_json::Value;

use crate::Folder;

/// One blocker of each kind. `wide` makes `legalize-types` refuse, which must not hide that `narrow` is fixed.
const MIXED: &str = "
graph(%x: f32[6], %free: f32[?], %image: f64[1, 4, 4, 1], %filter: f64[1, 1, 1, 1]) {
  %sum = AddV2(%x, %x)
  %huge = Const {value = [5000000000, 1]} : i64[2]
  %wide = Reshape(%free, %huge)
  %shape = Const {value = [2, 3]} : i64[2]
  %narrow = Reshape(%sum, %shape)
  %conv = Conv2D(%image, %filter) {strides = [1, 1, 1, 1], padding = \"SAME\"}
  %mine = Mine(%x) : f32[6]
  fetch %wide, %narrow, %conv, %mine
}";

fn blockers(folder: &Folder, line: &str) -> Value {
    serde_json::from_str(&folder.exits(1, &format!("check {line} --json")).stdout).unwrap()
}

#[test]
fn every_blocker_is_listed_with_its_fix() {
    let folder = Folder::with_model(MIXED);
    let outcome = folder.exits(1, "check model.pb --target 1.3");
    assert_snapshot!(outcome.stdout + &outcome.stderr);
}

#[test]
fn the_command_that_it_gives_does_fix_the_model() {
    let folder = Folder::with_model(MIXED);
    for (outputs, fix) in [("narrow", "exact"), ("conv", "lossy")] {
        let report = blockers(&folder, &format!("model.pb --target 1.3 --outputs {outputs}"));
        assert_eq!(report["blockers"][0]["fix"], fix);
        folder.ok(&report["command"].as_str().unwrap().strip_prefix("regraft ").unwrap().replace('\'', ""));
        assert_eq!(folder.json("check OUT.pb --target 1.3 --json")["runs"], true);
    }
}

#[test]
fn a_missing_type_at_the_interface_has_a_fix_and_a_notice() {
    let folder =
        Folder::with_model("graph(%x: f32[2, 3], %axis: i32[]) { %y = ArgMax(%x, %axis)  fetch %y }");
    folder.write("t.toml", "version = 1\nlike = '1.15'\nwithout-types = ['int64']");
    let refusal = folder.exits(1, "opt model.pb -o OUT.pb --target t.toml").stderr;
    assert!(refusal.contains("`legalize-types(interface)` makes i32 of `y`"), "{refusal}");
    let report = blockers(&folder, "model.pb --target t.toml");
    assert_eq!(report["blockers"].as_array().unwrap().len(), 1);
    folder.ok(&report["command"].as_str().unwrap().strip_prefix("regraft ").unwrap().replace('\'', ""));
    folder.ok("check OUT.pb --target t.toml");
}

#[test]
fn a_blocker_in_a_function_is_followed_through_inlining() {
    let folder = Folder::with_model(
        "graph(%x: f32[2]) {
           %a = PartitionedCall(%x) {f = @good, Tout = [f32]}
           %b = PartitionedCall(%a) {f = @bad, Tout = [f32]}
           fetch %b
         }
         function @good(%x: f32[2]) { %y = AddV2(%x, %x)  fetch %y }
         function @bad(%x: f32[2]) {
           %text = AsString(%x)
           %y = StringLower(%text)
           %number = StringToNumber(%y)
           %z = AddV2(%x, %number)
           fetch %z
         }",
    );
    assert_snapshot!(folder.exits(1, "check model.pb --target 1.3").stdout);
}

#[test]
fn what_only_inference_removes_says_so() {
    let folder = Folder::with_model(
        "graph(%x: f32[2]) {
           %is_training = Placeholder {dtype = bool, shape = shape[]}
           %branch = Switch(%x, %is_training)
           %noise = Mine(%branch:1) : f32[2]
           %y = Merge(%branch, %noise)
           fetch %y
         }",
    );
    let report = blockers(&folder, "model.pb --target 1.3 --inputs x --outputs y");
    assert_eq!(
        (&report["blockers"][0]["fix"], &report["blockers"][0]["pipeline"]),
        (&"exact".into(), &"inference".into())
    );
}

#[test]
fn inspect_gives_the_oldest_release_before_and_after_legalizing() {
    let oldest = |node: &str| {
        let folder =
            Folder::with_model(&format!("graph(%x: string[2], %f: f32[2]) {{ %y = {node}  fetch %y }}"));
        let report = folder.json("inspect model.pb --json");
        ["oldest_tensorflow", "oldest_after_legalizing"].map(|key| report[key].as_str().unwrap().to_owned())
    };
    assert_eq!(oldest("LeakyRelu(%f)"), ["tf-1.14", "tf-1.3"]);
    assert_eq!(oldest("StringLower(%x)"), ["tf-1.14", "tf-1.14"]);
}
