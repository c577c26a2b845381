//! One array in NumPy's `.npy` form: a Python dictionary that describes it, then its elements.

use std::io::{self, Read, Write};

use bytes::Bytes;

use super::{Note, invalid};
use crate::{DType, MAX_DENSE_BYTES, Tensor, TensorError, element_count};

const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's letter for each type that it has; the width in bytes follows the letter.
const KINDS: &[(char, &[DType])] = &[
    ('b', &[DType::Bool]),
    ('i', &[DType::I8, DType::I16, DType::I32, DType::I64]),
    ('u', &[DType::U8, DType::U16, DType::U32, DType::U64]),
    ('f', &[DType::F16, DType::F32, DType::F64]),
    ('c', &[DType::C64, DType::C128]),
];

/// The NumPy type that holds the bits of `dtype`.
pub(super) fn stored_as(dtype: DType) -> DType {
    if dtype == DType::BF16 { DType::U16 } else { dtype.storage() }
}

struct Header {
    dtype: DType,
    /// Whether the strings are UTF-32.
    unicode: bool,
    /// Bytes an element.
    width: usize,
    big_endian: bool,
    column_major: bool,
    dims: Vec<usize>,
}

impl Header {
    fn parse(text: &str) -> io::Result<Header> {
        let malformed = || invalid("its header is malformed");
        let text = text.replace('"', "'").replace(char::is_whitespace, "");
        let between = |start: &str, end: char| Some(text.split_once(start)?.1.split_once(end)?.0);
        let sizes = between("'shape':(", ')').ok_or_else(malformed)?.split_terminator(',');
        // Python 2 wrote long integers with a suffix.
        let dims = sizes.map(|size| size.trim_end_matches('L').parse().map_err(|_| malformed()));
        let descr =
            between("'descr':'", '\'').ok_or_else(|| invalid("a structured array is not a tensor"))?;

        let mut code = descr.trim_start_matches(['<', '>', '|', '=']).chars();
        let (kind, count) = (code.next().ok_or_else(malformed)?, code.as_str().parse::<usize>().ok());
        let dtype = match kind {
            'S' | 'U' => Some(DType::String),
            'O' => return Err(invalid("it holds pickled objects; for strings, save `array.astype(bytes)`")),
            _ => (KINDS.iter().filter(|(letter, _)| *letter == kind))
                .find_map(|(_, dtypes)| dtypes.iter().copied().find(|dtype| dtype.byte_size() == count)),
        };
        let width = count.and_then(|count| count.checked_mul(if kind == 'U' { 4 } else { 1 }));
        let (dtype, width) = dtype.zip(width).ok_or_else(|| {
            let hint = if descr.ends_with("V2") { "; for bfloat16, save `array.view('uint16')`" } else { "" };
            invalid(format!("TensorFlow has no type like `{descr}`{hint}"))
        })?;
        Ok(Header {
            dtype,
            unicode: kind == 'U',
            width,
            big_endian: descr.starts_with('>'),
            column_major: text.contains("'fortran_order':True"),
            dims: dims.collect::<io::Result<_>>()?,
        })
    }
}

/// An array whose bytes are little-endian and row-major.
pub(super) struct Array {
    header: Header,
    data: Bytes,
}

impl Array {
    /// Reads a file that claims to have `size` bytes.
    pub(super) fn read(mut file: impl Read, size: u64) -> io::Result<Array> {
        let start = read_bytes(&mut file, 8)?;
        if !start.starts_with(MAGIC) {
            return Err(invalid("it is not in NumPy's format"));
        }
        let length_bytes = if start[MAGIC.len()] == 1 { 2 } else { 4 };
        let mut length = [0; 8];
        file.read_exact(&mut length[..length_bytes])?;
        let text = read_bytes(&mut file, u64::from_le_bytes(length))?;
        let header = Header::parse(&String::from_utf8_lossy(&text))?;

        let found = size.saturating_sub((start.len() + length_bytes + text.len()) as u64);
        let needed = data_size(&header.dims, header.width)?;
        if found != needed {
            return Err(invalid(format!("the shape {:?} takes {needed} bytes, not {found}", header.dims)));
        }
        let mut data = read_bytes(&mut file, needed)?;
        // The archive compares its checksum when the reader reaches the end.
        if file.read(&mut [0])? != 0 {
            return Err(invalid("it is longer than the archive says"));
        }
        if header.big_endian {
            let word = match header.dtype {
                DType::String if header.unicode => 4,
                DType::String => 1,
                DType::C64 | DType::C128 => header.width / 2,
                _ => header.width,
            };
            data.chunks_exact_mut(word).for_each(<[u8]>::reverse);
        }
        if header.column_major {
            data = to_row_major(&data, &header.dims, header.width);
        }
        Ok(Array { header, data: data.into() })
    }

    pub(super) fn into_tensor(self, note: Option<&Note>) -> io::Result<Tensor> {
        let Header { dtype, width, ref dims, .. } = self.header;
        // If the array was replaced by one of another type, the note no longer speaks of it.
        let note = note.filter(|note| stored_as(note.dtype) == dtype);
        match dtype {
            DType::String if width == 0 => Tensor::zeros(dtype, dims),
            DType::String => {
                let cells = self.data.chunks_exact(width).enumerate();
                let strings = cells.map(|(index, cell)| match self.header.unicode {
                    true => to_utf8(cell),
                    false => {
                        let text = cell.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
                        let noted = note.and_then(|note| note.lengths.get(&index));
                        Ok(self
                            .data
                            .slice_ref(&cell[..noted.map_or(text, |&noted| noted.clamp(text, width))]))
                    }
                });
                Tensor::from_strings(dims, strings.collect::<io::Result<_>>()?)
            }
            _ => Tensor::from_bytes(note.map_or(dtype, |note| note.dtype), dims, self.data),
        }
        .map_err(invalid)
    }
}

fn data_size(dims: &[usize], width: usize) -> io::Result<u64> {
    let size = element_count(dims).and_then(|count| (count as u64).checked_mul(width as u64));
    size.filter(|&size| size <= MAX_DENSE_BYTES).ok_or_else(|| invalid(TensorError::TooLarge(dims.to_vec())))
}

/// The buffer grows as bytes arrive, so a false `count` cannot exhaust memory.
fn read_bytes(file: &mut impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count.min(1 << 24) as usize);
    file.take(count).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == count { Ok(bytes) } else { Err(invalid("it is cut short")) }
}

fn to_utf8(cell: &[u8]) -> io::Result<Bytes> {
    let characters = cell.as_chunks().0.iter().map(|&unit| char::from_u32(u32::from_le_bytes(unit)));
    let text: String = characters.collect::<Option<_>>().ok_or_else(|| invalid("it is not valid Unicode"))?;
    Ok(Bytes::copy_from_slice(text.trim_end_matches('\0').as_bytes()))
}

fn to_row_major(data: &[u8], dims: &[usize], width: usize) -> Vec<u8> {
    let mut rows = Vec::with_capacity(data.len());
    for mut rest in 0..data.len().checked_div(width).unwrap_or(0) {
        let source = dims.iter().rev().fold(0, |source, &dim| {
            let coordinate = rest % dim;
            rest /= dim;
            source * dim + coordinate
        });
        rows.extend_from_slice(&data[source * width..][..width]);
    }
    rows
}

/// A tensor that is known to have an `.npy` form.
pub(super) struct Encoder<'a> {
    tensor: &'a Tensor,
    header: Vec<u8>,
    width: usize,
    data_size: u64,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(tensor: &'a Tensor) -> io::Result<Self> {
        let dtype = stored_as(tensor.dtype());
        let kind = KINDS.iter().find(|(_, dtypes)| dtypes.contains(&dtype));
        let (order, letter, width) = match (kind, dtype.byte_size()) {
            (Some((letter, _)), Some(width)) => (if width == 1 { '|' } else { '<' }, *letter, width),
            _ if dtype == DType::String => {
                ('|', 'S', tensor.strings().map_err(invalid)?.iter().map(Bytes::len).fold(1, usize::max))
            }
            _ => return Err(invalid(format!("NumPy has no type for a {dtype}"))),
        };
        let sizes: String = tensor.dims().iter().map(|size| format!("{size},")).collect();
        let text =
            format!("{{'descr': '{order}{letter}{width}', 'fortran_order': False, 'shape': ({sizes}), }}");
        // Spaces and a newline bring the elements to a multiple of 64 bytes.
        let before = MAGIC.len() + 4;
        let length = (before + text.len() + 1).next_multiple_of(64) - before;
        let length_bytes = u16::try_from(length).map_err(|_| invalid("it has too many axes"))?.to_le_bytes();
        let header = [MAGIC, &[1, 0], &length_bytes, format!("{text:0$}\n", length - 1).as_bytes()].concat();
        Ok(Encoder { tensor, header, width, data_size: data_size(tensor.dims(), width)? })
    }

    pub(super) fn size(&self) -> u64 {
        self.header.len() as u64 + self.data_size
    }

    pub(super) fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.header)?;
        if self.tensor.dtype() != DType::String {
            return out.write_all(&self.tensor.bytes().map_err(invalid)?);
        }
        let padding = vec![0; self.width];
        for string in self.tensor.strings().map_err(invalid)?.iter() {
            out.write_all(string)?;
            out.write_all(&padding[string.len()..])?;
        }
        Ok(())
    }
}
