use std::cell::RefCell;

use regraft_pass::prelude::ir::text::{Mark, show_node};
use regraft_pass::prelude::ops::signature::{AttrDef, AttrKind, Signature};
use regraft_pass::prelude::*;

use crate::blockers::takes_types;
use crate::{Target, chosen_target, has_named_later_result, rewrite_reachable};

/// Narrows `i64` shapes, axes and indices to `i32` where the target has no kernel for them.
///
/// Only the edge into the node changes: a constant is copied in the new type, and anything else is cast.
/// Inputs, outputs and other users keep their types, and so do the node's own results. A value that is
/// known not to fit is refused; where the range is not known, the pass says so. The few ops that once took
/// only `i64` get their operands widened instead.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct LegalizeTypes {
    /// The release to legalize for, such as `tf-1.3`, in place of the pipeline's.
    target: Option<Target>,
}

inventory::submit! { PassInfo::module::<LegalizeTypes>("legalize-types") }

impl Pass for LegalizeTypes {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        legalize_types(cx, chosen_target(self.target, cx)?)
    }
}

pub(crate) fn legalize_types(cx: &mut Context<'_>, target: Target) -> Result<()> {
    let rule = IndexTypes { target, unproven: RefCell::default() };
    rewrite_reachable(cx, &rule)?;
    let unproven = rule.unproven.into_inner();
    if !unproven.is_empty() {
        cx.notice(format!(
            "{target} needs i32 where the range is not known before the run, so values beyond {} would wrap: at {}",
            i32::MAX,
            crate::check_target::listed(&unproven),
        ));
    }
    Ok(())
}

/// Ops whose results are shapes or indices, of their operands' type and no larger than those.
const INDEX_ARITHMETIC: &[&str] =
    &["BroadcastArgs", "BroadcastGradientArgs", "InvertPermutation", "UnravelIndex"];

/// Attributes that choose the type of a result which holds sizes or positions.
const INDEX_RESULTS: &[&str] =
    &["Targmax", "index_type", "out_idx", "out_type", "output_dtype", "output_type"];

struct IndexTypes {
    target: Target,
    /// The nodes where a narrowed value is not known to fit.
    unproven: RefCell<Vec<String>>,
}

impl Rewrite for IndexTypes {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let old = patch.root_node();
        let Some((signature, attrs)) = other_index_types(self.target, old) else { return Ok(()) };
        let mut node = Node { attrs, ..Node::new(old.op.clone(), []) };
        let mut is_proven = true;
        for (position, (&value, (dtype, _))) in
            old.operands.iter().zip(signature.operand_types(&node.attrs)?).enumerate()
        {
            let converted = if patch.ty(value).dtype == dtype {
                value
            } else {
                is_proven &= dtype == DType::I64 || self.fits(patch, value, signature, position)?;
                convert(patch, value, dtype)
            };
            node.operands.push(converted);
        }
        let results = signature.result_types(&node.attrs)?;
        let theirs = self.target.release().signature(&old.op).or_skip("the target lacks the op")?;
        node.attrs
            .retain(|name, value| theirs.attr_def(name).is_some() || signature.default(name) != Some(value));

        let id = patch.add(node);
        let mut values = Vec::new();
        for (port, (ty, (dtype, _))) in old.results.iter().zip(results).enumerate() {
            is_proven &= ty.dtype == dtype || INDEX_ARITHMETIC.contains(&signature.name);
            values.push(if ty.dtype == dtype {
                id.result(port)
            } else {
                patch.build(ops::Cast::new(id.result(port), ty.dtype))
            });
        }
        if values.iter().any(|value| value.node != id) && has_named_later_result(patch) {
            return skip("callers name one of its later results, which a cast could not keep");
        }
        patch.replace(values);
        self.unproven.borrow_mut().extend((!is_proven).then(|| format!("`{}`", old.name)));
        Ok(())
    }
}

impl IndexTypes {
    /// Whether every element of an operand is known to fit `i32`. One that is known not to is an error.
    fn fits(&self, patch: &Patch<'_>, value: Value, signature: &Signature, position: usize) -> Result<bool> {
        if patch.range(value).is_some_and(|range| range.fits(DType::I32)) {
            return Ok(true);
        }
        // Single elements may be known better than the whole.
        let (least, most) = (i64::from(i32::MIN), i64::from(i32::MAX));
        let bounds: Vec<(Option<i64>, Option<i64>)> =
            match (patch.constant_value(value), &patch.ty(value).elements) {
                (Some(tensor), _) => {
                    let stored =
                        tensor.single().unwrap_or_else(|| tensor.clone()).to_i64s().unwrap_or_default();
                    stored.into_iter().map(|number| (Some(number), Some(number))).collect()
                }
                (None, Some(elements)) => {
                    let bounds = |size: &Size| (size.lower_bound(), size.upper_bound());
                    elements.iter().map(|element| element.as_ref().map_or((None, None), bounds)).collect()
                }
                (None, None) => return Ok(false),
            };
        let outside = |&(lower, upper): &(Option<i64>, Option<i64>)| {
            lower.filter(|&lower| lower > most).or(upper.filter(|&upper| upper < least))
        };
        let Some((index, number)) =
            bounds.iter().enumerate().find_map(|(index, bounds)| Some((index, outside(bounds)?)))
        else {
            return Ok(bounds
                .iter()
                .all(|&(lower, upper)| lower >= Some(least) && upper.is_some_and(|upper| upper <= most)));
        };

        let node = patch.root_node();
        let input = signature.operand_at(&node.attrs, position).map_or("operand", |(arg, _)| arg.name);
        let source = patch.graph().value_name(value);
        let beyond = match bounds[index] {
            (lower, upper) if lower == upper => "",
            _ if number > 0 => " or more",
            _ => " or less",
        };
        let limit = if number > 0 { most } else { least };
        let label = format!("element {index} is {number}{beyond}, and i32 stops at {limit}");
        let mark = if patch.constant_value(value).is_some() { Mark::Attr("value") } else { Mark::Results };
        let message = format!("cannot narrow `{source}`, the `{input}` of `{}`, from i64 to i32", node.name);
        Err(show_node(Diagnostic::new(204, message), patch.graph(), value.node, mark, label)
            .note(format!("{} runs this `{}` only with i32", self.target, node.op))
            .help(match Target::all().into_iter().find(|&other| takes_types(other, &node.op, &node.attrs)) {
                Some(other) => {
                    format!("change `{source}` in the model, or use the target {other}, which takes i64")
                }
                None => format!("change `{source}` in the model"),
            }))
    }
}

/// The attributes with the fewest index types swapped that the target takes, unless it takes the node's own.
pub(crate) fn other_index_types(target: Target, node: &Node) -> Option<(&'static Signature, Attrs)> {
    let signature = ops::signature(&node.op)?;
    let swap = |def: &AttrDef| match signature.value(&node.attrs, def.name)?.to()? {
        DType::I64 => Some((def.name, DType::I32)),
        DType::I32 => Some((def.name, DType::I64)),
        _ => None,
    };
    let swaps: Vec<_> =
        signature.attrs.iter().filter(|def| is_index_type(signature, def)).filter_map(swap).collect();
    if swaps.is_empty() || takes_types(target, &node.op, &node.attrs) {
        return None;
    }
    let mut subsets: Vec<u32> = (1..1 << swaps.len()).collect();
    subsets.sort_by_key(|subset| subset.count_ones());
    let swapped = subsets.into_iter().map(|subset| {
        let mut attrs = node.attrs.clone();
        for (_, &(name, dtype)) in swaps.iter().enumerate().filter(|(bit, _)| subset >> bit & 1 == 1) {
            attrs.insert(name, dtype);
        }
        attrs
    });
    swapped.into_iter().find(|attrs| takes_types(target, &node.op, attrs)).map(|attrs| (signature, attrs))
}

/// Whether an attribute types numbers whose width means nothing, unlike data, random bits or a variable.
fn is_index_type(signature: &Signature, def: &AttrDef) -> bool {
    let is_wide_integer =
        |item: &Attr| item.to().is_some_and(|dtype: DType| dtype.is_integer() && dtype.byte_size() > Some(1));
    if def.kind != AttrKind::Type
        || def.is_list
        || !def.allowed.as_ref().is_some_and(|allowed| allowed.iter().all(is_wide_integer))
    {
        return false;
    }
    let types_results = signature.results.iter().any(|arg| arg.type_attr() == Some(def.name));
    !types_results || INDEX_RESULTS.contains(&def.name) || INDEX_ARITHMETIC.contains(&signature.name)
}

fn convert(patch: &mut Patch<'_>, value: Value, dtype: DType) -> Value {
    let retyped = patch.constant_value(value).and_then(|tensor| match tensor.single() {
        Some(element) => {
            Tensor::from_i64s(dtype, &[], &element.to_i64s().ok()?).ok()?.splat(tensor.dims()).ok()
        }
        None => Tensor::from_i64s(dtype, tensor.dims(), &tensor.to_i64s().ok()?).ok(),
    });
    match (retyped, widened_from_i32(patch, value)) {
        (Some(tensor), _) => patch.constant(tensor),
        (None, Some(narrow)) => narrow,
        (None, None) => patch.build(ops::Cast::new(value, dtype)),
    }
}

/// The operand of a cast from `i32` to `i64`, unless it is a variable, which could change after the cast.
fn widened_from_i32(patch: &Patch<'_>, value: Value) -> Option<Value> {
    let ops::Cast { x, to: DType::I64, .. } = patch.producer(value)? else { return None };
    (patch.ty(x).dtype == DType::I32 && !patch.ty(x).is_ref).then_some(x)
}
