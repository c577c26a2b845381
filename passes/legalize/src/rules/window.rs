//! How the window of a channels-last convolution or pool moves.

use regraft_pass::prelude::*;

use super::Site;
use super::site::{MALFORMED, small};

/// Each list has an entry for each spatial axis.
pub(super) struct Window {
    pub(super) strides: Vec<i32>,
    pub(super) rates: Vec<i32>,
    /// From the first element that it reads to the last, with both.
    pub(super) spans: Vec<Value>,
    /// The image's own sizes.
    pub(super) sizes: Vec<Value>,
    /// Before and after the image.
    pub(super) paddings: Vec<[Value; 2]>,
}

impl Window {
    /// `shape` holds the image's sizes. A pool has no `filter`.
    pub(super) fn of(site: &mut Site<'_, '_>, shape: Value, filter: Option<Value>) -> Outcome<Window> {
        (!site.word("data_format").starts_with("NC")).or_skip("its channels come first")?;
        let list = |name| site.attr::<Vec<i64>>(name).ok().as_deref().and_then(small);
        let count = if site.op().contains("3D") { 3 } else { 2 };
        let spatial = |all: Option<Vec<i32>>| match all.as_deref() {
            Some([1, inner @ .., 1]) if inner.len() == count && inner.iter().all(|&it| it > 0) => {
                Ok(inner.to_vec())
            }
            _ => skip("it steps over the batch or the channels"),
        };
        let (strides, rates) =
            (spatial(list("strides"))?, spatial(list("dilations").or(Some(vec![1; count + 2])))?);
        let explicit = list("explicit_paddings").unwrap_or_default();
        let lengths = match filter {
            Some(filter) => site.dims(filter, 0..count),
            None => spatial(list("ksize"))?.into_iter().map(|length| site.int(length)).collect(),
        };
        let mut window =
            Window { strides, rates, spans: Vec::new(), sizes: Vec::new(), paddings: Vec::new() };
        for (axis, length) in lengths.into_iter().enumerate() {
            let (size, stride) = (op!(site, Gather(shape, { axis + 1 })), window.strides[axis]);
            let span = op!(site, Add(Mul(Sub(length, 1), { window.rates[axis] }), 1));
            let padding = match (&*site.word("padding"), &explicit[..]) {
                ("VALID", []) => [site.int(0); 2],
                ("SAME", []) => {
                    let short =
                        if stride == 1 { site.int(0) } else { op!(site, FloorMod(Neg(size), stride)) };
                    let total = op!(site, Maximum(Add(Sub(span, stride), short), 0));
                    let before = op!(site, FloorDiv(total, 2));
                    [before, op!(site, Sub(total, before))]
                }
                ("EXPLICIT", [0, 0, inner @ .., 0, 0])
                    if inner.len() == 2 * count && inner.iter().all(|&it| it >= 0) =>
                {
                    [site.int(inner[2 * axis]), site.int(inner[2 * axis + 1])]
                }
                _ => return skip(MALFORMED),
            };
            window.sizes.push(size);
            window.spans.push(span);
            window.paddings.push(padding);
        }
        Ok(window)
    }

    /// The image's sizes with the padding.
    pub(super) fn padded(&self, site: &mut Site<'_, '_>) -> Vec<Value> {
        let each = self.sizes.iter().zip(&self.paddings);
        each.map(|(&size, &[before, after])| op!(site, Add(size, Add(before, after)))).collect()
    }

    /// The paddings as `Pad` takes them.
    pub(super) fn all_paddings(&self, site: &mut Site<'_, '_>) -> Value {
        let none = [[site.int(0); 2]];
        pairs(site, &[&none, &self.paddings[..], &none].concat())
    }

    /// The paddings that make each size a multiple of its rate, and what those add to the window's own.
    pub(super) fn phase_paddings(&self, site: &mut Site<'_, '_>) -> [Value; 2] {
        let (mut whole, mut added) = (Vec::new(), Vec::new());
        for ((padded, &rate), &[before, after]) in
            self.padded(site).into_iter().zip(&self.rates).zip(&self.paddings)
        {
            let extra = op!(site, FloorMod(Neg(padded), rate));
            whole.push([before, op!(site, Add(after, extra))]);
            added.push([site.int(0), extra]);
        }
        [pairs(site, &whole), pairs(site, &added)]
    }
}

pub(super) fn pairs(site: &mut Site<'_, '_>, pairs: &[[Value; 2]]) -> Value {
    op!(site, Reshape({ pairs.as_flattened() }, [{ pairs.len() }, 2]))
}

/// The node on other operands, without padding.
pub(super) fn unpadded(site: &Site<'_, '_>, operands: impl IntoIterator<Item = Value>) -> Node {
    let mut node = site.as_op(site.op(), operands).with_attr("padding", "VALID");
    node.attrs.remove("explicit_paddings");
    node
}

/// The node on other operands, without padding, strides or dilations.
pub(super) fn dense(site: &Site<'_, '_>, window: &Window, operands: impl IntoIterator<Item = Value>) -> Node {
    let mut node = unpadded(site, operands).with_attr("strides", vec![1i64; window.strides.len() + 2]);
    node.attrs.remove("dilations");
    node
}
