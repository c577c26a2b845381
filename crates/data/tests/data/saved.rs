use std::fs;

use super::*;

fn copy_files(to: &Path) {
    fs::create_dir_all(to.join("files")).unwrap();
    for entry in fs::read_dir(testdata().join("files")).unwrap().flatten() {
        fs::copy(entry.path(), to.join("files").join(entry.file_name())).unwrap();
    }
}

/// With its paths in `folder`, as if it had been built with absolute ones.
fn with_absolute_paths(name: &str, folder: &Path) -> Pipeline {
    Pipeline::open(graph(name)).unwrap().with_root(folder).unwrap().without_root().unwrap()
}

#[test]
fn steps_move_with_their_files_and_hold_no_absolute_path() {
    for name in ["records", "compressed_records", "images", "vocabulary_file"] {
        let folder = tempfile::tempdir().unwrap();
        let (old, new) = (folder.path().join("old"), folder.path().join("new é"));
        copy_files(&old);
        fs::create_dir(old.join("steps")).unwrap();
        with_absolute_paths(name, &old).save(old.join("steps/absolute.rgd")).unwrap();
        Pipeline::open(graph(name)).unwrap().with_root(&old).unwrap().save(old.join("relative.rgd")).unwrap();
        fs::rename(&old, &new).unwrap();
        for file in ["steps/absolute.rgd", "relative.rgd"].map(|file| new.join(file)) {
            assert!(
                !String::from_utf8_lossy(&fs::read(&file).unwrap()).contains(folder.path().to_str().unwrap())
            );
            let saved = Pipeline::open(&file).unwrap();
            assert_eq!(saved.structure(), pipeline(name).structure());
            assert_eq!(epoch(&start(&saved, 1)), expected(name)[0], "{name} in {}", file.display());
        }
    }
}

#[test]
fn paths_from_windows_are_rooted_again() {
    let passes = regraft_pass::Pipeline::parse(
        r"move-paths(from='files', to='C:\data')",
        &regraft_pass::Registry::linked().unwrap(),
    );
    let module =
        passes.unwrap().run(Pipeline::open(graph("records")).unwrap().into_module(), &mut []).unwrap();
    let foreign =
        Pipeline::from_bytes(Pipeline::from_module(module).unwrap().to_bytes().unwrap().into()).unwrap();
    assert_eq!(foreign.describe().files[0], r"C:\data/part-0.tfrecord");
    assert_eq!(
        epoch(&start(&foreign.with_root(testdata().join("files")).unwrap(), 1)),
        expected("records")[0]
    );
}

#[test]
fn every_cut_or_changed_byte_is_noticed() {
    let bytes = pipeline("shuffle").to_bytes().unwrap();
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 4;
        assert!(
            Pipeline::from_bytes(changed.into()).is_err()
                && Pipeline::from_bytes(bytes[..at].to_vec().into()).is_err()
        );
    }
}

#[test]
fn steps_of_version_1_still_open() {
    let saved = Pipeline::open(testdata().join("version-1/records.rgd")).unwrap();
    assert_eq!(
        saved.structure().to_string(),
        "{id: i64[?], name: string[?, ?], point: f32[?, 2], tokens: sparse i64[?, ?]}"
    );
    assert_eq!(epoch(&start(&saved, 1)), expected("records")[0]);
}
