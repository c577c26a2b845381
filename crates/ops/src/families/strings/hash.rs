//! The hashes that TensorFlow promises never to change.

use std::hash::Hasher;

pub(in crate::families) use farmhash2::fingerprint64;
use regraft_ir::Node;
use regraft_tensor::{Bytes, DType, Shape, Tensor};

use super::{elementwise, measure};
use crate::families::checked::{Results, one_string, quoted, room, setting};
use crate::lowering::ensure;
use crate::{LowerError, Lowered, OpSpec, register_ops};

register_ops! {
    "StringToHashBucket" => elementwise(|node, operands| bucket(node, &operands[0], murmur));
    "StringToHashBucketFast" => elementwise(|node, operands| bucket(node, &operands[0], fingerprint64));
    "StringToHashBucketStrong" => elementwise(|node, operands| {
        let key = sip_key(&setting::<Vec<i64>>(node, "key")?)?;
        bucket(node, &operands[0], |text| sip(key, text))
    });
    "Fingerprint" => OpSpec::computed(fingerprint)
        .shapes(|cx| Ok(vec![Shape::new([cx.shape(0).size(0).cloned(), Some(8.into())])]));
}

const MURMUR_FACTOR: u64 = 0xc6a4_a793_5bd1_e995;

fn fold(word: u64) -> u64 {
    word ^ (word >> 47)
}

fn absorb(state: u64, word: u64) -> u64 {
    (state ^ fold(word.wrapping_mul(MURMUR_FACTOR)).wrapping_mul(MURMUR_FACTOR)).wrapping_mul(MURMUR_FACTOR)
}

fn settle(state: u64) -> u64 {
    fold(fold(state).wrapping_mul(MURMUR_FACTOR))
}

/// MurmurHash64A, with TensorFlow's seed.
fn murmur(text: &[u8]) -> u64 {
    let (words, tail) = text.as_chunks();
    let start = 0xde_cafc_affe ^ (text.len() as u64).wrapping_mul(MURMUR_FACTOR);
    let state = words.iter().fold(start, |state, &word| absorb(state, u64::from_le_bytes(word)));
    let last = tail.iter().rev().fold(0, |word, &byte| (word << 8) | u64::from(byte));
    settle(if tail.is_empty() { state } else { (state ^ last).wrapping_mul(MURMUR_FACTOR) })
}

/// One fingerprint for two.
pub(in crate::families) fn chain(first: u64, second: u64) -> u64 {
    settle(absorb(first ^ MURMUR_FACTOR, second))
}

pub(in crate::families) fn sip_key(numbers: &[i64]) -> Lowered<[u64; 2]> {
    match *numbers {
        [first, second] => Ok([first as u64, second as u64]),
        _ => Err(LowerError::invalid(format!("the key must have 2 numbers, not {}", numbers.len()))),
    }
}

#[expect(deprecated, reason = "its successor does not promise to be SipHash-2-4")]
pub(in crate::families) fn sip(key: [u64; 2], text: &[u8]) -> u64 {
    let mut hasher = std::hash::SipHasher::new_with_keys(key[0], key[1]);
    hasher.write(text);
    hasher.finish()
}

fn bucket(node: &Node, input: &Tensor, hash: impl Fn(&[u8]) -> u64) -> Results {
    let buckets: i64 = setting(node, "num_buckets")?;
    ensure!(buckets > 0, "`num_buckets` must be positive");
    measure(input, |text| Ok((hash(text) % buckets as u64) as i64))
}

fn fingerprint(_: &Node, operands: &[Tensor]) -> Results {
    let (data, method) = (&operands[0], one_string(&operands[1], "method")?);
    ensure!(method == "farmhash64", "the only method is \"farmhash64\", not {}", quoted(&method));
    ensure!(data.rank() > 0, "`data` must not be a scalar");
    let (rows, print) = (data.dims()[0], |bytes: &[u8]| fingerprint64(bytes).to_le_bytes());
    let bytes: Bytes = match data.dtype() {
        DType::String => data.strings()?.iter().flat_map(|text| print(text)).collect(),
        _ => data.bytes()?,
    };
    if data.dtype() == DType::String && data.len() == rows {
        return Ok(vec![Tensor::from_bytes(DType::U8, &[rows, 8], bytes)?]);
    }
    let (width, mut prints) = (bytes.len() / rows.max(1), room(&[rows, 8])?);
    prints.extend((0..rows).flat_map(|row| print(&bytes[row * width..][..width])));
    Ok(vec![Tensor::new::<u8>(&[rows, 8], prints)])
}
