//! Parsing `Example` records.

use regraft_ir::Node;
use regraft_tensor::{Bytes, DType, Shape, Tensor};

use super::column::{
    Column, check_batch, columns, dense_layouts, listed_keys, parse, ragged_columns, separate_keys,
    sparse_columns,
};
use super::extended;
use crate::families::checked::{Results, natural, ranked, setting};
use crate::families::sparse::part_shapes;
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "ParseExample" => OpSpec::computed(parse_batch).shapes(shapes);
    "ParseExampleV2" => OpSpec::computed(parse_any).shapes(shapes);
    "ParseSingleExample" => OpSpec::computed(parse_single).shapes(shapes);
}

/// The field of a record that maps keys to features.
pub(super) const FEATURES: u8 = 1;

fn dense_columns(node: &Node, keys: Vec<Bytes>, defaults: &[Tensor]) -> Lowered<Vec<Column>> {
    columns(node, keys, "Tdense", dense_layouts(node, "dense_shapes", defaults)?)
}

/// Fails unless an attribute counts these columns, as the number of results depends on it.
pub(super) fn counted(node: &Node, name: &str, columns: Vec<Column>) -> Lowered<Vec<Column>> {
    ensure!(setting::<i64>(node, name)? == columns.len() as i64, "`{name}` must be {}", columns.len());
    Ok(columns)
}

fn parse_batch(node: &Node, operands: &[Tensor]) -> Results {
    check_batch(ranked(&operands[0], 1, "serialized")?, &operands[1])?;
    let (sparse, rest) = operands[2..].split_at(natural(setting(node, "Nsparse")?, "Nsparse")?);
    let (dense, defaults) = rest.split_at(natural(setting(node, "Ndense")?, "Ndense")?);
    let sparse = sparse_columns(node, separate_keys(sparse)?, "sparse_types")?;
    parse(node, &operands[0], FEATURES, vec![sparse, dense_columns(node, separate_keys(dense)?, defaults)?])
}

fn parse_any(node: &Node, operands: &[Tensor]) -> Results {
    check_batch(&operands[0], &operands[1])?;
    let groups = vec![
        counted(node, "num_sparse", sparse_columns(node, listed_keys(&operands[2])?, "sparse_types")?)?,
        dense_columns(node, listed_keys(&operands[3])?, &operands[5..])?,
        ragged_columns(node, listed_keys(&operands[4])?, "")?,
    ];
    parse(node, &operands[0], FEATURES, groups)
}

fn parse_single(node: &Node, operands: &[Tensor]) -> Results {
    let sparse =
        counted(node, "num_sparse", sparse_columns(node, setting(node, "sparse_keys")?, "sparse_types")?)?;
    let dense = dense_columns(node, setting(node, "dense_keys")?, &operands[1..])?;
    parse(node, ranked(&operands[0], 0, "serialized")?, FEATURES, vec![sparse, dense])
}

/// The shape of the records in a node that runs.
pub(super) fn batch_shape(cx: &Lowering<'_>) -> Shape {
    match cx.op() {
        op if op.starts_with("ParseSingle") => Shape::scalar(),
        op if op.ends_with("V2") => cx.shape(0),
        _ => Shape::new([cx.shape(0).size(0).cloned()]),
    }
}

/// How many features an attribute lists types for. The older ops lack some such attributes.
pub(super) fn features(cx: &Lowering<'_>, types: &str) -> Lowered<usize> {
    Ok(cx.attr_or(types, Vec::<DType>::new())?.len())
}

/// The shapes of sparse features that have `rank` axes in each record.
pub(super) fn sparse_shapes(
    batch: &Shape,
    rank: usize,
    features: usize,
) -> impl Iterator<Item = Shape> + use<> {
    part_shapes(batch.rank().map(|batch| batch + rank))
        .into_iter()
        .flat_map(move |shape| vec![shape; features])
}

fn shapes(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let batch = batch_shape(cx);
    let mut shapes: Vec<_> = sparse_shapes(&batch, 1, features(cx, "sparse_types")?).collect();
    shapes.extend(cx.attr::<Vec<&Shape>>("dense_shapes")?.iter().map(|shape| extended(&batch, shape.dims())));
    shapes.extend(vec![Shape::of_rank(1); 2 * features(cx, "ragged_value_types")?]);
    Ok(shapes)
}
