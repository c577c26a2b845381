//! WAV files of 16-bit samples.
//!
//! A library would accept other files than TensorFlow does, and round otherwise.

use regraft_ir::Node;
use regraft_tensor::{Shape, Size, Tensor};

use crate::families::checked::{collected, one_integer, room, setting, sizes};
use crate::families::scalar;
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "DecodeWav" => OpSpec::computed(decode).shapes(decoded_shapes);
    "EncodeWav" => OpSpec::computed(encode).shapes(scalar);
}

/// The sample that stands for 1.
const FULL_SCALE: f32 = 32768.0;

/// The chunks that may come before the format: padding, and those of broadcast files.
const PRELIMINARIES: [&[u8]; 8] = [b"JUNK", b"bext", b"iXML", b"qlty", b"mext", b"levl", b"link", b"axml"];

struct Format {
    channels: u16,
    rate: u32,
}

impl Format {
    /// The bytes of one sample of each channel.
    fn frame(&self) -> usize {
        2 * usize::from(self.channels)
    }

    /// The body of the format chunk: PCM, the channels, the rate, bytes a second, bytes a frame, bits a sample.
    fn body(&self) -> Vec<u8> {
        let (frame, rate) = (self.frame() as u32, self.rate);
        let words = [1 | u32::from(self.channels) << 16, rate, rate.wrapping_mul(frame), frame | 16 << 16];
        words.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    fn parse(body: &[u8]) -> Lowered<Format> {
        ensure!(
            matches!(body.len(), 16 | 18),
            "the WAV file's format takes {} bytes, not 16 or 18",
            body.len()
        );
        let field = |at: usize| u16::from_le_bytes([body[at], body[at + 1]]);
        let format = Format { channels: field(2), rate: u32::from(field(4)) | u32::from(field(6)) << 16 };
        ensure!([field(0), field(14)] == [1, 16], "the WAV file's samples are not 16-bit PCM");
        ensure!((1..1 << 15).contains(&format.channels), "the WAV file has {} channels", format.channels);
        ensure!(body[..16] == format.body(), "the sizes in the WAV file's format contradict each other");
        Ok(format)
    }
}

/// What is left of a file.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Lowered<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| LowerError::invalid("the WAV file is cut short"))
    }

    /// A chunk's name and stated size.
    fn chunk(&mut self) -> Lowered<(&'a [u8], usize)> {
        let (name, size) = self.take(8)?.split_at(4);
        Ok((name, u32::from_le_bytes([size[0], size[1], size[2], size[3]]) as usize))
    }
}

/// A file's format and its samples' bytes. Like TensorFlow, this knows of no padding after a chunk of odd size.
fn parse(file: &[u8]) -> Lowered<(Format, &[u8])> {
    let mut reader = Reader(file);
    ensure!(reader.chunk()?.0 == b"RIFF" && reader.take(4)? == b"WAVE", "this is not a WAV file");
    let format = loop {
        let (name, size) = reader.chunk()?;
        let body = reader.take(size)?;
        if name == b"fmt " {
            break Format::parse(body)?;
        }
        ensure!(
            PRELIMINARIES.contains(&name),
            "the WAV file has `{}` before its format",
            name.escape_ascii()
        );
    };
    let mut samples = None;
    while !reader.0.is_empty() {
        let (name, size) = reader.chunk()?;
        ensure!(size < 1 << 31, "a chunk of the WAV file claims {size} bytes");
        if name == b"data" {
            let whole_frames = reader.take(size - size % format.frame())?;
            ensure!(samples.replace(whole_frames).is_none(), "the WAV file has two chunks of samples");
        } else {
            reader.take(size.min(reader.0.len()))?;
        }
    }
    Ok((format, samples.ok_or_else(|| LowerError::invalid("the WAV file has no chunk of samples"))?))
}

/// The size that an attribute asks for, if it does.
fn desired(size: i64) -> Lowered<Option<usize>> {
    ensure!((-1..1 << 31).contains(&size), "the desired number of samples or channels cannot be {size}");
    Ok(usize::try_from(size).ok())
}

fn decoded_shapes(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let dims = [desired(cx.attr("desired_samples")?)?, desired(cx.attr("desired_channels")?)?];
    Ok(vec![Shape::new(dims.map(|size| size.map(Size::from))), Shape::scalar()])
}

/// Missing samples are silent, and missing channels repeat the last one.
fn decode(node: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    let ([], contents) = (sizes(&operands[0], "contents")?, operands[0].strings()?);
    let (format, bytes) = parse(&contents[0])?;
    let samples = desired(setting(node, "desired_samples")?)?.unwrap_or(bytes.len() / format.frame());
    let channels = desired(setting(node, "desired_channels")?)?.unwrap_or(format.channels.into());
    let recorded = bytes.chunks(format.frame()).flat_map(|frame| {
        let starts = (0..channels).map(|channel| (2 * channel).min(frame.len() - 2));
        starts.map(|at| f32::from(i16::from_le_bytes([frame[at], frame[at + 1]])) / FULL_SCALE)
    });
    let audio = collected(&[samples, channels], recorded.chain(std::iter::repeat(0.0)))?;
    Ok(vec![Tensor::new(&[samples, channels], audio), Tensor::scalar(format.rate as i32)])
}

fn encode(_: &Node, operands: &[Tensor]) -> Lowered<Vec<Tensor>> {
    const HEADER: usize = 44;
    let (audio, rate) = (&operands[0], one_integer(&operands[1], "sample_rate")?);
    let [_, channels] = sizes(audio, "audio")?;
    ensure!(rate > 0, "the sample rate must be positive, not {rate}");
    ensure!((1..1 << 15).contains(&channels), "a WAV file cannot have {channels} channels");
    ensure!(audio.len() <= (u32::MAX as usize - HEADER) / 2, "the audio is too long for a WAV file");
    let (format, size) = (Format { channels: channels as u16, rate: rate as u32 }, 2 * audio.len());
    let chunk = |name: &[u8], size: usize| [name, &(size as u32).to_le_bytes()].concat();
    let mut file = room(&[HEADER + size])?;
    let header = [chunk(b"RIFF", HEADER - 8 + size), b"WAVE".into(), chunk(b"fmt ", 16), format.body()];
    file.extend(header.into_iter().flatten().chain(chunk(b"data", size)));
    file.extend(audio.values::<f32>()?.iter().flat_map(|x| ((x * FULL_SCALE).round() as i16).to_le_bytes()));
    Ok(vec![Tensor::from_strings(&[], vec![file.into()])?])
}
