//! Reads one op's line of a release's record. `docs/contributing.md` describes the format.

use regraft_ir::{Attr, Attrs, FunctionRef};
use regraft_tensor::{DType, Shape, Size, Tensor};

use super::{Arg, ArgType, AttrDef, AttrKind, Signature, TypeSet};

type Text = &'static str;

/// Reads six columns, or seven with the GPU's. An error is the part that cannot be read.
pub(super) fn signature(columns: &[Text]) -> Result<Signature, Text> {
    let &[name, operands, results, attrs, flags, cpu, ref gpu @ ..] = columns else { return Err(columns[0]) };
    let attrs = each_word(attrs, attr_def)?;
    let args = |column| each_word(column, |word| arg(word, &attrs));
    let kernels = |column| each_word(column, |word| terms(word).map(type_set).collect());
    let mut signature = Signature {
        name,
        operands: args(operands)?,
        results: args(results)?,
        kernels: kernels(cpu)?,
        gpu_kernels: kernels(gpu.first().unwrap_or(&"-"))?,
        attrs,
        ..Default::default()
    };
    for flag in words(flags) {
        match (flag, flag.strip_prefix("retired=").and_then(|version| version.parse().ok())) {
            ("stateful", _) => signature.is_stateful = true,
            ("commutative", _) => signature.is_commutative = true,
            (_, version) => signature.retired_in = Some(version.ok_or(flag)?),
        }
    }
    Ok(signature)
}

fn each_word<T>(column: Text, read: impl Fn(Text) -> Option<T>) -> Result<Vec<T>, Text> {
    words(column).map(|word| read(word).ok_or(word)).collect()
}

/// A release newer than the registry may have types that no graph of ours can hold.
pub(super) fn dtype(name: &str) -> DType {
    DType::from_name(name).unwrap_or(DType::Unknown)
}

fn words(column: Text) -> impl Iterator<Item = Text> {
    column.split(' ').filter(|&word| word != "-")
}

fn terms(word: Text) -> impl Iterator<Item = Text> {
    word.split('&').filter(|&term| term != "*")
}

fn items(text: Text, separator: char) -> impl Iterator<Item = Text> {
    text.split(separator).filter(|item| !item.is_empty())
}

/// Cuts `text` at the first `mark`, and returns what followed it.
fn cut(text: &mut Text, mark: char) -> Option<Text> {
    let (before, after) = text.split_once(mark)?;
    *text = before;
    Some(after)
}

/// `name:[COUNT*][&](TYPE|$ATTR)`
fn arg(word: Text, attrs: &[AttrDef]) -> Option<Arg> {
    let (name, rest) = word.split_once(':')?;
    let (count, rest) = rest.split_once('*').map_or((None, rest), |(count, rest)| (Some(count), rest));
    let element = match rest.split_once('$') {
        Some((_, attr)) if attrs.iter().find(|def| def.name == attr)?.is_list => ArgType::List(attr),
        Some((_, attr)) => ArgType::Attr(attr),
        None => ArgType::Fixed(dtype(rest.trim_start_matches('&'))),
    };
    Some(Arg { name, element, count, is_ref: rest.starts_with('&') })
}

/// `name:KIND[s][{ALLOWED}][(MINIMUM..)][=DEFAULT]`
fn attr_def(word: Text) -> Option<AttrDef> {
    let (name, mut rest) = word.split_once(':')?;
    let (default, minimum, allowed) = (cut(&mut rest, '='), cut(&mut rest, '('), cut(&mut rest, '{'));
    let is_list = rest.ends_with('s');
    let kind = match rest.trim_end_matches('s') {
        "string" => AttrKind::String,
        "int" => AttrKind::Int,
        "float" => AttrKind::Float,
        "bool" => AttrKind::Bool,
        "type" => AttrKind::Type,
        "shape" => AttrKind::Shape,
        "tensor" => AttrKind::Tensor,
        "func" => AttrKind::Function,
        _ => return None,
    };
    let default_value = |text| if is_list { values(kind, text).map(Attr::List) } else { value(kind, text) };
    Some(AttrDef {
        name,
        kind,
        is_list,
        allowed: if_present(allowed, |text| values(kind, text.strip_suffix('}')?))?,
        minimum: if_present(minimum, |text| text.strip_suffix("..)")?.parse().ok())?,
        default: if_present(default, default_value)?,
    })
}

/// Fails only if the part is there and is malformed.
fn if_present<T>(part: Option<Text>, parse: impl Fn(Text) -> Option<T>) -> Option<Option<T>> {
    part.map_or(Some(None), |text| parse(text).map(Some))
}

impl AttrKind {
    /// Reads values as a record spells them, with commas between.
    pub fn parse_values(self, text: &'static str) -> Option<Vec<Attr>> {
        values(self, text)
    }
}

fn values(kind: AttrKind, text: Text) -> Option<Vec<Attr>> {
    items(text, ',').map(|item| value(kind, item)).collect()
}

fn value(kind: AttrKind, text: Text) -> Option<Attr> {
    Some(match kind {
        AttrKind::String => Attr::String(string(text)?.into()),
        AttrKind::Int => Attr::Int(text.parse().ok()?),
        AttrKind::Float => Attr::Float(text.parse().ok()?),
        AttrKind::Bool => Attr::Bool(text.parse().ok()?),
        AttrKind::Type => Attr::Type(dtype(text)),
        AttrKind::Shape => Attr::Shape(shape(text)?),
        AttrKind::Tensor if text == "?" => Attr::Opaque(Vec::new().into()),
        AttrKind::Tensor => {
            let (head, elements) = text.split_at(text.find(']')? + 1);
            let (name, dims) = head.split_at(head.find('[')?);
            Tensor::from_i64s(dtype(name), &shape(dims)?.to_known()?, &integers(elements)?).ok()?.into()
        }
        AttrKind::Function => {
            FunctionRef { name: String::from_utf8(string(text)?).ok()?.into(), attrs: Attrs::new() }.into()
        }
    })
}

/// Quoted, with `%xx` for a byte.
fn string(text: Text) -> Option<Vec<u8>> {
    let mut parts = text.strip_prefix('"')?.strip_suffix('"')?.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (hex, plain) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(plain.bytes());
    }
    Some(bytes)
}

fn shape(text: Text) -> Option<Shape> {
    if text == "*" {
        return Some(Shape::UNKNOWN);
    }
    let sizes = integers(text.strip_prefix('[')?.strip_suffix(']')?)?;
    Some(Shape::new(sizes.into_iter().map(|size| usize::try_from(size).ok().map(Size::from))))
}

fn integers(text: Text) -> Option<Vec<i64>> {
    items(text, ';').map(|item| item.parse().ok()).collect()
}

fn type_set(term: Text) -> Option<TypeSet> {
    let (attr, types) = term.split_once('=')?;
    Some(TypeSet { attr, types: items(types, ',').map(dtype).collect() })
}
