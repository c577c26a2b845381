//! What can be proved about a size's range, knowing only that symbols are not negative.

use super::{Atom, Size};

/// Inclusive. An end beyond the 64-bit range stands for infinity.
type Range = (i128, i128);

const INFINITY: i128 = i128::MAX;

impl Size {
    /// A number that the size is never below, if one can be proved.
    pub fn lower_bound(&self) -> Option<i64> {
        self.range().0.try_into().ok()
    }

    /// A number that the size is never above, if one can be proved.
    pub fn upper_bound(&self) -> Option<i64> {
        self.range().1.try_into().ok()
    }

    /// Whether `self >= other` can be proved for every run.
    pub fn is_at_least(&self, other: impl Into<Size>) -> bool {
        let other = other.into();
        if let (Some(a), Some(b)) = (self.known(), other.known()) {
            return a >= b;
        }
        if other == i64::MIN || *self == i64::MAX || self.range().0 >= other.range().1 {
            return true;
        }
        // The difference would wrap for constants near the ends of the range.
        if self.parts().1.checked_sub(other.parts().1).is_some() && (self - &other).range().0 >= 0 {
            return true;
        }
        matches!(self.as_atom_and_constant(), Some((Atom::Max(a, b), 0)) if a.is_at_least(&other) || b.is_at_least(&other))
            || matches!(other.as_atom_and_constant(), Some((Atom::Min(a, b), 0)) if self.is_at_least(a) || self.is_at_least(b))
    }

    fn range(&self) -> Range {
        let (terms, constant) = self.parts();
        terms.iter().fold((constant.into(), constant.into()), |sum: Range, term| {
            let start = (term.coefficient.into(), term.coefficient.into());
            let term = term.factors.iter().map(Atom::range).fold(start, product);
            let low = if sum.0.min(term.0) == -INFINITY { -INFINITY } else { sum.0 + term.0 };
            let high = if sum.1.max(term.1) == INFINITY { INFINITY } else { sum.1 + term.1 };
            widened((low, high))
        })
    }
}

impl Atom {
    fn range(&self) -> Range {
        match self {
            Atom::Symbol(_) => (0, INFINITY),
            Atom::FloorDiv(a, b) => match (a.range(), b.known()) {
                ((low, high), Some(b)) if b > 0 => {
                    let divide =
                        |end: i128| if end.abs() == INFINITY { end } else { end.div_euclid(b.into()) };
                    (divide(low), divide(high))
                }
                ((low, high), _) if low >= 0 && b.range().0 >= 0 => (0, high),
                _ => (-INFINITY, INFINITY),
            },
            Atom::Min(a, b) | Atom::Max(a, b) | Atom::Broadcast(a, b) => {
                let (a, b) = (a.range(), b.range());
                match self {
                    Atom::Min(..) => (a.0.min(b.0), a.1.min(b.1)),
                    Atom::Max(..) => (a.0.max(b.0), a.1.max(b.1)),
                    _ => (a.0.min(b.0), a.1.max(b.1)),
                }
            }
        }
    }
}

fn product(a: Range, b: Range) -> Range {
    let corners = [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(a, b)| a.saturating_mul(b));
    widened(corners.into_iter().fold((INFINITY, -INFINITY), |(low, high), end| (low.min(end), high.max(end))))
}

/// Keeps finite ends within 64 bits, so that sums of them cannot overflow.
fn widened((low, high): Range) -> Range {
    let (least, most) = (i128::from(i64::MIN), i128::from(i64::MAX));
    (
        if low < least { -INFINITY } else { low.min(most) },
        if high > most { INFINITY } else { high.max(least) },
    )
}
