use std::io::{self, Write};

use flate2::write::DeflateEncoder;
use regraft_pass::prelude::*;

use crate::channels;
use crate::compress::{Compressed, Compression, MIN_ELEMENTS, Weight};

/// Rounds each weight to a few evenly spaced values, so that the file compresses well.
///
/// No node or type changes, and the file is as large as before until it is zipped, as it is in an app's package.
/// Zeros stay exact. These stay: weights that have few enough values already, vectors such as biases, fed
/// constants, and tensors with NaN or an infinity. This is lossy, and reports the compressed sizes and the worst error.
#[derive(Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct RoundWeights {
    /// How many values each weight may have, from 2 up. The default is 256.
    levels: u32,
    /// How many elements a constant needs to count as a weight. The default is 1024.
    min_elements: usize,
    /// The constants or scopes to leave as they are.
    keep: Vec<String>,
    /// Round as the Graph Transform Tool does: each `f32` tensor, vectors too, to the middles of `levels` buckets.
    /// That moves zeros, and the largest element may get a bucket of its own.
    buckets: bool,
}

impl Default for RoundWeights {
    fn default() -> Self {
        RoundWeights { levels: 256, min_elements: MIN_ELEMENTS, keep: Vec::new(), buckets: false }
    }
}

inventory::submit! { PassInfo::module::<RoundWeights>("round-weights") }

const ROUNDED: &str = "it has few enough values already";

impl Pass for RoundWeights {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        if self.levels < 2 {
            return Err(Diagnostic::new(
                471,
                format!("weights cannot be rounded to {} level(s)", self.levels),
            )
            .help("ask for 2 or more"));
        }
        let (min_elements, keep) = (self.min_elements, &self.keep[..]);
        let done = &format!("rounded to {} levels", self.levels);
        Compression { done, unit: "bytes once compressed", min_elements, keep }.run(cx, |weight, patch| {
            let values = if self.buckets { self.to_buckets(weight)? } else { self.to_steps(weight, patch)? };
            let rounded = weight.like(weight.tensor.dims(), &values)?;
            let sizes = [deflated_size(weight.tensor)?, deflated_size(&rounded)?];
            Ok(Compressed { value: patch.constant(rounded), sizes, error: weight.error(values) })
        })
    }
}

impl RoundWeights {
    /// The nearest multiples of one step.
    fn to_steps(&self, weight: &Weight<'_>, patch: &Patch<'_>) -> Outcome<Vec<f64>> {
        channels::of_root(patch, weight.tensor.dims())?;
        (!has_at_most(weight, self.levels as usize)).or_skip(ROUNDED)?;
        let steps = f64::from(self.levels - 1);
        let step = (weight.most - weight.least) / steps;
        let last = (weight.least / step).round() + steps;
        Ok(weight
            .values
            .iter()
            .map(|value| weight.rounded((value / step).round().min(last) * step) + 0.0)
            .collect())
    }

    /// All in `f32`, and over a range that ends at zero or above, since the tool's numbers depend on both.
    fn to_buckets(&self, weight: &Weight<'_>) -> Outcome<Vec<f64>> {
        (weight.tensor.dtype() == DType::F32).or_skip("only `f32` is rounded to buckets")?;
        (!self.is_in_buckets(weight)).or_skip(ROUNDED)?;
        let least = weight.least as f32;
        let width = ((weight.most as f32).max(f32::MIN_POSITIVE) - least) / self.levels as f32;
        let middle = |value: f32| least + width * (((value - least) / width).floor() + 0.5);
        Ok(weight.values.iter().map(|&value| middle(value as f32).into()).collect())
    }

    /// Whether the values could be what `to_buckets` gave, which would move them again.
    fn is_in_buckets(&self, weight: &Weight<'_>) -> bool {
        let (levels, span) = (f64::from(self.levels), weight.most - weight.least);
        let slack = 4.0 * f64::from(f32::EPSILON) * weight.magnitude();
        let is_width = |width: f64| {
            let mut offsets = weight.values.iter().map(|value| value - weight.least);
            offsets.all(|offset| (offset - (offset / width).round() * width).abs() <= slack)
        };
        let widths = [span / levels, span / (levels - 1.0), -weight.least / (levels - 0.5)];
        has_at_most(weight, self.levels as usize + 1) && (span == 0.0 || widths.into_iter().any(is_width))
    }
}

fn has_at_most(weight: &Weight<'_>, distinct: usize) -> bool {
    // A float's low bits may all be zero, which a multiplying hash spreads badly.
    let mut seen = FxHashSet::default();
    weight
        .values
        .iter()
        .all(|value| !seen.insert((value + 0.0).to_bits().swap_bytes()) || seen.len() <= distinct)
}

/// What zip and gzip make of a tensor.
fn deflated_size(tensor: &Tensor) -> Outcome<usize> {
    let mut encoder = DeflateEncoder::new(io::sink(), flate2::Compression::default());
    let bytes = tensor.bytes().or_skip("it is too large to read")?;
    encoder.write_all(&bytes).and_then(|()| encoder.try_finish()).or_skip("it cannot be compressed")?;
    Ok(encoder.total_out() as usize)
}
