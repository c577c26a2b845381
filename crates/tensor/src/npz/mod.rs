//! NumPy's `.npz` archives of named arrays.
//!
//! NumPy lacks some of TensorFlow's types, and its byte strings cannot end in a zero byte. So `bf16` is
//! stored as its `uint16` bits, a quantized type as its integer, and where that loses something, the entry
//! `__regraft_types__` records it. It is an array of byte strings with a row for each such tensor: the name,
//! the element type, and `index:length` for each string that ends in zero bytes.

mod npy;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read, Seek, Write};

use bytes::Bytes;
use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::{DType, Tensor};

const TYPES_ENTRY: &str = "__regraft_types__";

/// Why an archive could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is not a zip archive, or has lost its end.
    #[error("it is not an npz archive, or is cut short; `numpy.savez` writes one")]
    NotAnArchive,
    /// One array is at fault.
    #[error("array `{name}`: {cause}")]
    #[allow(missing_docs)]
    Array { name: String, cause: io::Error },
    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Reads every array with its name, in the archive's order. Unicode arrays become UTF-8 strings.
pub fn read(source: impl Read + Seek) -> Result<Vec<(String, Tensor)>, Error> {
    read_each(source)?.collect()
}

/// Like [`read`], one array at a time.
pub fn read_each(
    source: impl Read + Seek,
) -> Result<impl Iterator<Item = Result<(String, Tensor), Error>>, Error> {
    let mut archive = ZipArchive::new(source).map_err(|error| match error {
        ZipError::Io(error) if error.kind() != io::ErrorKind::UnexpectedEof => Error::Io(error),
        _ => Error::NotAnArchive,
    })?;
    let files = archive.file_names().map(|name| name.map(String::from));
    let files = files.collect::<Result<Vec<_>, _>>().map_err(io::Error::from)?;
    let mut read_entry = move |file: &str| -> io::Result<npy::Array> {
        let entry = archive.by_name(file)?;
        let size = entry.size();
        npy::Array::read(entry, size)
    };

    let types_file = format!("{TYPES_ENTRY}.npy");
    let mut notes = BTreeMap::new();
    if files.contains(&types_file) {
        notes = read_entry(&types_file).and_then(parse_notes).map_err(in_array(TYPES_ENTRY))?;
    }
    Ok(files.into_iter().filter(move |file| *file != types_file).map(move |file| {
        let name = file.strip_suffix(".npy").unwrap_or(&file);
        let tensor = read_entry(&file).and_then(|array| array.into_tensor(notes.get(name)));
        Ok((name.to_owned(), tensor.map_err(in_array(name))?))
    }))
}

/// Writes the tensors under their names, uncompressed. Equal tensors give equal bytes.
pub fn write(out: impl Write, tensors: &[(impl AsRef<str>, Tensor)]) -> Result<(), Error> {
    write_each(out, tensors.iter().map(|(name, tensor)| (name.as_ref(), tensor.clone())))
}

/// Like [`write()`], for tensors that need not all be in memory at once.
pub fn write_each(
    out: impl Write,
    tensors: impl Iterator<Item = (impl AsRef<str>, Tensor)>,
) -> Result<(), Error> {
    let mut archive = ZipWriter::new_stream(out);
    let mut add = |name: &str, tensor: &Tensor| -> io::Result<()> {
        let array = npy::Encoder::new(tensor)?;
        let options = SimpleFileOptions::DEFAULT
            .compression_method(CompressionMethod::Stored)
            .large_file(array.size() >= u32::MAX.into());
        archive.start_file(format!("{name}.npy"), options)?;
        array.write_to(&mut archive)
    };
    let mut taken = BTreeSet::from([TYPES_ENTRY.to_owned()]);
    let mut rows = Vec::new();
    for (name, tensor) in tensors {
        let name = name.as_ref();
        if !taken.insert(name.to_owned()) {
            return Err(in_array(name)(invalid("the name is taken")));
        }
        add(name, &tensor).map_err(in_array(name))?;
        rows.extend(note_row(name, &tensor).into_iter().flatten().map(Bytes::from));
    }
    if !rows.is_empty() {
        add(TYPES_ENTRY, &Tensor::from_strings(&[rows.len() / 3, 3], rows).map_err(invalid)?)?;
    }
    Ok(archive.finish().map_err(io::Error::from)?.flush()?)
}

/// What the types entry says of one array.
struct Note {
    dtype: DType,
    /// The true length of each string that ends in zero bytes, by its index.
    lengths: BTreeMap<usize, usize>,
}

fn note_row(name: &str, tensor: &Tensor) -> Option<[String; 3]> {
    let strings = tensor.strings().unwrap_or_default();
    let zero_ended = strings.iter().enumerate().filter(|(_, string)| string.ends_with(&[0]));
    let lengths: Vec<_> = zero_ended.map(|(index, string)| format!("{index}:{}", string.len())).collect();
    let needed = npy::stored_as(tensor.dtype()) != tensor.dtype() || !lengths.is_empty();
    needed.then(|| [name.to_owned(), tensor.dtype().python_name().to_owned(), lengths.join(" ")])
}

fn parse_notes(array: npy::Array) -> io::Result<BTreeMap<String, Note>> {
    let parse_row = |row: &[Bytes]| {
        let [name, dtype, lengths] = row else { return None };
        let lengths = str::from_utf8(lengths).ok()?.split_whitespace().map(|pair| {
            let (index, length) = pair.split_once(':')?;
            Some((index.parse().ok()?, length.parse().ok()?))
        });
        let dtype = DType::from_name(str::from_utf8(dtype).ok()?)?;
        Some((
            String::from_utf8(name.to_vec()).ok()?,
            Note { dtype, lengths: lengths.collect::<Option<_>>()? },
        ))
    };
    let table = array.into_tensor(None)?;
    let rows = table.strings().ok().and_then(|cells| cells.chunks(3).map(parse_row).collect());
    rows.ok_or_else(|| invalid("its rows are not a name, a type and string lengths"))
}

fn in_array(name: &str) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Array { name: name.to_owned(), cause }
}

fn invalid(why: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.to_string())
}

#[cfg(test)]
mod tests;
