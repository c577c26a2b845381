//! GraphDefs, MetaGraphs and SavedModels, in binary, text and JSON: read, typed, cleaned up and written.
#![no_main]

use regraft_fuzz::{Folder, optimized, shown};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let folder = Folder::unpack(input);
    let Some(mut module) = shown(regraft::load(&folder.entry, &Default::default())) else { return };
    let name = ["out.pb", "out.pbtxt", "out.json", "out.rg", "out.meta", "out"][input.len() % 6];
    shown(regraft::save(&module, folder.path().join(name)));
    shown(regraft_ops::infer_types(&mut module));
    optimized(module, "inference", None);
});
