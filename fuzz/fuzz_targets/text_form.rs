//! The text form. What is printed must be read back, and any graph that is read goes through passes.
#![no_main]

use regraft::ir::text;
use regraft_fuzz::{Folder, optimized, shown};
use regraft_ops::TensorFlow;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some(module) = shown(text::parse(input, &TensorFlow)) else { return };
    let printed = text::print(&module, &TensorFlow);
    if let Err(error) = text::parse(&printed, &TensorFlow) {
        panic!("what was printed is not read back: {error}");
    }
    let folder = Folder::with_file("model.rg", input.as_bytes());
    if let Some(module) = shown(regraft::load(&folder.entry, &Default::default())) {
        optimized(module, "inference", (input.len() % 2 == 0).then_some("tf-1.3"));
    }
});
