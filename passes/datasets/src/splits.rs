use regraft_pass::prelude::*;

/// Drops the bookkeeping that `tf.strings.split` does for a single string.
///
/// Python splits a batch of one, counts the pieces of each row, sums the counts up, and cuts the first row out: some
/// twenty ops for each line of a text pipeline. This pass makes the count the number of pieces, after which
/// `simplify` sees that the row is all of them.
#[derive(Deserialize, Describe)]
struct SimplifySplits;

inventory::submit! { PassInfo::rewrite::<SimplifySplits>("simplify-splits") }

impl Rewrite for SimplifySplits {
    type Root = AnyNode;
    const OPS: &'static [&'static str] = &["Cumsum"];
    const NEEDS_SHAPES: bool = true;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (graph, sum) = (patch.graph(), patch.root_node());
        let Some((counts, split)) = sum.operands.first().and_then(|&counts| row_lengths(graph, counts))
        else {
            return Ok(());
        };
        let strings = graph[split].operands[0];
        // A split takes only a vector, so what is packed must be a scalar.
        let is_packed = made_by(graph, strings, &["Pack"]).is_some_and(|pack| pack.operands.len() == 1);
        (is_packed || graph.ty(strings).shape.to_known() == Some(vec![1]))
            .or_skip("more than one string may be split")?;
        (!is_set(sum, "exclusive") && !is_set(counts, "binary_output"))
            .or_skip("it does not give the ends of the rows")?;
        let out_type = sum.results[0].dtype;
        matches!(out_type, DType::I32 | DType::I64).or_skip("the counts are no sizes")?;
        let count = patch.add(Node::new("Shape", [split.result(1)]).with_attr("out_type", out_type));
        patch.replace_with_value(count.result(0))
    }
}

fn is_set(node: &Node, flag: &str) -> bool {
    ops::attr(node, flag) == Some(&Attr::Bool(true))
}

/// The node that gives a value, if it has one of these ops.
fn made_by<'a>(graph: &'a Graph, value: Value, ops: &[&str]) -> Option<&'a Node> {
    Some(&graph[value.node]).filter(|node| ops.contains(&node.op.as_str()) && !graph.is_fed(value))
}

/// The value whose numbers these are, in whatever shape or width.
fn source(graph: &Graph, mut value: Value) -> Value {
    while let Some(node) = made_by(graph, value, &["Cast", "Reshape", "Identity"])
        && let Some(&inner) =
            node.operands.first().filter(|_| matches!(graph.ty(value).dtype, DType::I32 | DType::I64))
    {
        value = inner;
    }
    value
}

/// `x`, if the value is `x[0]` of a vector or `x[:, 0]` of a matrix.
fn first_column(graph: &Graph, value: Value) -> Option<Value> {
    let slice = made_by(graph, source(graph, value), &["StridedSlice"])?;
    let [x, begin, _, strides] = slice.operands[..] else { return None };
    let (rank, numbers) = (graph.ty(x).shape.rank().filter(|rank| (1..=2).contains(rank))?, |value| {
        graph.constant(value)?.to_i64s().ok()
    });
    let mask = |name| ops::attr(slice, name).and_then(Attr::to::<i64>);
    let (last, whole) = (1 << (rank - 1), (1 << (rank - 1)) - 1);
    let picks = [
        mask("shrink_axis_mask")?,
        mask("end_mask")? & whole,
        mask("ellipsis_mask")?,
        mask("new_axis_mask")?,
    ] == [last, whole, 0, 0];
    (picks && numbers(begin)? == vec![0; rank] && numbers(strides)? == vec![1; rank]).then_some(x)
}

/// The count and the split, if the value is the number of pieces in each of a split's rows.
fn row_lengths(graph: &Graph, value: Value) -> Option<(&Node, NodeId)> {
    let count = made_by(graph, value, &["Bincount", "DenseBincount"])?;
    let [ids, bins, weights] = count.operands[..] else { return None };
    let indices = first_column(graph, ids)
        .filter(|indices| indices.port == 0 && graph.ty(ids).shape.rank() == Some(1))?;
    made_by(graph, indices, &["StringSplit", "StringSplitV2"]).filter(|split| !split.operands.is_empty())?;
    // Python bounds the number of bins by that of the rows, from both sides.
    let is_rows = |&value: &Value| first_column(graph, value) == Some(indices.node.result(2));
    let beside_rows = |value: Value, op: &str| match made_by(graph, value, &[op])?.operands[..] {
        [rows, other] | [other, rows] if is_rows(&rows) => Some(other),
        _ => None,
    };
    beside_rows(beside_rows(bins, "Minimum")?, "Maximum")?;
    graph.constant(weights).is_some_and(Tensor::is_empty).then_some((count, indices.node))
}
