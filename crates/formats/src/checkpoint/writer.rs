//! Writes a V2 checkpoint of one shard, a tensor at a time.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use prost::encoding::encode_varint;
use regraft_ir::{Name, Result};
use regraft_proto::{BundleEntryProto, BundleHeaderProto, Message, VersionDef};
use regraft_tensor::{DType, Tensor};

use super::{masked, table};
use crate::file::{self, Staged};
use crate::graph;

/// The footer's two block handles are padded to this length.
const HANDLES_BYTES: usize = 40;

/// Stages the data and then the index. Each value is asked for once, and let go before the next.
pub(crate) fn stage(
    prefix: &Path,
    mut values: impl Iterator<Item = Result<(Name, Tensor)>>,
) -> Result<[Staged; 2]> {
    let version = Some(VersionDef { producer: 1, ..VersionDef::default() });
    let header = BundleHeaderProto { num_shards: 1, version, ..BundleHeaderProto::default() };
    let mut rows = BTreeMap::from([(Name::default(), header.encode_to_vec())]);
    let (mut offset, mut unread) = (0, Ok(()));
    let data = Staged::new(&file::with_suffix(prefix, ".data-00000-of-00001"), |out| {
        while let Some(Ok((key, tensor))) =
            values.next().map(|value| value.map_err(|error| unread = Err(error)))
        {
            let (size, checksum) = write_value(&tensor, out)?;
            let entry = BundleEntryProto {
                dtype: tensor.dtype().number(),
                shape: Some(graph::export_shape(&tensor.shape())),
                offset,
                size: size as i64,
                crc32c: masked(checksum),
                ..BundleEntryProto::default()
            };
            offset += entry.size;
            rows.insert(key, entry.encode_to_vec());
        }
        io::Result::Ok(())
    })?;
    unread?;
    Ok([data, Staged::new(&file::with_suffix(prefix, ".index"), |out| out.write_all(&index(&rows)))?])
}

/// Returns the size and the checksum. That of strings takes their lengths as `u32`s, not as they are written.
fn write_value(tensor: &Tensor, out: &mut dyn Write) -> io::Result<(usize, u32)> {
    let (mut lengths, mut checksum) = (Vec::new(), 0);
    let mut pieces = Vec::new();
    if tensor.dtype() == DType::String {
        let strings = tensor.strings().map_err(io::Error::other)?;
        for string in strings.iter() {
            encode_varint(string.len() as u64, &mut lengths);
            let length = u32::try_from(string.len()).map_err(io::Error::other)?;
            checksum = crc32c::crc32c_append(checksum, &length.to_le_bytes());
        }
        pieces.push(masked(checksum).to_le_bytes().to_vec().into());
        pieces.extend(strings.iter().cloned());
    } else {
        pieces.push(tensor.bytes().map_err(io::Error::other)?);
    }
    out.write_all(&lengths)?;
    pieces.iter().try_fold((lengths.len(), checksum), |(size, checksum), piece| {
        out.write_all(piece).map(|()| (size + piece.len(), crc32c::crc32c_append(checksum, piece)))
    })
}

/// A sorted table of one data block.
fn index(rows: &BTreeMap<Name, Vec<u8>>) -> Vec<u8> {
    let mut file = Vec::new();
    let data = append_block(&mut file, rows.iter());
    let mut handles = append_block(&mut file, [].into_iter());
    handles.extend(append_block(&mut file, rows.keys().next_back().map(|last| (last, &data)).into_iter()));
    handles.resize(HANDLES_BYTES, 0);
    file.extend(handles.into_iter().chain(table::MAGIC));
    file
}

/// Returns the block's handle. Every entry is a restart, so no key shares bytes with the one before.
fn append_block<'a>(file: &mut Vec<u8>, rows: impl Iterator<Item = (&'a Name, &'a Vec<u8>)>) -> Vec<u8> {
    let (start, mut restarts) = (file.len(), Vec::new());
    for (key, value) in rows {
        restarts.push((file.len() - start) as u32);
        [0, key.len(), value.len()].into_iter().for_each(|size| encode_varint(size as u64, file));
        file.extend(key.as_bytes().iter().chain(value));
    }
    restarts.resize(restarts.len().max(1), 0);
    restarts.push(restarts.len() as u32);
    file.extend(restarts.into_iter().flat_map(u32::to_le_bytes));
    let mut handle = Vec::new();
    [start, file.len() - start].into_iter().for_each(|number| encode_varint(number as u64, &mut handle));
    // Not compressed.
    file.push(0);
    file.extend(masked(crc32c::crc32c(&file[start..])).to_le_bytes());
    handle
}
