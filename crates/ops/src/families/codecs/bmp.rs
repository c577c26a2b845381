//! BMP without compression. As in TensorFlow, a palette is ignored: its indices are taken for grays.

use regraft_tensor::Tensor;

use crate::Lowered;
use crate::lowering::ensure;

pub(super) fn decode(file: &[u8], channels: Option<usize>) -> Lowered<Tensor> {
    ensure!(channels != Some(1), "`channels` must be 0, 3 or 4 for a BMP");
    ensure!(file.len() >= 32, "the BMP's header is cut short");
    let field = |at: usize| i32::from_le_bytes(std::array::from_fn(|byte| file[at + byte]));
    let (start, width, height, stored) = (field(10), field(18), field(22), usize::from(field(28) as u16 / 8));
    ensure!(matches!(stored, 1 | 3 | 4), "a BMP must have 1, 3 or 4 bytes a pixel, not {stored}");
    ensure!(start >= 0 && width > 0 && height != 0, "the BMP's header is damaged");
    let shape = [height.unsigned_abs() as usize, width as usize, channels.unwrap_or(stored)];
    let (pixels, stride) =
        (file.get(start as usize..).unwrap_or_default(), (shape[1] * stored).next_multiple_of(4));
    ensure!(stride.checked_mul(shape[0]) == Some(pixels.len()), "the BMP's length does not match its header");
    let mut rows: Vec<_> = pixels.chunks(stride).collect();
    if height > 0 {
        rows.reverse();
    }
    let samples = rows.into_iter().flat_map(|row| row.chunks(stored).take(shape[1])).flat_map(|pixel| {
        let rgba = match *pixel {
            [b, g, r, a] => [r, g, b, a],
            [b, g, r] => [r, g, b, u8::MAX],
            _ => [pixel[0], pixel[0], pixel[0], u8::MAX],
        };
        rgba.into_iter().take(shape[2])
    });
    Ok(Tensor::new(&shape, samples.collect()))
}
