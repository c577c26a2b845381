//! Numbers, text and containers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use smallvec::{Array, SmallVec};

use super::{Decoded, Malformed, Reader, Wire, Writer};
use crate::Name;

const OUT_OF_RANGE: Malformed = Malformed("a number is out of range");

/// Implements [`Wire`] from two short bodies.
macro_rules! wire {
    ($([$($generics:tt)*] $ty:ty: |$value:ident, $out:ident| $write:expr, |$input:ident| $read:expr;)*) => {$(
        impl<$($generics)*> Wire for $ty {
            fn write(&self, $out: &mut Writer) {
                let $value = self;
                $write
            }

            fn read($input: &mut Reader) -> Decoded<Self> {
                $read
            }
        }
    )*};
}
pub(super) use wire;

wire! {
    [] u16: |n, out| out.number((*n).into()), |input| input.number()?.try_into().or(Err(OUT_OF_RANGE));
    [] u32: |n, out| out.number((*n).into()), |input| input.number()?.try_into().or(Err(OUT_OF_RANGE));
    [] usize: |n, out| out.number(*n as u64), |input| input.number()?.try_into().or(Err(OUT_OF_RANGE));
    [] i64: |n, out| out.number(n.cast_unsigned()), |input| Ok(input.number()?.cast_signed());
    [] i32: |n, out| n.cast_unsigned().write(out), |input| input.read().map(u32::cast_signed);
    [] f32: |x, out| x.to_bits().write(out), |input| input.read().map(f32::from_bits);
    [] bool: |flag, out| out.number((*flag).into()), |input| Ok(input.number()? != 0);
    [] String: |text, out| out.inline(text.as_bytes()), |input| input.text().map(Into::into);
    [] Name: |text, out| out.inline(text.as_bytes()), |input| input.text().map(Into::into);
    // Paths cross only to be shown.
    [] PathBuf: |path, out| out.inline(path.to_string_lossy().as_bytes()), |input| input.text().map(Into::into);
    [T: Wire] Box<T>: |boxed, out| T::write(boxed, out), |input| input.nested(T::read).map(Box::new);
    [T: Wire] Vec<T>: |items, out| out.list(items), |input| input.list();
    [T: Wire] Arc<[T]>: |items, out| out.list(items), |input| input.list();
    [A: Array<Item: Wire>] SmallVec<A>: |items, out| out.list(items), |input| input.list();
    [T: Wire] Option<T>: |option, out| out.list(option.as_slice()), |input| match input.number()? {
        0 => Ok(None),
        1 => input.read().map(Some),
        _ => Err(OUT_OF_RANGE),
    };
    [T: Wire, E: Wire] Result<T, E>: |result, out| {
        result.is_ok().write(out);
        result.as_ref().map(|value| value.write(out)).unwrap_or_else(|error| error.write(out))
    }, |input| if input.read()? { input.read().map(Ok) } else { input.read().map(Err) };
    [A: Wire, B: Wire] (A, B): |pair, out| {
        pair.0.write(out);
        pair.1.write(out)
    }, |input| Ok((input.read()?, input.read()?));
    [K: Wire + Ord, V: Wire] BTreeMap<K, V>: |map, out| out.pairs(map.iter()), |input| input.list::<(K, V), _>();
}

impl Writer {
    pub(super) fn pairs<'a, K: Wire + 'a, V: Wire + 'a>(
        &mut self,
        pairs: impl ExactSizeIterator<Item = (&'a K, &'a V)>,
    ) {
        pairs.len().write(self);
        for (key, value) in pairs {
            key.write(self);
            value.write(self);
        }
    }
}
