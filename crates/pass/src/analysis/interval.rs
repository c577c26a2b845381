use std::fmt;

use regraft_tensor::{DType, Tensor};

/// Inclusive bounds on every element of an integer tensor. A boolean counts as 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    /// No element is less.
    pub min: i128,
    /// No element is greater.
    pub max: i128,
}

impl Interval {
    pub(super) const ZERO: Interval = Interval::new(0, 0);

    /// From `min` to `max`.
    pub const fn new(min: i128, max: i128) -> Interval {
        Interval { min, max }
    }

    /// All that an integer or boolean type holds.
    pub fn of_type(dtype: DType) -> Option<Interval> {
        match dtype {
            DType::Bool => Some(Interval::new(0, 1)),
            _ => dtype.integer_range().filter(|_| dtype.is_integer()).map(|(min, max)| Interval { min, max }),
        }
    }

    /// The least and the greatest element of an integer or boolean tensor; zero if it has none.
    pub fn of_tensor(tensor: &Tensor) -> Option<Interval> {
        fn bounds<T: Copy + Ord + Into<i128>>(elements: &[T]) -> Interval {
            let ends = elements.iter().min().zip(elements.iter().max());
            ends.map_or(Interval::ZERO, |(&min, &max)| Interval::new(min.into(), max.into()))
        }
        Interval::of_type(tensor.dtype())?;
        let stored = tensor.single().unwrap_or_else(|| tensor.clone());
        Some(match stored.dtype() {
            DType::Bool => bounds(&stored.values::<bool>().ok()?),
            DType::U64 => bounds(&stored.values::<u64>().ok()?),
            _ => bounds(&stored.to_i64s().ok()?),
        })
    }

    /// Whether all of `other` lies within.
    pub fn contains(self, other: Interval) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    /// Whether a cast to `dtype` keeps every element as it is.
    pub fn fits(self, dtype: DType) -> bool {
        Interval::of_type(dtype).is_some_and(|all| all.contains(self))
    }

    /// The least interval that contains both.
    pub fn hull(self, other: Interval) -> Interval {
        Interval::new(self.min.min(other.min), self.max.max(other.max))
    }

    /// The bounds of an operation that is monotonic in each operand, unless a corner has no value.
    pub(super) fn corners(self, other: Interval, apply: fn(i128, i128) -> Option<i128>) -> Option<Interval> {
        let ends = [self.min, self.max].map(|a| [other.min, other.max].map(|b| apply(a, b)));
        let [[a, b], [c, d]] = ends;
        [a?, b?, c?, d?].into_iter().map(|end| Interval::new(end, end)).reduce(Interval::hull)
    }

    pub(super) fn abs(self) -> Interval {
        Interval::new(self.min.max(-self.max).max(0), self.max.max(-self.min))
    }

    /// What is left once the numbers wrap around into a type that holds `all`.
    pub(super) fn wrapped(self, all: Interval) -> Interval {
        let (period, width) = (all.max - all.min + 1, self.max.saturating_sub(self.min));
        let min = (self.min.rem_euclid(period) - all.min) % period + all.min;
        if width <= all.max - min { Interval::new(min, min + width) } else { all }
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..={}", self.min, self.max)
    }
}
