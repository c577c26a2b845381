//! The sorted table of a V2 index or a V1 file: blocks of prefix-compressed rows, found through an index block.

use std::io::{self, Write};

use bytes::{Buf, Bytes};
use prost::encoding::{decode_varint, encode_varint};

use super::masked;

/// The last bytes of a table.
pub(super) const MAGIC: [u8; 8] = 0xdb47_7524_8b80_fb57_u64.to_le_bytes();

const FOOTER_BYTES: usize = 48;

/// A compression byte and a checksum follow each block.
const TRAILER_BYTES: usize = 5;

/// The longest copy that Snappy can spell is 64 bytes in three.
const MAX_SNAPPY_RATIO: usize = 22;

/// Writers restart prefix compression every 16 rows, so keys outgrow their block by no more than this.
const MAX_KEY_RATIO: usize = 64;

/// As TensorFlow writes its tables.
const RESTART_ROWS: usize = 16;
const BLOCK_BYTES: usize = 256 << 10;

const MALFORMED: &str = "a block is malformed";

type Row = (Vec<u8>, Bytes);

/// For each block, a key that is not below any of its own, and its place.
pub(super) struct Index(Vec<(Vec<u8>, (usize, usize))>);

impl Index {
    pub(super) fn read(file: &Bytes) -> Result<Index, &'static str> {
        let start = file.len().checked_sub(FOOTER_BYTES).filter(|_| file.ends_with(&MAGIC));
        let mut footer = file.slice(start.ok_or("it is cut short, or is another kind of file")?..);
        let (_meta_index, index) = take_place(&mut footer).zip(take_place(&mut footer)).ok_or(MALFORMED)?;
        let blocks = rows(block(file, index)?).ok_or(MALFORMED)?.into_iter();
        let blocks = blocks.map(|(bound, mut place)| Some((bound, take_place(&mut place)?)));
        blocks.collect::<Option<_>>().map(Index).ok_or(MALFORMED)
    }

    /// Reads only the block that could hold the key.
    pub(super) fn get(&self, file: &Bytes, key: &[u8]) -> Result<Option<Bytes>, &'static str> {
        let Some(&(_, place)) = self.0.get(self.0.partition_point(|(bound, _)| &bound[..] < key)) else {
            return Ok(None);
        };
        let mut rows = rows(block(file, place)?).ok_or(MALFORMED)?.into_iter();
        Ok(rows.find(|row| row.0 == key).map(|(_, value)| value))
    }
}

/// Every key with its value, in order; or what is wrong with the file.
pub(super) fn read(file: &Bytes) -> Result<Vec<Row>, &'static str> {
    let mut table = Vec::<Row>::new();
    for (_, place) in Index::read(file)?.0 {
        for row in rows(block(file, place)?).ok_or(MALFORMED)? {
            if table.last().is_some_and(|last| last.0 >= row.0) {
                return Err("its keys are out of order");
            }
            table.push(row);
        }
    }
    Ok(table)
}

/// A block's offset and size.
fn take_place(bytes: &mut Bytes) -> Option<(usize, usize)> {
    take_size(bytes).zip(take_size(bytes))
}

fn take_size(bytes: &mut Bytes) -> Option<usize> {
    decode_varint(bytes).ok()?.try_into().ok()
}

fn block(file: &Bytes, (offset, size): (usize, usize)) -> Result<Bytes, &'static str> {
    let stored = file.get(offset..).and_then(|rest| rest.get(..size.checked_add(TRAILER_BYTES)?));
    let (covered, mut checksum) = stored.ok_or("a block lies outside the file")?.split_at(size + 1);
    if checksum.get_u32_le() != masked(crc32c::crc32c(covered)) && !cfg!(fuzzing) {
        return Err("a block's checksum is wrong");
    }
    let contents = &covered[..size];
    let plausible = || snap::raw::decompress_len(contents).is_ok_and(|full| full / MAX_SNAPPY_RATIO <= size);
    match covered[size] {
        0 => Ok(file.slice_ref(contents)),
        1 if plausible() => {
            snap::raw::Decoder::new().decompress_vec(contents).map(Bytes::from).or(Err(MALFORMED))
        }
        _ => Err(MALFORMED),
    }
}

fn rows(mut block: Bytes) -> Option<Vec<Row>> {
    // The block ends with the offsets of its restarts and their count, which only a search needs.
    let restarts = u32::from_le_bytes(*block.last_chunk()?) as usize;
    block.truncate(block.len().checked_sub(restarts.checked_add(1)?.checked_mul(4)?)?);
    let mut key_bytes_left = block.len().saturating_mul(MAX_KEY_RATIO);
    let mut rows = Vec::<Row>::new();
    while !block.is_empty() {
        let (shared, added, value) = (take_size(&mut block)?, take_size(&mut block)?, take_size(&mut block)?);
        let previous = rows.last().map_or(&[][..], |(key, _)| key);
        let key = [previous.get(..shared)?, block.get(..added)?].concat();
        key_bytes_left = key_bytes_left.checked_sub(key.len())?;
        block.advance(added);
        rows.push((key, (value <= block.len()).then(|| block.split_to(value))?));
    }
    Some(rows)
}

/// Writes rows whose keys are in order.
pub(super) fn write<'a>(
    out: &mut dyn Write,
    rows: impl Iterator<Item = (&'a [u8], Vec<u8>)>,
) -> io::Result<()> {
    let (mut block, mut index, mut offset) = (Block::default(), Block::default(), 0);
    let mut rows = rows.peekable();
    while let Some((key, value)) = rows.next() {
        block.push(key, &value);
        if block.bytes.len() >= BLOCK_BYTES || rows.peek().is_none() {
            index.push(key, &std::mem::take(&mut block).write(out, &mut offset)?);
        }
    }
    let mut footer = [Block::default().write(out, &mut offset)?, index.write(out, &mut offset)?].concat();
    footer.resize(FOOTER_BYTES - MAGIC.len(), 0);
    out.write_all(&[&footer[..], &MAGIC].concat())
}

#[derive(Default)]
struct Block<'a> {
    bytes: Vec<u8>,
    /// All but the first, which is at 0.
    restarts: Vec<u32>,
    row_count: usize,
    last_key: &'a [u8],
}

impl<'a> Block<'a> {
    fn push(&mut self, key: &'a [u8], value: &[u8]) {
        if self.row_count > 0 && self.row_count.is_multiple_of(RESTART_ROWS) {
            self.restarts.push(self.bytes.len() as u32);
            self.last_key = &[];
        }
        let shared = key.iter().zip(self.last_key).take_while(|(a, b)| a == b).count();
        for size in [shared, key.len() - shared, value.len()] {
            encode_varint(size as u64, &mut self.bytes);
        }
        self.bytes.extend(key[shared..].iter().chain(value));
        self.row_count += 1;
        self.last_key = key;
    }

    /// Gives the block's encoded place.
    fn write(mut self, out: &mut dyn Write, offset: &mut u64) -> io::Result<Vec<u8>> {
        let count = self.restarts.len() as u32 + 1;
        self.bytes.extend([0].into_iter().chain(self.restarts).chain([count]).flat_map(u32::to_le_bytes));
        let mut place = Vec::new();
        encode_varint(*offset, &mut place);
        encode_varint(self.bytes.len() as u64, &mut place);
        // Not compressed.
        self.bytes.push(0);
        self.bytes.extend(masked(crc32c::crc32c(&self.bytes)).to_le_bytes());
        *offset += self.bytes.len() as u64;
        out.write_all(&self.bytes).map(|()| place)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Appends a compressed block of `(shared, key's tail, value)` rows, and returns its encoded place.
    fn push_block(file: &mut Vec<u8>, rows: &[(u8, &str, &[u8])]) -> Vec<u8> {
        let mut block = Vec::new();
        for (shared, tail, value) in rows {
            block.extend([&[*shared, tail.len() as u8, value.len() as u8], tail.as_bytes(), value].concat());
        }
        block.extend([0, 0, 0, 0, 1, 0, 0, 0]);
        let mut stored = snap::raw::Encoder::new().compress_vec(&block).unwrap();
        let mut place = Vec::new();
        encode_varint(file.len() as u64, &mut place);
        encode_varint(stored.len() as u64, &mut place);
        stored.push(1);
        file.extend(&stored);
        file.extend(masked(crc32c::crc32c(&stored)).to_le_bytes());
        place
    }

    #[test]
    fn snappy_blocks_and_shared_prefixes_are_read() {
        let mut file = Vec::new();
        let first = push_block(&mut file, &[(0, "bias", b"1"), (4, "/Adam", &[7; 100])]);
        let second = push_block(&mut file, &[(0, "kernel", b"")]);
        let index = push_block(&mut file, &[(0, "c", &first), (0, "l", &second)]);
        let mut footer = [&[0, 0], &index[..]].concat();
        footer.resize(FOOTER_BYTES - MAGIC.len(), 0);
        file.extend([&footer[..], &MAGIC].concat());

        let expected: [Row; 3] = [
            ("bias".into(), "1".into()),
            ("bias/Adam".into(), vec![7; 100].into()),
            ("kernel".into(), "".into()),
        ];
        assert_eq!(read(&file.clone().into()).unwrap(), expected);
        file[3] ^= 1;
        assert_eq!(read(&file.into()), Err("a block's checksum is wrong"));
    }
}
