//! Parsing `SequenceExample` records, which have a context like an `Example` and lists of features.

use regraft_ir::Node;
use regraft_tensor::{Bytes, DType, Shape, Tensor};

use super::column::{
    Column, Layout, check_batch, columns, dense_layouts, listed_keys, parse, ragged_columns, separate_keys,
    sparse_columns,
};
use super::example::{FEATURES, batch_shape, counted, features, sparse_shapes};
use super::extended;
use crate::families::checked::{Results, natural, ranked, setting};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "ParseSequenceExample" => OpSpec::computed(parse_batch).shapes(shapes);
    "ParseSequenceExampleV2" => OpSpec::computed(parse_any).shapes(shapes);
    "ParseSingleSequenceExample" => OpSpec::computed(parse_single).shapes(shapes);
}

/// The field of a record that maps keys to lists of features.
const FEATURE_LISTS: u8 = 2;

/// The keys of the context, or of the lists. Only the newest op has ragged ones.
struct Keys {
    sparse: Vec<Bytes>,
    dense: Vec<Bytes>,
    ragged: Option<Vec<Bytes>>,
}

impl Keys {
    /// The sparse, the dense and the ragged columns. `prefix` starts the names of their attributes.
    fn columns(
        self,
        node: &Node,
        prefix: &str,
        dense_types: &str,
        defaults: &[Tensor],
    ) -> Lowered<Vec<Vec<Column>>> {
        let layouts = dense_layouts(node, &format!("{prefix}dense_shapes"), defaults)?;
        let are_fixed = layouts.iter().all(|layout| matches!(layout, Layout::Fixed { .. }));
        ensure!(are_fixed, "`{prefix}dense_shapes` must be fully known");
        let sparse = sparse_columns(node, self.sparse, &format!("{prefix}sparse_types"))?;
        Ok(vec![
            counted(node, &format!("N{prefix}sparse"), sparse)?,
            columns(node, self.dense, dense_types, layouts)?,
            self.ragged.map_or(Ok(Vec::new()), |keys| ragged_columns(node, keys, prefix))?,
        ])
    }
}

fn parse_both(
    node: &Node,
    serialized: &Tensor,
    [context, lists]: [Keys; 2],
    defaults: &[Tensor],
    optional: &[Bytes],
) -> Results {
    let mut results =
        parse(node, serialized, FEATURES, context.columns(node, "context_", "Tcontext_dense", defaults)?)?;
    let no_defaults = vec![Tensor::zeros(DType::F32, &[0])?; lists.dense.len()];
    let mut groups = lists.columns(node, "feature_list_", "feature_list_dense_types", &no_defaults)?;
    groups[1] = counted(node, "Nfeature_list_dense", std::mem::take(&mut groups[1]))?;
    let as_list = |mut column: Column| {
        column.may_be_missing |= optional.contains(column.key());
        column.into_list()
    };
    let groups = groups.into_iter().map(|group| group.into_iter().map(as_list).collect());
    results.extend(parse(node, serialized, FEATURE_LISTS, groups.collect())?);
    Ok(results)
}

fn parse_batch(node: &Node, operands: &[Tensor]) -> Results {
    check_batch(ranked(&operands[0], 1, "serialized")?, &operands[1])?;
    let keys = |prefix: &str| -> Lowered<Keys> {
        let listed = |kind: &str| setting(node, &format!("{prefix}_{kind}_keys"));
        Ok(Keys { sparse: listed("sparse")?, dense: listed("dense")?, ragged: None })
    };
    let optional: Vec<Bytes> = setting(node, "feature_list_dense_missing_assumed_empty")?;
    parse_both(node, &operands[0], [keys("context")?, keys("feature_list")?], &operands[2..], &optional)
}

fn parse_any(node: &Node, operands: &[Tensor]) -> Results {
    check_batch(&operands[0], &operands[1])?;
    let keys = |first: usize| -> Lowered<Keys> {
        let listed = |at: usize| listed_keys(&operands[first + at]);
        Ok(Keys { sparse: listed(0)?, dense: listed(1)?, ragged: Some(listed(2)?) })
    };
    let (lists, flags) = (keys(5)?, operands[8].values::<bool>()?);
    ensure!(
        flags.len() == lists.dense.len(),
        "each dense list needs a flag that says whether it may be missing"
    );
    let optional =
        lists.dense.iter().zip(flags.iter()).filter(|&(_, &flag)| flag).map(|(key, _)| key.clone());
    let optional: Vec<_> = optional.collect();
    parse_both(node, &operands[0], [keys(2)?, lists], &operands[9..], &optional)
}

fn parse_single(node: &Node, operands: &[Tensor]) -> Results {
    let mut rest = &operands[2..operands.len() - 1];
    let mut keys = |prefix: &str| -> Lowered<Keys> {
        let mut next = |name: String| {
            let keys;
            (keys, rest) = rest.split_at(natural(setting(node, &name)?, &name)?);
            separate_keys(keys)
        };
        Ok(Keys {
            sparse: next(format!("N{prefix}_sparse"))?,
            dense: next(format!("N{prefix}_dense"))?,
            ragged: None,
        })
    };
    let keys = [keys("context")?, keys("feature_list")?];
    let (serialized, lengths) = (ranked(&operands[0], 0, "serialized")?, keys[1].dense.len());
    let mut results = parse_both(node, serialized, keys, rest, &listed_keys(&operands[1])?)?;
    // This op does not give the lengths of its dense lists.
    results.truncate(results.len() - lengths);
    Ok(results)
}

fn shapes(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let (batch, vectors) = (batch_shape(cx), |count| vec![Shape::of_rank(1); count]);
    let mut shapes: Vec<_> = sparse_shapes(&batch, 1, features(cx, "context_sparse_types")?).collect();
    shapes.extend(
        cx.attr::<Vec<&Shape>>("context_dense_shapes")?.iter().map(|shape| extended(&batch, shape.dims())),
    );
    let (ragged, outer_splits) =
        (features(cx, "context_ragged_value_types")?, batch.rank().map_or(Shape::UNKNOWN, Shape::of_rank));
    shapes.extend([vectors(ragged), vec![outer_splits.clone(); ragged]].concat());
    shapes.extend(sparse_shapes(&batch, 2, features(cx, "feature_list_sparse_types")?));
    let (steps, dense) =
        (extended(&batch, Some(&[None])), cx.attr::<Vec<&Shape>>("feature_list_dense_shapes")?);
    shapes.extend(dense.iter().map(|shape| extended(&steps, shape.dims())));
    shapes.extend(vec![batch; dense.len()]);
    let ragged = features(cx, "feature_list_ragged_value_types")?;
    shapes.extend([vectors(ragged), vec![outer_splits; ragged], vectors(ragged)].concat());
    Ok(shapes)
}
