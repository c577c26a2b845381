//! Reads the files of testdata/ops, which its README describes.

use std::str::FromStr;

use regraft_ir::{Attr, Node, Type};
use regraft_tensor::{Bytes, Complex32, Complex64, DType, Shape, Size, Tensor};

use super::{Case, Operand, Tolerance};

/// The cases of one file, or the number of the first line that is malformed.
pub(super) fn family(family: &str, text: &str) -> Result<Vec<Case>, usize> {
    let mut cases: Vec<Case> = Vec::new();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.starts_with('#')) {
        match line.strip_prefix(' ') {
            None => cases.push(header(family, number, line).ok_or(number)?),
            Some(line) => cases.last_mut().and_then(|case| detail(case, line)).ok_or(number)?,
        }
    }
    Ok(cases)
}

fn header(family: &str, line: usize, text: &str) -> Option<Case> {
    let mut words = text.split(' ');
    let mut node = Node::new(words.next()?, []).named("op");
    let tolerance = match words.next()? {
        "exact" => Tolerance::Exact,
        "close" => Tolerance::Close,
        "summed" => Tolerance::Summed,
        "scaled" => Tolerance::Scaled,
        _ => return None,
    };
    for word in words {
        let (name, value) = word.split_once('=')?;
        node.attrs.insert(name, attr(value)?);
    }
    let results = regraft_ops::signature(&node.op)?.result_types(&node.attrs).ok()?;
    node.results = results.into_iter().map(|(dtype, _)| Type::of(dtype)).collect();
    Some(Case {
        family: family.into(),
        line,
        node,
        operands: Vec::new(),
        expected: Ok(Vec::new()),
        tolerance,
    })
}

fn detail(case: &mut Case, line: &str) -> Option<()> {
    match line.split_once(' ')? {
        ("feed", text) => case.operands.push(Operand { value: tensor(text)?, is_constant: false }),
        ("const", text) => case.operands.push(Operand { value: tensor(text)?, is_constant: true }),
        ("gives", text) => case.expected.as_mut().ok()?.push(tensor(text)?),
        ("rejected", words) => case.expected = Err(words.into()),
        _ => return None,
    }
    Some(())
}

fn between(text: &str, open: char, close: char) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}

fn each<'a, T>(items: impl Iterator<Item = &'a str>, read: impl Fn(&str) -> Option<T>) -> Option<Vec<T>> {
    items.map(read).collect()
}

fn attr(text: &str) -> Option<Attr> {
    if text.starts_with('"') {
        string(text).map(Attr::String)
    } else if let Some(items) = between(text, '[', ']') {
        // A comma within a shape does not end an item.
        let mut in_shape = false;
        let ends_item = |c| {
            in_shape = c == '(' || (in_shape && c != ')');
            c == ',' && !in_shape
        };
        each(items.split_terminator(ends_item), attr).map(Attr::List)
    } else if let Some(text) = between(text, '<', '>') {
        tensor(&text.replace(';', " ")).map(Attr::from)
    } else if text == "(*)" {
        Some(Shape::UNKNOWN.into())
    } else if let Some(dims) = between(text, '(', ')') {
        let dims = each(dims.split_terminator(','), |dim| dim.parse::<i64>().ok())?;
        Some(Shape::new(dims.into_iter().map(|dim| (dim >= 0).then(|| Size::new(dim)))).into())
    } else {
        (text.parse().ok().map(Attr::Bool))
            .or_else(|| text.parse().ok().map(Attr::Int))
            .or_else(|| text.parse().ok().map(Attr::Float))
            .or_else(|| DType::from_name(text).map(Attr::Type))
    }
}

/// Quoted, with `%xx` for a byte.
fn string(word: &str) -> Option<Bytes> {
    let mut parts = between(word, '"', '"')?.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (hex, plain) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(plain.bytes());
    }
    Some(bytes.into())
}

fn pair<Part: FromStr, T>(word: &str, join: fn(Part, Part) -> T) -> Option<T> {
    let (first, second) = word.split_once(',')?;
    Some(join(first.parse().ok()?, second.parse().ok()?))
}

fn tensor(text: &str) -> Option<Tensor> {
    let mut words = text.split(' ');
    let (dtype, dims) = words.next()?.strip_suffix(']')?.split_once('[')?;
    let dtype = DType::from_name(dtype)?;
    let dims = each(dims.split_terminator(','), |dim| dim.parse().ok())?;
    match dtype {
        DType::String => Tensor::from_strings(&dims, each(words, string)?),
        DType::Bool => Tensor::vector(each(words, |word| Some(word == "1"))?).reshape(&dims),
        DType::C64 => Tensor::vector(each(words, |word| pair(word, Complex32::new))?).reshape(&dims),
        DType::C128 => Tensor::vector(each(words, |word| pair(word, Complex64::new))?).reshape(&dims),
        DType::F64 => Tensor::from_f64s(dtype, &dims, &each(words, |word| word.parse().ok())?),
        _ if dtype.is_float() => {
            Tensor::from_f64s(dtype, &dims, &each(words, |word| word.parse::<f32>().ok().map(f64::from))?)
        }
        _ => {
            let integers = each(words, |word| Some(word.parse::<i128>().ok()? as i64))?;
            Tensor::from_i64s(dtype.storage(), &dims, &integers).and_then(|plain| plain.reinterpret(dtype))
        }
    }
    .ok()
}
