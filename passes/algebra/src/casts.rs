//! Laws of casts, and of the other ops that only pass a value on.

use regraft_pass::prelude::*;

use crate::law::{Law, Site, is_common};
use crate::subnormals;

pub(crate) const LAWS: &[Law] = &[
    Law::new("same type", &["Cast", "Bitcast"], same_type),
    Law::new("casts in a row", &["Cast"], casts_in_a_row),
    Law::new("needless copy", &["Snapshot", "StopGradient", "PreventGradient"], needless_copy),
];

fn same_type(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let x = site.node.operands[0];
    if site.dtype(x) == site.dtype(site.result()) { patch.replace_with_value(x) } else { Ok(()) }
}

/// A cast that loses nothing need not come before another.
fn casts_in_a_row(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let Some(outer) = ops::Cast::from_node(site.node) else { return Ok(()) };
    let Some(inner) = patch.producer::<ops::Cast>(outer.x) else { return Ok(()) };
    let (from, middle, to) = (site.dtype(inner.x), inner.to, outer.to);
    (holds(middle, from) && !inner.truncate && !outer.truncate)
        .or_skip("the first cast may lose something")?;
    if from == to {
        subnormals::require_unseen(site, inner.x, patch)?;
        return patch.replace_with_value(inner.x);
    }
    // An integer that does not fit wraps, while a float that does not fit gives something else.
    let is_same = middle.is_integer() || holds(to, from) && from != DType::BF16;
    if is_same && is_common(to) { patch.replace_with(ops::Cast { x: inner.x, ..outer }) } else { Ok(()) }
}

/// Whether each value of `narrow` is one of `wide`.
fn holds(wide: DType, narrow: DType) -> bool {
    let whole_numbers = |dtype: DType| {
        let digits = match dtype {
            DType::Bool => return Some((0, 1)),
            DType::BF16 => 8,
            DType::F16 => 11,
            DType::F32 => f32::MANTISSA_DIGITS,
            DType::F64 => f64::MANTISSA_DIGITS,
            _ => return dtype.integer_range(),
        };
        Some((-(1i128 << digits), 1i128 << digits))
    };
    if narrow.is_float() {
        return wide.is_float() && wide.byte_size() > narrow.byte_size();
    }
    let ranges = whole_numbers(wide).zip(whole_numbers(narrow));
    ranges.is_some_and(|(wide, narrow)| wide.0 <= narrow.0 && narrow.1 <= wide.1)
}

/// Nothing overwrites what a `Snapshot` copies here, and integers and stopped values have no gradient to stop.
fn needless_copy(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let x = site.node.operands[0];
    let has_no_gradient = site.dtype(x).is_integer()
        || site.dtype(x) == DType::Bool
        || site.producer(x, &[site.op()]).is_some();
    if site.op() == "Snapshot" || has_no_gradient { patch.replace_with_value(x) } else { Ok(()) }
}
