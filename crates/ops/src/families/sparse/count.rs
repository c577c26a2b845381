//! Counting the values in each row of a sparse or ragged tensor.

use regraft_ir::Node;
use regraft_tensor::{Dim, Shape, Tensor};

use super::arithmetic::accumulate;
use super::{Canvas, Sparse, length};
use crate::families::checked::{
    Results, count, integers, natural, naturals, one_integer, setting, split_rows,
};
use crate::lowering::ensure;
use crate::{Lowering, OpSpec, register_ops};

register_ops! {
    "SparseBincount" => OpSpec::computed(sparse_bincount).shapes(|cx| Ok(match length(cx, 2) {
        Some(1) => vec![Shape::new([bins(cx, 3)])],
        Some(_) => vec![Shape::new([None, bins(cx, 3)])],
        None => Vec::new(),
    }));
    "RaggedBincount" => OpSpec::computed(ragged_bincount).shapes(|cx| Ok(vec![Shape::new([None, bins(cx, 2)])]));
}

fn bins(cx: &mut Lowering<'_>, index: usize) -> Dim {
    cx.integer(index).ok().filter(|&bins| bins >= 0).map(Into::into)
}

fn sparse_bincount(node: &Node, operands: &[Tensor]) -> Results {
    let sparse = Sparse::of(operands)?;
    ensure!(sparse.rank() > 0, "the sparse operand must not be a scalar");
    sparse.require_in_range()?;
    let batch = &sparse.dims[..usize::from(sparse.rank() > 1)];
    let rows =
        (0..sparse.len()).map(|entry| if batch.is_empty() { 0 } else { sparse.index(entry)[0] as usize });
    bincount(node, batch, rows, sparse.values, &operands[3..])
}

fn ragged_bincount(node: &Node, operands: &[Tensor]) -> Results {
    let rows = split_rows(&operands[0], operands[1].len())?;
    let ids = rows.iter().enumerate().flat_map(|(id, row)| row.clone().map(move |_| id));
    bincount(node, &[rows.len()], ids, &operands[1], &operands[2..])
}

/// `rest` is the number of bins and the weights. A value beyond the last bin is not counted.
fn bincount(
    node: &Node,
    batch: &[usize],
    rows: impl Iterator<Item = usize>,
    values: &Tensor,
    rest: &[Tensor],
) -> Results {
    let (bins, weights) = (natural(one_integer(&rest[0], "size")?, "size")?, &rest[1]);
    ensure!(
        weights.is_empty() || weights.dims() == values.dims(),
        "`weights` must be empty or shaped as `values`"
    );
    let (dims, dtype) = ([batch, &[bins]].concat(), weights.dtype());
    count(&dims)?;
    let values = naturals(&integers(values)?, "values")?;
    let mut positions = rows.zip(&values).map(|(row, &bin)| (bin < bins).then(|| row * bins + bin));
    let one = Tensor::from_i64s(dtype, &[], &[1])?;
    Ok(vec![if setting(node, "binary_output")? {
        let zeros = Canvas::tiled(&Tensor::zeros(dtype, &[])?, &dims)?;
        zeros.place(&one, 1, positions.flatten().map(|position| (position, 0)))?.into_tensor(&dims)?
    } else {
        let weights = if weights.is_empty() { &one.splat(&[values.len()])? } else { weights };
        accumulate(&Tensor::zeros(dtype, &dims)?, &mut positions, weights)?
    }])
}
