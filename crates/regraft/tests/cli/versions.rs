//! Text files that users have stored with earlier releases.

use crate::Folder;

fn version_1() -> Folder {
    let folder = Folder(tempfile::tempdir().unwrap());
    folder.copy_testdata("version-1", "");
    folder
}

#[test]
fn the_text_form_of_version_1_opens_whole() {
    let folder = version_1();
    for model in ["functions", "types"] {
        folder.ok(&format!("convert {model}.rg from-text.pb"));
        folder.ok(&format!("convert {model}.pb from-binary.pb"));
        assert!(folder.read("from-text.pb") == folder.read("from-binary.pb"), "{model}");
    }
}

#[test]
fn a_pipeline_and_a_target_file_of_version_1_keep_their_meaning() {
    let folder = version_1();
    folder.ok("opt model.rg -o out.rg --pipeline pipeline.toml --verify");
    let result = folder.text("out.rg");
    let counts = ["Sigmoid(", "RealDiv(", "Tanh(", "i64"].map(|part| result.matches(part).count());
    assert_eq!(counts, [1, 1, 0, 0], "{result}");
}
