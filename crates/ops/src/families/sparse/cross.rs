//! Feature crosses: for each row, every way to take one value from each column, joined or hashed.

use std::ops::Range;

use regraft_ir::Node;
use regraft_tensor::{Bytes, DType, Shape, Tensor};

use super::{Sparse, matrix_shapes, parts};
use crate::families::checked::{
    Results, Texts, count, index_vector, integers, one_integer, one_string, ranked, room, setting, split_rows,
};
use crate::families::strings::hash::{chain, fingerprint64, sip, sip_key};
use crate::lowering::ensure;
use crate::{LowerError, Lowered, OpSpec, register_ops};

register_ops! {
    "SparseCross" | "SparseCrossV2" | "SparseCrossHashed" => OpSpec::computed(sparse_cross).shapes(matrix_shapes);
    "RaggedCross" => OpSpec::computed(ragged_cross).shapes(|_| Ok(vec![Shape::of_rank(1); 2]));
}

struct Column<'a> {
    values: &'a Tensor,
    rows: Vec<Range<usize>>,
    is_dense: bool,
}

impl<'a> Column<'a> {
    fn dense(values: &'a Tensor) -> Lowered<Column<'a>> {
        let dims = ranked(values, 2, "dense_inputs")?.dims();
        let mut rows = room(&dims[..1])?;
        rows.extend((0..dims[0]).map(|row| row * dims[1]..(row + 1) * dims[1]));
        Ok(Column { values, rows, is_dense: true })
    }

    /// From the operands that list all the indices, then all the values, then all the shapes.
    fn all_sparse(operands: &'a [Tensor]) -> Lowered<Vec<Column<'a>>> {
        let columns = operands.len() / 3;
        let column = |at: usize| {
            let sparse = Sparse::new(&operands[at], &operands[columns + at], &operands[2 * columns + at])?;
            ensure!(
                sparse.rank() == 2,
                "a sparse column must be a matrix, not of the shape {:?}",
                sparse.dims
            );
            let (mut rows, mut end) = (room(&sparse.dims[..1])?, 0);
            // As in TensorFlow, an entry that is out of order hides all that follow it.
            for row in 0..sparse.dims[0] as i64 {
                let start = end;
                end += (start..sparse.len()).take_while(|&entry| sparse.index(entry)[0] == row).count();
                rows.push(start..end);
            }
            Ok(Column { values: sparse.values, rows, is_dense: false })
        };
        (0..columns).map(column).collect()
    }

    fn texts(&self) -> Lowered<Vec<Bytes>> {
        Ok(match self.values.dtype() {
            DType::String => self.values.strings()?.into_owned(),
            _ => integers(self.values)?.iter().map(|number| number.to_string().into()).collect(),
        })
    }

    fn hashes(&self, of_text: &dyn Fn(&[u8]) -> u64, hashes_numbers: bool) -> Lowered<Vec<u64>> {
        // TensorFlow hashes only the low half of a number.
        let of_number = |&number: &i64| {
            if hashes_numbers { of_text(&(number as u32).to_le_bytes()) } else { number as u64 }
        };
        Ok(match self.values.dtype() {
            DType::String => self.values.strings()?.iter().map(|text| of_text(text)).collect(),
            _ => integers(self.values)?.iter().map(of_number).collect(),
        })
    }
}

enum Crossing {
    Joined(Bytes),
    /// Starts from a key, and takes numbers as they are.
    Keyed {
        key: i64,
        buckets: i64,
    },
    /// Starts from the first column. With a salt, the hash is the strong one.
    Salted {
        salt: Option<[u64; 2]>,
        buckets: i64,
    },
}

impl Crossing {
    fn of_attributes(node: &Node, type_attribute: &str) -> Lowered<Crossing> {
        let is_hashed = setting::<DType>(node, type_attribute)? == DType::I64;
        ensure!(
            is_hashed == setting::<bool>(node, "hashed_output")?,
            "`hashed_output` and `{type_attribute}` disagree"
        );
        Ok(match is_hashed {
            true => {
                Crossing::Keyed { key: setting(node, "hash_key")?, buckets: setting(node, "num_buckets")? }
            }
            false => Crossing::Joined(Bytes::from_static(b"_X_")),
        })
    }

    /// The crosses, and how many each row has.
    fn apply(&self, columns: &[Column<'_>]) -> Lowered<(Tensor, Vec<usize>)> {
        let rows = columns.first().map_or(0, |column| column.rows.len());
        ensure!(
            columns.iter().all(|column| column.rows.len() == rows),
            "the columns differ in their number of rows"
        );
        let width =
            |row: usize| count(&columns.iter().map(|column| column.rows[row].len()).collect::<Vec<_>>());
        let widths = (0..rows).map(width).collect::<Lowered<Vec<_>>>()?;
        let total = widths.iter().fold(0usize, |total, &width| total.saturating_add(width));
        let (key, salt, buckets) = match *self {
            Crossing::Keyed { key, buckets } => (Some(key as u64), None, buckets),
            Crossing::Salted { salt, buckets } => (None, salt, buckets),
            Crossing::Joined(ref separator) => {
                let (words, mut texts) = (
                    columns.iter().map(Column::texts).collect::<Lowered<Vec<_>>>()?,
                    Texts::for_shape(&[total])?,
                );
                for_each_choice(columns, &widths, |choice| {
                    texts.join(words.iter().zip(choice).map(|(words, &at)| &words[at][..]), separator)
                })?;
                return Ok((texts.into_tensor(&[total])?, widths));
            }
        };
        let hashes = columns.iter().map(|column| {
            let crashes = salt.is_some() && column.is_dense && column.values.dtype() != DType::String;
            ensure!(!crashes, "the strong hash takes no dense column of numbers");
            let of_text = |text: &[u8]| salt.map_or_else(|| fingerprint64(text), |salt| sip(salt, text));
            column.hashes(&of_text, key.is_none() && !column.is_dense)
        });
        let (hashes, mut crosses) = (hashes.collect::<Lowered<Vec<_>>>()?, room(&[total])?);
        let buckets = if buckets > 0 { buckets } else { i64::MAX } as u64;
        for_each_choice(columns, &widths, |choice| {
            let chosen = hashes.iter().zip(choice).map(|(hashes, &at)| hashes[at]);
            crosses.extend(key.into_iter().chain(chosen).reduce(chain).map(|hash| (hash % buckets) as i64));
            Ok(())
        })?;
        Ok((Tensor::vector(crosses), widths))
    }
}

/// Visits the positions of the values of each cross. The last column varies fastest.
fn for_each_choice(
    columns: &[Column<'_>],
    widths: &[usize],
    mut visit: impl FnMut(&[usize]) -> Lowered<()>,
) -> Lowered<()> {
    let mut choice = vec![0; columns.len()];
    for (row, &width) in widths.iter().enumerate() {
        for mut rest in 0..width {
            for (at, column) in choice.iter_mut().zip(columns).rev() {
                let values = &column.rows[row];
                (*at, rest) = (values.start + rest % values.len(), rest / values.len());
            }
            visit(&choice)?;
        }
    }
    Ok(())
}

fn list_length(node: &Node, name: &str) -> Lowered<usize> {
    Ok(setting::<Vec<DType>>(node, name)?.len())
}

fn sparse_cross(node: &Node, operands: &[Tensor]) -> Results {
    let sparse = list_length(node, "sparse_types")?;
    ensure!(setting::<i64>(node, "N")? == sparse as i64, "the sparse indices and values differ in number");
    let (sparse, rest) = operands.split_at(3 * sparse);
    let (dense, rest) = rest.split_at(list_length(node, "dense_types")?);
    let crossing = match rest {
        [separator] => Crossing::Joined(one_string(separator, "sep")?),
        [buckets, is_strong, salt] => {
            let (salt, is_strong) =
                (sip_key(&integers(salt)?)?, ranked(is_strong, 0, "strong_hash")?.values::<bool>()?[0]);
            Crossing::Salted {
                salt: is_strong.then_some(salt),
                buckets: one_integer(buckets, "num_buckets")?,
            }
        }
        _ => Crossing::of_attributes(node, "out_type")?,
    };
    let mut columns = Column::all_sparse(sparse)?;
    columns.extend(dense.iter().map(Column::dense).collect::<Lowered<Vec<_>>>()?);
    if rest.is_empty() && setting::<DType>(node, "internal_type")? == DType::String {
        let are_strings = columns.iter().all(|column| column.values.dtype() == DType::String);
        ensure!(are_strings, "a column holds numbers, but `internal_type` is string");
    }
    let (crosses, widths) = crossing.apply(&columns)?;
    let indices =
        widths.iter().zip(0..).flat_map(|(&width, row)| (0..width as i64).flat_map(move |at| [row, at]));
    parts(indices.collect(), crosses, &[widths.len(), widths.iter().copied().max().unwrap_or(0)])
}

fn ragged_cross(node: &Node, operands: &[Tensor]) -> Results {
    let (ragged, sparse) =
        (list_length(node, "ragged_values_types")?, list_length(node, "sparse_values_types")?);
    let agree = ragged == list_length(node, "ragged_splits_types")?
        && setting::<i64>(node, "Nsparse")? == sparse as i64;
    ensure!(agree, "the parts of the columns differ in number");
    let (sparse, dense) = operands[2 * ragged..].split_at(3 * sparse);
    let ragged = operands[..ragged].iter().zip(&operands[ragged..]).map(|(values, splits)| {
        let rows =
            split_rows(ranked(splits, 1, "ragged_row_splits")?, ranked(values, 1, "ragged_values")?.len())?;
        Ok(Column { values, rows, is_dense: false })
    });
    let dense = dense.iter().map(Column::dense).collect::<Lowered<_>>()?;
    let mut kinds = [ragged.collect::<Lowered<_>>()?, Column::all_sparse(sparse)?, dense].map(Vec::into_iter);
    let order: Bytes = setting(node, "input_order")?;
    let columns = order.iter().map(|kind| kinds[b"RSD".iter().position(|letter| letter == kind)?].next());
    let columns = columns.collect::<Option<Vec<_>>>().filter(|_| kinds.iter().all(|rest| rest.len() == 0));
    let columns =
        columns.ok_or_else(|| LowerError::invalid("`input_order` must have an R, S or D for each column"))?;
    let (crosses, widths) = Crossing::of_attributes(node, "out_values_type")?.apply(&columns)?;
    let ends = widths.iter().scan(0, |end, width| {
        *end += width;
        Some(*end)
    });
    Ok(vec![crosses, index_vector(setting(node, "out_row_splits_type")?, [0].into_iter().chain(ends))?])
}
