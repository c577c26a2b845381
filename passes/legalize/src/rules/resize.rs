//! Ways to resize that old kernels lack, as gathers along one axis at a time, in the kernels' own arithmetic.

use regraft_pass::prelude::*;

use super::{Rule, Site, attr};

pub(super) const RULES: &[Rule] = &[
    attr(
        &["ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"],
        &["half_pixel_centers"],
        half_pixel,
        "gathers and arithmetic",
    ),
    attr(&["CropAndResize"], &["method"], crop_nearest, "`GatherNd` at the rounded positions"),
];

fn half_pixel(site: &mut Site<'_, '_>) -> Outcome {
    let [input, sizes] = site.operands()?;
    (!site.flag("align_corners")).or_skip("TensorFlow does not align corners and centres at once")?;
    let sizes = site.sizes(sizes);
    let is_sound = op!(site, Greater([sizes, { site.shape_part(input, 1, Some(3)) }], 0));
    // Fixed sizes are checked now. Otherwise an empty image fails at the first gather.
    let sizes = if site.known_ints(sizes).is_some() {
        sizes
    } else {
        site.require(is_sound, "a size is not positive", sizes)?
    };
    site.known_ints(sizes)
        .is_none_or(|sizes| sizes.iter().all(|&size| size > 0))
        .or_skip("a size is not positive")?;
    let is_copy = op!(site, All(Equal(sizes, { site.shape_part(input, 1, Some(3)) }), 0));
    let mut image = site.cast(input, site.result_dtype(0));
    for axis in if site.op() == "ResizeBicubic" { [1, 2] } else { [2, 1] } {
        let (from, to) = (site.dim(input, axis), op!(site, Gather(sizes, { axis - 1 })));
        let [places, length, count] = [site.iota(to), from, to].map(|ints| site.cast(ints, DType::F32));
        let centres = op!(site, Mul(Add(places, 0.5), RealDiv(length, count)));
        let line = Line { image, axis, last: op!(site, Sub(length, 1.0)) };
        image = match site.op() {
            "ResizeNearestNeighbor" => {
                let nearest = op!(site, Floor(centres));
                line.pick(site, nearest)
            }
            "ResizeBilinear" => line.linear(site, centres, is_copy),
            _ => line.cubic(site, centres),
        };
    }
    site.give(image)
}

/// One axis of an image. Positions along it are floats.
struct Line {
    image: Value,
    axis: i32,
    last: Value,
}

impl Line {
    fn clamp(&self, site: &mut Site<'_, '_>, places: Value) -> Value {
        op!(site, Minimum(Maximum(places, 0.0), { self.last }))
    }

    fn pick(&self, site: &mut Site<'_, '_>, places: Value) -> Value {
        op!(site, GatherV2({ self.image }, Cast({ self.clamp(site, places) }; DstT = DType::I32), { self.axis }))
    }

    fn weigh(&self, site: &mut Site<'_, '_>, pixels: Value, weights: Value) -> Value {
        site.rounds();
        op!(site, Mul(pixels, Reshape(weights, [{ -1 }, { vec![1; 3 - self.axis as usize] }])))
    }

    /// An image that keeps both its sizes is copied, so its infinities do not turn into NaN.
    fn linear(&self, site: &mut Site<'_, '_>, centres: Value, is_copy: Value) -> Value {
        let places = op!(site, Sub(centres, 0.5));
        let [low, high] =
            [op!(site, Floor(places)), op!(site, Ceil(places))].map(|places| self.pick(site, places));
        let (mut rise, share) = (op!(site, Sub(high, low)), op!(site, Sub(places, Floor(places))));
        if site.constant_value(is_copy) != Some(&Tensor::scalar(false)) {
            rise = op!(site, Select(is_copy, ZerosLike(rise), rise));
        }
        op!(site, Add(low, { self.weigh(site, rise, share) }))
    }

    /// Keys' kernel, at positions rounded to 1/1024. Pixels beyond the edge get no weight.
    fn cubic(&self, site: &mut Site<'_, '_>, centres: Value) -> Value {
        let places = op!(site, Sub(centres, 0.5));
        let share = op!(site, RealDiv(Rint(Mul(Sub(places, Floor(places)), 1024.0)), 1024.0));
        let taps = [-1.0, 0.0, 1.0, 2.0].map(|step: f64| {
            let (place, far) = (op!(site, Add(Floor(places), step)), op!(site, Abs(Sub(share, step))));
            let weight = match step {
                0.0 | 1.0 => op!(site, Add(Mul(Mul(Sub(Mul(far, 1.5), 2.5), far), far), 1.0)),
                _ => op!(site, Add(Mul(Sub(Mul(Add(Mul(far, { -0.5 }), 2.5), far), 4.0), far), 2.0)),
            };
            (place, op!(site, Select(Equal(place, { self.clamp(site, place) }), weight, ZerosLike(weight))))
        });
        let total = taps[1..].iter().fold(taps[0].1, |sum, &(_, weight)| op!(site, Add(sum, weight)));
        let terms = taps.map(|(place, weight)| {
            let (pixels, weight) = (self.pick(site, place), op!(site, Mul(weight, Reciprocal(total))));
            self.weigh(site, pixels, weight)
        });
        terms[1..].iter().fold(terms[0], |sum, &term| op!(site, Add(sum, term)))
    }
}

fn crop_nearest(site: &mut Site<'_, '_>) -> Outcome {
    let [image, boxes, owners, sizes] = site.operands()?;
    let sizes = site.sizes(sizes);
    // For each box and each of its rows or columns: the pixel, and whether that is in the image.
    let [(rows, has_row), (columns, has_column)] = [0, 1].map(|axis: i32| {
        let count = op!(site, Gather(sizes, axis));
        let [last, steps] =
            [site.dim(image, axis + 1), count].map(|size| op!(site, Cast(Sub(size, 1); DstT = DType::F32)));
        let [start, end] = [axis, axis + 2].map(|at| op!(site, Slice(boxes, [0, at], [{ -1 }, 1])));
        let (places, step) = (
            op!(site, Cast({ site.iota(count) }; DstT = DType::F32)),
            op!(site, RealDiv(Mul(Sub(end, start), last), steps)),
        );
        let several = op!(site, Add(Mul(start, last), Mul(places, step)));
        let single = op!(site, Add(Mul(Mul(Add(start, end), 0.5), last), places));
        let at = op!(site, Select(Greater(count, 1), several, single));
        let is_inside = op!(site, LogicalAnd(GreaterEqual(at, 0.0), LessEqual(at, last)));
        let at = op!(site, Select(is_inside, at, ZerosLike(at)));
        let pixel = op!(site, Add(Floor(at), Cast(GreaterEqual(Sub(at, Floor(at)), 0.5); DstT = DType::F32)));
        [site.cast(pixel, DType::I32), is_inside]
            .map(|value| op!(site, ExpandDims(value, { 2 - axis })))
            .into()
    });
    let zeros = op!(site, ZerosLike(Add(rows, columns)));
    let owners = op!(site, Reshape(owners, [{ -1 }, 1, 1]));
    let pixels = op!(site, GatherNd(image, Pack(Add(owners, zeros), Add(rows, zeros), Add(columns, zeros); axis = 3i64)));
    let outside = f64::from(site.attr::<f32>("extrapolation_value")?);
    give!(
        site,
        SelectV2(ExpandDims(LogicalAnd(has_row, has_column), 3), { site.cast(pixels, DType::F32) }, outside)
    )
}
