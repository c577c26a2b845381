//! Reads `Example` and `SequenceExample` records where they lie. Whatever is malformed gives `None`.
//!
//! Like TensorFlow's parser, this takes only the layouts that writers produce: a map entry has a key and a value,
//! and a feature has one list, whose numbers are all packed together or all apart.

use regraft_tensor::{Bytes, DType, Tensor};

use crate::Lowered;
use crate::families::checked::reserve;
use crate::lowering::ensure;

const fn delimited(field: u8) -> u8 {
    (field << 3) | 2
}

/// The tags of a first field that is a varint, and that has four bytes.
const VARINT: u8 = 1 << 3;
const FIXED_32: u8 = (1 << 3) | 5;

/// What is left of a message.
#[derive(Clone, Copy)]
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    fn eat(&mut self, tag: u8) -> bool {
        self.0.first() == Some(&tag) && self.byte().is_some()
    }

    fn varint(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    fn payload(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()?.try_into().ok()?;
        self.take(length)
    }

    fn field(&mut self, number: u8) -> Option<&'a [u8]> {
        if self.eat(delimited(number)) { self.payload() } else { None }
    }

    fn skip_field(&mut self) -> Option<()> {
        match self.varint()? & 7 {
            0 => self.varint().map(drop),
            1 => self.take(8).map(drop),
            2 => self.payload().map(drop),
            5 => self.take(4).map(drop),
            _ => None,
        }
    }
}

/// Visits the key and the value of each entry of the map that is this field of a record.
pub(super) fn entries<'a>(
    record: &'a [u8],
    map: u8,
    mut visit: impl FnMut(&'a [u8], &'a [u8]),
) -> Option<()> {
    let mut record = Reader(record);
    // Records that are written one after the other are one record.
    while !record.0.is_empty() {
        if !record.eat(delimited(map)) {
            record.skip_field()?;
            continue;
        }
        // TensorFlow takes a record that is cut off between two entries.
        let length = record.varint()?.min(record.0.len() as u64);
        repeated(record.take(length as usize)?, |entry| {
            let mut entry = Reader(entry);
            let (key, value) = match entry.0.first() == Some(&delimited(1)) {
                true => (entry.field(1)?, entry.field(2)?),
                false => entry.field(2).and_then(|value| Some((entry.field(1)?, value)))?,
            };
            entry.0.is_empty().then(|| visit(key, value))
        })?;
    }
    Some(())
}

/// Visits the items of a message whose only field is a list of strings or messages.
pub(super) fn repeated<'a>(message: &'a [u8], mut visit: impl FnMut(&'a [u8]) -> Option<()>) -> Option<()> {
    let mut message = Reader(message);
    while !message.0.is_empty() {
        visit(message.field(1)?)?;
    }
    Some(())
}

/// The type of the list in a feature.
pub(super) fn feature_type(feature: &[u8]) -> Option<DType> {
    let mut types = (1..).zip([DType::String, DType::F32, DType::I64]);
    types.find(|&(field, _)| feature.first() == Some(&delimited(field))).map(|(_, dtype)| dtype)
}

/// The values of one feature, from record after record. Only the list for its type is used.
pub(super) struct Values {
    pub(super) dtype: DType,
    strings: Vec<Bytes>,
    floats: Vec<f32>,
    integers: Vec<i64>,
}

impl Values {
    pub(super) fn new(dtype: DType) -> Lowered<Values> {
        ensure!(matches!(dtype, DType::String | DType::F32 | DType::I64), "a feature cannot hold {dtype}");
        Ok(Values { dtype, strings: Vec::new(), floats: Vec::new(), integers: Vec::new() })
    }

    pub(super) fn len(&self) -> usize {
        self.strings.len() + self.floats.len() + self.integers.len()
    }

    /// Appends the list of a feature of this type. Strings share the memory of `record`, in which it lies.
    pub(super) fn read(&mut self, record: &Bytes, feature: &[u8]) -> Option<()> {
        let mut list = Reader(Reader(feature.get(1..)?).payload()?);
        if self.dtype == DType::String {
            return repeated(list.0, |string| {
                self.strings.push(record.slice_ref(string));
                Some(())
            });
        }
        if list.eat(delimited(1)) {
            let mut packed = Reader(list.payload()?);
            if self.dtype == DType::F32 {
                self.floats.extend(packed.0.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)));
                return Some(());
            }
            while !packed.0.is_empty() {
                self.integers.push(packed.varint()? as i64);
            }
            return Some(());
        }
        while let Some(tag) = list.byte() {
            match (tag, self.dtype) {
                (FIXED_32, DType::F32) => {
                    self.floats.push(f32::from_le_bytes(list.take(4)?.try_into().ok()?))
                }
                (VARINT, DType::I64) => self.integers.push(list.varint()? as i64),
                _ => return None,
            }
        }
        Some(())
    }

    pub(super) fn append(&mut self, tensor: &Tensor) -> Lowered<()> {
        fn extend<T: Clone>(all: &mut Vec<T>, more: &[T]) -> Lowered<()> {
            reserve(all, &[more.len()]).map(|()| all.extend_from_slice(more))
        }
        match self.dtype {
            DType::String => extend(&mut self.strings, &tensor.strings()?),
            DType::F32 => extend(&mut self.floats, &tensor.values()?),
            _ => extend(&mut self.integers, &tensor.values()?),
        }
    }

    pub(super) fn into_vector(self) -> Lowered<Tensor> {
        Ok(match self.dtype {
            DType::String => Tensor::from_strings(&[self.strings.len()], self.strings)?,
            DType::F32 => Tensor::vector(self.floats),
            _ => Tensor::vector(self.integers),
        })
    }
}
