//! Reads the limits that were recorded on real releases. `docs/targets.md` describes the format.

use std::sync::OnceLock;

use regraft_pass::prelude::FxHashMap;
use regraft_pass::prelude::ops::signature::AttrDef;

use super::{Condition, Failure, Limit};
use crate::Target;

type Text = &'static str;

struct Record {
    release: Text,
    text: Text,
    by_op: OnceLock<FxHashMap<Text, Vec<Limit>>>,
}

macro_rules! records {
    ($($release:literal),*) => {
        [$(Record {
            release: $release,
            text: include_str!(concat!("../../limits/", $release, ".txt")),
            by_op: OnceLock::new(),
        }),*]
    };
}

static RECORDS: [Record; 3] = records!["tf-1.3", "tf-1.15", "tf-2.21"];

/// The limits of an op on a target.
pub(crate) fn limits(target: Target, op: &str) -> impl Iterator<Item = &'static Limit> {
    target.kernels_from().filter_map(move |release| by_op(release)?.get(op)).flatten()
}

fn by_op(release: Target) -> Option<&'static FxHashMap<Text, Vec<Limit>>> {
    let record = RECORDS.iter().find(|record| record.release == release.name())?;
    let entry = |line: Text| {
        let (op, words) = line.split_once(' ')?;
        let attrs = &release.release().signature(op)?.attrs;
        Some((op, words.split(' ').map(|word| limit(word, attrs)).collect::<Option<_>>()?))
    };
    let parse = |line| entry(line).unwrap_or_else(|| panic!("malformed record: {line}"));
    Some(record.by_op.get_or_init(|| record.text.lines().map(parse).collect()))
}

fn limit(word: Text, attrs: &[AttrDef]) -> Option<Limit> {
    let (failure, rest) = word.split_once(':')?;
    let failure = match failure {
        "rejects" => Failure::Rejects,
        "aborts" => Failure::Aborts,
        "miscomputes" => Failure::Miscomputes,
        _ => return None,
    };
    Some(Limit {
        failure,
        conditions: rest
            .split('&')
            .filter(|&term| term != "*")
            .map(|term| condition(term, attrs))
            .collect::<Option<_>>()?,
    })
}

fn condition(term: Text, attrs: &[AttrDef]) -> Option<Condition> {
    if let Some((name, text)) = term.split_once('=') {
        let kind = attrs.iter().find(|def| def.name == name)?.kind;
        Some(Condition::AttrIn(name, kind.parse_values(text)?))
    } else if let Some(rest) = term.strip_prefix("rank(") {
        let (input, bound) = rest.split_once(')')?;
        match bound.split_at_checked(1)? {
            (">", rank) => Some(Condition::RankAbove(input, rank.parse().ok()?)),
            ("<", rank) => Some(Condition::RankBelow(input, rank.parse().ok()?)),
            _ => None,
        }
    } else if let Some(rest) = term.strip_prefix("nonempty(") {
        Some(Condition::NonEmpty(rest.strip_suffix(')')?))
    } else if let Some(rest) = term.strip_prefix("negative(") {
        Some(Condition::Negative(rest.strip_suffix(')')?))
    } else if let Some(rest) = term.strip_prefix("from(") {
        let (input, op) = rest.strip_suffix(')')?.split_once(',')?;
        Some(Condition::From(input, op))
    } else if let Some(rest) = term.strip_prefix("used(") {
        Some(Condition::Used(rest.strip_suffix(')')?))
    } else {
        match term {
            "grouped" => Some(Condition::Grouped),
            "gaps" => Some(Condition::Gaps),
            _ => None,
        }
    }
}
