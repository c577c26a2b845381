//! Ops that are another op under a newer name, or with operands for its attributes.

use regraft_pass::prelude::*;

use super::table::Trouble;
use super::{Rule, Site, attr, limit, missing};
use crate::has_named_later_result;
use crate::limits::Condition;

pub(super) const RULES: &[Rule] = &[
    missing(&["AddV2"], |site| rename(site, "Add"), "`Add`"),
    missing(&["CheckNumericsV2"], |site| rename(site, "CheckNumerics"), "`CheckNumerics`"),
    missing(&["HostConst"], |site| rename(site, "Const"), "`Const`"),
    missing(&["ParallelDynamicStitch"], |site| rename(site, "DynamicStitch"), "`DynamicStitch`"),
    missing(&["QuantizeAndDequantizeV4"], quantize_and_dequantize_v4, "`V2`"),
    missing(
        &["GuaranteeConst", "EnsureShape", "StopGradient", "PreventGradient"],
        pass_through,
        "`Identity`; a shape is no longer checked",
    ),
    missing(&["Snapshot", "DeepCopy"], copy, "`Identity`").unless("it copies a variable"),
    missing(&["IdentityN"], identity_n, "`Identity`; `Unpack` where a later result is fetched by name")
        .unless("such results differ in type or shape"),
    missing(&["DisableCopyOnRead"], |site| site.give_node(Node::new("NoOp", [])), "`NoOp`"),
    missing(&["Empty"], empty, "zeros"),
    missing(&["MaxPoolV2"], max_pool_v2, "`MaxPool`").unless("its window is not constant"),
    missing(&["InTopKV2"], in_top_k_v2, "`InTopK`").unless("`k` is not constant"),
    missing(&["UniqueV2", "UniqueWithCountsV2"], unique_v2, "the first version")
        .unless("it may compare slices"),
    missing(&["StringSplitV2"], split_at_spaces, "`StringSplit`").unless("it has a separator or a limit"),
    attr(&["Where"], &["T"], where_nonzero, "`Where` of a comparison with 0"),
    limit(
        &["LookupTableImportV2"],
        Trouble::Limit("a constant table", |it| matches!(it, Condition::From(..))),
        |site| site.give_node(Node::new("InitializeTableV2", site.root_node().operands.clone())),
        "`InitializeTableV2`",
    ),
];

/// For an op with the same operands, attributes and meaning.
pub(super) fn rename(site: &mut Site<'_, '_>, other: &str) -> Outcome {
    let (old, root) = (site.root_node(), site.root());
    let takes_it = ops::signature(other).is_some_and(|signature| signature.check_attrs(&old.attrs).is_ok());
    takes_it.or_skip(format!("`{other}` does not take its type"))?;
    site.node_mut(root).op = other.into();
    Ok(())
}

/// A release that lacks `round_mode` computes otherwise, so stating it leads on to arithmetic there.
fn quantize_and_dequantize_v4(site: &mut Site<'_, '_>) -> Outcome {
    let node = site.as_op("QuantizeAndDequantizeV2", site.operands::<3>()?);
    site.give_node(node.with_attr("round_mode", site.word("round_mode")))
}

fn pass_through(site: &mut Site<'_, '_>) -> Outcome {
    site.give_node(Node::new("Identity", site.operands::<1>()?))
}

fn copy(site: &mut Site<'_, '_>) -> Outcome {
    let [input] = site.operands()?;
    (!site.ty(input).is_ref).or_skip("it copies a variable, which `Identity` would not")?;
    pass_through(site)
}

fn identity_n(site: &mut Site<'_, '_>) -> Outcome {
    let input = site.root_node().operands.to_vec();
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

fn empty(site: &mut Site<'_, '_>) -> Outcome {
    let [shape] = site.operands()?;
    let zero = site.number(0.0, site.result_dtype(0));
    give!(site, Fill(shape, zero))
}

fn max_pool_v2(site: &mut Site<'_, '_>) -> Outcome {
    let [input, ksize, strides] = site.operands()?;
    let (ksize, strides) =
        site.known_ints(ksize).zip(site.known_ints(strides)).or_skip("its window is not constant")?;
    site.give_node(site.as_op("MaxPool", [input]).with_attr("ksize", ksize).with_attr("strides", strides))
}

fn in_top_k_v2(site: &mut Site<'_, '_>) -> Outcome {
    let [predictions, targets, k] = site.operands()?;
    let k = site.known_int(k).or_skip("its `k` is not constant")?;
    give!(site, InTopK(predictions, targets; k = k))
}

fn unique_v2(site: &mut Site<'_, '_>) -> Outcome {
    let [x, axis] = site.operands()?;
    let is_vector = site.rank(x).is_ok_and(|rank| rank == 1) && matches!(site.known_int(axis), Some(-1 | 0));
    (is_vector || site.known_size(axis, 0) == Some(0)).or_skip("it may compare slices, and not elements")?;
    site.give_node(site.as_op(site.op().trim_end_matches("V2"), [x]))
}

/// With a separator, the new op keeps empty pieces, even of an empty string. The old one cannot.
fn split_at_spaces(site: &mut Site<'_, '_>) -> Outcome {
    let [input, separator] = site.operands()?;
    let separator =
        site.constant_value(separator).filter(|text| text.rank() == 0).and_then(|text| text.strings().ok());
    let is_plain = separator.is_some_and(|text| text[0].is_empty()) && site.attr::<i64>("maxsplit")? <= 0;
    is_plain.or_skip("the old op can only stand in for a split at all white space")?;
    let spaces = site.text(b" \t\n\x0b\x0c\r")?;
    site.give_node(Node::new("StringSplit", [input, spaces]))
}

fn where_nonzero(site: &mut Site<'_, '_>) -> Outcome {
    let [x] = site.operands()?;
    give!(site, Where(NotEqual(x, 0.0)))
}
