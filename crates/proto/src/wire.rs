//! The binary form, one field at a time, for messages too large to decode or encode at once.

use std::io::{self, Write};

use bytes::buf::UninitSlice;
use bytes::{Buf, BufMut, Bytes, BytesMut};
use prost::Message;
use prost::encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint};

/// Why bytes are not a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    /// A field is longer than what is left.
    #[error("it ends in the middle of a field")]
    Cut {
        /// The field's number.
        field: u32,
        /// At least this many bytes are lacking.
        missing: u64,
    },
    /// The bytes follow no rule of the format.
    #[error("it is not valid protobuf")]
    Malformed,
}

impl From<prost::DecodeError> for WireError {
    fn from(_: prost::DecodeError) -> Self {
        WireError::Malformed
    }
}

impl From<WireError> for io::Error {
    fn from(error: WireError) -> Self {
        io::Error::new(io::ErrorKind::InvalidData, error)
    }
}

/// The undecoded value of one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Payload<'a> {
    /// A variable-length integer, or the bits of a fixed-width number.
    Number(u64),
    /// A string, a message or a packed list.
    Delimited(&'a [u8]),
}

/// The number and value of each field of an encoded message, in file order. Ends after the first error.
pub fn fields(mut message: &[u8]) -> impl Iterator<Item = Result<(u32, Payload<'_>), WireError>> {
    std::iter::from_fn(move || {
        let field = (!message.is_empty()).then(|| take_field(&mut message))?;
        if field.is_err() {
            message = &[];
        }
        Some(field)
    })
}

/// Decodes a message but for its field `number`, whose values are handed back undecoded.
pub fn split<M: Message + Default>(message: &Bytes, number: u32) -> Result<(M, Vec<Bytes>), WireError> {
    let (mut others, mut chosen) = (M::default(), Vec::new());
    let mut rest = &message[..];
    while !rest.is_empty() {
        let start = message.len() - rest.len();
        match take_field(&mut rest)? {
            (found, Payload::Delimited(value)) if found == number => chosen.push(message.slice_ref(value)),
            _ => others.merge(message.slice(start..message.len() - rest.len()))?,
        }
    }
    Ok((others, chosen))
}

fn take_field<'a>(rest: &mut &'a [u8]) -> Result<(u32, Payload<'a>), WireError> {
    let (number, wire_type) = decode_key(rest).map_err(|_| WireError::Malformed)?;
    Ok((number, take_payload(rest, number, wire_type)?))
}

pub(crate) fn take_payload<'a>(
    rest: &mut &'a [u8],
    field: u32,
    wire_type: WireType,
) -> Result<Payload<'a>, WireError> {
    let varint = |rest: &mut &[u8]| {
        let unfinished = rest.len() < 10;
        let error = if unfinished { WireError::Cut { field, missing: 1 } } else { WireError::Malformed };
        decode_varint(rest).map_err(|_| error)
    };
    let take = |rest: &mut &'a [u8], length: u64| match length.checked_sub(rest.len() as u64) {
        Some(missing @ 1..) => Err(WireError::Cut { field, missing }),
        _ => Ok(rest.split_off(..length as usize).unwrap_or_default()),
    };
    Ok(match wire_type {
        WireType::Varint => Payload::Number(varint(rest)?),
        WireType::ThirtyTwoBit => Payload::Number(take(rest, 4)?.get_u32_le().into()),
        WireType::SixtyFourBit => Payload::Number(take(rest, 8)?.get_u64_le()),
        WireType::LengthDelimited => {
            let length = varint(rest)?;
            Payload::Delimited(take(rest, length)?)
        }
        WireType::StartGroup | WireType::EndGroup => return Err(WireError::Malformed),
    })
}

/// Appends a delimited field whose length is known only once `contents` has written it.
pub(crate) fn delimited<T>(out: &mut Vec<u8>, number: u32, contents: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    encode_key(number, WireType::LengthDelimited, out);
    out.push(0);
    let start = out.len();
    let result = contents(out);
    match out.len() - start {
        short @ 0..0x80 => out[start - 1] = short as u8,
        long => {
            let mut prefix = Vec::new();
            encode_varint(long as u64, &mut prefix);
            out.splice(start - 1..start, prefix);
        }
    }
    result
}

/// An encoded message in pieces, which shares large `bytes` fields instead of copying them.
#[derive(Default)]
pub struct Rope {
    pieces: Vec<Bytes>,
    tail: BytesMut,
}

impl Rope {
    /// Below this, a copy costs less than a piece.
    const SHARE_FROM: usize = 4096;

    /// Appends all the fields of `message`.
    pub fn push_fields(&mut self, message: &impl Message) {
        message.encode_raw(self);
    }

    /// Appends `message` as the field `number`.
    pub fn push_message(&mut self, number: u32, message: &impl Message) {
        prost::encoding::message::encode(number, message, self);
    }

    /// Appends an encoded message as the field `number`.
    pub fn push_rope(&mut self, number: u32, message: Rope) {
        encode_key(number, WireType::LengthDelimited, self);
        encode_varint(message.size() as u64, self);
        self.append(message);
    }

    /// Appends all the fields of an encoded message.
    pub fn append(&mut self, message: Rope) {
        self.pieces.push(self.tail.split().freeze());
        self.pieces.extend(message.pieces);
        self.tail = message.tail;
    }

    /// The length in bytes.
    pub fn size(&self) -> usize {
        self.slices().map(<[u8]>::len).sum()
    }

    /// Writes the pieces in order.
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        self.slices().try_for_each(|piece| out.write_all(piece))
    }

    /// Joins the pieces.
    pub fn to_vec(&self) -> Vec<u8> {
        self.slices().collect::<Vec<_>>().concat()
    }

    fn slices(&self) -> impl Iterator<Item = &[u8]> {
        self.pieces.iter().map(|piece| &piece[..]).chain([&self.tail[..]])
    }
}

// SAFETY: the three required methods all forward to `tail`, which upholds the trait's contract.
unsafe impl BufMut for Rope {
    fn remaining_mut(&self) -> usize {
        self.tail.remaining_mut()
    }

    unsafe fn advance_mut(&mut self, count: usize) {
        // SAFETY: the caller initialized `count` bytes of the slice from `chunk_mut`, which is `tail`'s.
        unsafe { self.tail.advance_mut(count) }
    }

    fn chunk_mut(&mut self) -> &mut UninitSlice {
        self.tail.chunk_mut()
    }

    fn put_slice(&mut self, source: &[u8]) {
        self.tail.extend_from_slice(source);
    }

    fn put<T: Buf>(&mut self, mut source: T) {
        if source.remaining() < Self::SHARE_FROM {
            return self.tail.put(source);
        }
        self.pieces.push(self.tail.split().freeze());
        self.pieces.push(source.copy_to_bytes(source.remaining()));
    }
}
