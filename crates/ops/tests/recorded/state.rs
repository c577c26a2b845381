//! Which of the interpreter's kernels the graphs of testdata/state run. The crate's unit tests run them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use regraft_ir::text;
use regraft_ops::{TensorFlow, interpreted_ops};

/// The ops in the graphs that TensorFlow accepted, each with the family that uses it most.
pub(crate) fn families_by_op() -> BTreeMap<&'static str, String> {
    let (ops, mut uses) = (interpreted_ops(), BTreeMap::<_, usize>::new());
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../testdata/state")).unwrap() {
        let path = entry.unwrap().path();
        let Some(family) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".txt")) else {
            continue;
        };
        for case in fs::read_to_string(&path).unwrap().split("\n\n") {
            let graph = text::parse(case, &TensorFlow).unwrap().main;
            for (_, node) in graph.nodes().filter(|_| graph.find("rejected").is_none()) {
                if let Ok(at) = ops.binary_search(&node.op.as_str()) {
                    *uses.entry((ops[at], family.to_owned())).or_default() += 1;
                }
            }
        }
    }
    let mut uses = Vec::from_iter(uses);
    uses.sort_by_key(|&(_, count)| count);
    // Of an op's families, the last one stays.
    uses.into_iter().map(|(pair, _)| pair).collect()
}

#[test]
fn every_kernel_of_the_interpreter_has_a_recorded_result() {
    let recorded = families_by_op();
    let missing: Vec<_> = interpreted_ops().into_iter().filter(|op| !recorded.contains_key(op)).collect();
    assert!(missing.is_empty(), "no case in crates/xtask/scripts/state_cases runs {missing:?}");
}
