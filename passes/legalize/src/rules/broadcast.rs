//! Ops that broadcast, for targets whose versions of them do not.

use regraft_pass::prelude::*;

use super::Site;
use super::site::Int;

/// Tiling copies bits, so it serves every type and keeps signed zeros, as adding zeros would not.
pub(super) fn broadcast_to(site: &mut Site<'_, '_>) -> Outcome {
    let ops::BroadcastTo { input, shape } = site.view()?;
    let narrow =
        |sizes: Vec<i64>| sizes.into_iter().map(|size| i32::try_from(size).ok()).collect::<Option<Vec<_>>>();
    if let (Some(from), Some(to)) = (site.ty(input).shape.to_known(), site.known_ints(shape).and_then(narrow))
    {
        let added = to.len().checked_sub(from.len()).or_skip("it asks for fewer axes than it is given")?;
        let from: Vec<_> = std::iter::repeat_n(1, added).chain(from).collect();
        if from.iter().zip(&to).any(|(&from, &to)| from != 1 && Ok(from) != usize::try_from(to)) {
            return skip("its shapes do not broadcast");
        }
        let aligned: Vec<_> = from.iter().map(|&size| Int::Known(size as i32)).collect();
        let input = if added == 0 { input } else { site.reshape(input, &aligned) };
        let counts: Vec<_> = from.iter().zip(to).map(|(&from, to)| if from == 1 { to } else { 1 }).collect();
        let multiples = site.constant(Tensor::vector(counts));
        return site.replace_with(ops::Tile { input, multiples });
    }
    // In the shape's own type: whether it has to be narrowed, and can be, is for `legalize-types` to say.
    let dtype = site.ty(shape).dtype;
    let (from, one) = (site.shape_of(input), site.scalar(Int::Known(1)));
    let (rank, wanted) = (site.build(ops::Size::new(from)), site.build(ops::Size::new(shape)));
    let added = site.build(ops::Sub { x: wanted, y: rank });
    let dims = site.vector(&[Int::Computed(added)]);
    let leading = site.build(ops::Fill { dims, value: one });
    let aligned = site.concat(vec![leading, from], 0);
    let is_spread = site.build(ops::Equal::new(aligned, one));
    let ones = site.build(ops::OnesLike { x: aligned });
    let ones = site.cast(ones, dtype);
    let multiples = site.build(ops::Select { condition: is_spread, t: shape, e: ones });
    let input = site.build(ops::Reshape { tensor: input, shape: aligned });
    let tensor = site.build(ops::Tile { input, multiples });
    // Fails, as the original would, if the sizes do not broadcast.
    site.replace_with(ops::Reshape { tensor, shape })
}

/// The old `Select` takes a vector condition for rows, so everything is brought to one shape first.
pub(super) fn select_v2(site: &mut Site<'_, '_>) -> Outcome {
    let ops::SelectV2 { condition, t, e } = site.view()?;
    let mut operands = [t, e, condition];
    let count = if site.rank(condition).is_ok_and(|rank| rank == 0) { 2 } else { 3 };
    let (spread, result) = (&mut operands[..count], site.root().result(0));
    if !spread.iter().all(|&value| site.same_shape(value, t)) {
        let shape = match spread.iter().find(|&&value| site.same_shape(value, result)) {
            Some(&full) => site.shape_of(full),
            None if site.ty(result).shape.to_known().is_some() => site.shape_of(result),
            None => {
                let first = site.shape_of(t);
                spread[1..].iter().fold(first, |s0, &value| {
                    let s1 = site.shape_of(value);
                    site.build(ops::BroadcastArgs { s0, s1 })
                })
            }
        };
        for value in spread {
            if !site.same_shape(*value, result) {
                *value = site.build(ops::BroadcastTo { input: *value, shape });
            }
        }
    }
    let [t, e, condition] = operands;
    site.replace_with(ops::Select { condition, t, e })
}

pub(super) fn batch_mat_mul_v2(site: &mut Site<'_, '_>) -> Outcome {
    let ops::BatchMatMulV2 { mut x, mut y, adj_x, adj_y, .. } = site.view()?;
    let batch_of = |value| -> Option<Vec<Size>> {
        let dims = site.ty(value).shape.dims()?;
        dims[..dims.len().checked_sub(2)?].iter().cloned().collect()
    };
    let [x_batch, y_batch, batch] = [x, y, site.root().result(0)].map(batch_of);
    site.declare(Accuracy::Rounding);
    if let (Ok(rank @ 3..), Ok(2), false) = (site.rank(x), site.rank(y), adj_x) {
        // One matrix for the whole batch: folding the batch into the rows spares a copy of it for each item.
        let (mut dims, columns) = (site.dims(x, 0..rank), site.dims(y, [usize::from(!adj_y)])[0]);
        let rows = site.product(&dims[..rank - 1]);
        let x = site.reshape(x, &[rows, dims[rank - 1]]);
        let product = site.build(ops::BatchMatMul { adj_y, ..ops::BatchMatMul::new(x, y) });
        dims[rank - 1] = columns;
        let product = site.reshape(product, &dims);
        site.replace([product]);
        return Ok(());
    }
    if x_batch.is_none() || x_batch != y_batch {
        let shapes = [x, y].map(|value| site.shape_of(value));
        let [s0, s1] = shapes.map(|shape| site.slice(shape, 0, Some(-2)));
        let common = site.build(ops::BroadcastArgs { s0, s1 });
        for (value, own, shape) in [(&mut x, x_batch, shapes[0]), (&mut y, y_batch, shapes[1])] {
            if own.is_none() || own != batch {
                let matrix = site.slice(shape, -2, None);
                let shape = site.concat(vec![common, matrix], 0);
                *value = site.build(ops::BroadcastTo { input: *value, shape });
            }
        }
    }
    site.replace_with(ops::BatchMatMul { adj_x, adj_y, ..ops::BatchMatMul::new(x, y) })
}
