//! The magnitudes of a short-time Fourier transform.

use std::f64::consts::TAU;

use regraft_ir::Node;
use regraft_tensor::{Complex64, DType, Shape, Size, Tensor};
use rustfft::FftDirection;

use crate::families::checked::{room, setting, sizes};
use crate::families::fourier::plan;
use crate::lowering::ensure;
use crate::{Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "AudioSpectrogram" => OpSpec::computed(spectrogram).shapes(shape);
}

/// How a signal is cut into frames. Each is tapered, and padded to a power of two.
struct Framing {
    window: usize,
    stride: usize,
}

impl Framing {
    fn new(window: i64, stride: i64) -> Lowered<Framing> {
        ensure!((2..=1 << 30).contains(&window), "`window_size` cannot be {window}");
        ensure!((1..1 << 31).contains(&stride), "`stride` cannot be {stride}");
        Ok(Framing { window: window as usize, stride: stride as usize })
    }

    fn frames(&self, samples: &Size) -> Size {
        ((samples - self.window).floor_div(self.stride) + 1).greater(0)
    }

    fn bins(&self) -> usize {
        self.window.next_power_of_two() / 2 + 1
    }
}

fn shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let (framing, audio) = (Framing::new(cx.attr("window_size")?, cx.attr("stride")?)?, cx.shape(0));
    let frames = audio.size(0).map(|samples| framing.frames(samples));
    Ok(vec![Shape::new([audio.size(1).cloned(), frames, Some(framing.bins().into())])])
}

fn spectrogram(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let framing = Framing::new(setting(node, "window_size")?, setting(node, "stride")?)?;
    let ([samples, channels], squared) = (sizes(&operands[0], "audio")?, setting(node, "magnitude_squared")?);
    let frames = framing.frames(&samples.into()).to_usize().unwrap_or(0);
    let dims = [channels, frames, framing.bins()];
    if dims.contains(&0) {
        return Ok(vec![Tensor::zeros(DType::F32, &dims)?]);
    }
    let (mut magnitudes, audio) = (room(&dims)?, operands[0].values::<f32>()?);
    let hann = |at: usize| 0.5 - 0.5 * libm::cos(TAU * at as f64 / framing.window as f64);
    let taper: Vec<_> = (0..framing.window).map(hann).collect();
    let fft = plan(framing.window.next_power_of_two(), FftDirection::Forward);
    let (mut line, mut scratch) = (Vec::new(), vec![Complex64::ZERO; fft.get_inplace_scratch_len()]);
    for (channel, frame) in (0..channels).flat_map(|channel| (0..frames).map(move |frame| (channel, frame))) {
        let signal = audio[frame * framing.stride * channels + channel..].iter().step_by(channels);
        line.clear();
        line.extend(signal.zip(&taper).map(|(&sample, weight)| Complex64::from(f64::from(sample) * weight)));
        line.resize(fft.len(), Complex64::ZERO);
        fft.process_with_scratch(&mut line, &mut scratch);
        let powers = line[..framing.bins()].iter().map(|z| z.norm_sqr() as f32);
        magnitudes.extend(powers.map(|power| if squared { power } else { power.sqrt() }));
    }
    Ok(vec![Tensor::new(&dims, magnitudes)])
}
