//! Reading lines of separated values.

use regraft_ir::Node;
use regraft_tensor::{Bytes, DType, Tensor};

use crate::families::checked::{Results, naturals, quoted, setting};
use crate::families::sparse::Canvas;
use crate::families::strings::number::parse_all;
use crate::lowering::ensure;
use crate::{LowerError, Lowered, OpSpec, register_ops};

register_ops! {
    "DecodeCSV" => OpSpec::computed(decode).shapes(|cx| Ok(vec![cx.shape(0); cx.operand_count().saturating_sub(1)]));
}

/// The fields of a line, which share its memory unless they hold a quote.
struct Fields<'a> {
    line: &'a Bytes,
    /// `None` after the last field.
    rest: Option<&'a [u8]>,
    delimiter: u8,
    has_quotes: bool,
}

impl Iterator for Fields<'_> {
    type Item = Result<Bytes, &'static str>;

    fn next(&mut self) -> Option<Self::Item> {
        let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
        let rest = self.rest.take()?;
        let text = &rest[rest.iter().take_while(|byte| is_break(byte)).count()..];
        match text {
            [] => (self.line.last() == Some(&self.delimiter)).then(|| Ok(Bytes::new())),
            [b'"', inside @ ..] if self.has_quotes => Some(self.quoted(inside)),
            _ => {
                let end = text.iter().position(|&byte| byte == self.delimiter).unwrap_or(text.len());
                self.rest = text.get(end + 1..);
                Some(
                    match text[..end].iter().any(|byte| is_break(byte) || (self.has_quotes && *byte == b'"'))
                    {
                        true => Err("has a quote or a line break in a field that is not quoted"),
                        false => Ok(self.line.slice_ref(&text[..end])),
                    },
                )
            }
        }
    }
}

impl<'a> Fields<'a> {
    /// `text` follows the opening quote.
    fn quoted(&mut self, mut text: &'a [u8]) -> Result<Bytes, &'static str> {
        let mut field = Vec::new();
        loop {
            let end = text.iter().position(|&byte| byte == b'"').ok_or("leaves a quote open")?;
            match text.get(end + 1) {
                Some(&next) if next != self.delimiter => {
                    if next != b'"' {
                        return Err("has a quote in a quoted field that is not doubled");
                    }
                    field.extend_from_slice(&text[..=end]);
                    text = &text[end + 2..];
                }
                _ => {
                    self.rest = text.get(end + 2..);
                    let last = &text[..end];
                    return Ok(if field.is_empty() {
                        self.line.slice_ref(last)
                    } else {
                        [&field, last].concat().into()
                    });
                }
            }
        }
    }
}

fn decode(node: &Node, operands: &[Tensor]) -> Results {
    let (lines, defaults) = (operands[0].strings()?, &operands[1..]);
    let [delimiter] = *setting::<Bytes>(node, "field_delim")? else {
        return Err(LowerError::invalid("`field_delim` must be one byte"));
    };
    let selected = naturals(&setting::<Vec<i64>>(node, "select_cols")?, "select_cols")?;
    let fits =
        selected.is_empty() || (selected.len() == defaults.len() && selected.is_sorted_by(|a, b| a < b));
    ensure!(fits, "`select_cols` must rise, and have a column for each default");
    let (has_quotes, absent) = (setting(node, "use_quote_delim")?, setting::<Bytes>(node, "na_value")?);

    let mut columns = vec![Vec::new(); defaults.len()];
    for (number, line) in lines.iter().enumerate() {
        let bad = |why: &str| LowerError::invalid(format!("record {number}, {}, {why}", quoted(line)));
        let (fields, mut found) = (Fields { line, rest: Some(line), delimiter, has_quotes }, 0);
        for (at, field) in fields.take(selected.last().map_or(usize::MAX, |last| last + 1)).enumerate() {
            let field = field.map_err(bad)?;
            if selected.is_empty() || selected.get(found) == Some(&at) {
                if let Some(column) = columns.get_mut(found).filter(|_| !field.is_empty() && field != absent)
                {
                    column.push((number, field));
                }
                found += 1;
            }
        }
        if found != defaults.len() {
            return Err(bad(&format!("has {found} fields, not {}", defaults.len())));
        }
    }
    let columns = columns.into_iter().zip(defaults).enumerate();
    columns.map(|(at, (fields, default))| column(at, fields, default, &operands[0])).collect()
}

/// `fields` has the number of each line that does not leave the column to its default.
fn column(at: usize, fields: Vec<(usize, Bytes)>, default: &Tensor, lines: &Tensor) -> Lowered<Tensor> {
    ensure!(
        default.rank() <= 1 && default.len() <= 1,
        "the default of field {at} must be one value, or none"
    );
    let (numbers, texts): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
    let values = match default.dtype() {
        DType::String => Tensor::from_strings(&[texts.len()], texts)?,
        dtype => parse_all(dtype, &mut texts.iter().map(|text| &text[..]))?,
    };
    if numbers.len() == lines.len() {
        return Ok(values.reshape(lines.dims())?);
    }
    let first = (0..numbers.len()).take_while(|&number| numbers[number] == number).count();
    ensure!(!default.is_empty(), "record {first} lacks field {at}, which has no default");
    Canvas::tiled(default, lines.dims())?
        .place(&values, 1, numbers.into_iter().zip(0..))?
        .into_tensor(lines.dims())
}
