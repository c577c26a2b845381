//! Searches and order statistics.

use regraft_pass::prelude::*;

use super::math::doublings;
use super::site::MALFORMED;
use super::{Rule, Site, missing};

pub(super) const RULES: &[Rule] = &[
    missing(&["LowerBound", "UpperBound"], bound, "a binary search, written out"),
    missing(&["NthElement"], nth_element, "`TopKV2`"),
    missing(&["ApproxTopK"], approximate_top, "`TopKV2`")
        .unless("it leaves its candidates unreduced, or callers name the indices of other than the largest along the last axis"),
];

/// Comparing each value with a whole row would take memory in proportion to both.
fn bound(site: &mut Site<'_, '_>) -> Outcome {
    let [sorted, values] = site.operands()?;
    let (rows, length) = (site.dim(values, 0), site.dim(sorted, 1));
    // A finished search may look one element past its row.
    let all = op!(site, [Reshape(sorted, [Mul(rows, length)]), { site.number(0.0, site.dtype(sorted)) }]);
    let starts = op!(site, ExpandDims(Mul({ site.iota(rows) }, length), 1));
    let mut low = op!(site, Add(Fill(Shape(values), 0), starts));
    let mut high = op!(site, Add(low, length));
    for _ in 0..doublings(site, length) {
        let middle = op!(site, Add(low, Div(Sub(high, low), 2)));
        let is_before = match site.op() {
            "LowerBound" => op!(site, Less(Gather(all, middle), values)),
            _ => op!(site, LogicalNot(Less(values, Gather(all, middle)))),
        };
        (low, high) = (
            op!(site, Select(is_before, Minimum(Add(middle, 1), high), low)),
            op!(site, Select(is_before, high, middle)),
        );
    }
    let places = op!(site, Sub(low, starts));
    give!(site, { site.cast(places, site.result_dtype(0)) })
}

fn nth_element(site: &mut Site<'_, '_>) -> Outcome {
    let [x, n] = site.operands()?;
    let ((rows, leading), n) = (site.rows(x), site.size(n));
    let count =
        if site.flag("reverse") { op!(site, Add(n, 1)) } else { op!(site, Sub({ site.dim(rows, 1) }, n)) };
    let last = op!(site, Slice(TopKV2(rows, count), [0, Sub(count, 1)], [{ -1 }, 1]));
    give!(site, { site.reshape(last, &[leading]) })
}

/// The exact answer meets any target of recall.
fn approximate_top(site: &mut Site<'_, '_>) -> Outcome {
    let ([x], k, axis) = (site.operands()?, site.small_attr("k")?, site.small_attr("reduction_dimension")?);
    site.flag("aggregate_to_topk").or_skip("it leaves its candidates unreduced")?;
    let mut order = Vec::new();
    if axis != -1 {
        let rank = site.rank(x)?;
        let axis = usize::try_from(if axis < 0 { axis + rank as i32 } else { axis })
            .ok()
            .filter(|&axis| axis < rank);
        order.extend(0..rank);
        order.swap(axis.or_skip(MALFORMED)?, rank - 1);
    }
    let is_largest = site.flag("is_max_k");
    let orient = |site: &mut Site<'_, '_>, x| if is_largest { x } else { site.flipped(x) };
    let x = site.transpose(x, &order);
    let top = op!(site, TopKV2({ orient(site, x) }, k));
    let results = [orient(site, top), top.node.result(1)].map(|result| site.transpose(result, &order));
    if results[0] != top {
        return site.give_all(&results);
    }
    site.replace(results);
    Ok(())
}
