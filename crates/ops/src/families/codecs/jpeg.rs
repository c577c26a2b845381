//! JPEG, by a port of libjpeg-turbo that is set up as TensorFlow sets up the original.

use std::borrow::Cow;

use libjpeg_turbo_rs::{DctMethod, DecodeLimits, Decoder, PixelFormat, ScalingFactor};
use regraft_ir::Node;
use regraft_tensor::Tensor;

use super::{bounded, damaged};
use crate::families::checked::{integer_array, setting};
use crate::lowering::ensure;
use crate::{LowerError, Lowered};

/// A block of 64 pixels takes a bit at least; twice that leaves room for arithmetic coding.
const MAX_PIXELS_A_BYTE: usize = 2 * 8 * 64;

const END_OF_IMAGE: [u8; 2] = [0xff, 0xd9];

pub(super) struct Options {
    ratio: i64,
    method: DctMethod,
    fancy_upscaling: bool,
    recovers: bool,
}

impl Options {
    pub(super) fn of(node: &Node) -> Lowered<Options> {
        if !node.op.ends_with("Jpeg") {
            return Ok(Options {
                ratio: 1,
                method: DctMethod::IsFast,
                fancy_upscaling: true,
                recovers: false,
            });
        }
        let ratio = setting(node, "ratio")?;
        ensure!(matches!(ratio, 1 | 2 | 4 | 8), "`ratio` must be 1, 2, 4 or 8, not {ratio}");
        let method = match setting(node, "dct_method")? {
            "" | "INTEGER_FAST" => DctMethod::IsFast,
            "INTEGER_ACCURATE" => DctMethod::IsLow,
            other => return Err(LowerError::invalid(format!("there is no DCT method called {other}"))),
        };
        let (fancy_upscaling, recovers) =
            (setting(node, "fancy_upscaling")?, setting(node, "try_recover_truncated")?);
        Ok(Options { ratio, method, fancy_upscaling, recovers })
    }
}

/// The height, the width and the number of stored components.
pub(super) fn shape(file: &[u8]) -> Lowered<[usize; 3]> {
    let decoder = Decoder::new_header_only(file, DecodeLimits::default()).map_err(damaged)?;
    let header = decoder.header();
    Ok([header.height.into(), header.width.into(), header.components.len()])
}

/// The segments before the first scan, each from its marker's second byte to the file's end.
fn segments(file: &[u8]) -> impl Iterator<Item = &[u8]> {
    let from_marker =
        |rest: &'_ [u8]| rest.windows(2).position(|pair| pair[0] == 0xff && !matches!(pair[1], 0 | 0xff));
    let mut rest = file.get(2..);
    std::iter::from_fn(move || {
        let segment = &rest?[from_marker(rest?)? + 1..];
        let length = usize::from(u16::from_be_bytes([*segment.get(1)?, *segment.get(2)?]));
        rest = segment.get(1 + length..).filter(|_| segment[0] != 0xda);
        Some(segment)
    })
}

/// The pixels, or those in a window of `[top, left, height, width]`.
pub(super) fn decode(
    file: &[u8],
    channels: Option<usize>,
    options: &Options,
    window: Option<&Tensor>,
) -> Lowered<Tensor> {
    let [height, width, stored] = shape(file)?;
    let channels = channels.unwrap_or(stored.min(3));
    let format = match (channels, stored) {
        (1, 1 | 3) => PixelFormat::Grayscale,
        (3, 1 | 3) => PixelFormat::Rgb,
        (3, 4) => PixelFormat::Cmyk,
        _ => {
            return Err(LowerError::invalid(format!(
                "a JPEG of {stored} components cannot give {channels} channels"
            )));
        }
    };
    bounded(&[height, width, stored], file.len().saturating_mul(MAX_PIXELS_A_BYTE * stored))?;
    let mut file = Cow::Borrowed(file);
    if !segments(&file).last().is_some_and(|scans| scans.windows(2).any(|pair| pair == END_OF_IMAGE)) {
        ensure!(options.recovers, "the JPEG is cut short");
        file.to_mut().extend(END_OF_IMAGE);
    }
    let mut decoder = Decoder::new(&file).map_err(damaged)?;
    ensure!(decoder.header().precision == 8, "a JPEG must have 8 bits a sample");
    decoder.set_output_format(format);
    decoder.set_dct_method(options.method);
    decoder.set_fast_upsample(!options.fancy_upscaling);
    decoder.set_block_smoothing(true);
    decoder.set_scale(ScalingFactor::try_new(1, options.ratio as u32).map_err(damaged)?);
    let size = [height, width].map(|size| size.div_ceil(options.ratio as usize));
    let [top, left, height, width] =
        window.map_or(Ok([0, 0, size[0], size[1]]), |window| within(window, size))?;
    // Colour is upsampled within the columns that are decoded, which start at the edge of a block.
    if width < size[1] {
        decoder.set_crop(left, width);
    }
    let image = decoder.decode_image().map_err(|error| match options.recovers {
        true => LowerError::Unsupported("recovering a damaged JPEG is not implemented".into()),
        false => damaged(error),
    })?;

    let mut samples = image.data;
    if format == PixelFormat::Cmyk {
        // Adobe's files store the inks inverted.
        let is_adobe =
            segments(&file).any(|segment| matches!(segment, [0xee, _, _, b'A', b'd', b'o', b'b', b'e', ..]));
        let light = |ink: u8| u32::from(if is_adobe { ink } else { !ink });
        let rgb = |inks: &[u8]| [0, 1, 2].map(|at| (light(inks[at]) * light(inks[3]) / 255) as u8);
        samples = samples.chunks_exact(4).flat_map(rgb).collect();
    }
    let shape = [image.height, image.width, channels];
    ensure!(
        samples.len() == shape.iter().product::<usize>(),
        "the JPEG does not decode to {channels} channels"
    );
    let rows = samples.chunks(shape[1] * channels).skip(top).take(height);
    let cropped = rows.flat_map(|row| &row[row.len().saturating_sub(width * channels)..]);
    ensure!(top + height <= shape[0] && width <= shape[1], "the JPEG decodes to less than it declares");
    Ok(Tensor::new(&[height, width, channels], cropped.copied().collect()))
}

/// A crop window, which must lie within an image of this height and width.
fn within(window: &Tensor, size: [usize; 2]) -> Lowered<[usize; 4]> {
    let given = integer_array::<4>(window, "the crop window")?;
    let window = given.map(|number| usize::try_from(number).unwrap_or(usize::MAX));
    let fits =
        |axis: usize| window[axis + 2] > 0 && window[axis].saturating_add(window[axis + 2]) <= size[axis];
    ensure!(fits(0) && fits(1), "the crop window {given:?} does not lie within {size:?}");
    Ok(window)
}
