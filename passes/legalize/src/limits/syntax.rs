//! Reads conditions as the record of limits spells them. `docs/contributing.md` has the grammar.

use regraft_pass::prelude::ops::signature::AttrKind;

use super::{Condition, Edge};

type Text = &'static str;

pub(super) fn conditions(text: Text) -> Option<Vec<Condition>> {
    text.split('&').filter(|&term| term != "*").map(condition).collect()
}

fn condition(term: Text) -> Option<Condition> {
    if let Some((name, values)) = term.split_once('=') {
        // Anything parses as a type, if only as an unknown one.
        let kinds = [AttrKind::String, AttrKind::Bool, AttrKind::Int, AttrKind::Type];
        return Some(Condition::AttrIn(name, kinds.into_iter().find_map(|kind| kind.parse_values(values))?));
    }
    let (word, rest) = term.split_once('(').unwrap_or((term, ")"));
    let (name, bound) = rest.split_once(')')?;
    let (sign, number) = bound.split_at_checked(1).unwrap_or_default();
    Some(match (word, sign, number.parse()) {
        ("rank", ">", Ok(most)) => Condition::RankAbove(name, most),
        ("rank", "<", Ok(least)) => Condition::RankBelow(name, least),
        ("length", ">", Ok(most)) => Condition::LengthAbove(name, most),
        ("length", "<", Ok(least)) => Condition::LengthBelow(name, least),
        ("runs", ">", Ok(most)) => Condition::BroadcastRuns(most),
        ("rows", "<", Ok(least)) => Condition::RowsBelow(name, least),
        ("broadcasts", "", _) => Condition::Broadcasts(name.parse().ok()?),
        ("dilated", "", _) => Condition::Dilated,
        ("wide-strides", "", _) => Condition::WideStrides,
        ("nonempty", "", _) => Condition::NonEmpty(name),
        ("empty", "", _) => Condition::Empty(name),
        ("negative", "", _) => Condition::Negative(name),
        ("used", "", _) => Condition::Used(name),
        ("from", "", _) => name.split_once(',').map(|(input, op)| Condition::From(input, op))?,
        ("grouped", "", _) => Condition::Grouped,
        ("gaps", "", _) => Condition::Gaps,
        ("reduces-nothing", "", _) => Condition::ReducesNothing,
        ("unwritten", "", _) => Condition::Unwritten,
        ("repeated", "", _) => Condition::Repeated(name),
        (_, "", _) => Condition::Meets(Edge::from_word(word)?, name),
        _ => return None,
    })
}
