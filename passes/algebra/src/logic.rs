//! Laws of comparisons and choices.

use regraft_pass::prelude::*;

use crate::law::{Law, Site, replace};

const SELECTS: &[&str] = &["Select", "SelectV2"];

pub(crate) const LAWS: &[Law] = &[
    Law::new("opposite comparison", &["LogicalNot"], opposite_comparison),
    Law::new(
        "equal operands",
        &["LogicalAnd", "LogicalOr", "BitwiseAnd", "BitwiseOr", "Maximum", "Minimum"],
        equal_operands,
    ),
    Law::new("decided choice", SELECTS, decided_choice).with_shapes_if(|site| choice(site).is_some()),
    Law::new("negated condition", SELECTS, negated_condition),
];

const OPPOSITES: [[&str; 2]; 3] = [["Equal", "NotEqual"], ["Less", "GreaterEqual"], ["Greater", "LessEqual"]];

/// `!(a == b)` is `a != b`, and `!(i < j)` is `i >= j`.
fn opposite_comparison(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    const LENIENCE: &str = "incompatible_shape_error";
    let Some(test) = site.private(site.node.operands[0], OPPOSITES.as_flattened()) else { return Ok(()) };
    let &[x, y] = &test.operands[..] else { return Ok(()) };
    (OPPOSITES[0].contains(&test.op.as_str()) || site.dtype(x).is_integer())
        .or_skip("a NaN fails both the comparison and its opposite")?;
    for [a, b] in OPPOSITES.into_iter().filter(|pair| pair.contains(&test.op.as_str())) {
        let mut opposite = Node::new(if test.op == a { b } else { a }, [x, y]);
        if let Some(lenience) = test.attrs.get(LENIENCE) {
            opposite.attrs.insert(LENIENCE, lenience.clone());
        }
        patch.replace_with_node(opposite);
    }
    Ok(())
}

/// `p && p` is `p`, and `Maximum(i, i)` is `i`.
fn equal_operands(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    match site.node.operands[..] {
        [x, y] if x == y && !site.dtype(x).is_float() => patch.replace_with_value(x),
        _ => Ok(()),
    }
}

/// The operand that a `Select` always takes.
fn choice(site: Site<'_>) -> Option<Value> {
    let &[condition, t, e] = &site.node.operands[..] else { return None };
    if t == e { Some(t) } else { site.uniform(condition).map(|truth| if truth == 0.0 { e } else { t }) }
}

fn decided_choice(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let Some(chosen) = choice(site) else { return Ok(()) };
    let cannot_broadcast = site.op() == "Select" && site.scalar(site.node.operands[0]).is_some();
    (cannot_broadcast || site.has_shape_of(chosen)).or_skip("the other operands may decide its shape")?;
    patch.replace_with_value(chosen)
}

/// `Select(!p, a, b)` is `Select(p, b, a)`.
fn negated_condition(site: Site<'_>, patch: &mut Patch<'_>) -> Outcome {
    let &[condition, t, e] = &site.node.operands[..] else { return Ok(()) };
    site.under(condition, &["LogicalNot"])
        .map_or(Ok(()), |opposite| replace(patch, site.op(), [opposite, e, t]))
}
