//! Each kind of bad input is refused with its cause, and nothing is written.

use insta::assert_snapshot;
use regraft::Tensor;

use crate::{Folder, MODEL, RUN};

/// Every command that reads a model must refuse it alike, also when its output exists already.
#[track_caller]
fn refusal_by_all(folder: &Folder, model: &str) -> String {
    folder.write("out.pb", "an earlier result");
    let error = folder.refusal(&format!("inspect {model}"));
    for command in
        ["opt MODEL -o out.pb", "convert MODEL out.pb", "run MODEL --feed in.npz -o out.npz", "bench MODEL"]
    {
        assert_eq!(folder.refusal(&command.replace("MODEL", model)), error);
    }
    error
}

/// The model as a text GraphDef, with one edit.
fn edited(from: &str, to: &str) -> Folder {
    let folder = Folder::with_model(MODEL);
    folder.ok("convert model.pb model.pbtxt");
    assert!(folder.text("model.pbtxt").contains(from));
    folder.write("model.pbtxt", folder.text("model.pbtxt").replacen(from, to, 1));
    folder
}

#[test]
fn a_cut_file() {
    let folder = Folder::with_model(MODEL);
    folder.write("cut.pb", &folder.read("model.pb")[..100]);
    folder.write("cut.rg", &MODEL[..80]);
    assert_snapshot!(refusal_by_all(&folder, "cut.pb") + &refusal_by_all(&folder, "cut.rg"));
}

#[test]
fn a_missing_file() {
    assert_snapshot!(refusal_by_all(&Folder::with_model(MODEL), "modle.pb"));
}

#[test]
fn a_missing_node() {
    assert_snapshot!(refusal_by_all(&edited("input: \"scaled\"", "input: \"scale\""), "model.pbtxt"));
}

#[test]
fn a_cycle() {
    assert_snapshot!(refusal_by_all(&edited("input: \"pixels\"", "input: \"logits\""), "model.pbtxt"));
}

#[test]
fn types_that_do_not_fit() {
    let folder = edited("input: \"two\"", "input: \"axis\"");
    let error = folder.refusal("run model.pbtxt --feed in.npz -o out.npz");
    assert_snapshot!(error + &folder.refusal("opt model.pbtxt -o out.pb"));
    assert_eq!(folder.json("inspect model.pbtxt --json")["faults"][0]["node"], "scaled");
}

#[test]
fn a_misspelt_output_or_input() {
    let folder = Folder::with_model(MODEL);
    let flags = ["--outputs logtis", "--outputs logits:1", "--inputs pixel", "--inputs pixels,pixels:0"];
    assert_snapshot!(flags.map(|flag| refusal_by_all(&folder, &format!("model.pb {flag}"))).concat());
}

#[test]
fn a_wrong_feed() {
    let folder = Folder::with_model(MODEL);
    let good = Tensor::new(&[1, 2], vec![1f32, 2.]);
    let feeds: [&[_]; 7] = [
        &[("pixels", Tensor::new(&[1, 3], vec![0f32; 3]))],
        &[("pixels", Tensor::vector([1f32, 2.]))],
        &[("pixels", Tensor::new(&[1, 2], vec![1i64, 2]))],
        &[("pixels", Tensor::new(&[1, 2], vec![1e300, 2.]))],
        &[("pixel:0", good.clone())],
        &[("pixels", good.clone()), ("pixels:0", good)],
        &[],
    ];
    let errors = feeds.map(|feed| {
        folder.feed(feed);
        folder.refusal(RUN)
    });
    folder.write("in.npz", "not an archive");
    assert_snapshot!(errors.concat() + &folder.refusal(RUN));
}

#[test]
fn a_wrong_request() {
    let folder = Folder::with_model(MODEL);
    let lines = [
        "opt model.pb -o out.onnx",
        "opt model.pb -o missing/out.pb",
        "opt model.pb -o out.pb --pipeline inferense",
        "opt model.pb -o out.pb --passes dce,cze",
        "opt model.pb -o out.pb --target tf-0.1",
        "explain fold-constant",
    ];
    assert_snapshot!(lines.map(|line| folder.refusal(line)).concat());
}

#[test]
fn a_model_without_outputs_or_shapes() {
    let idle = Folder::with_model("graph(%x: f32[2]) {}");
    let shapeless = Folder::with_model("graph(%x: f32[?, ?]) { %y = Neg(%x) }");
    assert_snapshot!(idle.refusal("opt model.pb -o out.pb") + &shapeless.refusal("bench model.pb"));
}

#[test]
fn wrong_usage_has_its_own_status() {
    let folder = Folder::with_model(MODEL);
    for line in [
        "",
        "optimize model.pb",
        "opt model.pb",
        "bench model.pb --threads 0",
        "bench model.pb --backend tpu",
    ] {
        assert_eq!(folder.exits(2, line).stdout, "");
    }
}
