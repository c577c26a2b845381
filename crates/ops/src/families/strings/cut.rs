//! Measuring strings and cutting them up. The pieces share the memory of the whole.

use regraft_ir::Node;
use regraft_prim::Builder;
use regraft_tensor::{Bytes, Shape, Size, Tensor};

use super::{elementwise, is_space, measure, trim, trim_start};
use crate::families::checked::{Results, integers, one_string, quoted, ranked, setting};
use crate::families::sparse::{matrix_shapes, spread};
use crate::lowering::ensure;
use crate::{LowerError, Lowered, Lowering, OpSpec, register_ops};

register_ops! {
    "StringLength" => elementwise(length);
    "StringStrip" => elementwise(strip);
    "StringSplit" => OpSpec::computed(split_at_bytes).shapes(matrix_shapes);
    "StringSplitV2" => OpSpec::computed(split_at_separator).shapes(matrix_shapes);
    "Substr" => OpSpec::computed(substr).shapes(substr_shape);
}

fn starts_character(byte: u8) -> bool {
    byte & 0xc0 != 0x80
}

fn counts_characters(node: &Node) -> Lowered<bool> {
    Ok(setting::<&str>(node, "unit")? == "UTF8_CHAR")
}

fn length(node: &Node, operands: &[Tensor]) -> Results {
    match counts_characters(node)? {
        true => measure(&operands[0], |text| {
            Ok(text.iter().filter(|&&byte| starts_character(byte)).count() as i32)
        }),
        false => measure(&operands[0], |text| Ok(text.len() as i32)),
    }
}

fn strip(_: &Node, operands: &[Tensor]) -> Results {
    let stripped = operands[0].strings()?.iter().map(|text| text.slice_ref(trim(text))).collect();
    Ok(vec![Tensor::from_strings(operands[0].dims(), stripped)?])
}

/// A sparse matrix with a row for each string, of the pieces that `cut` pushes.
fn split(input: &Tensor, cut: impl Fn(&Bytes, &mut Vec<Bytes>)) -> Results {
    let (mut pieces, mut indices, mut widest) = (Vec::new(), Vec::new(), 0);
    for (row, text) in ranked(input, 1, "input")?.strings()?.iter().enumerate() {
        let before = pieces.len();
        cut(text, &mut pieces);
        let width = (pieces.len() - before) as i64;
        indices.extend((0..width).flat_map(|column| [row as i64, column]));
        widest = widest.max(width);
    }
    Ok(vec![
        Tensor::new(&[pieces.len(), 2], indices),
        Tensor::from_strings(&[pieces.len()], pieces)?,
        Tensor::vector([input.len() as i64, widest]),
    ])
}

fn split_at_bytes(node: &Node, operands: &[Tensor]) -> Results {
    let (delimiters, skips_empty) =
        (one_string(&operands[1], "delimiter")?, setting::<bool>(node, "skip_empty")?);
    split(&operands[0], |text, pieces| {
        if delimiters.is_empty() {
            pieces.extend((0..text.len()).map(|at| text.slice(at..=at)));
        } else if !text.is_empty() {
            let all = text.split(|byte| delimiters.contains(byte));
            pieces.extend(
                all.filter(|piece| !(skips_empty && piece.is_empty())).map(|piece| text.slice_ref(piece)),
            );
        }
    })
}

pub(super) fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    match needle {
        [] => None,
        [only] => text.iter().position(|byte| byte == only),
        _ => text.windows(needle.len()).position(|window| window == needle),
    }
}

fn split_at_separator(node: &Node, operands: &[Tensor]) -> Results {
    let separator = one_string(&operands[1], "sep")?;
    let most = usize::try_from(setting::<i64>(node, "maxsplit")?).unwrap_or(usize::MAX);
    split(&operands[0], |text, pieces| {
        let mut rest = &text[..];
        for _ in 0..most {
            if separator.is_empty() {
                rest = trim_start(rest);
                if rest.is_empty() {
                    return;
                }
                let (word, after) = rest.split_at(rest.iter().position(is_space).unwrap_or(rest.len()));
                pieces.push(text.slice_ref(word));
                rest = trim_start(after);
            } else {
                let Some(at) = find(rest, &separator) else { break };
                pieces.push(text.slice_ref(&rest[..at]));
                rest = &rest[at + separator.len()..];
            }
        }
        pieces.push(text.slice_ref(rest));
    })
}

fn substr_shape(cx: &mut Lowering<'_>) -> Lowered<Vec<Shape>> {
    let (input, positions) = (cx.shape(0), cx.shape(1));
    Ok(match (input.rank(), positions.rank()) {
        (_, Some(0)) => vec![input],
        (Some(first), Some(second)) => vec![Shape::of_rank(first.max(second))],
        _ => Vec::new(),
    })
}

fn substr(node: &Node, operands: &[Tensor]) -> Results {
    let (input, positions, lengths) = (&operands[0], &operands[1], &operands[2]);
    ensure!(positions.dims() == lengths.dims(), "`pos` and `len` must have the same shape");
    let sizes = |tensor: &Tensor| tensor.dims().iter().map(|&size| size.into()).collect::<Vec<Size>>();
    let dims = Builder::broadcast_dims(&sizes(input), &sizes(positions))?;
    let dims: Vec<_> = dims.iter().filter_map(Size::to_usize).collect();
    let broadcasts = positions.rank() > 0 && positions.dims() != input.dims();
    ensure!(!broadcasts || dims.len() <= 2, "`pos` is broadcast only up to rank 2");
    let (input, positions, lengths) =
        (spread(input, &dims)?, spread(positions, &dims)?, spread(lengths, &dims)?);
    let cut = if counts_characters(node)? { cut_characters } else { cut_bytes };
    let (texts, positions, lengths) = (input.strings()?, integers(&positions)?, integers(&lengths)?);
    let pieces =
        texts.iter().zip(positions.iter().zip(lengths.iter())).map(|(text, (&position, &length))| {
            let piece = cut(text, position, length).map(|piece| text.slice_ref(piece));
            piece.ok_or_else(|| {
                LowerError::invalid(format!("the position {position} is outside {}", quoted(text)))
            })
        });
    Ok(vec![Tensor::from_strings(&dims, pieces.collect::<Lowered<_>>()?)?])
}

/// A negative length takes all the rest.
fn cut_bytes(text: &[u8], position: i64, length: i64) -> Option<&[u8]> {
    let start = if position < 0 { position + text.len() as i64 } else { position };
    let rest = text.get(usize::try_from(start).ok()?..)?;
    Some(usize::try_from(length).ok().and_then(|length| rest.get(..length)).unwrap_or(rest))
}

/// A negative length takes nothing, and is refused with a negative position.
fn cut_characters(text: &[u8], position: i64, length: i64) -> Option<&[u8]> {
    let boundaries = |from: usize| {
        (from..=text.len())
            .filter(move |&at| at == from || text.get(at).is_none_or(|&byte| starts_character(byte)))
    };
    let start = match usize::try_from(position) {
        Ok(position) => boundaries(0).nth(position)?,
        Err(_) if length < 0 => return None,
        Err(_) => boundaries(0).nth_back(usize::try_from(position.unsigned_abs()).ok()?)?,
    };
    Some(&text[start..boundaries(start).nth(usize::try_from(length).unwrap_or(0)).unwrap_or(text.len())])
}
