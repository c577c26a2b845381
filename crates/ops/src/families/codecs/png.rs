//! PNG, with the conversions of channels and depths that TensorFlow asks of libpng.

use std::io::Cursor;

use png::{ColorType, Decoder, Info, Transformations};
use regraft_tensor::Tensor;

use super::{bounded, damaged};
use crate::families::checked::zeroed;
use crate::{LowerError, Lowered};

/// The most bits that a byte of deflate can stand for.
const MAX_RATIO: usize = 8 * 1032;

/// The shares of red, green and blue in a gray, out of 2¹⁵.
const LUMA: [u32; 3] = [9797, 19234, 3737];

/// The pixels, as `u16` if they are to be `wide`, else as `u8`.
pub(super) fn decode(file: &[u8], channels: Option<usize>, wide: bool) -> Lowered<Tensor> {
    let mut decoder = Decoder::new(Cursor::new(file));
    decoder.set_transformations(Transformations::EXPAND);
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let header = decoder.read_header_info().map_err(damaged)?;
    let size = [header.height as usize, header.width as usize];
    bounded(&size, file.len().saturating_mul(MAX_RATIO) / header.bits_per_pixel())?;
    let mut reader = decoder.read_info().map_err(damaged)?;
    let mut bytes = zeroed::<u8>(&[reader.output_buffer_size().unwrap_or(usize::MAX)])?;
    let frame = reader.next_frame(&mut bytes).map_err(damaged)?;
    reader.finish().map_err(damaged)?;

    let (info, stored) = (reader.info(), frame.color_type.samples());
    let natural = if info.color_type == ColorType::Indexed { stored } else { info.color_type.samples() };
    let (shape, depth) = ([size[0], size[1], channels.unwrap_or(natural)], info.bit_depth as u32);
    let to_gray = (shape[2] < 3 && stored >= 3).then(|| Gray::of(info)).transpose()?;
    // TensorFlow fills a missing alpha with the greatest value of the file's depth, even if that is below 8.
    let (opaque, width) = (((1u32 << depth) - 1) as u16, if depth == 16 { 2 } else { 1 });
    let samples = bytes.chunks(stored * width).flat_map(|pixel| {
        let at = |index: usize| {
            pixel[index * width..][..width].iter().fold(0, |sum, &byte| sum << 8 | u16::from(byte))
        };
        let rgb = if stored < 3 { [at(0); 3] } else { [at(0), at(1), at(2)] };
        let [r, g, b] = to_gray.as_ref().map_or(rgb, |gray| [gray.mix(rgb); 3]);
        let alpha = if stored.is_multiple_of(2) { at(stored - 1) } else { opaque };
        [r, if shape[2] == 2 { alpha } else { g }, b, alpha].into_iter().take(shape[2])
    });
    Ok(match (wide, depth == 16) {
        (true, true) => Tensor::new(&shape, samples.collect()),
        (true, false) => Tensor::new(&shape, samples.map(|sample| sample * 257).collect()),
        (false, true) => Tensor::new(&shape, samples.map(|sample| (sample >> 8) as u8).collect()),
        (false, false) => Tensor::new(&shape, samples.map(|sample| sample as u8).collect()),
    })
}

/// How colours become grays.
enum Gray {
    Truncated,
    Rounded,
    /// In linear light, with tables to it and back.
    Linear([Vec<u16>; 2]),
}

impl Gray {
    fn of(info: &Info<'_>) -> Lowered<Gray> {
        let gamma = info.gamma().map(|gamma| f64::from(gamma.into_value()));
        let table = |power: f64| {
            (0..256).map(|level| ((f64::from(level) / 255.0).powf(power) * 255.0).round() as u16).collect()
        };
        match (gamma.filter(|&gamma| gamma > 0.0 && (gamma - 1.0).abs() > 0.05), info.bit_depth as u32) {
            (None, 16) => Ok(Gray::Rounded),
            (None, _) => Ok(Gray::Truncated),
            (Some(_), 16) => {
                Err(LowerError::Unsupported("gray from 16-bit colour with a gamma is not implemented".into()))
            }
            (Some(gamma), _) => Ok(Gray::Linear([table(1.0 / gamma), table(gamma)])),
        }
    }

    fn mix(&self, rgb: [u16; 3]) -> u16 {
        let sum = |rgb: [u16; 3], bias: u32| {
            (rgb.into_iter().zip(LUMA).fold(bias, |sum, (level, share)| sum + u32::from(level) * share) >> 15)
                as u16
        };
        match self {
            _ if rgb == [rgb[0]; 3] => rgb[0],
            Gray::Truncated => sum(rgb, 0),
            Gray::Rounded => sum(rgb, 1 << 14),
            Gray::Linear([there, back]) => {
                back[usize::from(sum(rgb.map(|level| there[usize::from(level)]), 1 << 14))]
            }
        }
    }
}
