//! Colour spaces and adjustments.

use regraft_prim::{BinaryOp, UnaryOp, Value};
use regraft_tensor::Size;

use super::formula::{Formula, of};
use super::reduce::mean;
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "RGBToHSV" => OpSpec::one(|cx| by_pixel(cx, 1, rgb_to_hsv));
    "HSVToRGB" => OpSpec::one(|cx| by_pixel(cx, 1, hsv_to_rgb));
    "AdjustHue" => OpSpec::one(|cx| by_pixel(cx, 3, adjust_hue));
    "AdjustSaturation" => OpSpec::one(|cx| by_pixel(cx, 3, adjust_saturation));
    "AdjustContrastv2" => OpSpec::one(adjust_contrast);
}

type Pixel = [Value; 3];

/// Maps the three channels of an image that has at least `least_rank` axes.
fn by_pixel(
    cx: &mut Lowering<'_>,
    least_rank: usize,
    map: fn(&mut Lowering<'_>, Pixel) -> Lowered<[Formula; 3]>,
) -> Lowered<Value> {
    let image = cx.operand(0)?;
    ensure!(cx.rank(image) >= least_rank, "the image must have at least {least_rank} axes");
    let last = cx.rank(image) - 1;
    let channels = cx.dims(image).remove(last);
    cx.unify(&channels, &Size::new(3), |_| format!("the image must have 3 channels, not {channels}"))?;
    cx.widened(image, |cx, image| {
        let [a, b, c] = [0, 1, 2].map(|at| cx.slice_axis(image, last, Size::new(at), Size::ONE, 1));
        let [a, b, c] = map(cx, [a?, b?, c?])?.map(|channel| channel.build(cx));
        Ok(cx.concat(&[a?, b?, c?], last)?)
    })
}

/// A colour's hue in turns, its greatest channel, and how far below that its least is.
fn analyse(cx: &mut Lowering<'_>, [r, g, b]: Pixel) -> Lowered<Pixel> {
    let value = of(r).max(g).max(b).build(cx)?;
    let range = (of(value) - of(r).min(g).min(b)).build(cx)?;
    let sector = |from: Value, to: Value, third: f64| (of(from) - to) / (of(range) * 6.0) + third / 3.0;
    let hue = of(r)
        .equals(value)
        .select(sector(g, b, 0.0), of(g).equals(value).select(sector(b, r, 1.0), sector(r, g, 2.0)));
    let hue = of(0.0).below(range).select(hue, 0.0).build(cx)?;
    Ok([of(hue).below(0.0).select(of(hue) + 1.0, hue).build(cx)?, value, range])
}

/// The inverse of `analyse`.
fn compose([hue, value, range]: Pixel) -> [Formula; 3] {
    let distance = |sixths: f64| (of(hue) * 6.0 - sixths).unary(UnaryOp::Abs);
    let lacks = [of(2.0) - distance(3.0), distance(2.0) - 1.0, distance(4.0) - 1.0];
    lacks.map(|lack| of(value) - lack.max(0.0).min(1.0) * range)
}

fn saturation(value: Value, range: Value) -> Formula {
    of(0.0).below(value).select(of(range) / value, 0.0)
}

fn rgb_to_hsv(cx: &mut Lowering<'_>, pixel: Pixel) -> Lowered<[Formula; 3]> {
    let [hue, value, range] = analyse(cx, pixel)?;
    Ok([of(hue), saturation(value, range), of(value)])
}

fn hsv_to_rgb(cx: &mut Lowering<'_>, [hue, saturation, value]: Pixel) -> Lowered<[Formula; 3]> {
    Ok(compose([hue, value, cx.mul(saturation, value)?]))
}

/// The scalar that an adjustment takes, in the type of `x`.
fn amount(cx: &mut Lowering<'_>, x: Value) -> Lowered<Formula> {
    Ok(of(cx.ranked(1, 0)?).to(cx.dtype(x)))
}

fn adjust_hue(cx: &mut Lowering<'_>, pixel: Pixel) -> Lowered<[Formula; 3]> {
    let [hue, value, range] = analyse(cx, pixel)?;
    let turned = (of(hue) + amount(cx, hue)?).binary(BinaryOp::FloorMod, 1.0).build(cx)?;
    Ok(compose([turned, value, range]))
}

fn adjust_saturation(cx: &mut Lowering<'_>, pixel: Pixel) -> Lowered<[Formula; 3]> {
    let [hue, value, range] = analyse(cx, pixel)?;
    let scaled = (saturation(value, range) * amount(cx, hue)?).max(0.0).min(1.0).build(cx)?;
    hsv_to_rgb(cx, [hue, scaled, value])
}

fn adjust_contrast(cx: &mut Lowering<'_>) -> Lowered<Value> {
    let image = cx.operand(0)?;
    let rank = cx.rank(image);
    ensure!(rank >= 3, "the image must have at least 3 axes");
    let average = mean(cx, image, &[rank - 3, rank - 2])?;
    ((of(image) - average) * amount(cx, image)? + average).build(cx)
}
