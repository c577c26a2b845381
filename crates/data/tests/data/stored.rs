use std::fs;

use regraft_data::{Component, Compression, Info, Layout, SaveOptions, Stored, Structure};
use regraft_ir::Result;
use regraft_tensor::Shape;

use super::*;

fn layout(layout: Layout) -> SaveOptions {
    let mut options = SaveOptions::default();
    options.layout = layout;
    options
}

fn read(stored: &Stored, split: Option<&str>) -> Vec<Vec<Value>> {
    start(&stored.pipeline(split).unwrap(), 2).elements().unwrap().map(Result::unwrap).collect()
}

#[test]
fn every_pipelines_elements_come_back_or_are_refused() {
    let (folder, mut refused) = (tempfile::tempdir().unwrap(), Vec::new());
    for name in recorded_names() {
        let pipeline = pipeline(&name);
        for options in [Layout::Tfds, Layout::Snapshot].map(layout) {
            let split =
                ("train".into(), pipeline.structure().clone(), start(&pipeline, 1).elements().unwrap());
            match Stored::save(folder.path().join("data"), vec![split], &Info::default(), &options) {
                Ok(stored) => {
                    assert_eq!(lines(read(&stored, None).into_iter().map(Ok)), expected(&name)[0], "{name}")
                }
                Err(error) => refused.push(format!("{name}, {:?}: {}", options.layout, error.message())),
            }
        }
    }
    refused.sort();
    insta::assert_snapshot!(refused.join("\n"));
}

fn dense(tensor: &Tensor) -> Structure {
    Structure::Component(Component::Dense { dtype: tensor.dtype(), shape: Shape::of_rank(tensor.rank()) })
}

/// Saves elements that are dictionaries of one tensor.
fn save(
    folder: &Path,
    splits: &[&str],
    key: &str,
    tensors: &[Tensor],
    info: &Info,
    options: &SaveOptions,
) -> Result<Stored> {
    let structure = Structure::Dict([(key.into(), dense(&tensors[0]))].into());
    let elements = || tensors.iter().map(|tensor| Ok(vec![Value::Dense(tensor.clone())]));
    Stored::save(
        folder,
        splits.iter().map(|&name| (name.into(), structure.clone(), elements())).collect(),
        info,
        options,
    )
}

#[test]
fn shards_keep_the_order_and_doubles_their_bits() {
    let folder = tempfile::tempdir().unwrap();
    let tensors = Vec::from_iter((0..100).map(|n| Tensor::new(&[n % 3, 2], vec![n as f64 / 3.0; n % 3 * 2])));
    let (mut sharded, mut compressed) = (SaveOptions::default(), layout(Layout::Snapshot));
    (sharded.shards, compressed.compression) = (Some(3), Compression::Gzip);
    for (options, files) in [(sharded, 3), (compressed, 1)] {
        let stored = save(folder.path(), &["a", "b"], "x", &tensors, &Info::default(), &options).unwrap();
        assert_eq!((stored.splits()[1].count, stored.splits()[1].files.len()), (100, files));
        assert!(
            read(&stored, Some("b"))
                .into_iter()
                .eq(tensors.iter().map(|tensor| vec![Value::Dense(tensor.clone())]))
        );
    }
}

#[test]
fn what_would_not_open_everywhere_is_refused_and_the_old_dataset_stays() {
    let folder = tempfile::tempdir().unwrap();
    let (path, options, labels) =
        (folder.path().join("data"), SaveOptions::default(), [0i64, 1].map(Tensor::scalar));
    let old = save(&path, &["train"], "x", &labels, &Info::default(), &options).unwrap();
    let labelled = |key: &str, names: &[&str]| {
        let mut info = Info::default();
        info.label_names.insert(key.into(), names.iter().map(|&name| name.into()).collect());
        save(&path, &["train"], key, &labels, &info, &options)
    };
    let plain =
        |splits: &[&str], tensors: &[Tensor]| save(&path, splits, "x", tensors, &Info::default(), &options);
    let errors = [
        plain(&["train", "Train"], &labels),
        plain(&["a:b"], &labels),
        plain(&["train"], &[Tensor::zeros(DType::String, &[1, 1]).unwrap()]),
        plain(&["train"], &[Tensor::scalar(1i64), Tensor::scalar(1i32)]),
        save(&path, &["nul"], "x", &labels, &Info::default(), &layout(Layout::Snapshot)),
        labelled("con", &["a", "b"]),
        labelled("why?", &["a", "b"]),
        labelled("x", &["a", " b"]),
        labelled("x", &["a"]),
        save(folder.path(), &["train"], "x", &labels, &Info::default(), &options),
    ];
    insta::assert_snapshot!(errors.map(|error| shown(&error.unwrap_err(), folder.path())).join("\n\n"));
    assert_eq!((read(&old, None).len(), fs::read_dir(folder.path()).unwrap().count()), (2, 1));
}

#[test]
fn a_shard_that_is_short_or_elsewhere_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    save(folder.path(), &["train"], "x", &[Tensor::scalar(1i64)], &Info::default(), &SaveOptions::default())
        .unwrap();
    let info = folder.path().join("dataset_info.json");
    let text = fs::read_to_string(&info).unwrap();
    let errors = [("\"1\"", "\"2\""), ("{DATASET}", "../{DATASET}"), ("\"tfrecord\"", "\"array_record\"")]
        .map(|(old, new)| {
            fs::write(&info, text.replace(old, new)).unwrap();
            let outcome = Stored::open(folder.path())
                .and_then(|stored| start(&stored.pipeline(None)?, 1).elements()?.collect::<Result<Vec<_>>>());
            outcome.unwrap_err().message().to_owned()
        });
    assert!(
        errors[0].contains("only 1 elements, not the 2")
            && errors[1].contains("outside")
            && errors[2].contains("array_record"),
        "{errors:?}"
    );
}

#[test]
fn a_dataset_of_version_1_still_opens() {
    let stored = Stored::open(testdata().join("version-1/nested")).unwrap();
    assert_eq!(stored.pipeline(None).unwrap().structure(), pipeline("nested_structure").structure());
    assert_eq!(lines(read(&stored, None).into_iter().map(Ok)), expected("nested_structure")[0]);
}
