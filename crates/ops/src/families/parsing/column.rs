//! Gathers each wanted feature from a batch of records, and lays it out as a dense, sparse or ragged tensor.

use regraft_ir::Node;
use regraft_tensor::{Bytes, DType, Shape, Tensor};
use rustc_hash::FxHashMap;

use super::wire::{Values, entries, feature_type, repeated};
use crate::families::checked::{Results, count, index_vector, one_string, quoted, ranked, setting};
use crate::families::sparse::{Canvas, parts};
use crate::lowering::ensure;
use crate::{LowerError, Lowered};

pub(super) enum Layout {
    /// Each row has these sizes. An empty default means that the feature is required.
    Fixed {
        dims: Vec<usize>,
        default: Tensor,
    },
    /// Each row has any number of blocks of these sizes.
    Padded {
        block: Vec<usize>,
        padding: Tensor,
    },
    Sparse,
    /// With the type of the splits.
    Ragged(DType),
}

impl Layout {
    pub(super) fn dense(shape: &Shape, default: &Tensor) -> Lowered<Layout> {
        let default = default.clone();
        if let Some(dims) = shape.to_known() {
            let fits = default.is_empty() || default.dims() == dims;
            ensure!(
                fits,
                "a default of the shape {} does not fit a feature of the shape {shape}",
                default.shape()
            );
            return count(&dims).map(|_| Layout::Fixed { dims, default });
        }
        let block = shape.dims().and_then(|dims| Shape::new(dims[1..].to_vec()).to_known());
        let block = block
            .ok_or_else(|| LowerError::invalid(format!("only the first size of {shape} may be unknown")))?;
        ensure!(
            default.len() == 1,
            "the default of a feature of the shape {shape} must be one padding value"
        );
        count(&block).map(|_| Layout::Padded { block, padding: default })
    }
}

/// One feature. It has a row for each record or, in a feature list, for each step.
pub(super) struct Column {
    key: Bytes,
    layout: Layout,
    values: Values,
    /// Where each row starts among the values, and the last one ends.
    rows: Vec<usize>,
    /// In a feature list, the same for each record among the rows.
    records: Option<Vec<usize>>,
    /// Whether a feature list that is missing counts as empty.
    pub(super) may_be_missing: bool,
}

fn lengths(splits: &[usize]) -> impl Iterator<Item = usize> {
    splits.windows(2).map(|pair| pair[1] - pair[0])
}

fn longest(splits: &[usize]) -> usize {
    lengths(splits).max().unwrap_or(0)
}

/// For each item, its row and its place in that row.
fn places(splits: &[usize]) -> impl Iterator<Item = (usize, usize)> {
    lengths(splits).enumerate().flat_map(|(row, length)| (0..length).map(move |at| (row, at)))
}

impl Column {
    pub(super) fn key(&self) -> &Bytes {
        &self.key
    }

    pub(super) fn into_list(self) -> Column {
        Column { records: Some(vec![0]), ..self }
    }

    /// Adds a row. An empty `feature` is a missing one.
    fn push_row(&mut self, record: &Bytes, feature: &[u8]) -> Result<(), String> {
        let (before, expected) = (self.values.len(), self.values.dtype);
        match (feature_type(feature), &self.layout) {
            (Some(found), _) if found != expected => return Err(format!("holds {found}, not {expected}")),
            (Some(_), _) => self.values.read(record, feature).ok_or("is malformed")?,
            (None, _) if !feature.is_empty() => return Err("is malformed".into()),
            (None, Layout::Fixed { default, .. }) if self.records.is_none() => {
                if default.is_empty() {
                    return Err("is missing, and has no default".into());
                }
                self.values
                    .append(default)
                    .map_err(|_| "has a default that is too large or of another type")?;
            }
            (None, _) => {}
        }
        let found = self.values.len() - before;
        match &self.layout {
            Layout::Fixed { dims, .. } if found != dims.iter().product::<usize>() => {
                return Err(format!("has {found} values, which do not make the shape {dims:?}"));
            }
            Layout::Padded { block, .. } if !found.is_multiple_of(block.iter().product()) => {
                return Err(format!("has {found} values, which do not make blocks of the shape {block:?}"));
            }
            _ => self.rows.push(self.values.len()),
        }
        Ok(())
    }

    fn push_record(&mut self, record: &Bytes, found: Option<&[u8]>) -> Result<(), String> {
        if self.records.is_none() {
            return self.push_row(record, found.unwrap_or_default());
        }
        if found.is_none() && !self.may_be_missing {
            return Err("is missing; `allow_missing` takes such a list for empty".into());
        }
        let mut problem = None;
        let read = repeated(found.unwrap_or_default(), |feature| {
            self.push_row(record, feature).map_err(|why| problem = Some(why)).ok()
        });
        read.ok_or_else(|| problem.unwrap_or_else(|| "is malformed".into()))?;
        self.records.iter_mut().for_each(|records| records.push(self.rows.len() - 1));
        Ok(())
    }

    /// The tensors that stand for the feature. `batch` is empty for a single record, whose splits have the sizes `unset`.
    fn finish(self, batch: &[usize], unset: &[usize]) -> Results {
        let Column { layout, values, rows, records, .. } = self;
        let values = values.into_vector()?;
        // Rows of `block`, each record's padded to the longest.
        let padded = |splits: &[usize], block: &[usize], padding: &Tensor| {
            let (longest, width) = (longest(splits), count(block)?);
            let dims = [batch, &[longest], block].concat();
            let moves = places(splits).map(|(record, at)| record * longest + at).zip(0..);
            Canvas::tiled(padding, &dims)?.place(&values, width, moves)?.into_tensor(&dims)
        };
        let unbatched = usize::from(batch.is_empty());
        match (layout, records) {
            (Layout::Fixed { dims, .. }, None) => Ok(vec![values.reshape(&[batch, &dims].concat())?]),
            (Layout::Fixed { dims, .. }, Some(records)) => Ok(vec![
                padded(&records, &dims, &Tensor::zeros(values.dtype(), &[])?)?,
                index_vector(DType::I64, lengths(&records))?.reshape(batch)?,
            ]),
            (Layout::Padded { block, padding }, _) => {
                let width = count(&block)?.max(1);
                Ok(vec![padded(&rows.iter().map(|end| end / width).collect::<Vec<_>>(), &block, &padding)?])
            }
            (Layout::Sparse, None) => {
                let indices = places(&rows).flat_map(|(record, at)| [record, at].into_iter().skip(unbatched));
                parts(indices.map(|at| at as i64).collect(), values, &[batch, &[longest(&rows)]].concat())
            }
            (Layout::Sparse, Some(records)) => {
                let indices = places(&records).zip(lengths(&rows)).flat_map(|((record, step), length)| {
                    (0..length).flat_map(move |at| [record, step, at].into_iter().skip(unbatched))
                });
                let dims = [batch, &[longest(&records), longest(&rows)]].concat();
                parts(indices.map(|at| at as i64).collect(), values, &dims)
            }
            (Layout::Ragged(dtype), records) => {
                let mut splits = records.into_iter().chain([rows]).map(|splits| index_vector(dtype, splits));
                // A single record needs no outer splits, and TensorFlow leaves them unset.
                let outer = splits.next().filter(|_| !batch.is_empty());
                let outer = outer.unwrap_or_else(|| Ok(Tensor::zeros(dtype, unset)?));
                [Ok(values), outer].into_iter().chain(splits).collect()
            }
        }
    }
}

/// A column for each key, with the type that an attribute lists for it.
pub(super) fn columns(
    node: &Node,
    keys: Vec<Bytes>,
    types: &str,
    layouts: Vec<Layout>,
) -> Lowered<Vec<Column>> {
    let dtypes: Vec<DType> = setting(node, types)?;
    let agree = keys.len() == dtypes.len() && keys.len() == layouts.len();
    ensure!(agree, "`{types}` has {} types for {} keys", dtypes.len(), keys.len());
    let column = |((key, dtype), layout)| {
        let may_be_missing = !matches!(layout, Layout::Fixed { .. });
        Ok(Column { key, layout, values: Values::new(dtype)?, rows: vec![0], records: None, may_be_missing })
    };
    keys.into_iter().zip(dtypes).zip(layouts).map(column).collect()
}

pub(super) fn sparse_columns(node: &Node, keys: Vec<Bytes>, types: &str) -> Lowered<Vec<Column>> {
    let layouts = keys.iter().map(|_| Layout::Sparse).collect();
    columns(node, keys, types, layouts)
}

/// `prefix` starts the names of the attributes.
pub(super) fn ragged_columns(node: &Node, keys: Vec<Bytes>, prefix: &str) -> Lowered<Vec<Column>> {
    let splits: Vec<DType> = setting(node, &format!("{prefix}ragged_split_types"))?;
    columns(
        node,
        keys,
        &format!("{prefix}ragged_value_types"),
        splits.into_iter().map(Layout::Ragged).collect(),
    )
}

pub(super) fn dense_layouts(node: &Node, shapes: &str, defaults: &[Tensor]) -> Lowered<Vec<Layout>> {
    let listed: Vec<&Shape> = setting(node, shapes)?;
    ensure!(
        listed.len() == defaults.len(),
        "`{shapes}` has {} shapes for {} features",
        listed.len(),
        defaults.len()
    );
    listed.into_iter().zip(defaults).map(|(shape, default)| Layout::dense(shape, default)).collect()
}

/// Keys that are an operand each.
pub(super) fn separate_keys(operands: &[Tensor]) -> Lowered<Vec<Bytes>> {
    operands.iter().map(|key| one_string(key, "a key")).collect()
}

pub(super) fn listed_keys(operand: &Tensor) -> Lowered<Vec<Bytes>> {
    Ok(ranked(operand, 1, "a list of keys")?.strings()?.into_owned())
}

/// Parses the map that is this field of each record.
///
/// The results come group by group, and in a group the first tensor of every column comes before any second.
pub(super) fn parse(node: &Node, serialized: &Tensor, map: u8, mut groups: Vec<Vec<Column>>) -> Results {
    let mut columns: Vec<_> = groups.iter_mut().flatten().collect();
    let keys: Vec<_> = columns.iter().map(|column| column.key.clone()).collect();
    let mut positions = FxHashMap::default();
    for (position, key) in keys.iter().enumerate() {
        ensure!(
            positions.insert(&key[..], position).is_none(),
            "the feature {} is asked for twice",
            quoted(key)
        );
    }
    let (records, mut found) = (serialized.strings()?, vec![None; columns.len()]);
    for (number, record) in records.iter().enumerate() {
        let read = entries(record, map, |key, value| {
            let Some(&position) = positions.get(key) else { return };
            // The last entry wins, but a dense feature passes over one that holds no list.
            let column = &columns[position];
            let is_dense = matches!(column.layout, Layout::Fixed { .. } | Layout::Padded { .. });
            if !(value.is_empty() && is_dense && column.records.is_none()) {
                found[position] = Some(value);
            }
        });
        ensure!(read.is_some(), "record {number} is not a serialized example: {}", quoted(record));
        for (column, found) in columns.iter_mut().zip(&mut found) {
            column.push_record(record, found.take()).map_err(|why| {
                LowerError::invalid(format!("in record {number}, the feature {} {why}", quoted(&column.key)))
            })?;
        }
    }
    let (mut results, unset) = (Vec::new(), if node.op.contains("Sequence") { &[][..] } else { &[0] });
    for group in groups {
        let group = group
            .into_iter()
            .map(|column| column.finish(serialized.dims(), unset))
            .collect::<Lowered<Vec<_>>>()?;
        let tensors = group.first().map_or(0, Vec::len);
        results.extend((0..tensors).flat_map(|at| group.iter().map(move |column| column[at].clone())));
    }
    Ok(results)
}

/// Checks the records, and the names that only TensorFlow's messages use.
pub(super) fn check_batch(serialized: &Tensor, names: &Tensor) -> Lowered<()> {
    ensure!(serialized.rank() <= 1, "`serialized` must be a scalar or a vector, not {}", serialized.shape());
    ensure!(
        names.is_empty() || names.dims() == serialized.dims(),
        "there must be a name for each record, or none"
    );
    Ok(())
}
