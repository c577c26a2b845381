//! Resizing in which each new pixel sums as many old ones as the scale calls for.

use std::f32::consts::PI;

use regraft_ir::Node;
use regraft_tensor::Tensor;

use super::resized_shape;
use crate::families::checked::{floats, integer_array, setting, sizes, zeroed};
use crate::lowering::ensure;
use crate::{LowerError, Lowered, OpSpec, register_ops};

register_ops! {
    "ResizeArea" => OpSpec::computed(area).shapes(resized_shape);
    "ScaleAndTranslate" => OpSpec::computed(scale_and_translate).shapes(resized_shape);
}

/// The old pixels along an axis that make a new one, each with its weight.
type Taps = Vec<(usize, f32)>;

/// The images' shape, and the one that they are to have.
fn shapes(operands: &[Tensor]) -> Lowered<[[usize; 4]; 2]> {
    let (old, [height, width]) =
        (sizes(&operands[0], "the images")?, integer_array(&operands[1], "the new size")?);
    ensure!(height > 0 && width > 0, "the new height and width must be positive");
    ensure!(!old[1..].contains(&0), "an image must have pixels and channels");
    Ok([old, [old[0], height as usize, width as usize, old[3]]])
}

/// Filters the rows and then the columns. `taps` is given the axis, 1 or 2, and a new pixel's index along it.
fn resample(
    images: &Tensor,
    [mut shape, new]: [[usize; 4]; 2],
    taps: impl Fn(usize, usize) -> Taps,
) -> Lowered<Vec<f32>> {
    let mut values = floats(images)?;
    for axis in [1, 2] {
        let old = std::mem::replace(&mut shape[axis], new[axis]);
        let mut sums = zeroed::<f32>(&shape)?;
        if sums.is_empty() {
            return Ok(sums);
        }
        let run: usize = shape[axis + 1..].iter().product();
        let all: Vec<_> = (0..new[axis]).map(|index| taps(axis, index)).collect();
        for (sums, values) in sums.chunks_mut(new[axis] * run).zip(values.chunks(old * run)) {
            for (sums, taps) in sums.chunks_mut(run).zip(&all) {
                for &(tap, weight) in taps {
                    sums.iter_mut().zip(&values[tap * run..]).for_each(|(sum, value)| *sum += weight * value);
                }
            }
        }
        values = sums;
    }
    Ok(values)
}

/// Each old pixel counts by how much of it a new one covers.
fn area(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let ([old, new], align_corners) = (shapes(operands)?, setting::<bool>(node, "align_corners")?);
    let scale = |axis: usize| {
        let ends = usize::from(align_corners && old[axis].min(new[axis]) > 1);
        (old[axis] - ends) as f32 / (new[axis] - ends) as f32
    };
    let mut sums = resample(&operands[0], [old, new], |axis, index| {
        let (from, to) = (index as f32 * scale(axis), (index + 1) as f32 * scale(axis));
        let covered = |tap: f32| {
            if tap < from && to < tap + 1.0 { scale(axis) } else { to.min(tap + 1.0) - from.max(tap) }
        };
        (from as usize..to.ceil() as usize).map(|tap| (tap.min(old[axis] - 1), covered(tap as f32))).collect()
    })?;
    let share = 1.0 / (scale(1) * scale(2));
    sums.iter_mut().for_each(|sum| *sum *= share);
    Ok(vec![Tensor::new(&new, sums)])
}

/// A filter's radius, and its weight at a distance.
type Kernel = (f32, fn(f32) -> f32);

fn kernel(name: &str) -> Lowered<Kernel> {
    Ok(match &*name.to_ascii_lowercase() {
        "lanczos1" => (1.0, |x| lanczos(1.0, x)),
        "lanczos3" => (3.0, |x| lanczos(3.0, x)),
        "lanczos5" => (5.0, |x| lanczos(5.0, x)),
        "gaussian" => (1.5, |x| if x < 1.5 { libm::expf(-2.0 * x * x) } else { 0.0 }),
        "box" => (1.0, |x| if x == 0.5 { 0.5 } else { f32::from(x < 0.5) }),
        "triangle" => (1.0, |x| (1.0 - x).max(0.0)),
        "keyscubic" => (2.0, |x| cubic([1.5, -2.5, 0.0, 1.0], [-0.5, 2.5, -4.0, 2.0], x)),
        "mitchellcubic" => (2.0, |x| {
            cubic([7.0 / 6.0, -2.0, 0.0, 8.0 / 9.0], [-7.0 / 18.0, 2.0, -10.0 / 3.0, 16.0 / 9.0], x)
        }),
        _ => return Err(LowerError::invalid(format!("there is no kernel called {name}"))),
    })
}

fn lanczos(radius: f32, x: f32) -> f32 {
    match x {
        ..=1e-3 => 1.0,
        _ if x > radius => 0.0,
        _ => radius * libm::sinf(PI * x) * libm::sinf(PI * x / radius) / (PI * PI * x * x),
    }
}

/// One polynomial up to the distance 1, and another up to 2.
fn cubic(near: [f32; 4], far: [f32; 4], x: f32) -> f32 {
    let coefficients = if x < 1.0 { near } else { far };
    if x < 2.0 { coefficients.into_iter().fold(0.0, |sum, coefficient| sum * x + coefficient) } else { 0.0 }
}

fn scale_and_translate(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let ([old, new], (radius, weight)) = (shapes(operands)?, kernel(setting(node, "kernel_type")?)?);
    let (scales, shifts, antialias) =
        (floats(&operands[2])?, floats(&operands[3])?, setting(node, "antialias")?);
    ensure!(scales.len() == 2 && shifts.len() == 2, "the scale and the translation must have 2 elements");
    ensure!(scales.iter().all(|&scale| scale > 0.0), "the scale must be positive");
    let sums = resample(&operands[0], [old, new], |axis, index| {
        let step = 1.0 / scales[axis - 1];
        let center = (index as f32 + 0.5) * step - step * shifts[axis - 1];
        if !(0.0..=old[axis] as f32).contains(&center) {
            return Taps::new();
        }
        let stretch = if antialias { step.max(1.0) } else { 1.0 };
        let ends = [(center - radius * stretch - 0.5).ceil(), (center + radius * stretch - 0.5).floor()];
        let [first, last] = ends.map(|end| (end as usize).min(old[axis] - 1));
        let distance = |tap: usize| ((tap as f32 + 0.5 - center) * (1.0 / stretch)).abs();
        let mut taps: Taps = (first..=last).map(|tap| (tap, weight(distance(tap)))).collect();
        let total: f32 = taps.iter().map(|tap| tap.1).sum();
        let share = if total.abs() >= 1000.0 * f32::MIN_POSITIVE { 1.0 / total } else { 0.0 };
        taps.iter_mut().for_each(|tap| tap.1 *= share);
        taps
    })?;
    Ok(vec![Tensor::new(&new, sums)])
}
