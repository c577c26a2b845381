//! Finds the elements that are known not to fit a type, and refuses them.

use regraft_pass::prelude::ir::text::{Mark, show_node};
use regraft_pass::prelude::*;

use super::numbers::{cast_tensor, greatest_float, stored};

/// An error with the headline `what`, if some element of `value` is known to lie beyond `to`.
/// Rounding is no misfit.
pub(super) fn refusal(
    graph: &Graph,
    value: Value,
    to: DType,
    what: impl FnOnce() -> String,
) -> Option<Diagnostic> {
    let (label, mark) = match graph.constant(value) {
        Some(tensor) => (in_tensor(tensor, to)?, Mark::Attr("value")),
        None => (in_elements(graph, value, to)?, Mark::Results),
    };
    let message = format!("cannot narrow {} from {} to {to}", what(), graph.ty(value).dtype);
    Some(show_node(Diagnostic::new(204, message), graph, value.node, mark, label))
}

/// Says which element of a tensor lies beyond `to`, if any does.
pub(super) fn in_tensor(tensor: &Tensor, to: DType) -> Option<String> {
    let tensor = stored(tensor);
    if let (Some(range), true) = (Interval::of_tensor(&tensor), to.is_integer()) {
        if range.fits(to) {
            return None;
        }
        let numbers: Vec<i128> = match tensor.dtype() {
            DType::U64 => tensor.values::<u64>().ok()?.iter().map(|&number| number.into()).collect(),
            _ => tensor.to_i64s().ok()?.into_iter().map(i128::from).collect(),
        };
        return first_outside(numbers.into_iter().map(|number| (Some(number), Some(number))), to);
    }
    let numbers = tensor.to_f64s().ok()?;
    let (index, limit) = match to.integer_range() {
        Some((least, most)) => {
            let is_outside = |number: &f64| !(least as f64..=most as f64).contains(&number.trunc());
            let index = numbers.iter().position(is_outside)?;
            (index, if numbers[index] < 0.0 { least } else { most }.to_string())
        }
        None => {
            let (limit, converted) = (greatest_float(to)?, cast_tensor(&tensor, to)?.to_f64s().ok()?);
            let index =
                numbers.iter().zip(converted).position(|(old, new)| old.is_finite() && !new.is_finite())?;
            (index, short(limit.copysign(numbers[index])))
        }
    };
    Some(format!("element {index} is {}, and {to} stops at {limit}", short(numbers[index])))
}

fn short(number: f64) -> String {
    if number.abs() < 1e10 { number.to_string() } else { format!("{number:.3e}") }
}

fn in_elements(graph: &Graph, value: Value, to: DType) -> Option<String> {
    let bounds = |size: &Size| (size.lower_bound().map(i128::from), size.upper_bound().map(i128::from));
    let elements = graph.ty(value).elements.as_deref().filter(|_| !graph.is_fed(value))?;
    first_outside(elements.iter().map(|element| element.as_ref().map_or((None, None), bounds)), to)
}

fn first_outside(bounds: impl Iterator<Item = (Option<i128>, Option<i128>)>, to: DType) -> Option<String> {
    let (least, most) = to.integer_range()?;
    bounds.enumerate().find_map(|(index, (lower, upper))| {
        let (number, beyond, limit) = match (lower, upper) {
            (Some(lower), _) if lower > most => (lower, " or more", most),
            (_, Some(upper)) if upper < least => (upper, " or less", least),
            _ => return None,
        };
        let beyond = if lower == upper { "" } else { beyond };
        Some(format!("element {index} is {number}{beyond}, and {to} stops at {limit}"))
    })
}
