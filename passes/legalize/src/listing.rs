//! Lists of names in messages.

const MAX_NAMES: usize = 8;
/// Exporters nest names so deeply that a few fill the screen.
const MAX_WIDTH: usize = 160;

/// `a, b and 3 more`
pub fn listed(names: &[String]) -> String {
    let mut width = 0;
    let fits = |name: &&String| {
        width += name.len();
        width <= MAX_WIDTH
    };
    let count = names.iter().take(MAX_NAMES).take_while(fits).count().max(1);
    match names.split_at_checked(count) {
        Some((shown, rest)) if !rest.is_empty() => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_or_long_names_are_cut_short() {
        let of = |count, length| listed(&vec!["x".repeat(length); count]);
        assert_eq!([of(0, 1), of(2, 1), of(10, 1)], ["", "x, x", "x, x, x, x, x, x, x, x and 2 more"]);
        assert_eq!(of(3, 200), format!("{} and 2 more", "x".repeat(200)));
    }
}
