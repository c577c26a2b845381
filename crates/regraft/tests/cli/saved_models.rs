use std::fs;

use regraft::Tensor;

use crate::Folder;
use crate::manual::in_repository;

/// Holds a copy of a sample as `model`.
fn with_sample(name: &str) -> Folder {
    let folder = Folder(tempfile::tempdir().unwrap());
    let source = in_repository("testdata/formats/saved_models").join(name);
    assert!(folder.command("convert").arg(source).arg("model").status().unwrap().success());
    folder
}

impl Folder {
    fn signature_keys(&self, model: &str) -> Vec<String> {
        let report = self.json(&format!("inspect {model} --json"));
        report["signatures"]
            .as_array()
            .unwrap()
            .iter()
            .map(|def| def["key"].as_str().unwrap().into())
            .collect()
    }
}

#[test]
fn what_one_signature_feeds_another_still_computes() {
    let folder = with_sample("graphs");
    assert!(folder.ok("opt model -o model").stderr.contains("`train,gpu` are left out"));
    assert_eq!(folder.signature_keys("model"), ["from/raw", "from_middle", "lookup", "sparse"]);
    let inputs = |signature: &str| {
        let report = folder.json(&format!("inspect model --signature {signature} --json"));
        report["inputs"].as_array().unwrap().iter().map(|input| input["name"].clone()).collect::<Vec<_>>()
    };
    assert_eq!([inputs("from/raw"), inputs("from_middle")], [["x:0"], ["m"]]);

    folder.ok("opt model -o frozen --pipeline inference --signature from/raw");
    assert_eq!(folder.signature_keys("frozen"), ["from/raw"]);
    assert_eq!(fs::read_dir(folder.path("frozen")).unwrap().count(), 1);
}

#[test]
fn one_call_needs_one_signature() {
    let error = with_sample("graphs").exits(1, "opt model -o out.pb").stderr;
    assert!(error.contains("has 4 signatures") && error.contains("--signature from/raw"), "{error}");
}

#[test]
fn objects_go_only_with_a_notice() {
    let folder = with_sample("objects");
    let has_objects = |model: &str| {
        folder.read(&format!("{model}/saved_model.pb")).windows(7).any(|text| text == b"rectify")
    };
    assert!(!folder.ok("opt model -o clean").stderr.contains("left out") && has_objects("clean"));
    let notices = folder.ok("opt model -o frozen --pipeline inference --signature serving_default").stderr;
    assert!(notices.contains("Python's objects are left out") && !has_objects("frozen"), "{notices}");
}

#[test]
fn a_graph_becomes_a_saved_model() {
    let folder = Folder::with_model(crate::MODEL);
    folder.ok("convert model.pb export");
    assert_eq!(folder.signature_keys("export"), ["serving_default"]);
    folder.ok("run export --feed in.npz -o out.npz --backend interp");
    assert_eq!(folder.results(), [("logits".into(), Tensor::vector([6f32, 14.]))]);
}
