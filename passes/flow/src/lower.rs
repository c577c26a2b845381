use regraft_pass::prelude::*;

use crate::callee::Copied;
use crate::expand::{Copies, expand_all};
use crate::site::{Construct, Entry, Site};

/// Turns `If`, `Case` and `While` into `Switch`, `Merge`, `Enter` and `Exit`, which every TensorFlow has.
///
/// Their functions are copied in as by `inline-calls`, nested ones too. A branch that is not taken does not run,
/// and an iteration's effects come before the next one's. A value that a loop passes on unchanged enters it as
/// a constant. `--target` does this by itself where the release lacks the ops.
#[derive(Deserialize, Describe)]
struct LowerControlFlow;

inventory::submit! { PassInfo::module::<LowerControlFlow>("lower-control-flow") }

impl Pass for LowerControlFlow {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        if cx
            .module()
            .graphs()
            .flat_map(|(_, graph)| graph.nodes())
            .any(|(_, node)| Construct::of(node).is_some())
        {
            cx.infer_types()?;
        }
        expand_all(cx, Copies::All, &|_, node| Construct::of(node).is_some(), &lower)
    }
}

pub(crate) fn lower(site: &mut Site<'_, '_>) -> Outcome {
    match Construct::of(site.patch.root_node()) {
        Some(Construct::While) => lower_loop(site),
        construct => lower_branches(site, construct == Some(Construct::Case)),
    }
}

/// A `Case` becomes a chain of conditionals, each in the `else` of the one before.
fn lower_branches(site: &mut Site<'_, '_>, is_case: bool) -> Outcome {
    let (root, functions) = (site.patch.root_node(), site.branches()?);
    let callees = functions.iter().map(|function| site.callee(function, 1, 0..root.results.len()));
    let callees = callees.collect::<Outcome<Vec<_>>>()?;
    let mut rest = site.entry(0)?;
    let mut selector = rest.arguments.remove(0);
    if let Some(gate) = rest.gate.filter(|_| !rest.gated.contains(&selector)) {
        selector = site.identity(selector, [gate])?;
    }

    let mut sides = Vec::new();
    for (index, callee) in callees.iter().enumerate() {
        let name = if is_case { format!("branch{index}") } else { ["then", "else"][index].into() };
        let entry = if index + 1 == callees.len() {
            std::mem::take(&mut rest)
        } else {
            let predicate = if is_case {
                let number = constant(site, Tensor::scalar(index as i32), rest.gate);
                site.patch.add(Node::new("Equal", [selector, number])).result(0)
            } else {
                truth(site, selector, rest.gate)?
            };
            let pivot = site.add("pivot", Node::new("Switch", [selector, predicate]));
            selector = pivot.result(0);
            let mut taken = Entry { gate: Some(site.anchor(pivot.result(1))?), ..Entry::default() };
            (rest.gate, taken.arguments) = (Some(site.anchor(selector)?), rest.arguments.clone());
            rest.gated.clear();
            for position in 0..rest.arguments.len() {
                if callees[index..].iter().any(|callee| callee.takes(position)) {
                    let switch =
                        site.add("Switch", Node::new("Switch", [rest.arguments[position], predicate]));
                    (rest.arguments[position], taken.arguments[position]) =
                        (switch.result(0), switch.result(1));
                    rest.gated.insert(switch.result(0));
                    taken.gated.insert(switch.result(1));
                }
            }
            taken
        };
        let Copied { mut results, end } = callee.copy(site, &format!("{}/{name}", root.name), &entry)?;
        // Only a value can be merged.
        results.extend(end.map(|end| constant(site, Tensor::scalar(true), Some(end))));
        sides.push(results);
    }

    let merged = sides.into_iter().rev().reduce(|otherwise, taken| {
        let pairs = otherwise.into_iter().zip(taken);
        pairs
            .map(|(otherwise, taken)| site.add("Merge", Node::new("Merge", [otherwise, taken])).result(0))
            .collect()
    });
    let mut results = merged.unwrap_or_default();
    let end = results.pop_if(|_| root.results.is_empty()).map(|value| value.node);
    site.finish(results, end)
}

fn lower_loop(site: &mut Site<'_, '_>) -> Outcome {
    let (root, body) = (site.patch.root_node(), site.function("body")?);
    (!root.operands.is_empty()).or_skip("it carries no value")?;
    let graph = site.patch.module().functions.get(&body.name).map(|function| &function.body);
    let mut varying: Vec<_> =
        (0..root.operands.len()).filter(|&index| !graph.is_some_and(|body| passes_on(body, index))).collect();
    varying.extend(varying.is_empty().then_some(0));
    let (condition, body) =
        (site.callee(site.function("cond")?, 0, [0])?, site.callee(body, 0, varying.iter().copied())?);

    let (outside, frame) = (site.entry(0)?, site.new_frame(&root.name));
    let (mut state, mut merges) = (outside.arguments.clone(), Vec::new());
    for (index, value) in state.iter_mut().enumerate() {
        let varies = varying.binary_search(&index).is_ok();
        let mut enter = Node::new("Enter", [*value])
            .with_attr("frame_name", frame.clone())
            .with_attr("is_constant", !varies);
        if let Some(count) = root.attrs.get("parallel_iterations") {
            enter.attrs.insert("parallel_iterations", count.clone());
        }
        enter.controls.extend(outside.gate.filter(|_| !outside.gated.contains(value)));
        *value = site.add("Enter", enter).result(0);
        if varies {
            let merge = site.add("Merge", Node::new("Merge", [*value, *value]));
            // Later iterations may bring other shapes.
            let ty = &mut site.patch.node_mut(merge).results[0];
            *ty = Type::of(ty.dtype);
            *value = merge.result(0);
            merges.push(merge);
        }
    }
    let gated = merges.iter().map(|merge| merge.result(0)).collect();
    let header = Entry { arguments: state.clone(), gate: Some(merges[0]), gated };
    let verdict = condition.copy(site, &format!("{}/cond", root.name), &header)?.results[0];
    let verdict = truth(site, verdict, header.gate)?;
    let proceed = site.add("LoopCond", Node::new("LoopCond", [verdict])).result(0);

    let switches: Vec<_> = merges
        .iter()
        .map(|merge| site.add("Switch", Node::new("Switch", [merge.result(0), proceed])))
        .collect();
    varying.iter().zip(&switches).for_each(|(&index, switch)| state[index] = switch.result(1));
    let gated = switches.iter().map(|switch| switch.result(1)).collect();
    let inside = Entry { arguments: state, gate: Some(site.anchor(switches[0].result(1))?), gated };
    let next = body.copy(site, &format!("{}/body", root.name), &inside)?.results;
    for (&merge, value) in merges.iter().zip(next) {
        let back = site.add("NextIteration", Node::new("NextIteration", [value])).result(0);
        site.patch.node_mut(merge).operands[1] = back;
    }

    let exits: Vec<_> =
        switches.iter().map(|switch| site.add("Exit", Node::new("Exit", [switch.result(0)]))).collect();
    let results =
        outside.arguments.iter().enumerate().map(|(index, &value)| match varying.binary_search(&index) {
            Ok(position) => Ok(exits[position].result(0)),
            Err(_) => site.identity(value, [exits[0]]),
        });
    let results = results.collect::<Outcome<_>>()?;
    site.finish(results, None)
}

/// Whether a loop's body gives back an argument as it was.
pub(crate) fn passes_on(body: &Graph, index: usize) -> bool {
    let (Some(input), Some(output)) =
        (body.interface().inputs.get(index), body.interface().outputs.get(index))
    else {
        return false;
    };
    let mut value = output.value;
    while let Some(ops::Identity { input }) = ops::Identity::from_node(&body[value.node]) {
        value = input;
    }
    value == input.value
}

fn constant(site: &mut Site<'_, '_>, value: Tensor, after: Option<NodeId>) -> Value {
    site.patch.add(Node { controls: after.into_iter().collect(), ..Node::constant(value) }).result(0)
}

/// A condition as a boolean scalar. A scalar holds unless it is zero or empty, and another tensor unless it is empty.
fn truth(site: &mut Site<'_, '_>, condition: Value, gate: Option<NodeId>) -> Outcome<Value> {
    let ty = site.patch.ty(condition);
    let cast = |value| Node::new("Cast", [value]).with_attr("DstT", DType::Bool);
    let node = match (ty.dtype, ty.shape.rank()) {
        // TensorFlow also takes a boolean of unknown rank for a scalar, and its Switch checks that.
        (DType::Bool, None | Some(0)) => return Ok(condition),
        (_, None) => return skip("the rank of its condition is not known"),
        (DType::String, Some(0)) => {
            let empty =
                constant(site, Tensor::zeros(DType::String, &[]).or_skip("its condition is a string")?, gate);
            Node::new("NotEqual", [condition, empty])
        }
        (_, Some(0)) => cast(condition),
        (_, Some(_)) => cast(site.patch.add(Node::new("Size", [condition])).result(0)),
    };
    Ok(site.patch.add(node).result(0))
}
