//! Runs a node that the target lacks in its types in others, between conversions.

use std::cell::RefCell;

use regraft_pass::prelude::ops::Signature;
use regraft_pass::prelude::*;

use super::casts::{self, Casts, before_exact_cast};
use super::classes::{Class, End};
use super::numbers::{cast_tensor, embeds, greatest_float, holds};
use super::stand_ins::{Fidelity, Slot};
use super::{LegalizeTypes, guard, misfit, slice_ends};
use crate::blockers::takes_types;
use crate::limits::limits;
use crate::{Target, has_named_later_result};

/// The types that may stand in for others, the most usual first.
const STAND_INS: [DType; 12] = {
    use DType::*;
    [I32, I64, F32, F64, I16, U16, U8, I8, F16, C64, C128, Bool]
};

pub(super) struct OneNode<'a> {
    pub(super) target: Target,
    pub(super) options: &'a LegalizeTypes,
    /// Whether a later release made the graph, which then counts on that one's rounding.
    pub(super) is_newer: bool,
    pub(super) report: &'a RefCell<Report>,
}

/// The nodes that the user should hear of.
#[derive(Default)]
pub(super) struct Report {
    /// An index that they take was narrowed, and is not known to fit.
    pub(super) unproven: Vec<String>,
    pub(super) lossy: Vec<String>,
    /// An index that they take was narrowed.
    pub(super) narrowed: bool,
}

/// A type for one attribute.
#[derive(Clone, Copy)]
struct Swap<'a> {
    slot: &'a Slot,
    to: DType,
    fidelity: Fidelity,
}

impl Rewrite for OneNode<'_> {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        OneNode { target: self.target.for_node(patch.root_node()), ..*self }.legalize(patch)
    }
}

impl OneNode<'_> {
    fn legalize(&self, patch: &mut Patch<'_>) -> Outcome {
        let node = patch.root_node();
        let (Some(signature), Some(_)) =
            (ops::signature(&node.op), self.target.release().signature(&node.op))
        else {
            return Ok(());
        };
        if node.op == "Cast" {
            return self.cast(patch);
        }
        if node.op == Node::ARGUMENT || takes_types(self.target, &node.op, &node.attrs) {
            return Ok(());
        }
        // It fails in every type.
        if limits(self.target, &node.op).any(|limit| limit.conditions.is_empty()) {
            return Ok(());
        }
        if self.options.spares(patch.graph(), patch.root()) {
            return skip("`keep` names it or one of its operands");
        }
        if let ("FloorDiv", &[x, y]) = (signature.name, &node.operands[..])
            && patch.ty(x).dtype.is_float()
        {
            // Apart, the quotient is rounded before it is cut, as it is in the one op.
            let quotient = patch.build(ops::RealDiv { x, y });
            patch.replace_with_node(Node::new("Floor", [quotient]));
            return Ok(());
        }
        let slot =
            |def| Slot::new(patch.graph(), patch.root(), (signature, def), &|value| patch.range(value));
        let slots: Vec<Slot> = signature.attrs.iter().filter_map(slot).collect();
        let swaps = self
            .best_swaps(patch, signature, &slots)
            .or_skip("no type that the target has gives the same results")?;
        if worst(&swaps) == Fidelity::Lossy && !self.options.lossy {
            return skip("only a narrower type has a kernel: `legalize-types(lossy)` accepts the loss");
        }
        self.rebuild(patch, signature, &swaps)
    }

    fn casts(&self) -> Casts {
        Casts(Some(self.target))
    }

    /// Takes a `Cast` that the target lacks through another type, and makes one round that would cut.
    fn cast(&self, patch: &mut Patch<'_>) -> Outcome {
        let (node, casts) = (patch.root_node(), self.casts());
        let Some(ops::Cast { x, to, .. }) = ops::Cast::from_node(node) else { return Ok(()) };
        let from = patch.ty(x).dtype;
        let is_fine = casts.has(from, to) && !(self.is_newer && casts.would_cut(patch, x, to));
        let truncates = ops::attr(node, "Truncate") == Some(&true.into());
        if is_fine || from == to || truncates || self.options.keeps(&node.name) || !casts.reaches(from, to) {
            return Ok(());
        }
        let cast = casts.cast(patch, x, to);
        patch.replace_with_value(cast)
    }

    /// The most faithful, and then the fewest, changes of type after which the target takes the node.
    fn best_swaps<'s>(
        &self,
        patch: &Patch<'_>,
        signature: &Signature,
        slots: &'s [Slot],
    ) -> Option<Vec<Swap<'s>>> {
        let mut choices = vec![Vec::new()];
        for slot in slots {
            let swaps = self.swaps(patch, signature, slot);
            let extended = |chosen: &Vec<Swap<'s>>| {
                swaps.iter().map(|&swap| [&chosen[..], &[swap]].concat()).collect::<Vec<_>>()
            };
            let more: Vec<_> = choices.iter().flat_map(extended).collect();
            choices.extend(more);
        }
        choices.sort_by_key(|swaps| (worst(swaps), swaps.len()));
        let attrs = &patch.root_node().attrs;
        choices.into_iter().find(|swaps| takes_types(self.target, signature.name, &swapped(attrs, swaps)))
    }

    /// The types that the op allows for an attribute, and that the target can convert to and back from.
    fn swaps<'s>(&self, patch: &Patch<'_>, signature: &Signature, slot: &'s Slot) -> Vec<Swap<'s>> {
        let (from, casts) = (slot.dtype, self.casts());
        let has_bitcast = |from, to| {
            takes_types(self.target, "Bitcast", &[("T", from), ("type", to)].into_iter().collect())
        };
        let is_constant = |&value: &Value| patch.constant_value(value).is_some();
        let is_possible = |&Swap { to, fidelity, .. }: &Swap<'_>| {
            let is_allowed =
                signature.attr_def(slot.attr).is_some_and(|def| def.objection(&to.into()).is_none());
            let converts = match fidelity {
                Fidelity::SameBits => has_bitcast(from, to) && has_bitcast(to, from),
                _ => {
                    (casts.reaches(from, to) || slot.operands.iter().all(is_constant))
                        && (casts.reaches(to, from) || slot.results.is_empty())
                }
            };
            to != from && self.target.release().has_type(to) && is_allowed && converts
        };
        let swap = |to| Some(Swap { slot, to, fidelity: slot.fidelity(to)? });
        let mut swaps: Vec<_> = STAND_INS.into_iter().filter_map(swap).filter(is_possible).collect();
        // Staying in the type that an operand has just left saves a pair of casts.
        let earlier = slot.operands.iter().find_map(|&value| before_exact_cast(patch, value));
        swaps.sort_by_key(|swap| earlier.is_none_or(|value| patch.ty(value).dtype != swap.to));
        swaps
    }

    fn rebuild(&self, patch: &mut Patch<'_>, signature: &Signature, swaps: &[Swap<'_>]) -> Outcome {
        let old = patch.root_node();
        let mut node = Node { attrs: swapped(&old.attrs, swaps), ..Node::new(old.op.clone(), []) };
        let swap_of = |attr: Option<&str>| swaps.iter().find(|swap| Some(swap.slot.attr) == attr);
        let (mut converted, mut is_proven) = (FxHashMap::default(), true);
        for (position, &value) in old.operands.iter().enumerate() {
            let arg = signature.operand_at(&old.attrs, position).or_skip("it has too many operands")?.0;
            let Some(swap) = swap_of(arg.type_attr()) else {
                node.operands.push(value);
                continue;
            };
            if let std::collections::hash_map::Entry::Vacant(entry) =
                converted.entry((value, arg.type_attr()))
            {
                entry.insert(self.operand(patch, (value, arg.name), swap, &mut is_proven)?);
            }
            node.operands.push(converted[&(value, arg.type_attr())]);
        }
        let id = patch.add(node);
        // An attribute that came later has the old, fixed type as its default.
        let theirs = self.target.release().signature(&old.op).or_skip("the target lacks the op")?;
        for swap in swaps.iter().filter(|swap| theirs.attr_def(swap.slot.attr).is_none()) {
            patch.node_mut(id).attrs.remove(swap.slot.attr);
        }

        let mut values: Vec<_> = (0..old.results.len()).map(|port| id.result(port)).collect();
        for swap @ Swap { slot, to, fidelity } in swaps {
            let is_arithmetic = super::classes::INDEX_ARITHMETIC.contains(&signature.name);
            is_proven &= *fidelity != Fidelity::IfIndicesFit || is_arithmetic || slot.gives_what_fits(*to);
            slot.results.iter().for_each(|&port| values[port] = self.result(patch, values[port], swap));
        }
        let can_gather = self.target.release().signature("IdentityN").is_some()
            || old.results.iter().all(|ty| ty.dtype == old.results[0].dtype);
        if values.iter().any(|value| value.node != id) && has_named_later_result(patch) && !can_gather {
            return skip("callers name one of its later results, which a cast could not keep");
        }
        patch.replace(values);
        swaps.iter().for_each(|swap| patch.declare(swap.fidelity.accuracy()));

        let report = &mut *self.report.borrow_mut();
        report.unproven.extend((!is_proven).then(|| format!("`{}`", old.name)));
        report.lossy.extend((worst(swaps) == Fidelity::Lossy).then(|| format!("`{}`", old.name)));
        report.narrowed |= swaps.iter().any(|swap| (swap.slot.dtype, swap.to) == (DType::I64, DType::I32));
        Ok(())
    }

    /// Converts the operand of this name. One that is known not to fit is an error.
    fn operand(
        &self,
        patch: &mut Patch<'_>,
        (value, input): (Value, &str),
        &Swap { slot, to, fidelity }: &Swap<'_>,
        is_proven: &mut bool,
    ) -> Result<Value> {
        if fidelity == Fidelity::SameBits {
            return Ok(casts::bitcast(patch, value, to));
        }
        if fidelity < Fidelity::IfIndicesFit || patch.range(value).is_some_and(|range| holds(to, range)) {
            return Ok(self.casts().convert(patch, value, to));
        }
        let (graph, node) = (patch.graph(), patch.root_node());
        let is_end = node.op == "StridedSlice" && matches!(input, "begin" | "end") && to == DType::I32;
        if let Some(ends) = slice_ends::clamped(graph, value).filter(|_| is_end) {
            let ends = patch.constant(ends);
            *is_proven = false;
            return Ok(self.casts().convert(patch, ends, to));
        }
        let source = graph.value_name(value);
        let what = format!("`{source}`, the `{input}` of `{}`,", node.name);
        if let Some(error) = misfit::refusal(graph, value, to, || what.clone()) {
            let roomy = Target::all().into_iter().find(|&other| takes_types(other, &node.op, &node.attrs));
            let otherwise =
                roomy.map(|other| format!(", or use the target {other}, which takes {}", slot.dtype));
            return Err(error
                .note(format!("{} runs this `{}` only with {to}", self.target, node.op))
                .help(format!("change `{source}` in the model{}", otherwise.unwrap_or_default()))
                .help(format!(
                    "or add `keep = [\"{}\"]` to that pass to leave it as {}",
                    graph[value.node].name, slot.dtype
                )));
        }
        if self.options.guard && to.is_integer() {
            return Ok(guard::narrowed(patch, self.casts(), value, to, &what));
        }
        *is_proven &= fidelity != Fidelity::IfIndicesFit;
        Ok(self.casts().convert(patch, value, to))
    }

    /// Brings a result back to its old type.
    fn result(
        &self,
        patch: &mut Patch<'_>,
        mut value: Value,
        &Swap { slot, to, fidelity }: &Swap<'_>,
    ) -> Value {
        if fidelity == Fidelity::SameBits {
            return casts::bitcast(patch, value, slot.dtype);
        }
        // Of no elements, the op gives an end of the wide type, which has to become that of the narrow one.
        if let Class::Extreme(end) = slot.class
            && slot.may_reduce_nothing
            && embeds(slot.dtype, to)
            && let Some(limit) = neutral_element(&patch.root_node().op, end, slot.dtype)
            && let Some(limit) = cast_tensor(&limit, to)
        {
            let limit = patch.constant(limit);
            let op = if end == End::Least { "Maximum" } else { "Minimum" };
            value = patch.add(Node::new(op, [value, limit])).result(0);
        }
        self.casts().cast(patch, value, slot.dtype)
    }
}

/// What an op gives for no elements, unless that is an infinity, which a cast keeps.
fn neutral_element(op: &str, end: End, dtype: DType) -> Option<Tensor> {
    if let Some(Interval { min, max }) = Interval::of_type(dtype) {
        return Some(Tensor::scalar(i64::try_from(if end == End::Least { min } else { max }).ok()?));
    }
    let most = greatest_float(dtype).filter(|_| !matches!(op, "Max" | "Min"))?;
    Some(Tensor::scalar(if end == End::Least { -most } else { most }))
}

fn worst(swaps: &[Swap<'_>]) -> Fidelity {
    swaps.iter().map(|swap| swap.fidelity).max().unwrap_or(Fidelity::Exact)
}

fn swapped(attrs: &Attrs, swaps: &[Swap<'_>]) -> Attrs {
    let mut attrs = attrs.clone();
    for swap in swaps {
        attrs.insert(swap.slot.attr, swap.to);
    }
    attrs
}
