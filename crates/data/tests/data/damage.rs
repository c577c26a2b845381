use std::fs;

use super::*;

/// Reads `records`, or `compressed_records`, with one of its files changed.
fn read(
    name: &str,
    file: &str,
    change: impl FnOnce(&mut Vec<u8>),
    skips: bool,
) -> Result<(usize, u64), String> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("files")).unwrap();
    for entry in fs::read_dir(testdata().join("files")).unwrap().flatten() {
        fs::copy(entry.path(), folder.path().join("files").join(entry.file_name())).unwrap();
    }
    let path = folder.path().join("files").join(file);
    let mut bytes = fs::read(&path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();

    let mut options = options(2);
    options.skip_damaged = skips;
    let mut elements =
        pipeline(name).with_root(folder.path()).unwrap().start(&options).unwrap().elements().unwrap();
    let batches: Vec<_> =
        elements.by_ref().collect::<Result<_, _>>().map_err(|error| shown(&error, folder.path()))?;
    let rows = batches.iter().map(|batch| if let Value::Dense(ids) = &batch[0] { ids.len() } else { 0 });
    Ok((rows.sum(), elements.skipped().records))
}

#[test]
fn damage_names_the_file_and_the_offset() {
    let errors = [
        read("records", "part-1.tfrecord", |bytes| bytes[120] ^= 1, false),
        read("records", "part-1.tfrecord", |bytes| bytes[0] ^= 1, false),
        read("records", "part-1.tfrecord", |bytes| bytes.truncate(130), false),
        read("compressed_records", "part-2.gz", |bytes| bytes.truncate(150), false),
        read("compressed_records", "part-2.gz", |bytes| *bytes.iter_mut().nth_back(5).unwrap() ^= 1, false),
    ];
    insta::assert_snapshot!(errors.map(Result::unwrap_err).join("\n\n"));
}

#[test]
fn skipping_loses_and_counts_only_the_damaged_record() {
    let size = fs::metadata(testdata().join("files/part-1.tfrecord")).unwrap().len() as usize;
    for at in (0..size).step_by(7) {
        assert_eq!(
            read("records", "part-1.tfrecord", |bytes| bytes[at] ^= 0x10, true),
            Ok((13, 1)),
            "a change at {at}"
        );
        assert_eq!(
            read("records", "part-1.tfrecord", |bytes| _ = bytes.remove(at), true),
            Ok((13, 1)),
            "a loss at {at}"
        );
    }
}

#[test]
fn the_content_tells_the_compression() {
    for other in ["part-0.gz", "part-0.zz"] {
        let replace = |bytes: &mut Vec<u8>| *bytes = fs::read(testdata().join("files").join(other)).unwrap();
        assert_eq!(read("records", "part-0.tfrecord", replace, false), Ok((14, 0)));
    }
    assert_eq!(
        read("compressed_records", "part-0.gz", |bytes| bytes.truncate(bytes.len() - 8), false),
        Ok((28, 0))
    );
    assert_eq!(
        read("compressed_records", "part-0.gz", |bytes| bytes.extend(bytes.clone()), false),
        Ok((33, 0))
    );
    assert_eq!(read("compressed_records", "part-0.gz", Vec::clear, false), Ok((23, 0)));
}
