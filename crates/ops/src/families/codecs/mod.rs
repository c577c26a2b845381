//! Image decoding, to TensorFlow's own pixels. The file's first bytes decide its format, not the op.

mod bmp;
mod gif;
mod jpeg;
mod png;
#[cfg(test)]
mod tests;

use std::fmt::Display;

use regraft_ir::Node;
use regraft_tensor::{Bytes, DType, Shape, Size, Tensor, element_count};

use super::checked::{setting, sizes};
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "DecodePng" | "DecodeJpeg" | "DecodeAndCropJpeg" | "DecodeGif" | "DecodeBmp" | "DecodeImage" =>
        OpSpec::computed(decode).shapes(decoded_shape);
    "ExtractJpegShape" => OpSpec::computed(jpeg_shape).shapes(|_| Ok(vec![Shape::known(&[3])]));
}

/// The most samples that a file may decode to. It is TensorFlow's limit for JPEG.
const MAX_SAMPLES: usize = 1 << 29;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Bmp,
    Gif,
    Jpeg,
    Png,
}

impl Format {
    fn of(file: &[u8]) -> Lowered<Format> {
        match file {
            [b'B', b'M', ..] => Ok(Format::Bmp),
            [b'G', b'I', b'F', b'8', ..] => Ok(Format::Gif),
            [0xff, 0xd8, 0xff, ..] => Ok(Format::Jpeg),
            [0x89, b'P', b'N', b'G', ..] => Ok(Format::Png),
            [b'R', b'I', b'F', b'F', ..] | [0xff, 0x0a, ..] | [_, _, _, _, b'J', b'X', b'L', ..] => {
                Err(LowerError::Unsupported("WebP and JPEG XL are not implemented".into()))
            }
            _ => Err(LowerError::invalid("the contents are not a JPEG, PNG, GIF or BMP file")),
        }
    }

    fn is_read_by(self, op: &str) -> bool {
        match op {
            "DecodeImage" => true,
            "DecodeAndCropJpeg" => self == Format::Jpeg,
            _ => (op == "DecodeBmp") == (self == Format::Bmp),
        }
    }
}

fn damaged(error: impl Display) -> LowerError {
    LowerError::invalid(format!("the image is damaged: {error}"))
}

/// Rejects a declared shape that is beyond all reason, before anything is allocated for it.
fn bounded(shape: &[usize], most: usize) -> Lowered<()> {
    let fits = element_count(shape).is_some_and(|count| count < most.min(MAX_SAMPLES));
    ensure!(fits, "the image declares the shape {shape:?}, which is too large for the file");
    Ok(())
}

fn contents(operands: &[Tensor]) -> Lowered<Bytes> {
    sizes::<0>(&operands[0], "the contents")?;
    Ok(operands[0].strings()?[0].clone())
}

fn decoded_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let channels = Some(cx.attr_or("channels", 3i64)?).filter(|&channels| channels > 0).map(Size::new);
    Ok(vec![match cx.op() {
        // The format decides the rank.
        "DecodeImage" if cx.attr("expand_animations")? => {
            let file = cx.ranked(0, 0)?;
            let Some(file) = cx.constant_value(file) else { return Ok(Vec::new()) };
            Shape::of_rank(if Format::of(&file.strings()?[0])? == Format::Gif { 4 } else { 3 })
        }
        "DecodeGif" => Shape::new([None, None, None, channels]),
        _ => Shape::new([None, None, channels]),
    }])
}

fn decode(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let (op, file) = (&*node.op, contents(operands)?);
    let channels = if op == "DecodeGif" { 3 } else { setting::<i64>(node, "channels")? };
    ensure!(matches!(channels, 0 | 1 | 3 | 4), "`channels` must be 0, 1, 3 or 4, not {channels}");
    let channels = Some(channels as usize).filter(|&channels| channels > 0);
    let dtype = if matches!(op, "DecodePng" | "DecodeImage") { setting(node, "dtype")? } else { DType::U8 };
    let (options, format) = (jpeg::Options::of(node)?, Format::of(&file)?);
    ensure!(format.is_read_by(op), "the op does not read the format {format:?}; DecodeImage does");
    let image = match format {
        Format::Bmp => bmp::decode(&file, channels)?,
        Format::Jpeg => jpeg::decode(&file, channels, &options, operands.get(1))?,
        Format::Png => png::decode(&file, channels, dtype != DType::U8)?,
        Format::Gif => {
            ensure!(channels.is_none_or(|channels| channels == 3), "a GIF has 3 channels");
            let first_only = op == "DecodeImage" && !setting::<bool>(node, "expand_animations")?;
            let frames = gif::decode(&file, first_only)?;
            if op == "DecodeGif" || op == "DecodeImage" && !first_only {
                return Ok(vec![with_type(frames, dtype)?]);
            }
            ensure!(frames.dims()[0] == 1, "only DecodeGif and DecodeImage read animations");
            frames.reshape(&frames.dims()[1..])?
        }
    };
    let image = if op == "DecodeGif" { image.reshape(&[&[1], image.dims()].concat())? } else { image };
    Ok(vec![with_type(image, dtype)?])
}

/// Scales samples to the range of another type.
fn with_type(image: Tensor, dtype: DType) -> Lowered<Tensor> {
    fn unit<T: Copy + Into<f32>>(samples: &[T], most: T) -> Vec<f32> {
        samples.iter().map(|&sample| sample.into() * (1.0 / most.into())).collect()
    }
    Ok(match (image.dtype(), dtype) {
        (DType::U8, DType::U16) => Tensor::new(
            image.dims(),
            image.values::<u8>()?.iter().map(|&sample| u16::from(sample) << 8).collect(),
        ),
        (DType::U8, DType::F32) => Tensor::new(image.dims(), unit(&image.values()?, u8::MAX)),
        (DType::U16, DType::F32) => Tensor::new(image.dims(), unit(&image.values()?, u16::MAX)),
        _ => image,
    })
}

fn jpeg_shape(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let shape = jpeg::shape(&contents(operands)?)?.map(|size| size as i64);
    Ok(vec![Tensor::from_i64s(setting(node, "output_type")?, &[3], &shape)?])
}
