//! Mel-frequency cepstral coefficients: the cosine transform of the logarithms of a spectrum's bands.

use std::f64::consts::PI;

use regraft_ir::Node;
use regraft_tensor::{DType, Shape, Tensor};

use crate::families::checked::{collected, one_integer, room, setting, sizes};
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "Mfcc" => OpSpec::computed(mfcc).shapes(shape);
}

/// What a band counts as at the least, so that it has a logarithm.
const SILENCE: f64 = 1e-12;

/// A bound on the table of cosines, which has an entry for each band and coefficient.
const MAX_BANDS: i64 = 1 << 12;

fn shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let (input, count) = (cx.shape(0), cx.attr::<i64>("dct_coefficient_count")?);
    Ok(vec![Shape::new([input.size(0).cloned(), input.size(1).cloned(), (count > 0).then(|| count.into())])])
}

fn mel(hertz: f64) -> f64 {
    1127.0 * libm::log1p(hertz / 700.0)
}

/// Bands are triangles whose peaks are evenly spaced in mels, and a bin is shared by the two peaks around it.
/// Peak 0 is the lower limit and the last is the upper one; neither has a band.
struct Share {
    bin: usize,
    peak_below: usize,
    weight_below: f64,
}

/// `None` if the upper limit is beyond the spectrum.
fn shares(bins: usize, rate: f64, bands: usize, [lower, upper]: [f64; 2]) -> Option<Vec<Share>> {
    let (hertz_per_bin, spacing) =
        (0.5 * rate / (bins - 1) as f64, (mel(upper) - mel(lower)) / (bands + 1) as f64);
    let peaks: Vec<_> = (0..bands + 2).map(|peak| mel(lower) + spacing * peak as f64).collect();
    let share = |bin: usize| {
        let pitch = mel(bin as f64 * hertz_per_bin);
        let below = peaks[1..=bands].partition_point(|&peak| peak < pitch);
        Share {
            bin,
            peak_below: below,
            weight_below: (peaks[below + 1] - pitch) / (peaks[below + 1] - peaks[below]),
        }
    };
    let (first, last) = ((1.5 + lower / hertz_per_bin) as usize, (upper / hertz_per_bin) as usize);
    (last < bins).then(|| (first..=last).map(share).collect())
}

fn mfcc(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let [channels, frames, bins] = sizes(&operands[0], "spectrogram")?;
    let rate = one_integer(&operands[1], "sample_rate")?;
    let limits = [setting::<f32>(node, "lower_frequency_limit")?, setting(node, "upper_frequency_limit")?];
    let bands = setting::<i64>(node, "filterbank_channel_count")?;
    let count = setting::<i64>(node, "dct_coefficient_count")?;
    ensure!(rate > 0, "the sample rate must be positive, not {rate}");
    ensure!(bins >= 2, "the spectrogram must have at least 2 frequencies");
    ensure!(0.0 <= limits[0] && limits[0] < limits[1], "the frequency limits cannot be {limits:?}");
    ensure!((1..=MAX_BANDS).contains(&bands), "`filterbank_channel_count` must be from 1 to {MAX_BANDS}");
    ensure!((1..=bands).contains(&count), "`dct_coefficient_count` must be from 1 to {bands}, not {count}");
    let (bands, count, powers) = (bands as usize, count as usize, operands[0].values::<f32>()?);
    let dims = [channels, frames, count];
    let shares = (!powers.is_empty()).then(|| shares(bins, rate as f64, bands, limits.map(f64::from)));
    // Given an upper limit above half the sample rate, TensorFlow logs an error and goes on with zeros.
    let Some(shares) = shares.flatten() else { return Ok(vec![Tensor::zeros(DType::F32, &dims)?]) };
    let cosine = |at: usize| libm::cos((at / bands) as f64 * PI / bands as f64 * ((at % bands) as f64 + 0.5));
    let cosines = collected(&[count, bands], (0..).map(|at| (2.0 / bands as f64).sqrt() * cosine(at)))?;
    let (mut coefficients, mut peaks) = (room(&dims)?, vec![0.0; bands + 2]);
    for frame in powers.chunks(bins) {
        peaks.fill(0.0);
        for share in &shares {
            let magnitude = f64::from(frame[share.bin]).sqrt();
            peaks[share.peak_below] += magnitude * share.weight_below;
            peaks[share.peak_below + 1] += magnitude - magnitude * share.weight_below;
        }
        peaks.iter_mut().for_each(|sum| *sum = libm::log(if *sum < SILENCE { SILENCE } else { *sum }));
        let project = |row: &[f64]| row.iter().zip(&peaks[1..]).map(|(a, b)| a * b).sum::<f64>() as f32;
        coefficients.extend(cosines.chunks(bands).map(project));
    }
    Ok(vec![Tensor::new(&dims, coefficients)])
}
