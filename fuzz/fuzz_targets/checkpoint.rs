//! V1 and V2 checkpoints.
#![no_main]

use regraft_formats::Checkpoint;
use regraft_fuzz::{Folder, shown};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = Folder::unpack(input);
    let Some(checkpoint) = shown(Checkpoint::open(&folder.entry)) else { return };
    for key in checkpoint.keys() {
        shown(checkpoint.describe(key));
        shown(checkpoint.check(key));
        shown(checkpoint.read(key));
    }
});
