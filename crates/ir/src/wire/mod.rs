//! The binary form in which modules cross between processes.
//!
//! Unlike a file's form it keeps all that a pass can see: ids, inferred types and provenance. Large byte
//! strings travel beside a message and are not copied into it, and those that the other side already has do
//! not travel at all. Any change to this form needs a new version of the plugin protocol.

mod basic;
mod ir;
#[cfg(test)]
mod tests;

use std::io::{self, Read, Write};

use regraft_tensor::Bytes;
use rustc_hash::FxHashMap;

/// Byte strings from this length on travel beside the message.
const BLOB_LENGTH: usize = 256;

/// How deeply lists and boxes may nest.
const MAX_DEPTH: usize = 256;

/// Why a message cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed(pub &'static str);

/// A part of a message.
pub type Decoded<T> = Result<T, Malformed>;

/// A type that can cross. [`wire_struct!`](crate::wire_struct) and [`wire_enum!`](crate::wire_enum) implement it.
pub trait Wire: Sized {
    /// Appends the value to a message.
    fn write(&self, out: &mut Writer);

    /// Reads what `write` wrote.
    fn read(input: &mut Reader) -> Decoded<Self>;
}

/// The large byte strings that both ends hold: those of the last message that had any.
///
/// The two ends keep one each, and take turns to send.
#[derive(Debug, Default)]
pub struct Blobs(Vec<Bytes>);

/// A message that is being written.
#[derive(Default)]
pub struct Writer {
    body: Vec<u8>,
    blobs: Vec<Bytes>,
    positions: FxHashMap<Address, usize>,
}

/// A message that is being read.
pub struct Reader {
    body: Bytes,
    at: usize,
    blobs: Vec<Bytes>,
    depth: usize,
}

/// It identifies a byte string's contents for as long as the string is held.
type Address = (*const u8, usize);

fn address(bytes: &Bytes) -> Address {
    (bytes.as_ptr(), bytes.len())
}

impl Blobs {
    /// Writes one message: its length and body, then the number of its blobs. Each blob is its position
    /// among the last message's, from 1, or else 0 followed by its length and its bytes.
    pub fn send(&mut self, message: &impl Wire, out: &mut impl Write) -> io::Result<()> {
        let mut writer = Writer::default();
        message.write(&mut writer);
        let held: FxHashMap<_, _> = self.0.iter().map(address).zip(1..).collect();
        write_chunk(out, &writer.body)?;
        write_number(out, writer.blobs.len())?;
        for blob in &writer.blobs {
            match held.get(&address(blob)) {
                Some(&position) => write_number(out, position)?,
                None => write_number(out, 0).and_then(|()| write_chunk(out, blob))?,
            }
        }
        self.hold(writer.blobs);
        out.flush()
    }

    /// Reads one message. A malformed one is [`io::ErrorKind::InvalidData`].
    pub fn receive<T: Wire>(&mut self, input: &mut impl Read) -> io::Result<T> {
        let invalid = |Malformed(why)| io::Error::new(io::ErrorKind::InvalidData, why);
        let mut reader = Reader { body: read_chunk(input)?, at: 0, blobs: Vec::new(), depth: 0 };
        for _ in 0..read_number(input)? {
            reader.blobs.push(match read_number(input)?.checked_sub(1) {
                None => read_chunk(input)?,
                Some(position) => self.0.get(position).cloned().ok_or_else(|| invalid(NO_SUCH_BLOB))?,
            });
        }
        let message = reader.read().map_err(invalid)?;
        if reader.at != reader.body.len() {
            return Err(invalid(Malformed("a message has bytes left over")));
        }
        self.hold(reader.blobs);
        Ok(message)
    }

    fn hold(&mut self, blobs: Vec<Bytes>) {
        if !blobs.is_empty() {
            self.0 = blobs;
        }
    }
}

const NO_SUCH_BLOB: Malformed = Malformed("a message refers to bytes that were never sent");
const CUT_SHORT: Malformed = Malformed("a message is cut short");

fn write_number(out: &mut impl Write, number: usize) -> io::Result<()> {
    out.write_all(&(number as u64).to_le_bytes())
}

fn write_chunk(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    write_number(out, bytes.len()).and_then(|()| out.write_all(bytes))
}

fn read_number(input: &mut impl Read) -> io::Result<usize> {
    let mut bytes = [0; 8];
    input.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes).try_into().unwrap_or(usize::MAX))
}

fn read_chunk(input: &mut impl Read) -> io::Result<Bytes> {
    /// Beyond this, memory is taken only as bytes arrive.
    const TRUSTED_LENGTH: usize = 1 << 26;
    let length = read_number(input)?;
    let mut bytes = Vec::with_capacity(length.min(TRUSTED_LENGTH));
    input.take(length as u64).read_to_end(&mut bytes)?;
    if bytes.len() == length { Ok(bytes.into()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

impl Writer {
    fn number(&mut self, mut number: u64) {
        while number >= 0x80 {
            self.body.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.body.push(number as u8);
    }

    fn inline(&mut self, bytes: &[u8]) {
        bytes.len().write(self);
        self.body.extend_from_slice(bytes);
    }

    fn list<T: Wire>(&mut self, items: &[T]) {
        items.len().write(self);
        items.iter().for_each(|item| item.write(self));
    }
}

impl Reader {
    /// The next value.
    pub fn read<T: Wire>(&mut self) -> Decoded<T> {
        T::read(self)
    }

    fn number(&mut self) -> Decoded<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.body.get(self.at).ok_or(CUT_SHORT)?;
            self.at += 1;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Malformed("a number is too long"))
    }

    fn inline(&mut self) -> Decoded<&[u8]> {
        let length: usize = self.read()?;
        let bytes = self.body[self.at..].get(..length).ok_or(CUT_SHORT)?;
        self.at += length;
        Ok(bytes)
    }

    fn text(&mut self) -> Decoded<&str> {
        str::from_utf8(self.inline()?).map_err(|_| Malformed("a name is not UTF-8"))
    }

    fn list<T: Wire, L: FromIterator<T>>(&mut self) -> Decoded<L> {
        let length: usize = self.read()?;
        self.nested(|input| (0..length).map(|_| input.read()).collect())
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Reader) -> Decoded<T>) -> Decoded<T> {
        if self.depth == MAX_DEPTH {
            return Err(Malformed("values nest too deeply"));
        }
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }
}

impl Wire for Bytes {
    fn write(&self, out: &mut Writer) {
        if self.len() < BLOB_LENGTH {
            out.number(0);
            return out.inline(self);
        }
        let position = *out.positions.entry(address(self)).or_insert_with(|| {
            out.blobs.push(self.clone());
            out.blobs.len()
        });
        position.write(out);
    }

    fn read(input: &mut Reader) -> Decoded<Bytes> {
        match input.read::<usize>()?.checked_sub(1) {
            None => input.inline().map(Bytes::copy_from_slice),
            Some(position) => input.blobs.get(position).cloned().ok_or(NO_SUCH_BLOB),
        }
    }
}

/// Implements [`Wire`] for a struct, given all of its fields: `Point { x, y }` or `Meters(length)`.
#[macro_export]
macro_rules! wire_struct {
    ($name:ident $fields:tt) => {
        impl $crate::wire::Wire for $name {
            fn write(&self, out: &mut $crate::wire::Writer) {
                let $name $fields = self;
                $crate::wire_struct!(@write out $fields);
            }

            fn read(input: &mut $crate::wire::Reader) -> $crate::wire::Decoded<Self> {
                $crate::wire_struct!(@read input $fields);
                Ok($name $fields)
            }
        }
    };
    (@$step:ident $io:ident { $($field:ident),* $(,)? }) => { $crate::wire_struct!(@$step $io ($($field),*)) };
    (@write $out:ident ($($field:ident),*)) => { $($crate::wire::Wire::write($field, $out);)* };
    (@read $input:ident ($($field:ident),*)) => { $(let $field = $input.read()?;)* };
}

/// Implements [`Wire`] for an enum, given a number for each variant: `Shape { 0 => Dot, 1 => Line(length) }`.
#[macro_export]
macro_rules! wire_enum {
    ($name:ident { $($tag:literal => $variant:ident $(($($item:ident),*))? $({ $($field:ident),* })?),* $(,)? }) => {
        impl $crate::wire::Wire for $name {
            fn write(&self, out: &mut $crate::wire::Writer) {
                match self {$(
                    $name::$variant $(($($item),*))? $({ $($field),* })? => {
                        <u16 as $crate::wire::Wire>::write(&$tag, out);
                        $crate::wire_struct!(@write out ($($($item),*)? $($($field),*)?));
                    }
                )*}
            }

            fn read(input: &mut $crate::wire::Reader) -> $crate::wire::Decoded<Self> {
                match input.read::<u16>()? {
                    $($tag => {
                        $crate::wire_struct!(@read input ($($($item),*)? $($($field),*)?));
                        Ok($name::$variant $(($($item),*))? $({ $($field),* })?)
                    })*
                    _ => Err($crate::wire::Malformed(concat!("there is no such kind of ", stringify!($name)))),
                }
            }
        }
    };
}
