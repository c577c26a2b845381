use regraft_pass::prelude::ops::signature::AttrKind;

use super::*;
use crate::blockers::takes_types;

fn target(spelling: &str) -> Target {
    spelling.parse().unwrap()
}

#[test]
fn spellings_agree_and_keep_minor_versions_apart() {
    for spelling in ["tf-1.3", "1.3", "TF1.3.0", "tensorflow 1.3.1", "v1.3", "1.3.0-rc2", "1.3+gpu+cpu"] {
        assert_eq!(target(spelling), Target::all()[0]);
    }
    assert_eq!(target("1.13.2+GPU"), target("tf-1.13").on(Device::Gpu).unwrap());
    for spelling in ["1.30", "1.2", "1", "1.3.0.0", "", "tf", "1.3+tpu"] {
        assert!(spelling.parse::<Target>().is_err(), "{spelling}");
    }
}

#[test]
fn every_record_parses_whole_and_differs_from_its_base_as_stated() {
    let counts = |spelling| target(spelling).release().signatures().count();
    assert_eq!(["1.3", "1.15", "1.15+gpu", "2.21"].map(counts), [753, 1393, 1400, 1910]);
    assert_eq!(Target::all().len(), 12);
    for release in builtin::releases() {
        assert_eq!(release.signatures().count(), release.ops().count());
    }
}

#[test]
fn a_release_between_two_takes_the_types_that_both_take() {
    for (between, older, newer) in [("1.6", "1.4", "1.8"), ("2.2", "2.0", "2.4")] {
        let [between, older, newer] = [between, older, newer].map(target);
        assert_eq!(between.kernels_from().collect::<Vec<_>>(), [older, newer]);
        for signature in newer.release().signatures() {
            for dtype in [DType::F32, DType::F16, DType::I32, DType::I64] {
                let types = signature.attrs.iter().filter(|def| def.kind == AttrKind::Type && !def.is_list);
                let attrs: Attrs = types.map(|def| (def.name, dtype)).collect();
                let takes = |target| takes_types(target, signature.name, &attrs);
                assert_eq!(takes(between), takes(older) && takes(newer), "{} {dtype}", signature.name);
            }
        }
    }
}

#[test]
fn a_gpu_leaves_only_strings_and_ops_without_kernels_to_the_cpu() {
    let gpu = target("1.3+gpu");
    let verdict = |op, dtype: DType| {
        let attrs: Attrs = [("T", dtype)].into_iter().collect();
        (takes_types(gpu, op, &attrs), gpu.runs_on_gpu(op, &attrs))
    };
    assert_eq!(verdict("MatMul", DType::F32), (true, true));
    assert_eq!(verdict("MatMul", DType::I32), (false, false));
    assert_eq!(verdict("Add", DType::String), (true, false));
    assert_eq!(verdict("MatrixSolve", DType::F32), (true, false));
    assert!(!target("1.3").runs_on_gpu("NoOp", &Attrs::new()));
}

#[test]
fn ops_of_any_one_release_are_tensorflows_own() {
    for release in builtin::releases() {
        assert!(release.ops().all(Target::any_has));
    }
    assert!(!Target::any_has("Mine"));
}

#[test]
fn the_oldest_target_is_found_wherever_its_nodes_lie() {
    let nodes = ["Neg(%x)", "AddV2(%x, %x)", "LeakyRelu(%x)", "Ndtri(%x)", "Inv(%x)"];
    for (first, second) in nodes.iter().flat_map(|first| nodes.iter().map(move |second| (first, second))) {
        let text = format!("graph(%x: f32[2]) {{ %a = {first} %b = {second} fetch %a, %b }}");
        let module = ir::text::parse(&text, &ops::TensorFlow).unwrap();
        let plainly = Target::all().into_iter().find(|&target| crate::blockers(&module, target).is_empty());
        assert_eq!(oldest_target(&module), plainly, "{text}");
    }
}
