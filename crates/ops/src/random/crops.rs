//! `sample_distorted_bounding_box`: a random crop that covers enough of one of an image's objects.
//!
//! Each rounding decides which crop a seed gives, so all of them are in the precision that TensorFlow has.

use regraft_ir::Node;
use regraft_tensor::{DType, Tensor};

use super::distributions::fraction;
use super::{Philox, Source};
use crate::families::checked::{setting, sizes};
use crate::lowering::ensure;
use crate::{LowerError, Lowered};

/// By axis, the first pixel and the one after the last.
type Area = [[i64; 2]; 2];

fn pixels(area: Area) -> f32 {
    area.iter().map(|[start, end]| end - start).product::<i64>() as f32
}

fn shared_pixels(a: Area, b: Area) -> f32 {
    let common = [0, 1].map(|axis| [a[axis][0].max(b[axis][0]), a[axis][1].min(b[axis][1])]);
    if common.iter().any(|[start, end]| start > end) { 0.0 } else { pixels(common) }
}

fn positive_pair(node: &Node, name: &str) -> Lowered<[f32; 2]> {
    let pair = <[f32; 2]>::try_from(setting::<Vec<f32>>(node, name)?).ok();
    let pair = pair.filter(|pair| pair.iter().all(|&bound| bound > 0.0));
    pair.ok_or_else(|| LowerError::invalid(format!("`{name}` must be two positive numbers")))
}

/// The `begin` and the `size` for a slice, and the crop as a box.
pub(crate) fn crop(source: Source<'_>, node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let (ratios, shares) = (positive_pair(node, "aspect_ratio_range")?, positive_pair(node, "area_range")?);
    let attempts: i64 = setting(node, "max_attempts")?;
    ensure!(shares.iter().all(|&share| share <= 1.0), "`area_range` must not go beyond 1");
    ensure!((1..1 << 29).contains(&attempts), "`max_attempts` must be positive, not {attempts}");
    let least_cover = match operands.get(2) {
        Some(given) => sizes::<0>(given, "min_object_covered").and_then(|_| Ok(given.values::<f32>()?[0]))?,
        None => setting(node, "min_object_covered")?,
    };
    ensure!(
        (0.0..).contains(&least_cover),
        "`min_object_covered` must not be negative, but is {least_cover}"
    );
    ensure!(operands[0].dims() == [3], "`image_size` must have the shape [3], not {}", operands[0].shape());
    let image = operands[0].to_i64s().map(|all| [all[0], all[1]])?;
    ensure!(image.iter().all(|size| (0..i32::MAX.into()).contains(size)), "no image has the size {image:?}");

    let (whole, mut objects) = (image.map(|size| [0, size]), objects(&operands[1], image)?);
    if objects.is_empty() {
        let is_allowed: bool = setting(node, "use_image_if_no_bounding_boxes")?;
        ensure!(is_allowed, "there are no boxes, and `use_image_if_no_bounding_boxes` is not set");
        objects.push(whole);
    }
    objects.retain(|&object| pixels(object) >= 1.0);
    let covers = |&crop: &Area| {
        objects.iter().any(|&object| shared_pixels(crop, object) / pixels(object) >= least_cover)
    };
    let mut stream = source(attempts as u128);
    let tried = (0..attempts).filter_map(|_| {
        let ratio = fraction(&mut stream, DType::F32) as f32 * (ratios[1] - ratios[0]) + ratios[0];
        attempt(&mut stream, image, shares, ratio)
    });
    let [[top, bottom], [left, right]] = { tried }.find(covers).unwrap_or(whole);

    let corners = [top, left, bottom, right].into_iter().zip(image.into_iter().cycle());
    let corners = Vec::from_iter(corners.map(|(at, size)| f64::from(at as f32 / size as f32)));
    Ok(vec![
        Tensor::from_i64s(operands[0].dtype(), &[3], &[top, left, 0])?,
        Tensor::from_i64s(operands[0].dtype(), &[3], &[bottom - top, right - left, -1])?,
        Tensor::from_f64s(DType::F32, &[1, 1, 4], &corners)?,
    ])
}

fn objects(boxes: &Tensor, image: [i64; 2]) -> Lowered<Vec<Area>> {
    ensure!(sizes::<3>(boxes, "bounding_boxes")?[2] == 4, "a box has four numbers, not {}", boxes.shape());
    let corners = boxes.values::<f32>()?;
    ensure!(corners.iter().all(|at| (0.0..=1.0).contains(at)), "a box's corners must be from 0 to 1");
    let area = |corners: &[f32]| {
        [0, 1].map(|axis| [corners[axis], corners[axis + 2]].map(|at| (at * image[axis] as f32) as i64))
    };
    Ok(corners.chunks(4).map(area).collect())
}

/// A crop whose width is `ratio` times its height, and whose share of the image lies within `shares`.
fn attempt(stream: &mut Philox, [rows, columns]: [i64; 2], shares: [f32; 2], ratio: f32) -> Option<Area> {
    if rows == 0 || columns == 0 || shares[0] > shares[1] || ratio <= 0.0 {
        return None;
    }
    let mut below = |count: i64| if count > 0 { i64::from(stream.word()) % count } else { 0 };
    let nearest = |number: f32| i64::from(number.round_ties_even() as i32);
    let width_for = |height: i64| nearest(height as f32 * ratio);
    let [least, most] = shares.map(|share| share * columns as f32 * rows as f32);
    let [lowest, mut highest] = [least, most].map(|area| nearest((area / ratio).sqrt()));
    if width_for(highest) > columns {
        highest = ((columns as f64 + 0.5 - f64::from(1e-7f32)) / f64::from(ratio)) as i64;
        highest -= i64::from(width_for(highest) > columns);
    }
    let highest = highest.min(rows);
    let mut height = if lowest < highest { lowest + below(highest - lowest + 1) } else { highest };
    let area = |height: i64| (height * width_for(height)) as f32;
    height += i64::from(area(height) < least);
    height -= i64::from(area(height) > most);
    let width = width_for(height);
    let fits = (1..=rows).contains(&height) && (1..=columns).contains(&width);
    (fits && (least..=most).contains(&area(height))).then(|| {
        [(rows, height), (columns, width)].map(|(size, length)| {
            let start = below(size - length);
            [start, start + length]
        })
    })
}
