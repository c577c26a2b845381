//! Holds the generated kernels to what real TensorFlow did with each op.

use regraft_codegen::Target;
use regraft_codegen::cpu::{Cpu, Isa};
use regraft_codegen::gpu::Gpu;
use regraft_ir::{Graph, Interface, Module, NodeId, Port, Value};
use regraft_prim::{Builder, Folding};
use regraft_runtime::{Backend, Session};
use regraft_tensor::{DType, Shape};
use regraft_testkit::recorded::{Case, cases};

use crate::{on_threads, without_fallback};

/// Cases that share one run of the C compiler.
const BATCH: usize = 400;

/// Whether the case lowers to primitives that all have kernels, and are valid for its operands.
fn has_kernels(case: &Case, backend: Backend, symbolic: bool) -> bool {
    let target = match backend {
        Backend::Gpu => Target::Gpu(Gpu::WEBGPU),
        _ => Target::Cpu(Cpu { isa: Isa::Generic, l2_bytes: 1 << 20 }),
    };
    let (mut builder, mut symbols) = (Builder::new(Folding::Compact), 0);
    let operands = case.operands.iter().map(|operand| match operand.is_constant {
        true => builder.constant(operand.value.clone()),
        false => {
            let dims: Vec<_> = operand.value.dims().iter().map(|&dim| (!symbolic).then_some(dim)).collect();
            builder.parameter_with_symbols(operand.value.dtype(), &dims, &mut symbols)
        }
    });
    let operands: Vec<_> = operands.collect();
    regraft_ops::lower(&case.node, &operands, &mut builder).is_ok_and(|results| {
        let program = builder.finish(&results);
        target.plan(&program).is_ok() && program.bind(&case.inputs()).is_ok()
    })
}

fn side_by_side(modules: Vec<Module>) -> Module {
    let (mut nodes, mut interface) = (Vec::new(), Interface::default());
    for (index, module) in modules.iter().enumerate() {
        let base = nodes.len();
        let moved = |value: &Value| Value { node: NodeId::new(base + value.node.index()), ..*value };
        for (_, node) in module.main.nodes() {
            let operands = node.operands.iter().map(moved).collect();
            nodes.push(regraft_ir::Node { operands, ..node.clone() }.named(format!("{index}/{}", node.name)));
        }
        let port = |port: &Port| Port { key: port.key.clone(), value: moved(&port.value) };
        interface.inputs.extend(module.main.interface().inputs.iter().map(port));
        interface.outputs.extend(module.main.interface().outputs.iter().map(port));
    }
    let mut main = Graph::from_nodes(nodes).unwrap();
    main.set_interface(interface);
    modules[0].with_main(main)
}

/// Returns how many cases ran as kernels.
fn run_accepted(cases: Vec<Case>, backend: Backend, symbolic: bool, every: usize) -> usize {
    let native =
        cases.into_iter().filter(|case| case.expected.is_ok() && has_kernels(case, backend, symbolic));
    let native: Vec<_> = native.step_by(every).collect();
    let mut problems = Vec::new();
    for batch in native.chunks(BATCH) {
        let open = |case: &Case| {
            case.module_with(|_, operand| {
                (!operand.is_constant).then(|| Shape::of_rank(operand.value.rank()))
            })
        };
        let module = side_by_side(batch.iter().map(if symbolic { open } else { Case::module }).collect());
        let session = Session::new(module, without_fallback(backend)).unwrap();
        let mut results =
            session.run(&batch.iter().flat_map(Case::inputs).collect::<Vec<_>>()).unwrap().into_iter();
        for case in batch {
            problems.extend(
                case.check(Ok::<_, String>(results.by_ref().take(case.node.results.len()).collect())).err(),
            );
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    native.len()
}

#[test]
fn kernels_for_known_sizes_give_tensorflows_results() {
    assert!(run_accepted(cases(), Backend::Cpu, false, 1) > 1200);
}

/// These kernels are longer and seldom alike, so a sample keeps the test quick.
#[test]
fn kernels_for_symbolic_sizes_give_tensorflows_results() {
    assert!(run_accepted(cases(), Backend::Cpu, true, 5) > 200);
}

#[test]
fn the_other_cases_fall_back_or_are_rejected() {
    let others =
        cases().into_iter().filter(|case| case.expected.is_err() || !has_kernels(case, Backend::Cpu, false));
    let outcome = |case: &Case| Session::new(case.module(), on_threads(1))?.run(&case.inputs());
    let problems: Vec<_> = others.filter_map(|case| case.check(outcome(&case)).err()).collect();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

/// The families of math, reduction, layout and network ops.
const ON_EVERY_GPU: [&str; 21] = [
    "activation",
    "binary",
    "blocks",
    "cast",
    "conv",
    "diagonal",
    "fused",
    "gather",
    "layout",
    "logic",
    "loss",
    "matmul",
    "norm",
    "patches",
    "pool",
    "recurrent",
    "reduce",
    "reorder",
    "shape",
    "slice",
    "unary",
];

fn is_common(case: &Case) -> bool {
    let tensors = case.operands.iter().map(|operand| &operand.value).chain(case.expected.iter().flatten());
    ON_EVERY_GPU.contains(&case.family.as_str())
        && tensors
            .map(|tensor| tensor.dtype())
            .all(|dtype| matches!(dtype, DType::F32 | DType::I32 | DType::Bool))
}

#[test]
fn common_ops_have_gpu_kernels() {
    let common = cases().into_iter().filter(|case| case.expected.is_ok() && is_common(case));
    let lacking = common.filter(|case| !has_kernels(case, Backend::Gpu, false));
    let lacking: Vec<_> =
        lacking.map(|case| format!("{}:{} {}", case.family, case.line, case.node.op)).collect();
    assert!(lacking.is_empty(), "{}", lacking.join("\n"));
}

#[cfg(feature = "gpu")]
mod on_a_gpu {
    use super::*;

    fn is_skipped() -> bool {
        crate::adapter::is_skipped(!regraft_runtime::Adapter::all().unwrap().is_empty())
    }

    #[test]
    fn common_ops_give_tensorflows_results() {
        assert!(
            is_skipped()
                || run_accepted(cases().into_iter().filter(is_common).collect(), Backend::Gpu, false, 1)
                    > 900
        );
    }

    #[test]
    fn other_ops_and_types_give_tensorflows_results() {
        let others = || cases().into_iter().filter(|case| !is_common(case)).collect();
        assert!(is_skipped() || run_accepted(others(), Backend::Gpu, false, 1) > 300);
    }

    #[test]
    fn kernels_for_symbolic_sizes_give_tensorflows_results() {
        assert!(is_skipped() || run_accepted(cases(), Backend::Gpu, true, 7) > 150);
    }
}
