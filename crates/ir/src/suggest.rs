/// Up to three of `candidates` that `wrong` may have been meant as, nearest first.
pub fn near_names<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    // Edit distance is quadratic, and no one mistypes a name this long.
    if wrong.len() > 512 {
        return Vec::new();
    }
    let wrong = wrong.to_lowercase();
    let allowed = (wrong.len() / 3).clamp(1, 6);
    let distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        if candidate.len().abs_diff(wrong.len()) <= allowed {
            let edits = strsim::osa_distance(&wrong, &candidate);
            if edits <= allowed {
                return Some(edits);
            }
        }
        // People leave out the scope, or name only the scope.
        let unscoped = candidate.strip_suffix(&wrong).is_some_and(|scope| scope.ends_with('/'));
        let scope = candidate.strip_prefix(&wrong).is_some_and(|rest| rest.starts_with(['/', '_', '-']));
        (unscoped || scope).then_some(allowed + usize::from(scope))
    };
    let mut near: Vec<_> =
        candidates.into_iter().filter_map(|name| Some((distance(name)?, name.len(), name))).collect();
    near.sort_unstable();
    near.dedup();
    near.into_iter().take(3).map(|(_, _, name)| name).collect()
}

/// "did you mean `a` or `b`?", if any of `candidates` is near.
pub fn did_you_mean<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let quoted: Vec<_> = near_names(wrong, candidates).iter().map(|name| format!("`{name}`")).collect();
    Some(match quoted.split_last()? {
        (only, []) => format!("did you mean {only}?"),
        (last, others) => format!("did you mean {} or {last}?", others.join(", ")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typos_case_and_missing_scopes_are_near() {
        let names = ["logits", "head/Softmax", "input"];
        assert_eq!(near_names("logtis", names), ["logits"]);
        assert_eq!(near_names("softmax", names), ["head/Softmax"]);
        assert_eq!(did_you_mean("weights", names), None);
    }
}
