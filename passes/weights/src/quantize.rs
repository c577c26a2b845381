use regraft_pass::prelude::*;

use crate::channels::{self, Axes};
use crate::compress::{Compressed, Compression, MIN_ELEMENTS, Weight};

/// Stores weights in eight bits, with a scale for each channel.
///
/// The channels are those of the layer that uses the weight: the outputs of a product or a convolution, the rows
/// of an embedding. A weight becomes `Cast(codes) * scale`, or `(Cast(codes) - zero) * scale` if that errs less,
/// which every TensorFlow runs. Zeros stay exact. The file shrinks to about a quarter; the model computes in floats
/// as before.
///
/// These stay: vectors such as biases, fed constants, tensors of one repeated value, and those with NaN or an
/// infinity. This is lossy, and reports the sizes and the worst error.
#[derive(Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct QuantizeWeights {
    /// How many elements a constant needs to count as a weight. The default is 1024.
    min_elements: usize,
    /// The constants or scopes to leave as they are.
    keep: Vec<String>,
    /// Write what the Graph Transform Tool does: one range for a whole `f32` tensor, vectors too, and a `Dequantize`.
    dequantize: bool,
}

impl Default for QuantizeWeights {
    fn default() -> Self {
        QuantizeWeights { min_elements: MIN_ELEMENTS, keep: Vec::new(), dequantize: false }
    }
}

inventory::submit! { PassInfo::module::<QuantizeWeights>("quantize-weights") }

/// With fewer elements in a channel, its scale and its zero would take back most of what is saved.
const MIN_CHANNEL_ELEMENTS: usize = 4;

/// A zero point up to this is an integer that `f32` holds, with room for the codes.
const MAX_ZERO: f64 = (1 << 22) as f64;

impl Pass for QuantizeWeights {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let (min_elements, keep) = (self.min_elements, &self.keep[..]);
        let compression = Compression { done: "stored in eight bits", unit: "bytes", min_elements, keep };
        compression.run(cx, if self.dequantize { by_one_range } else { by_channel })
    }
}

fn by_channel(weight: &Weight<'_>, patch: &mut Patch<'_>) -> Outcome<Compressed> {
    let (dims, dtype) = (weight.tensor.dims(), weight.tensor.dtype());
    let grids = channels::of_root(patch, dims)?.into_iter().flat_map(|axes| {
        let count: usize = dims[axes.clone()].iter().product();
        let axes = if count * MIN_CHANNEL_ELEMENTS <= weight.values.len() { axes } else { 0..0 };
        Grid::both_kinds(weight, axes)
    });
    let grids = grids.map(|grid| (grid.squared_error(), grid));
    let (_, grid) = grids.min_by(|a, b| a.0.total_cmp(&b.0)).or_skip("it has no channels")?;

    let codes = match grid.zeros {
        Some(_) => Tensor::new(dims, grid.codes().map(|(code, _)| code as u8).collect()),
        None => Tensor::new(dims, grid.codes().map(|(code, _)| code as i8).collect()),
    };
    let size = |axis: usize| if grid.axes.contains(&axis) { dims[axis] } else { 1 };
    let first = if grid.axes.is_empty() { dims.len() } else { grid.axes.start };
    let per_channel: Vec<_> = (first..dims.len()).map(size).collect();

    let mut bytes = 0;
    let mut part = |patch: &mut Patch<'_>, role: &str, tensor: Tensor| {
        bytes += tensor.stored_bytes();
        named(patch, role, tensor)
    };
    let codes = part(patch, "codes", codes);
    let mut x = patch.build(ops::Cast::new(codes, dtype));
    if let Some(zeros) = &grid.zeros {
        let y = part(patch, "zero", weight.like(&per_channel, zeros)?);
        x = patch.build(ops::Sub { x, y });
    }
    let y = part(patch, "scale", weight.like(&per_channel, &grid.scales)?);
    let sizes = [weight.tensor.stored_bytes(), bytes];
    (sizes[1] < sizes[0]).or_skip("it would be no smaller")?;
    let error = weight.error(grid.codes().map(|(_, decoded)| decoded));
    Ok(Compressed { value: patch.build(ops::Mul { x, y }), sizes, error })
}

/// The values that the codes of each channel stand for.
struct Grid<'a> {
    weight: &'a Weight<'a>,
    axes: Axes,
    scales: Vec<f64>,
    /// The code of zero among unsigned ones. Without it, codes are signed.
    zeros: Option<Vec<f64>>,
}

impl<'a> Grid<'a> {
    /// The symmetric grid, and the one with an offset.
    fn both_kinds(weight: &'a Weight<'a>, axes: Axes) -> [Grid<'a>; 2] {
        let count = weight.tensor.dims()[axes.clone()].iter().product();
        let mut ranges = vec![(f64::INFINITY, f64::NEG_INFINITY); count];
        for (channel, value) in with_channels(weight, &axes) {
            let (least, most) = ranges[channel];
            ranges[channel] = (least.min(value), most.max(value));
        }
        // TensorFlow takes subnormal numbers for zero.
        let scale = |step: f64| weight.rounded(step.max(f32::MIN_POSITIVE.into()));
        let symmetric = ranges.iter().map(|&(least, most)| scale(most.max(-least) / 127.0)).collect();
        let scales =
            ranges.iter().map(|&(least, most)| scale(((most - least) / 255.0).max(least.abs() / MAX_ZERO)));
        let scales: Vec<_> = scales.collect();
        let zeros =
            ranges.iter().zip(&scales).map(|((least, _), scale)| (-least / scale).round() + 0.0).collect();
        [
            Grid { weight, axes: axes.clone(), scales: symmetric, zeros: None },
            Grid { weight, axes, scales, zeros: Some(zeros) },
        ]
    }

    /// Each element's code, and what the graph makes of that.
    fn codes(&self) -> impl Iterator<Item = (f64, f64)> {
        let (least, most) = if self.zeros.is_some() { (0.0, 255.0) } else { (-127.0, 127.0) };
        with_channels(self.weight, &self.axes).map(move |(channel, value)| {
            let (scale, zero) =
                (self.scales[channel], self.zeros.as_ref().map_or(0.0, |zeros| zeros[channel]));
            let code = ((value / scale).round() + zero).clamp(least, most);
            (code, self.weight.rounded((code - zero) * scale))
        })
    }

    fn squared_error(&self) -> f64 {
        let distances = self.codes().zip(&self.weight.values).map(|((_, new), old)| new - old);
        distances.map(|distance| distance * distance).sum::<f64>().abs()
    }
}

fn with_channels<'a>(weight: &'a Weight<'_>, axes: &Axes) -> impl Iterator<Item = (usize, f64)> + use<'a> {
    let dims = weight.tensor.dims();
    let (count, run): (usize, usize) =
        (dims[axes.clone()].iter().product(), dims[axes.end..].iter().product());
    let runs = weight.values.chunks(run).zip((0..count).cycle());
    runs.flat_map(|(run, channel)| run.iter().map(move |&value| (channel, value)))
}

/// The codes that `Dequantize` reads in the mode `MIN_FIRST`, over a range that holds zero.
fn by_one_range(weight: &Weight<'_>, patch: &mut Patch<'_>) -> Outcome<Compressed> {
    (weight.tensor.dtype() == DType::F32).or_skip("`Dequantize` gives only `f32`")?;
    let (least, most) = (weight.least.min(0.0) as f32, weight.most.max(0.0) as f32);
    let most = if least == most { 1.0 } else { most };
    let span = most - least;
    (span / 255.0).is_normal().or_skip("its range is too wide or too narrow for `Dequantize`")?;
    let per_unit = 255.0 / f64::from(span);
    let zero = -(f64::from(least) * per_unit).round();
    let codes: Vec<_> = weight.values.iter().map(|value| ((value * per_unit).round() + zero) as u8).collect();
    let error = weight.error(codes.iter().map(|&code| (f64::from(code) - zero) / per_unit));
    let sizes = [weight.tensor.stored_bytes(), codes.len() + 2 * size_of::<f32>()];
    let codes =
        Tensor::new(weight.tensor.dims(), codes).reinterpret(DType::QU8).or_skip("it has no codes")?;

    let parts = [("const", codes), ("min", Tensor::scalar(least)), ("max", Tensor::scalar(most))];
    let name = &patch.root_node().name;
    // Programs that read the tool's results know these names.
    let operands = parts
        .map(|(role, tensor)| patch.add(Node::constant(tensor).named(format!("{name}_quantized_{role}"))));
    let dequantize = Node::new("Dequantize", operands.map(|id| id.result(0))).with_attr("mode", "MIN_FIRST");
    Ok(Compressed { value: patch.add(dequantize).result(0), sizes, error })
}

fn named(patch: &mut Patch<'_>, role: &str, tensor: Tensor) -> Value {
    let name = format!("{}/{role}", patch.root_node().name);
    patch.add(Node::constant(tensor).named(name)).result(0)
}
