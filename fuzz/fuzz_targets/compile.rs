//! From a GraphDef through passes to a run.
#![no_main]

use arbitrary::Unstructured;
use regraft_formats::parts;
use regraft_fuzz::{graphs, optimized, run, shown};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut u = Unstructured::new(input);
    let target = *u.choose(&[None, Some("tf-1.3"), Some("tf-1.15")]).unwrap();
    let Ok((made, feeds)) = graphs::arbitrary(&mut u) else { return };
    let Some(mut module) =
        shown(parts::export_graph(&made).and_then(|file| parts::import_graph(&file.into())))
    else {
        return;
    };
    module.main.set_interface(made.main.interface().clone());
    // Most graphs are faulty, and passes take most of the time.
    if run(&module, &feeds).is_none() && !input.len().is_multiple_of(4) {
        shown(regraft_ops::infer_types(&mut module));
    } else if let Some(module) = optimized(module, "inference", target) {
        run(&module, &feeds);
    }
});
