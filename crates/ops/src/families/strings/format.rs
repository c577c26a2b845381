//! Filling a template with summaries of tensors.

use regraft_ir::Node;
use regraft_tensor::{Bytes, DType, MAX_RANK, Tensor};

use super::as_string::general;
use super::cut::find;
use crate::families::checked::{Results, reserve, setting};
use crate::families::scalar;
use crate::lowering::ensure;
use crate::{LowerError, Lowered, OpSpec, register_ops};

register_ops! {
    "StringFormat" => OpSpec::computed(format).shapes(scalar);
}

fn format(node: &Node, operands: &[Tensor]) -> Results {
    let (template, placeholder) =
        (setting::<Bytes>(node, "template")?, setting::<Bytes>(node, "placeholder")?);
    let at_ends = usize::try_from(setting::<i64>(node, "summarize")?).ok();
    let (mut out, mut rest) = (Vec::new(), &template[..]);
    for operand in operands {
        let at = find(rest, &placeholder);
        let at = at.ok_or_else(|| {
            LowerError::invalid("the template has fewer placeholders than there are tensors")
        })?;
        out.extend_from_slice(&rest[..at]);
        rest = &rest[at + placeholder.len()..];
        ensure!(operand.rank() <= MAX_RANK, "a tensor has too many axes");
        let at_ends = at_ends.unwrap_or(usize::MAX).min(operand.len());
        Summary { dims: operand.dims(), at_ends, element: &elements(operand)? }.write(0, 0, &mut out)?;
    }
    ensure!(find(rest, &placeholder).is_none(), "the template has more placeholders than there are tensors");
    out.extend_from_slice(rest);
    Ok(vec![Tensor::from_strings(&[], vec![out.into()])?])
}

type Spell<'a> = Box<dyn Fn(usize) -> Vec<u8> + 'a>;

/// How the element at each position is written.
fn elements(tensor: &Tensor) -> Lowered<Spell<'_>> {
    fn spell<'a, T: 'a>(all: Vec<T>, text: impl Fn(&T) -> String + 'a) -> Spell<'a> {
        Box::new(move |at| text(&all[at]).into_bytes())
    }
    // Few digits if they read back the same, else enough for any number.
    let float = |x: f64, few, enough, same: &dyn Fn(&str) -> bool| {
        Some(general(x, few)).filter(|text| same(text)).unwrap_or_else(|| general(x, enough))
    };
    Ok(match tensor.dtype() {
        DType::String => {
            let texts = tensor.strings()?;
            Box::new(move |at| escaped(&texts[at]))
        }
        DType::Bool => spell(tensor.values::<bool>()?.into(), |&flag| u8::from(flag).to_string()),
        DType::U64 => spell(tensor.values::<u64>()?.into(), u64::to_string),
        DType::F64 => spell(tensor.to_f64s()?, move |&x| float(x, 15, 17, &|text| text.parse() == Ok(x))),
        dtype if dtype.is_float() => {
            spell(tensor.to_f64s()?, move |&x| float(x, 6, 9, &|text| text.parse() == Ok(x as f32)))
        }
        dtype if dtype.is_integer() => spell(tensor.to_i64s()?, i64::to_string),
        dtype => return Err(LowerError::Unsupported(format!("it is not implemented for {dtype}"))),
    })
}

/// In quotes, with C's escapes for all but the bytes beyond ASCII.
fn escaped(text: &[u8]) -> Vec<u8> {
    let mut out = vec![b'"'];
    for &byte in text {
        match byte {
            b'\n' | b'\r' | b'\t' | b'"' | b'\'' | b'\\' => out.extend(byte.escape_ascii()),
            _ if byte.is_ascii_control() => out.extend(format!("\\{byte:03o}").bytes()),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
    out
}

struct Summary<'a> {
    dims: &'a [usize],
    /// How many entries are shown at each end of an axis.
    at_ends: usize,
    element: &'a dyn Fn(usize) -> Vec<u8>,
}

impl Summary<'_> {
    /// Writes the slice at `position`, counted among those that start at `axis`.
    fn write(&self, axis: usize, position: usize, out: &mut Vec<u8>) -> Lowered<()> {
        let Some(&size) = self.dims.get(axis) else {
            out.extend(if self.at_ends == 0 { b"...".to_vec() } else { (self.element)(position) });
            return Ok(());
        };
        let gap = match self.dims.len() - axis - 1 {
            0 => " ".to_owned(),
            inner => "\n".repeat(inner) + &" ".repeat(axis + 1),
        };
        let head = self.at_ends.min(size);
        let tail = (size - head).max(head);
        reserve(out, &[head + size - tail, gap.len()])?;
        let entries = (0..head).map(Some).chain((head < tail).then_some(None)).chain((tail..size).map(Some));
        out.push(b'[');
        for entry in entries {
            if entry != Some(0) {
                out.extend(gap.bytes());
            }
            match entry {
                Some(at) => self.write(axis + 1, position * size + at, out)?,
                None => out.extend(b"..."),
            }
        }
        out.push(b']');
        Ok(())
    }
}
