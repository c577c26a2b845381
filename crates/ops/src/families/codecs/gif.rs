//! GIF. As in TensorFlow, the canvas is as large as the largest frame, and no frame is ever disposed of.

use gif::DecodeOptions;
use regraft_tensor::Tensor;

use super::{MAX_SAMPLES, bounded, damaged};
use crate::Lowered;
use crate::families::checked::zeroed;
use crate::lowering::ensure;

/// The most pixels that a byte of LZW can stand for.
const MAX_RATIO: usize = 4096;

/// The frames, as `[frames, height, width, 3]`.
pub(super) fn decode(file: &[u8], first_only: bool) -> Lowered<Tensor> {
    let mut decoder = DecodeOptions::new().read_info(file).map_err(damaged)?;
    let (mut frames, mut budget) = (Vec::new(), MAX_SAMPLES.min(file.len().saturating_mul(MAX_RATIO)));
    while let Some(frame) = decoder.next_frame_info().map_err(damaged)?.cloned() {
        let size = [frame.height, frame.width].map(usize::from);
        bounded(&size, budget)?;
        let mut indices = zeroed::<u8>(&size)?;
        budget -= indices.len();
        decoder.read_into_buffer(&mut indices).map_err(damaged)?;
        frames.push((frame, indices));
    }
    let (height, width) =
        frames.iter().fold((0, 0), |(h, w), (frame, _)| (frame.height.max(h), frame.width.max(w)));
    frames.truncate(if first_only { 1 } else { frames.len() });
    let shape = [frames.len(), height.into(), width.into(), 3];
    ensure!(!shape.contains(&0), "the GIF has no pixels");
    bounded(&shape, MAX_SAMPLES)?;
    let (mut canvas, mut samples) = (zeroed::<u8>(&shape[1..])?, zeroed::<u8>(&shape)?);
    for ((frame, indices), samples) in frames.iter().zip(samples.chunks_mut(canvas.len())) {
        let palette = frame.palette.as_deref().or(decoder.global_palette()).unwrap_or_default();
        let rows = canvas.chunks_mut(3 * shape[2]).skip(frame.top.into());
        for (row, indices) in rows.zip(indices.chunks(frame.width.max(1).into())) {
            for (pixel, &index) in row.chunks_mut(3).skip(frame.left.into()).zip(indices) {
                let color = palette.chunks_exact(3).nth(index.into());
                let color = color.ok_or_else(|| damaged("a pixel's colour is not in the palette"))?;
                if frame.transparent != Some(index) {
                    pixel.copy_from_slice(color);
                }
            }
        }
        samples.copy_from_slice(&canvas);
    }
    Ok(Tensor::new(&shape, samples))
}
