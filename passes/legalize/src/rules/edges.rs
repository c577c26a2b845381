//! Rewrites that give today's results where an old kernel meets an unusual value. `legalize-edges` asks for them.

use regraft_pass::prelude::*;

use super::table::{BROADCASTS, edge};
use super::{Rule, Site, attr, boxes, limit};
use crate::Edge;
use crate::edges::settle;

pub(super) const RULES: &[Rule] = &[
    edge(&["Maximum", "Minimum"], Edge::Nan, extreme_of_two, "the same with the NaN in its first operand"),
    edge(&["Max", "Min", "Sign", "Tanh"], Edge::Nan, less_nans, "the same, less a term that is 0 or NaN"),
    edge(&["FloorDiv"], Edge::Extreme, floor_div, "`Div`, less one where that rounds up"),
    edge(&["FloorMod"], Edge::Extreme, floor_mod, "`Mod`, plus the divisor where their signs differ"),
    edge(&["FloorMod"], Edge::Infinity, floor_mod, "the same"),
    edge(&["Digamma"], Edge::Some, digamma, "NaN at the poles"),
    edge(&["SqrtGrad", "RsqrtGrad", "ReciprocalGrad", "InvGrad"], Edge::Zero, no_gradient, "0 where `dy` is"),
    edge(&["FakeQuantWithMinMaxVars"], Edge::Zero, no_range, "0 where the range is"),
    edge(&["FakeQuantWithMinMaxVarsPerChannel"], Edge::Zero, no_range, "the same"),
    edge(
        SUPPRESSIONS,
        Edge::Nan,
        |site| in_order(site, false),
        "the same on the boxes that have a score, in order",
    ),
    edge(
        SUPPRESSIONS,
        Edge::Some,
        |site| in_order(site, true),
        "the same, with boxes that have no area moved apart",
    ),
    edge(&["NonMaxSuppressionV3"], Edge::Some, boxes::above_threshold, "`V2`"),
    edge(&["NonMaxSuppressionV4", "NonMaxSuppressionV5"], Edge::Some, boxes::padded, "`V3`")
        .unless("suppression may be soft"),
    edge(
        &["UnsortedSegmentSum", "UnsortedSegmentMax"],
        Edge::Some,
        spare_segment,
        "the same, with a spare segment for negative ids",
    ),
    edge(&["NonMaxSuppressionWithOverlaps"], Edge::Some, decided_overlaps, "the same on overlaps of 0 and 1"),
    limit(&["SoftmaxCrossEntropyWithLogits"], BROADCASTS, same_shapes, "the same of broadcast operands"),
    attr(&["DecodePaddedRaw"], &["out_type"], decode_as_bytes, "the same as bytes, and `Bitcast`"),
];

const SUPPRESSIONS: &[&str] = &["NonMaxSuppression", "NonMaxSuppressionV2"];

impl Site<'_, '_> {
    /// The root on other operands, marked so that it is not rewritten again.
    fn settled(&mut self, operands: &[Value], edge: Edge) -> Node {
        let mut copy = self.as_op(self.op(), operands.iter().copied());
        settle(&mut copy, edge);
        copy
    }

    fn as_it_is(&mut self, edge: Edge) -> Value {
        let copy = self.settled(&self.root_node().operands, edge);
        self.emit(copy)
    }

    /// NaN where `x` is, and elsewhere +0, which can be subtracted from anything without changing it.
    fn nan_or_zero(&mut self, x: Value) -> Value {
        op!(self, Minimum(Abs(x), 0.0))
    }

    /// Whether a remainder is not zero, and has the sign that the divisor lacks.
    fn has_other_sign(&mut self, rest: Value, divisor: Value) -> Value {
        op!(self, LogicalAnd(NotEqual(Less(rest, 0.0), Less(divisor, 0.0)), NotEqual(rest, 0.0)))
    }
}

/// Old kernels give their first operand whenever either is NaN.
fn extreme_of_two(site: &mut Site<'_, '_>) -> Outcome {
    let [x, y] = site.operands()?;
    if site.known_float(x).is_some_and(|x| !x.is_nan()) {
        // Which of two zeros wins may change.
        site.rounds();
        return site.give_node(site.as_op(site.op(), [y, x]));
    }
    let x = op!(site, Sub(x, { site.nan_or_zero(y) }));
    let node = site.settled(&[x, y], Edge::Nan);
    site.give_node(node)
}

fn less_nans(site: &mut Site<'_, '_>) -> Outcome {
    let x = site.float_operand()?;
    let mut nans = site.nan_or_zero(x);
    if let Some(&axes) = site.root_node().operands.get(1) {
        nans = op!(site, Sum(nans, axes; keep_dims = site.flag("keep_dims")));
    }
    give!(site, Sub({ site.as_it_is(Edge::Nan) }, nans))
}

fn floor_div(site: &mut Site<'_, '_>) -> Outcome {
    let [x, y] = site.operands()?;
    let quotient = op!(site, Div(x, y));
    let rest = op!(site, Sub(x, Mul(quotient, y)));
    let is_above = site.has_other_sign(rest, y);
    give!(site, Sub(quotient, { site.cast(is_above, site.dtype(x)) }))
}

fn floor_mod(site: &mut Site<'_, '_>) -> Outcome {
    let [x, y] = site.operands()?;
    let rest = op!(site, Mod(x, y));
    give!(site, Select({ site.has_other_sign(rest, y) }, Add(rest, y), rest))
}

fn digamma(site: &mut Site<'_, '_>) -> Outcome {
    let x = site.float_operand()?;
    give!(site, Select(Equal(x, Minimum(Floor(x), 0.0)), Mul(x, { f64::NAN }), { site.as_it_is(Edge::Some) }))
}

fn no_gradient(site: &mut Site<'_, '_>) -> Outcome {
    let [_, dy] = site.operands()?;
    give!(site, Select(Equal(dy, 0.0), ZerosLike(dy), { site.as_it_is(Edge::Zero) }))
}

fn no_range(site: &mut Site<'_, '_>) -> Outcome {
    let [x, least, most] = site.operands()?;
    let is_empty = op!(site, Equal(Add(ZerosLike(x), Add(Abs(least), Abs(most))), 0.0));
    give!(site, Select(is_empty, ZerosLike(x), { site.as_it_is(Edge::Zero) }))
}

fn spare_segment(site: &mut Site<'_, '_>) -> Outcome {
    let [data, ids, count] = site.operands()?;
    let count = site.cast(count, DType::I32);
    let ids = op!(site, Maximum(Add(ids, 1.0), 0.0));
    let one_more = op!(site, Add(count, 1));
    let mut node = site.settled(&[data, ids, one_more], Edge::Some);
    node.attrs.remove("Tnumsegments");
    let all = site.emit(node);
    let rest = site.slice(all, 1, None);
    site.give(rest)
}

/// Old kernels keep boxes without a score, and break ties as they please. So they get ranks for scores.
fn in_order(site: &mut Site<'_, '_>, repeats_boxes: bool) -> Outcome {
    let [boxes, scores] = site.operands()?;
    let has_score = op!(site, Greater(scores, { f64::from(f32::MIN) }));
    let good = site.positions(has_score);
    let count = op!(site, Size(good));
    let best_first = op!(site, TopKV2(Gather(scores, good), count)).node.result(1);
    let order = op!(site, Gather(good, best_first));
    let mut operands = site.root_node().operands.to_vec();
    let boxes = op!(site, Gather(boxes, order));
    operands[0] = site.cast(boxes, DType::F32);
    operands[1] = op!(site, Cast(Range(count, 0, { -1 }); DstT = DType::F32));
    operands.iter_mut().skip(3).for_each(|overlap| *overlap = site.cast(*overlap, DType::F32));
    let mut node = site.settled(&operands, Edge::Nan);
    node.attrs.retain(|name, _| !name.starts_with('T'));
    if repeats_boxes {
        suppress_once(site, &mut node)?;
    }
    give!(site, Gather(order, { site.emit(node) }))
}

/// Some releases suppress at the threshold rather than above it, and choose a box again and again unless it
/// suppresses itself. So the threshold moves up by one step, and a box that can take no part in suppression
/// becomes a proper one, far from all others.
fn suppress_once(site: &mut Site<'_, '_>, node: &mut Node) -> Outcome {
    let boxes = node.operands[0];
    let overlap = match node.operands.get(3) {
        Some(&overlap) => overlap,
        None => site.number(site.attr::<f32>("iou_threshold")?.into(), DType::F32),
    };
    let sides = op!(site, Sub(Slice(boxes, [0, 2], [{ -1 }, 2]), Slice(boxes, [0, 0], [{ -1 }, 2])));
    let area = op!(site, Abs(Prod(sides, 1)));
    let suppresses = op!(site, Less(overlap, 1.0));
    let takes_part = op!(site, LogicalAnd(LogicalAnd(Greater(area, 0.0), IsFinite(area)), suppresses));
    let proper = op!(site, Select(takes_part, boxes, ZerosLike(boxes)));
    let reach = op!(site, Maximum(Max(Abs(proper), [0, 1]), 1.0));
    let places =
        op!(site, Cast(ExpandDims(Range(1, Add({ site.dim(boxes, 0) }, 1), 1), 1); DstT = DType::F32));
    let [along, corners] = [[2f32, 0.0, 2.0, 0.0], [0.0, 0.0, 1.0, 1.0]].map(Tensor::vector);
    let apart = op!(site, Mul(Add(Mul(places, along), corners), reach));
    node.operands[0] = op!(site, Select(takes_part, boxes, apart));

    let half_step = f64::from(f32::EPSILON) * (0.5 + f64::from(f32::EPSILON));
    let above = op!(site, Maximum(Add(overlap, Mul(overlap, half_step)), 1e-37));
    let above = op!(site, Select(suppresses, above, Sub(overlap, 0.5)));
    settle(node, Edge::Some);
    match node.operands.get_mut(3) {
        Some(threshold) => *threshold = above,
        None => {
            _ = node
                .attrs
                .insert("iou_threshold", site.known_float(above).or_skip("its threshold is unknown")? as f32)
        }
    }
    Ok(())
}

fn decided_overlaps(site: &mut Site<'_, '_>) -> Outcome {
    let [overlaps, scores, most, threshold, least] = site.operands()?;
    let decided =
        op!(site, MatrixSetDiag(Cast(Greater(overlaps, threshold); DstT = DType::F32), OnesLike(scores)));
    let half = site.number(0.5, DType::F32);
    let node = site.settled(&[decided, scores, most, half, least], Edge::Some);
    site.give_node(node)
}

fn same_shapes(site: &mut Site<'_, '_>) -> Outcome {
    let [logits, labels] = site.operands()?;
    let operands = [op!(site, Add(logits, ZerosLike(labels))), op!(site, Add(labels, ZerosLike(logits)))];
    site.give_node(site.as_op(site.op(), operands))
}

fn decode_as_bytes(site: &mut Site<'_, '_>) -> Outcome {
    let ([records, length], dtype) = (site.operands()?, site.result_dtype(0));
    let width = dtype.byte_size().filter(|&width| width > 1).or_skip("it decodes bytes already")?;
    let bytes = op!(site, DecodePaddedRaw(records, length; out_type = DType::U8));
    let mut elements = op!(site, Reshape(bytes, [{ site.shape(records) }, Div(length, width), width]));
    if !site.flag("little_endian") {
        elements = op!(site, ReverseV2(elements, [{ -1 }]));
    }
    site.give_node(Node::new("Bitcast", [elements]).with_attr("type", dtype))
}
