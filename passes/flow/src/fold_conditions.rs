use regraft_pass::prelude::*;

use crate::expand::{Copies, expand_all};
use crate::site::{Construct, Site};

/// Replaces an `If` or a `Case` whose condition is a constant with the branch that it takes.
///
/// The branch is copied in as by `inline-calls`. A `While` goes too if its condition only compares constants,
/// and fails from the start. `fold-branches` does the same for `Switch`.
#[derive(Deserialize, Describe)]
struct FoldConditions;

inventory::submit! { PassInfo::module::<FoldConditions>("fold-conditions") }

/// What conditions are made of.
const COMPARISONS: [&str; 10] = [
    "Identity",
    "Less",
    "LessEqual",
    "Greater",
    "GreaterEqual",
    "Equal",
    "NotEqual",
    "LogicalAnd",
    "LogicalOr",
    "LogicalNot",
];

impl Pass for FoldConditions {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        expand_all(cx, Copies::Some, &|_, node| Construct::of(node).is_some(), &fold)
    }
}

fn fold(site: &mut Site<'_, '_>) -> Outcome {
    let root = site.patch.root_node();
    let construct = Construct::of(root);
    if construct == Some(Construct::While) {
        return skip_loop(site);
    }
    let condition = root.operands.first().and_then(|&value| site.patch.known_value(value));
    let (condition, branches) = (condition.or_skip("its condition is not a constant")?, site.branches()?);
    let index = if construct == Some(Construct::If) {
        usize::from(!truth(&condition).or_skip("its condition is neither true nor false")?)
    } else {
        (condition.rank() == 0).or_skip("its index is not a scalar")?;
        let index = condition.to_i64s().or_skip("its index is not an integer")?[0];
        usize::try_from(index).unwrap_or(usize::MAX).min(branches.len() - 1)
    };
    site.inline(branches[index], 1)
}

fn skip_loop(site: &mut Site<'_, '_>) -> Outcome {
    let (root, module) = (site.patch.root_node(), site.patch.module());
    let condition =
        &module.functions.get(&site.function("cond")?.name).or_skip("its condition is missing")?.body;
    let mut nodes = condition.nodes().filter(|(_, node)| node.op != Node::ARGUMENT);
    nodes
        .all(|(_, node)| !ops::effects(module, node).is_observable())
        .or_skip("its condition has an effect")?;

    let arguments = condition.interface().inputs.iter().zip(&root.operands);
    let mut known: FxHashMap<_, _> =
        arguments.filter_map(|(port, &value)| Some((port.value, site.patch.known_value(value)?))).collect();
    for id in condition.topological_order()? {
        let value = condition[id].literal().cloned().or_else(|| compare(&condition[id], &known));
        known.extend(value.map(|value| (id.result(0), value)));
    }
    let verdict = condition.interface().outputs.first().and_then(|port| known.get(&port.value));
    (verdict.and_then(truth) == Some(false)).or_skip("it may run")?;

    let entry = site.entry(0)?;
    let results =
        entry.arguments.iter().map(|&value| site.identity(value, entry.gate)).collect::<Outcome<_>>()?;
    site.finish(results, entry.gate)
}

fn compare(node: &Node, known: &FxHashMap<Value, Tensor>) -> Option<Tensor> {
    COMPARISONS.contains(&node.op.as_str()).then_some(())?;
    let scalar = |value| known.get(value).filter(|tensor| tensor.rank() == 0).cloned();
    let operands = node.operands.iter().map(scalar).collect::<Option<Vec<_>>>()?;
    ops::evaluate(node, &operands).ok()?.pop()
}

fn truth(condition: &Tensor) -> Option<bool> {
    match condition.dtype() {
        _ if condition.rank() > 0 => Some(!condition.is_empty()),
        DType::Bool => Some(condition.values::<bool>().ok()?[0]),
        DType::String => Some(!condition.strings().ok()?[0].is_empty()),
        dtype if dtype.is_integer() => Some(condition.to_i64s().ok()?[0] != 0),
        _ => Some(condition.to_f64s().ok()?[0] != 0.0),
    }
}
