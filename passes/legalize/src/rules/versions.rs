//! Ops that are another op under a newer or an older name.

use regraft_pass::prelude::*;

use super::Site;
use crate::has_named_later_result;

/// Pairs with the same operands, attributes and meaning.
const SAME_AS: &[(&str, &str)] = &[
    ("AddV2", "Add"),
    ("BatchCholesky", "Cholesky"),
    ("BatchMatrixBandPart", "MatrixBandPart"),
    ("BatchMatrixDeterminant", "MatrixDeterminant"),
    ("BatchMatrixDiag", "MatrixDiag"),
    ("BatchMatrixDiagPart", "MatrixDiagPart"),
    ("BatchMatrixInverse", "MatrixInverse"),
    ("BatchMatrixSetDiag", "MatrixSetDiag"),
    ("BatchMatrixSolve", "MatrixSolve"),
    ("BatchMatrixTriangularSolve", "MatrixTriangularSolve"),
    ("GuaranteeConst", "Identity"),
    ("Inv", "Reciprocal"),
    ("ParallelDynamicStitch", "DynamicStitch"),
    ("PlaceholderV2", "Placeholder"),
];

pub(super) fn has_other_name(op: &str) -> bool {
    SAME_AS.iter().any(|&(name, _)| name == op)
}

pub(super) fn rename(site: &mut Site<'_, '_>) -> Outcome {
    let (old, root) = (site.root_node(), site.root());
    let &(_, other) = SAME_AS.iter().find(|&&(name, _)| name == old.op).or_skip("it has no other name")?;
    let takes_it = ops::signature(other).is_some_and(|signature| signature.check_attrs(&old.attrs).is_ok());
    takes_it.or_skip(format!("`{other}` does not take its type"))?;
    site.node_mut(root).op = other.into();
    Ok(())
}

/// `Snapshot` and `EnsureShape` give their operand's value.
pub(super) fn pass_through(site: &mut Site<'_, '_>) -> Outcome {
    let &input = site.root_node().operands.first().or_skip("the node is malformed")?;
    if site.root_node().op == "Snapshot" && site.ty(input).is_ref {
        return skip("it copies a variable, which `Identity` would not");
    }
    site.replace_with(ops::Identity { input })
}

pub(super) fn identity_n(site: &mut Site<'_, '_>) -> Outcome {
    let ops::IdentityN { input } = site.view()?;
    let root = site.root();
    if has_named_later_result(site) {
        return carry_names(site, &input);
    }
    // Whatever waits for the node waits for every operand, and one dead operand makes every result dead.
    let mut copies: Vec<_> = input.into_iter().map(|input| site.build(ops::Identity { input })).collect();
    if copies.len() > 1 {
        let all = site
            .add(Node { controls: copies.iter().map(|copy| copy.node).collect(), ..Node::new("NoOp", []) });
        for (port, copy) in copies.iter_mut().enumerate() {
            if port == 0 || site.graph().is_used(root.result(port)) {
                *copy = site.build(ops::Identity { input: *copy });
                site.node_mut(copy.node).controls.push(all);
            }
        }
    }
    site.replace(copies);
    Ok(())
}

/// An `Unpack` can carry the names of several results, if those are alike.
fn carry_names(site: &mut Site<'_, '_>, inputs: &[Value]) -> Outcome {
    let (graph, root) = (site.graph(), site.root());
    let fetched = graph.interface().outputs.iter().map(|port| port.value).filter(|value| value.node == root);
    let named: Vec<_> = fetched.map(|value| inputs[value.port as usize]).collect();
    let is_fed = (0..inputs.len()).any(|port| graph.is_fed(root.result(port)));
    let are_alike = |&a: &Value| {
        let ours = graph.ty(a);
        let is_alike = |&b: &Value| {
            let theirs = graph.ty(b);
            a == b
                || ours.dtype == theirs.dtype && ours.shape == theirs.shape && ours.shape.to_sizes().is_some()
        };
        !is_fed && !ours.dtype.is_handle() && named.iter().all(is_alike)
    };
    let filler = named.first().copied().filter(are_alike);
    let filler = filler.or_skip(
        "callers name results of different types or shapes, and no older op could carry those names",
    )?;

    site.order_by_hand();
    let copies: Vec<_> = inputs.iter().map(|&input| site.build(ops::Identity { input })).collect();
    let controls = copies.iter().map(|copy| copy.node).chain(graph[root].controls.iter().copied()).collect();
    let all = site.add(Node { controls, ..Node::new("NoOp", []) });
    for edge in graph.uses(root) {
        if let (Edge::Operand(index), Some(value)) = (edge.edge, graph.used_value(edge)) {
            let copy = site.build(ops::Identity { input: copies[value.port as usize] });
            site.node_mut(copy.node).controls.push(all);
            site.node_mut(edge.user).operands[index as usize] = copy;
        }
    }
    let stacked = inputs.iter().map(|input| if named.contains(input) { *input } else { filler });
    let stack = site.add(Node { controls: [all].into_iter().collect(), ..Node::new("Pack", stacked) });
    let ty = Type { is_ref: false, ..graph.ty(filler).clone() };
    let unpack =
        Node::new("Unpack", [stack.result(0)]).with_attr("T", ty.dtype).with_attr("num", inputs.len() as i64);
    let unpack = unpack.named(graph[root].name.clone()).with_results(vec![ty; inputs.len()]);
    *site.node_mut(root) = Node { device: graph[root].device.clone(), ..unpack };
    Ok(())
}

/// `DisableCopyOnRead` only tunes a variable's memory use.
pub(super) fn no_op(site: &mut Site<'_, '_>) -> Outcome {
    site.replace_with_node(Node::new("NoOp", []));
    Ok(())
}

/// Importing into a constant table is initializing it.
pub(super) fn initialize_table(site: &mut Site<'_, '_>) -> Outcome {
    let operands = site.root_node().operands.clone();
    site.replace_with_node(Node::new("InitializeTableV2", operands));
    Ok(())
}

pub(super) fn batch_mat_mul_v3(site: &mut Site<'_, '_>) -> Outcome {
    let ops::BatchMatMulV3 { x, y, to, adj_x, adj_y, .. } = site.view()?;
    let (x, y) = (site.cast(x, to), site.cast(y, to));
    site.replace_with(ops::BatchMatMulV2 { adj_x, adj_y, ..ops::BatchMatMulV2::new(x, y) })
}

pub(super) fn max_pool_v2(site: &mut Site<'_, '_>) -> Outcome {
    let &[input, ksize, strides] = &site.root_node().operands[..] else {
        return skip("the node is malformed");
    };
    let (ksize, strides) =
        site.known_ints(ksize).zip(site.known_ints(strides)).or_skip("its window is not constant")?;
    let pool = Node { op: "MaxPool".into(), operands: [input].into_iter().collect(), ..site.copy() };
    site.replace_with_node(pool.with_attr("ksize", ksize).with_attr("strides", strides));
    Ok(())
}
