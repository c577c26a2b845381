//! Ops on byte strings.

mod as_string;
mod cut;
mod format;
pub(super) mod hash;
mod join;
pub(super) mod number;
mod pattern;
mod re2;
mod unicode;

use base64::Engine;
use base64::engine::general_purpose::{GeneralPurpose, NO_PAD, URL_SAFE, URL_SAFE_NO_PAD};
use regraft_ir::Node;
use regraft_tensor::{Element, Tensor};

use super::checked::{Results, Texts, one_integer, one_string, quoted, setting};
use super::{same_shape, scalar};
use crate::lowering::ensure;
use crate::{Computation, LowerError, Lowered, OpSpec, register_ops};

register_ops! {
    "StringLower" | "StringUpper" => elementwise(change_case);
    "EncodeBase64" => elementwise(encode_base64);
    "DecodeBase64" => elementwise(decode_base64);
    "ShardedFilename" | "ShardedFilespec" => OpSpec::computed(sharded_name).shapes(scalar);
}

const fn elementwise(compute: Computation) -> OpSpec {
    OpSpec::computed(compute).shapes(same_shape)
}

/// A number for each string.
fn measure<T: Element>(input: &Tensor, mut of: impl FnMut(&[u8]) -> Lowered<T>) -> Results {
    let numbers = input.strings()?.iter().map(|text| of(text)).collect::<Lowered<_>>()?;
    Ok(vec![Tensor::new(input.dims(), numbers)])
}

/// A string for each string, which `write` appends to a buffer.
fn rewrite(input: &Tensor, mut write: impl FnMut(&[u8], &mut Vec<u8>) -> Lowered<()>) -> Results {
    let mut texts = Texts::for_shape(input.dims())?;
    for text in input.strings()?.iter() {
        write(text, &mut texts.bytes)?;
        texts.end();
    }
    Ok(vec![texts.into_tensor(input.dims())?])
}

/// C's `isspace`, which has the vertical tab that Rust's test lacks.
fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn trim_start(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| is_space(byte)).count()..]
}

fn trim(text: &[u8]) -> &[u8] {
    let text = trim_start(text);
    &text[..text.len() - text.iter().rev().take_while(|byte| is_space(byte)).count()]
}

fn change_case(node: &Node, operands: &[Tensor]) -> Results {
    let (encoding, lowers) = (setting::<&str>(node, "encoding")?, node.op == "StringLower");
    ensure!(matches!(encoding, "" | "utf-8"), "`encoding` must be empty or \"utf-8\", not {encoding:?}");
    rewrite(&operands[0], |text, out| {
        if !encoding.is_empty() {
            // TensorFlow hands ICU a C string.
            let text = String::from_utf8_lossy(text.split(|&byte| byte == 0).next().unwrap_or_default());
            out.extend_from_slice(if lowers { text.to_lowercase() } else { text.to_uppercase() }.as_bytes());
        } else if lowers {
            out.extend(text.iter().map(u8::to_ascii_lowercase));
        } else {
            out.extend(text.iter().map(u8::to_ascii_uppercase));
        }
        Ok(())
    })
}

fn encode_base64(node: &Node, operands: &[Tensor]) -> Results {
    let engine = if setting(node, "pad")? { URL_SAFE } else { URL_SAFE_NO_PAD };
    rewrite(&operands[0], |text, out| {
        out.extend_from_slice(engine.encode(text).as_bytes());
        Ok(())
    })
}

fn decode_base64(_: &Node, operands: &[Tensor]) -> Results {
    const ENGINE: GeneralPurpose =
        GeneralPurpose::new(&base64::alphabet::URL_SAFE, NO_PAD.with_decode_allow_trailing_bits(true));
    rewrite(&operands[0], |text, out| {
        let unpadded = text.strip_suffix(b"==").or_else(|| text.strip_suffix(b"="));
        let digits = unpadded.filter(|_| text.len().is_multiple_of(4)).unwrap_or(text);
        ENGINE.decode_vec(digits, out).map_err(|_| {
            LowerError::invalid(format!(
                "{} is not web-safe base64, which has - and _ for + and /",
                quoted(text)
            ))
        })
    })
}

fn sharded_name(_: &Node, operands: &[Tensor]) -> Results {
    let shard = match operands {
        [_, shard, _] => format!("{:05}", one_integer(shard, "shard")?),
        _ => "?????".to_owned(),
    };
    let suffix = format!("-{shard}-of-{:05}", one_integer(&operands[operands.len() - 1], "num_shards")?);
    let name = [&one_string(&operands[0], "basename")?, suffix.as_bytes()].concat();
    Ok(vec![Tensor::from_strings(&[], vec![name.into()])?])
}
