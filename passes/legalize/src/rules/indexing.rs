//! Gathers, resizes and box selection, built from plain gathers.

use regraft_pass::prelude::*;

use super::Site;
use super::site::Int;

/// The longest axis for which a resize's positions are written out.
const MAX_RESIZED: i64 = 1 << 20;

/// Pairs each index with its item's number, so that one out of range is still an error.
pub(super) fn batched_gather(site: &mut Site<'_, '_>) -> Outcome {
    let ops::GatherV2 { params, indices, axis, batch_dims } = site.view()?;
    let (params_rank, indices_rank) = (site.rank(params)?, site.rank(indices)?);
    let from_end =
        |axis: i64, rank: usize| usize::try_from(if axis < 0 { axis + rank as i64 } else { axis }).ok();
    let axis = site.known_ints(axis).and_then(|axis| from_end(*axis.first()?, params_rank));
    let axis = axis.or_skip("its axis is not constant")?;
    let batch = from_end(batch_dims, indices_rank)
        .filter(|&batch| batch <= axis.min(indices_rank) && axis < params_rank);
    let batch = batch.or_skip("the node is malformed")?;

    let (dims, index_dims) = (site.dims(params, 0..params_rank), site.dims(indices, batch..indices_rank));
    let [items, outer, picks, inner] =
        [&dims[..batch], &dims[batch..axis], &index_dims, &dims[axis + 1..]].map(|dims| site.product(dims));
    let blocks = site.reshape(params, &[items, outer, dims[axis], inner]);
    let swap: &[usize] = if axis == batch { &[] } else { &[0, 2, 1, 3] };
    let table = if axis == batch {
        site.reshape(blocks, &[items, dims[axis], inner])
    } else {
        site.transpose(blocks, swap)
    };

    let [start, limit, delta] = [Int::Known(0), items, Int::Known(1)].map(|int| site.scalar(int));
    let numbers = site.build(ops::Range { start, limit, delta });
    let numbers = site.cast(numbers, site.ty(indices).dtype);
    let (input, multiples) =
        (site.reshape(numbers, &[items, Int::Known(1)]), site.vector(&[Int::Known(1), picks]));
    let values = vec![site.build(ops::Tile { input, multiples }), site.reshape(indices, &[items, picks])];
    let pairs = site.build(ops::Pack { values, axis: 2 });
    let picked = site.build(ops::GatherNd::new(table, pairs));
    let picked = site.transpose(picked, swap);
    let result = site.reshape(picked, &[&dims[..axis], &index_dims, &dims[axis + 1..]].concat());
    site.replace([result]);
    Ok(())
}

/// Counts a transpose's axes from the front.
pub(super) fn positive_permutation(site: &mut Site<'_, '_>) -> Outcome {
    let ops::Transpose { x, perm } = site.view()?;
    let axes = site.known_ints(perm).or_skip("its permutation is not constant")?;
    let from_front =
        |&axis: &i64| usize::try_from(if axis < 0 { axis + axes.len() as i64 } else { axis }).ok();
    let axes: Vec<_> = axes.iter().map(from_front).collect::<Option<_>>().or_skip("the node is malformed")?;
    let result = site.transpose(x, &axes);
    site.replace_with_value(result)
}

/// Leaves out the boxes that score too low beforehand, and translates the chosen ones' numbers back.
pub(super) fn non_max_suppression_v3(site: &mut Site<'_, '_>) -> Outcome {
    let ops::NonMaxSuppressionV3 { boxes, scores, max_output_size, iou_threshold, score_threshold } =
        site.view()?;
    let is_good = site.build(ops::Greater { x: scores, y: score_threshold });
    let good = site.build(ops::Where { input: is_good });
    let good = site.build(ops::Squeeze { input: good, squeeze_dims: vec![1] });
    let good = site.cast(good, DType::I32);
    let [boxes, scores] = [boxes, scores].map(|params| site.build(ops::Gather::new(params, good)));
    let chosen = site.build(ops::NonMaxSuppressionV2 { boxes, scores, max_output_size, iou_threshold });
    site.replace_with(ops::Gather::new(good, chosen))
}

/// Resizes with `half_pixel_centers`, in the kernels' own arithmetic: along the width, then along the height.
pub(super) fn half_pixel_resize(site: &mut Site<'_, '_>) -> Outcome {
    let old = site.root_node();
    let &[mut image, size] = &old.operands[..] else { return skip("the node is malformed") };
    let from = [1, 2].map(|axis| site.ty(image).shape.size(axis).and_then(Size::known));
    let ([Some(height), Some(width)], Some(&[new_height, new_width])) =
        (from, site.known_ints(size).as_deref())
    else {
        return skip("the image's sizes, before and after, are not fixed");
    };
    if ops::attr(old, "align_corners") != Some(&false.into())
        || ![height, width, new_height, new_width].iter().all(|size| (1..=MAX_RESIZED).contains(size))
    {
        return skip("its sizes or attributes are out of range");
    }
    let is_nearest = old.op == "ResizeNearestNeighbor";
    if !is_nearest {
        image = site.cast(image, DType::F32);
    }
    for (axis, from, to) in [(2, width, new_width), (1, height, new_height)] {
        let centres = (0..to).map(|at| (at as f32 + 0.5) * (from as f32 / to as f32));
        let (params, along) = (image, site.scalar(Int::Known(axis)));
        let mut pick = |position: fn(f32) -> f32| {
            let positions = centres.clone().map(|centre| (position(centre) as i32).clamp(0, from as i32 - 1));
            let indices = site.constant(Tensor::vector(positions.collect::<Vec<_>>()));
            site.build(ops::GatherV2::new(params, indices, along))
        };
        if is_nearest {
            image = pick(f32::floor);
            continue;
        }
        let (low, high) = (pick(|centre| (centre - 0.5).floor()), pick(|centre| (centre - 0.5).ceil()));
        let fractions = centres.map(|centre| (centre - 0.5) - (centre - 0.5).floor()).collect();
        let fractions = site.constant(Tensor::new(&[to as usize, 1, 1][..4 - axis as usize], fractions));
        let rise = site.build(ops::Sub { x: high, y: low });
        let part = site.build(ops::Mul { x: rise, y: fractions });
        image = site.build(ops::Add { x: low, y: part });
        site.declare(Accuracy::Rounding);
    }
    site.replace([image]);
    Ok(())
}
