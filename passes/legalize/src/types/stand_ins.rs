//! Judges how well another type stands in for the one that a node's attribute names.

use regraft_pass::prelude::analysis::Ranges;
use regraft_pass::prelude::ops::signature::{AttrDef, Signature};
use regraft_pass::prelude::*;

use super::classes::{self, Class, INDEX_ARITHMETIC};
use super::numbers::{embeds, holds};

/// How the results compare when an op runs in another type, between conversions. Better ones come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fidelity {
    /// They are the same.
    Exact,
    /// They are the same if the conversions keep the bits, rather than the values.
    SameBits,
    /// They are computed more precisely, and rounded once.
    Rounded,
    /// They are the same as long as sizes and positions fit, which is not proven.
    IfIndicesFit,
    /// They lose precision, or may wrap.
    Lossy,
}

impl Fidelity {
    pub(super) fn accuracy(self) -> Accuracy {
        match self {
            Fidelity::Exact | Fidelity::SameBits | Fidelity::IfIndicesFit => Accuracy::Exact,
            Fidelity::Rounded => Accuracy::Rounding,
            Fidelity::Lossy => Accuracy::Lossy,
        }
    }
}

/// One type attribute of one node, with what is known of the elements that it types.
pub(super) struct Slot {
    pub(super) attr: &'static str,
    pub(super) dtype: DType,
    pub(super) class: Class,
    pub(super) operands: Vec<Value>,
    pub(super) results: Vec<usize>,
    op: &'static str,
    /// Bounds on the operands, if they are integers.
    taken: Option<Interval>,
    /// Bounds on the results as if nothing wrapped, if they are known.
    given: Option<Interval>,
    /// Whether some result may be a reduction of no elements.
    pub(super) may_reduce_nothing: bool,
}

impl Slot {
    /// `None` if the attribute has no class. `range` bounds the node's operands.
    pub(super) fn new(
        graph: &Graph,
        id: NodeId,
        (signature, def): (&'static Signature, &'static AttrDef),
        range: &dyn Fn(Value) -> Option<Interval>,
    ) -> Option<Slot> {
        let node = &graph[id];
        let dtype = signature.value(&node.attrs, def.name)?.to()?;
        let class = classes::of_attr(signature, def, dtype)?;
        let operands = classes::operands_of(signature, node, def.name);
        let results = classes::results_of(signature, node, def.name);
        let hull =
            |all: Option<Vec<Interval>>| Some(all?.into_iter().fold(Interval::new(0, 0), Interval::hull));
        let taken = hull(operands.iter().map(|&value| range(value)).collect());
        let given =
            hull(results.iter().map(|&port| Ranges::unwrapped(graph, id.result(port), range)).collect());
        let dims = operands.first().and_then(|&value| graph.ty(value).shape.to_known());
        let is_full = matches!(signature.name, "Max" | "Min") && dims.is_some_and(|dims| !dims.contains(&0));
        let may_reduce_nothing = matches!(class, Class::Extreme(_)) && !is_full;
        let (attr, op) = (def.name, signature.name);
        Some(Slot { attr, dtype, class, operands, results, op, taken, given, may_reduce_nothing })
    }

    /// `None` if `to` cannot stand in at all.
    pub(super) fn fidelity(&self, to: DType) -> Option<Fidelity> {
        let from = self.dtype;
        let keeps_operands = to.is_complex() == from.is_complex()
            && to != DType::Bool
            && (embeds(from, to) || self.taken.is_some_and(|taken| holds(to, taken)));
        let are_integers = from.is_integer() && to.is_integer();
        let keeps_low_bits = are_integers && to.byte_size() >= from.byte_size();
        let is_exact = match self.class {
            Class::Index => {
                let is_bounded = INDEX_ARITHMETIC.contains(&self.op) || self.gives_what_fits(to);
                are_integers && (embeds(from, to) || keeps_operands && is_bounded)
            }
            Class::Equates if self.op == "Where" && to == DType::Bool => {
                !from.is_complex() && embeds(DType::Bool, from)
            }
            Class::Moves | Class::Equates => keeps_operands || keeps_low_bits,
            Class::Orders => keeps_operands,
            Class::Extreme(_) => keeps_operands && (embeds(from, to) || !self.may_reduce_nothing),
            Class::Wraps if from == DType::Bool => matches!(to, DType::I32 | DType::I64),
            Class::Wraps => keeps_low_bits || keeps_operands && self.gives_what_fits(to),
            // Integers are summed in 64 bits, which older kernels leave to the type.
            Class::Divides if self.op == "Mean" => to == DType::I64 && embeds(from, to),
            Class::Divides => {
                are_integers && (embeds(from, to) || keeps_operands && self.gives_what_fits(to))
            }
            Class::Rounds | Class::Draws => false,
        };
        let is_narrower_float = matches!((from, to), (DType::F64, DType::F32) | (DType::C128, DType::C64));
        let is_narrower_integer = are_integers && to == DType::I32;
        let has_bits = |dtype: DType| dtype != DType::Bool && dtype.byte_size().is_some();
        match self.class {
            _ if is_exact => Some(Fidelity::Exact),
            Class::Moves if has_bits(from) && has_bits(to) && from.byte_size() == to.byte_size() => {
                Some(Fidelity::SameBits)
            }
            Class::Rounds if keeps_operands && embeds(from, to) => Some(Fidelity::Rounded),
            Class::Index => is_narrower_integer.then_some(Fidelity::IfIndicesFit),
            Class::Draws if from.is_float() && to == DType::F32 => Some(Fidelity::Lossy),
            _ => (is_narrower_float || is_narrower_integer).then_some(Fidelity::Lossy),
        }
    }

    /// Whether the results are known to be whole numbers that `to` computes exactly.
    pub(super) fn gives_what_fits(&self, to: DType) -> bool {
        let Some(given) = self.given else { return false };
        if !to.is_float() {
            return holds(to, given);
        }
        // A float has to hold every partial sum as well, and its cast back does not wrap.
        let widest = given.hull(self.taken.unwrap_or(given));
        let most = widest.max.max(-widest.min).saturating_mul(self.operands.len().max(1) as i128);
        holds(to, Interval::new(-most, most)) && given.fits(self.dtype)
    }
}
