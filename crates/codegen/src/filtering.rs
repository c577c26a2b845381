//! Winograd's minimal filtering: a few outputs of a short filter, from fewer products than outputs times taps.
//!
//! Inputs and taps are each mixed into one value for each *point*, the two are multiplied point by point, and the
//! products are mixed into the outputs. The last point is infinity.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

/// A matrix, by rows.
pub(crate) type Mixing = Vec<Vec<f64>>;

/// Along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Filtering {
    pub(crate) outputs: usize,
    pub(crate) taps: usize,
}

impl Filtering {
    /// Those for a filter of this length. More than six points would lose too many digits in `f32`.
    pub(crate) fn choices(taps: usize) -> Vec<Filtering> {
        let outputs: &[usize] = match taps {
            1 => &[1],
            2 => &[3],
            3 => &[2, 4],
            4 => &[3],
            5 => &[2],
            _ => &[],
        };
        outputs.iter().map(|&outputs| Filtering { outputs, taps }).collect()
    }

    /// Also the number of inputs.
    pub(crate) fn points(self) -> usize {
        self.outputs + self.taps - 1
    }

    /// From inputs to points.
    pub(crate) fn of_inputs(self) -> Mixing {
        let with_other_roots = |point: usize| {
            let mut polynomial = vec![0.0; self.points()];
            polynomial[0] = 1.0;
            for root in self.others(point) {
                for power in (0..self.points()).rev() {
                    let lower = power.checked_sub(1).map_or(0.0, |lower| polynomial[lower]);
                    polynomial[power] = lower - root * polynomial[power];
                }
            }
            // Terms that cancel have to be zero exactly, or they would be computed.
            polynomial.into_iter().map(|term| if term.abs() < 1e-9 { 0.0 } else { term }).collect()
        };
        (0..self.points()).map(with_other_roots).collect()
    }

    /// From taps to points.
    pub(crate) fn of_taps(self) -> Mixing {
        let row = |point: usize| {
            let scale: f64 = self
                .finite()
                .get(point)
                .map_or(1.0, |at| self.others(point).map(|other| at - other).product());
            (0..self.taps).map(|tap| self.power(point, tap, self.taps) / scale).collect()
        };
        (0..self.points()).map(row).collect()
    }

    /// From points to outputs.
    pub(crate) fn to_outputs(self) -> Mixing {
        let row = |output| (0..self.points()).map(|point| self.power(point, output, self.outputs)).collect();
        (0..self.outputs).map(row).collect()
    }

    /// Each but zero is followed by its negative. These six lose half as much as 0, ±1 and ±2 would.
    fn finite(self) -> &'static [f64] {
        match self.points() {
            1 => &[],
            4 => &[0.0, 1.0, -1.0],
            _ => &[0.0, FRAC_1_SQRT_2, -FRAC_1_SQRT_2, SQRT_2, -SQRT_2],
        }
    }

    fn others(self, point: usize) -> impl Iterator<Item = f64> {
        self.finite().iter().enumerate().filter(move |(other, _)| *other != point).map(|(_, at)| *at)
    }

    /// At infinity, only the last of `powers` counts.
    fn power(self, point: usize, power: usize, powers: usize) -> f64 {
        self.finite().get(point).map_or(f64::from(power + 1 == powers), |at| at.powi(power as i32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_output_takes_each_tap_from_its_own_input_alone() {
        for filtering in (1..=5).flat_map(Filtering::choices) {
            let (inputs, taps, outputs) =
                (filtering.of_inputs(), filtering.of_taps(), filtering.to_outputs());
            for (output, mixing) in outputs.iter().enumerate() {
                for (tap, input) in
                    (0..filtering.taps).flat_map(|tap| (0..inputs.len()).map(move |at| (tap, at)))
                {
                    let weight: f64 =
                        (0..inputs.len()).map(|p| mixing[p] * taps[p][tap] * inputs[p][input]).sum();
                    assert!((weight - f64::from(input == output + tap)).abs() < 1e-12, "{filtering:?}");
                }
            }
        }
    }
}
