use std::fs;

use super::Folder;

/// Holds the files that the pipelines read, and each of these as `NAME/pipeline.pb`.
fn with_pipelines(names: &[&str]) -> Folder {
    let folder = Folder(tempfile::tempdir().unwrap());
    let pipelines = names.iter().map(|&name| (format!("pipelines/{name}"), name));
    for (from, to) in pipelines.chain([("files".into(), "files")]) {
        folder.copy_testdata(&format!("data/{from}"), to);
    }
    folder
}

#[test]
fn show_tells_steps_types_files_and_seeds() {
    let folder = with_pipelines(&["compressed_records", "unseeded"]);
    let show = |name| folder.ok(&format!("data show {name}/pipeline.pb")).stdout;
    insta::assert_snapshot!(["compressed_records", "unseeded"].map(show).join("\n"));
    let json = folder.json("data show unseeded/pipeline.pb --json");
    assert_eq!((&json["count"], &json["steps"][1]["seeds"][0][1]), (&"unknown".into(), &0.into()));
    assert!(folder.ok("data save unseeded/pipeline.pb -o steps.rgd").stderr.contains("has no seed"));
}

#[test]
fn a_run_goes_on_in_another_process() {
    let folder = with_pipelines(&["shuffle"]);
    folder.ok("convert shuffle/pipeline.pb steps.rgd");
    let numbers = |flags: &str| {
        folder.ok(&format!("data run steps.rgd -o out.npz {flags}"));
        Vec::from_iter(folder.results().iter().map(|(_, number)| number.to_i64s().unwrap()[0]))
    };
    assert_eq!(numbers("--take 3 --save-position here"), [1, 4, 2]);
    assert_eq!(numbers("--resume here --epochs 2"), [3, 5, 0, 6, 8, 7, 9, 3, 4, 2, 0, 1, 8, 5, 7, 9, 6]);
}

#[test]
fn splits_are_saved_with_their_info_and_copied_whole() {
    let folder = with_pipelines(&["take_skip_shard", "shuffle"]);
    folder.write(
        "names.txt",
        "\u{feff}".to_owned() + &String::from_iter((0..33).map(|class| format!("c{class}\r\n"))),
    );
    folder.ok("data save train=take_skip_shard/pipeline.pb test=shuffle/pipeline.pb -o first --features label --labels label=@names.txt --description Numbers.");
    folder.write("first/metadata.json", "{}");
    folder.ok("data save first -o second");
    assert_eq!(folder.text("second/metadata.json"), "{}");
    #[cfg(unix)]
    {
        fs::remove_file(folder.path("first/label.labels.txt")).unwrap();
        std::os::unix::fs::symlink("../names.txt", folder.path("first/label.labels.txt")).unwrap();
        assert!(folder.exits(1, "data show first").stderr.contains("leads out"));
        fs::remove_file(folder.path("first/label.labels.txt")).unwrap();
        fs::copy(folder.path("second/label.labels.txt"), folder.path("first/label.labels.txt")).unwrap();
    }
    insta::assert_snapshot!(
        folder.ok("data show second").stdout + &folder.ok("data run second --split test").stdout
    );
}

#[test]
fn refusals_write_nothing() {
    let folder = with_pipelines(&["stalling", "records", "callback"]);
    folder.ok("data save records/pipeline.pb -o stored --layout snapshot");
    fs::remove_file(folder.path("files/part-2.tfrecord")).unwrap();
    let lines = [
        "data run stalling/pipeline.pb -o out.npz",
        "data run records/pipeline.pb -o out.npz --save-position out",
        "data save records/pipeline.pb -o files",
        "data run stored --split tain",
        "data run files",
        "data save records/pipeline.pb -o out.rgd --take 3",
        "convert callback/pipeline.pb out.rgd",
    ];
    insta::assert_snapshot!(lines.map(|line| folder.exits(1, line).stderr).join("\n"));
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 5);
}
