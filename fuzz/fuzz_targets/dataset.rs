//! Stored datasets with their TFRecords, which are also read, and saved steps, which may name any file and are not.
#![no_main]

use regraft::Backend;
use regraft::data::{Pipeline, RunOptions, Stored};
use regraft_fuzz::{Folder, shown};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = Folder::unpack(input);
    if folder.entry.is_file() {
        shown(Pipeline::open(&folder.entry).and_then(|steps| steps.to_bytes().map(|_| steps.describe())));
        return;
    }
    let Some(stored) = shown(Stored::open(&folder.entry)) else { return };
    let mut options = RunOptions::default();
    (options.execution.backend, options.execution.threads) = (Backend::Interp, Some(1));
    options.skip_damaged = input.len() % 2 == 0;
    for split in stored.splits().iter().take(2) {
        let elements = stored.pipeline(Some(&split.name)).and_then(|steps| steps.start(&options)?.elements());
        shown(elements).into_iter().flatten().take(20).for_each(|element| _ = shown(element));
    }
});
