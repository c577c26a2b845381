//! TensorFlow's framing of Snappy: raw blocks, each after its size as a big-endian `u32`.

use std::io::{self, Cursor, Read};

/// TensorFlow's blocks hold 256 KiB.
const MAX_BLOCK: usize = 1 << 24;

pub(super) fn starts(bytes: &[u8]) -> bool {
    let Some((size, rest)) = bytes.split_first_chunk() else { return false };
    let block = rest.get(..u32::from_be_bytes(*size) as usize);
    block.is_some_and(|block| !block.is_empty() && inflate(block).is_ok())
}

fn inflate(block: &[u8]) -> io::Result<Vec<u8>> {
    match snap::raw::decompress_len(block)? {
        ..=MAX_BLOCK => Ok(snap::raw::Decoder::new().decompress_vec(block)?),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "a block is too large")),
    }
}

pub(super) struct Decoder<R> {
    source: R,
    block: Cursor<Vec<u8>>,
}

impl<R: Read> Decoder<R> {
    pub(super) fn new(source: R) -> Decoder<R> {
        Decoder { source, block: Cursor::default() }
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.block.position() == self.block.get_ref().len() as u64 {
            let (mut size, mut block) = ([0; 4], Vec::new());
            if self.source.read(&mut size[..1])? == 0 {
                return Ok(0);
            }
            self.source.read_exact(&mut size[1..])?;
            self.source.by_ref().take(u32::from_be_bytes(size).into()).read_to_end(&mut block)?;
            self.block = Cursor::new(inflate(&block)?);
        }
        self.block.read(out)
    }
}
