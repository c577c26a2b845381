//! The limits that `cargo judge limits` found on real releases.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regraft_pass::prelude::FxHashMap;

use super::{Failure, Limit, syntax};
use crate::Target;

type Text = &'static str;

/// A major and a minor version.
type Series = (u32, u32);

struct Entry {
    limit: Limit,
    releases: Vec<RangeInclusive<Series>>,
}

static BY_OP: LazyLock<FxHashMap<Text, Vec<Entry>>> = LazyLock::new(|| {
    let mut by_op = FxHashMap::<_, Vec<_>>::default();
    for line in include_str!("../../limits.txt").lines().filter(|line| !line.starts_with('#')) {
        let (op, entry) = entry(line).unwrap_or_else(|| panic!("malformed record: {line}"));
        by_op.entry(op).or_default().push(entry);
    }
    by_op
});

/// The limits of an op on a target.
pub(crate) fn limits(target: Target, op: &str) -> impl Iterator<Item = &'static Limit> + use<> {
    let is_hit = move |entry: &&Entry| {
        let mut own = target.kernels_from().filter_map(|release| series(release.release().version()));
        own.any(|own| entry.releases.iter().any(|range| range.contains(&own)))
    };
    BY_OP.get(op).into_iter().flatten().filter(is_hit).map(|entry| &entry.limit)
}

/// `OP CONDITIONS FAILURE FIRST-LAST,ONLY`
fn entry(line: Text) -> Option<(Text, Entry)> {
    let [op, conditions, failure, releases] = line.split(' ').collect::<Vec<_>>().try_into().ok()?;
    let failure = match failure {
        "unimported" => Failure::Unimported,
        "rejects" => Failure::Rejects,
        "aborts" => Failure::Aborts,
        "miscomputes" => Failure::Miscomputes,
        _ => return None,
    };
    let range = |text: Text| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(series(first)?..=series(last)?)
    };
    let limit = Limit { failure, conditions: syntax::conditions(conditions)? };
    Some((op, Entry { limit, releases: releases.split(',').map(range).collect::<Option<_>>()? }))
}

fn series(version: &str) -> Option<Series> {
    let mut numbers = version.split('.').map(|part| part.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Condition;

    #[test]
    fn a_limit_holds_on_the_releases_of_its_range() {
        let takes_volumes = |target: &str| {
            limits(target.parse().unwrap(), "Softmax")
                .all(|one| one.conditions != [Condition::RankAbove("logits", 2)])
        };
        assert_eq!(["1.3", "1.15", "2.21"].map(takes_volumes), [false, true, true]);
        assert!(BY_OP.keys().all(|op| Target::any_has(op)));
    }
}
