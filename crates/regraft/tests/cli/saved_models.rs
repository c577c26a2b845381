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
    fn call(&self, model: &str, key: &str, input: &[f32]) -> Tensor {
        self.feed(&[(key, Tensor::vector(input))]);
        self.ok(&format!("run {model} --feed in.npz -o out.npz --backend interp"));
        self.results().remove(0).1
    }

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
    assert_eq!(folder.call("model --signature from/raw", "x:0", &[1.]), Tensor::vector([6f32]));
    assert_eq!(folder.call("model --signature from_middle", "m", &[1.]), Tensor::vector([3f32]));

    folder.ok("opt model -o frozen --pipeline inference --signature from/raw");
    assert_eq!(folder.signature_keys("frozen"), ["from/raw"]);
    assert_eq!(fs::read_dir(folder.path("frozen")).unwrap().count(), 1);
    assert_eq!(folder.call("frozen", "x:0", &[1.]), Tensor::vector([6f32]));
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
