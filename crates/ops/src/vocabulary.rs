//! The entries that `InitializeTableFromTextFile` takes from a file.

use std::str::FromStr;

use regraft_ir::{Attr, Diagnostic, Node, Result};
use regraft_tensor::{Bytes, DType, Element, Tensor};

use crate::attr;

const BAD_VOCABULARY: u16 = 360;

/// Where on each line a key or a value is.
#[derive(Clone, Copy)]
enum Field {
    WholeLine,
    LineNumber,
    Column(usize),
}

/// The keys and the values, two vectors in the file's order, that an `InitializeTableFromTextFile` node or its V2
/// reads from `text` for a table of these element types. A key may come twice: it is for the table to object.
///
/// ```
/// use regraft_ir::Node;
/// use regraft_tensor::{DType, Tensor};
///
/// let node = Node::new("InitializeTableFromTextFileV2", []);
/// let node = node.with_attr("key_index", -2i64).with_attr("value_index", -1i64);
/// let [_, ids] = regraft_ops::read_vocabulary(&node, [DType::String, DType::I64], b"the\ncat\n")?;
/// assert_eq!(ids, Tensor::vector([0i64, 1]));
/// # Ok::<(), regraft_ir::Diagnostic>(())
/// ```
pub fn read_vocabulary(node: &Node, [key, value]: [DType; 2], text: &[u8]) -> Result<[Tensor; 2]> {
    let read = || {
        let number = |name| attr(node, name).and_then(Attr::to::<i64>);
        let delimiter = match attr(node, "delimiter").and_then(Attr::to::<Bytes>).as_deref() {
            Some(&[delimiter]) => delimiter,
            _ => return Err("its `delimiter` must be one byte".into()),
        };
        let lines = lines(text, number("vocab_size").and_then(|size| size.try_into().ok()))?;
        let reader = Reader { lines, delimiter, offset: number("offset").unwrap_or(0) };
        let field = |name| match number(name) {
            Some(-2) => Ok(Field::WholeLine),
            Some(-1) => Ok(Field::LineNumber),
            Some(column @ 0..) => Ok(Field::Column(column as usize)),
            _ => Err(format!("its `{name}` must be a column, -1 or -2")),
        };
        Ok([reader.read(field("key_index")?, key)?, reader.read(field("value_index")?, value)?])
    };
    read().map_err(|problem: String| {
        Diagnostic::new(BAD_VOCABULARY, format!("cannot fill a table from its vocabulary: {problem}"))
            .at_node(node.name.clone())
            .help("TensorFlow refuses this too; check that the file is the one that the model was saved with")
    })
}

/// The first `wanted` lines, or all. Each may end in a carriage return.
fn lines(text: &[u8], wanted: Option<usize>) -> Result<Vec<Bytes>, String> {
    let text = Bytes::copy_from_slice(text);
    let trimmed = |line| text.slice_ref(<[u8]>::strip_suffix(line, b"\r").unwrap_or(line));
    let mut lines: Vec<_> = text.split(|&byte| byte == b'\n').map(trimmed).collect();
    lines.pop_if(|last| last.is_empty());
    lines.truncate(wanted.unwrap_or(usize::MAX));
    match (lines.iter().position(Bytes::is_empty), wanted) {
        (Some(index), _) => Err(format!("line {} is empty", index + 1)),
        (_, Some(wanted)) if lines.len() < wanted => {
            Err(format!("`vocab_size` is {wanted}, but the file has {} line(s)", lines.len()))
        }
        _ if lines.is_empty() => Err("it has no entries".into()),
        _ => Ok(lines),
    }
}

struct Reader {
    lines: Vec<Bytes>,
    delimiter: u8,
    offset: i64,
}

impl Reader {
    fn read(&self, field: Field, dtype: DType) -> Result<Tensor, String> {
        let tokens = match field {
            Field::LineNumber if dtype == DType::I64 => {
                let numbers = (0..self.lines.len() as i64).map(|number| number.wrapping_add(self.offset));
                return Ok(Tensor::vector(numbers.collect::<Vec<_>>()));
            }
            Field::LineNumber => return Err(format!("line numbers are i64, but the table wants {dtype}")),
            Field::WholeLine if dtype == DType::String || dtype.is_integer() => self.lines.clone(),
            Field::WholeLine => return Err(format!("a whole line cannot be read as {dtype}")),
            Field::Column(column) => self.column(column)?,
        };
        match dtype {
            DType::String => Tensor::from_strings(&[tokens.len()], tokens).map_err(|error| error.to_string()),
            // TensorFlow adds the offset to these, and to no other column.
            DType::I32 => numbers(&tokens, |number: i32| number.wrapping_add(self.offset as i32)),
            DType::I64 => numbers(&tokens, |number: i64| number),
            DType::F32 => numbers(&tokens, |number: f32| number),
            DType::F64 => numbers(&tokens, |number: f64| number),
            _ => Err(format!("a column cannot be read as {dtype}")),
        }
    }

    fn column(&self, column: usize) -> Result<Vec<Bytes>, String> {
        let token = |(line, number): (&Bytes, usize)| {
            let token = line.split(|&byte| byte == self.delimiter).nth(column);
            token
                .map(|token| line.slice_ref(token))
                .ok_or_else(|| format!("line {number} has no column {column}"))
        };
        self.lines.iter().zip(1..).map(token).collect()
    }
}

fn numbers<T: Element + FromStr>(tokens: &[Bytes], adjust: impl Fn(T) -> T) -> Result<Tensor, String> {
    let parse = |(token, line): (&Bytes, usize)| {
        let number = str::from_utf8(token.trim_ascii()).ok().and_then(|text| text.parse().ok());
        number
            .map(&adjust)
            .ok_or_else(|| format!("`{}` on line {line} is no {}", token.escape_ascii(), T::DTYPE))
    };
    tokens.iter().zip(1..).map(parse).collect::<Result<Vec<T>, _>>().map(Tensor::vector)
}
