//! Encodes an element as an `Example`.

use std::io::Write;

use prost::encoding::{encode_varint, encoded_len_varint};
use regraft_ir::{Diagnostic, Result};
use regraft_tensor::{Bytes, DType, Tensor};

use super::features::{Encoding, Leaf, shape_of};
use super::parser::keys;
use crate::code::bad_step;
use crate::{Value, code};

/// The fields of a `Feature` that hold each kind of list.
const BYTES_LIST: u8 = 1;
const FLOAT_LIST: u8 = 2;
const INT64_LIST: u8 = 3;

pub(super) struct Encoder<'a> {
    /// Each with the keys of its lists.
    leaves: Vec<(&'a Leaf, Vec<String>)>,
    entries: Vec<u8>,
    record: Vec<u8>,
}

fn header(out: &mut Vec<u8>, field: u8, length: usize) {
    out.push(field << 3 | 2);
    encode_varint(length as u64, out);
}

/// The size of a field whose contents have this length.
fn framed(length: usize) -> usize {
    1 + encoded_len_varint(length as u64) + length
}

/// Appends an entry of the map of features. Numbers are packed, so they are one item.
fn entry(out: &mut Vec<u8>, key: &str, kind: u8, items: &[impl AsRef<[u8]>]) {
    let list = items.iter().map(|item| framed(item.as_ref().len())).sum();
    header(out, 1, framed(key.len()) + framed(framed(list)));
    header(out, 1, key.len());
    out.extend_from_slice(key.as_bytes());
    header(out, 2, framed(list));
    header(out, kind, list);
    for item in items.iter().map(AsRef::as_ref) {
        header(out, 1, item.len());
        out.extend_from_slice(item);
    }
}

fn packed(out: &mut Vec<u8>, key: &str, kind: u8, bytes: &[u8]) {
    entry(out, key, kind, &[bytes][..usize::from(!bytes.is_empty())]);
}

fn integers(out: &mut Vec<u8>, key: &str, numbers: impl IntoIterator<Item = i64>) {
    let mut bytes = Vec::new();
    numbers.into_iter().for_each(|number| encode_varint(number as u64, &mut bytes));
    packed(out, key, INT64_LIST, &bytes);
}

impl<'a> Encoder<'a> {
    pub(super) fn new(leaves: &'a [Leaf]) -> Encoder<'a> {
        Encoder {
            leaves: leaves.iter().map(|leaf| (leaf, keys(leaf))).collect(),
            entries: Vec::new(),
            record: Vec::new(),
        }
    }

    /// The values are of their leaves' kinds and element types.
    pub(super) fn encode(&mut self, element: &[Value]) -> Result<&[u8]> {
        self.entries.clear();
        for ((leaf, keys), value) in self.leaves.iter().zip(element) {
            encode(&mut self.entries, leaf, keys, value)
                .map_err(|error| error.note(format!("in the feature `{}`", leaf.key())))?;
        }
        self.record.clear();
        header(&mut self.record, 1, self.entries.len());
        self.record.extend_from_slice(&self.entries);
        Ok(&self.record)
    }
}

fn encode(out: &mut Vec<u8>, leaf: &Leaf, keys: &[String], value: &Value) -> Result<()> {
    let (tensor, outer) = match value {
        Value::Ragged(ragged) => {
            for (key, splits) in keys[1..].iter().zip(ragged.positions()?) {
                integers(out, key, splits.windows(2).map(|pair| pair[1] - pair[0]));
            }
            (&ragged.values, &[None][..])
        }
        Value::Dense(tensor) => (tensor, &leaf.sequences[..]),
        Value::Sparse(_) => unreachable!("no leaf is planned for a sparse tensor"),
    };
    let shape = shape_of(&[outer, &leaf.dims].concat());
    if !shape.admits(tensor.dims()) {
        let message =
            format!("a tensor of the shape {} does not fit a feature of the shape {shape}", tensor.shape());
        return Err(Diagnostic::new(code::INEXACT, message)
            .help("state the shape with `tf.ensure_shape`, or save a snapshot, with `--layout snapshot`"));
    }
    if leaf.stores_shape() {
        integers(out, &keys[1], tensor.dims().iter().map(|&size| size as i64));
    }
    match (leaf.encoding, leaf.dtype) {
        (Encoding::Plain, DType::String) => {
            entry(out, &keys[0], BYTES_LIST, &tensor.strings().map_err(bad_step)?)
        }
        (Encoding::Plain, DType::F32) => {
            packed(out, &keys[0], FLOAT_LIST, &tensor.bytes().map_err(bad_step)?)
        }
        (Encoding::Plain, _) => integers(out, &keys[0], classes(leaf, tensor)?),
        (Encoding::Image, _) => entry(out, &keys[0], BYTES_LIST, &[png(tensor)?]),
        (encoding, _) => {
            let (bytes, count) =
                (tensor.bytes().map_err(bad_step)?, if outer.is_empty() { 1 } else { tensor.dims()[0] });
            let width = bytes.len() / count.max(1);
            let items = (0..count).map(|at| bytes.slice(at * width..(at + 1) * width));
            entry(
                out,
                &keys[0],
                BYTES_LIST,
                &Vec::from_iter(
                    items.map(|item| if encoding == Encoding::Zlib { zlib(&item) } else { item }),
                ),
            );
        }
    }
    Ok(())
}

/// The numbers of an integer or boolean tensor. For a label, each must be a class, or -1 for none.
fn classes(leaf: &Leaf, tensor: &Tensor) -> Result<Vec<i64>> {
    let numbers = match tensor.dtype() {
        DType::Bool => tensor.reinterpret(DType::U8),
        DType::U64 => tensor.reinterpret(DType::I64),
        _ => Ok(tensor.clone()),
    };
    let numbers = numbers.and_then(|numbers| numbers.to_i64s()).map_err(bad_step)?;
    match leaf
        .classes
        .filter(|&count| count > 0)
        .and_then(|count| Some((numbers.iter().find(|&&label| label < -1 || label >= count)?, count)))
    {
        Some((label, count)) => {
            Err(Diagnostic::new(code::BAD_INFO, format!("the label {label} is none of the {count} classes"))
                .help("name every class"))
        }
        None => Ok(numbers),
    }
}

fn zlib(bytes: &[u8]) -> Bytes {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).expect("a vector takes any write").into()
}

fn png(image: &Tensor) -> Result<Vec<u8>> {
    use png::{BitDepth, ColorType};
    let unfit = || {
        Diagnostic::new(
            code::INEXACT,
            format!("PNG cannot hold an image of {}{}", image.dtype(), image.shape()),
        )
    };
    let (&[height, width, channels], mut bytes) = (image.dims(), image.bytes().map_err(bad_step)?.to_vec())
    else {
        return Err(unfit());
    };
    let color = match (channels, image.dtype()) {
        (1, DType::F32) | (4, DType::U8 | DType::U16) => ColorType::Rgba,
        (1, DType::U8 | DType::U16) => ColorType::Grayscale,
        (3, DType::U8 | DType::U16) => ColorType::Rgb,
        _ => return Err(unfit()),
    };
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(
        &mut file,
        width.try_into().map_err(|_| unfit())?,
        height.try_into().map_err(|_| unfit())?,
    );
    encoder.set_color(color);
    encoder.set_compression(png::Compression::Fast);
    if image.dtype() == DType::U16 {
        encoder.set_depth(BitDepth::Sixteen);
        bytes.chunks_mut(2).for_each(<[u8]>::reverse);
    }
    encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(&bytes).and_then(|()| writer.finish()))
        .map_err(|_| unfit())?;
    Ok(file)
}
