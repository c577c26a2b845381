use std::collections::BTreeMap;

use regraft_pass::prelude::ir::FunctionRef;
use regraft_pass::prelude::*;

use crate::constants::constant_behind;

/// Carries small constants into functions, branches and loops, and out of them again.
///
/// An argument is a constant if every call, `If`, `Case` and `While` that runs the function passes the same
/// one, and no loop changes it. A result is one if every branch returns the same. Only the nodes that can then
/// be folded or decided get the constant. No function is copied, and none changes its signature.
#[derive(Deserialize, Describe)]
struct PropagateConstants;

inventory::submit! { PassInfo::module::<PropagateConstants>("propagate-constants") }

/// The constant stays where it was too, so weights are not carried.
const MAX_BYTES: usize = 1024;

/// Through how many calls a constant is followed to find a node that would fold.
const MAX_DEPTH: usize = 8;

/// For each argument or result, the constant that it always is.
type Known = Vec<Option<Tensor>>;

impl Pass for PropagateConstants {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        if cx.module().functions.is_empty() || updates_in_place(cx) {
            return Ok(());
        }
        // Each round takes constants through one more call.
        for _ in 0..=MAX_DEPTH {
            let (arguments, mut changed) = (known_arguments(cx.module()), false);
            cx.edit_all(|editor| {
                let graph = editor.graph();
                let passed = editor.function().and_then(|name| arguments.get(name)).into_iter().flatten();
                let inputs = graph.interface().inputs.iter().map(|port| port.value).zip(passed.cloned());
                let results = graph.nodes().filter_map(|(id, node)| {
                    let known = Call::of(editor.module(), node)?.known_results(editor.module(), graph);
                    Some((0..node.results.len()).map(move |port| id.result(port)).zip(known))
                });
                let known = inputs.chain(results.flatten()).filter_map(|(value, tensor)| {
                    let fits = |tensor: &Tensor| tensor.dtype() == graph.ty(value).dtype;
                    Some((value, tensor.filter(fits).filter(|_| graph.is_body() || !graph.is_fed(value))?))
                });
                let known = known.collect();
                changed |= substitute(editor, &known)?;
                Ok(())
            })?;
            if !changed {
                break;
            }
        }
        Ok(())
    }
}

/// A node that runs functions on its operands.
struct Call<'a> {
    /// Those whose results are the node's.
    bodies: Vec<&'a Name>,
    /// A loop's.
    condition: Option<&'a Name>,
    arguments: &'a [Value],
}

impl<'a> Call<'a> {
    fn of(module: &Module, node: &'a Node) -> Option<Call<'a>> {
        let named = |attr| Some(&node.attrs.get(attr)?.to::<&FunctionRef>()?.name);
        let (bodies, condition, skipped) = match node.op.as_str() {
            "PartitionedCall" | "StatefulPartitionedCall" => (vec![named("f")?], None, 0),
            "If" | "StatelessIf" => (vec![named("then_branch")?, named("else_branch")?], None, 1),
            "Case" | "StatelessCase" => {
                let branches = node.attrs.get("branches")?.to::<Vec<&FunctionRef>>()?;
                (branches.into_iter().map(|branch| &branch.name).collect(), None, 1)
            }
            "While" | "StatelessWhile" => (vec![named("body")?], Some(named("cond")?), 0),
            op if module.functions.contains_key(op) => (vec![&node.op], None, 0),
            _ => return None,
        };
        let call = Call { bodies, condition, arguments: node.operands.get(skipped..)? };
        let takes_them = |name: &Name| {
            let function = module.functions.get(name);
            function.is_some_and(|function| function.body.interface().inputs.len() == call.arguments.len())
        };
        let is_plain = call.functions().all(takes_them);
        is_plain.then_some(call)
    }

    fn functions(&self) -> impl Iterator<Item = &'a Name> {
        self.bodies.iter().copied().chain(self.condition)
    }

    fn known_arguments(&self, module: &Module, graph: &Graph) -> Known {
        let known = self.arguments.iter().enumerate().map(|(position, &value)| {
            let passed = small_constant(graph, value)?;
            let is_kept = || match returned(&module.functions[self.bodies[0]].body, position) {
                Some(Returned::Argument(other)) => other == position,
                Some(Returned::Constant(tensor)) => tensor == passed,
                None => false,
            };
            (self.condition.is_none() || is_kept()).then(|| passed.clone())
        });
        known.collect()
    }

    fn known_results(&self, module: &Module, graph: &Graph) -> Known {
        let arguments = self.known_arguments(module, graph);
        if self.condition.is_some() {
            return arguments;
        }
        let each = self.bodies.iter().map(|&name| {
            let body = &module.functions[name].body;
            let results =
                (0..body.interface().outputs.len()).map(|position| match returned(body, position)? {
                    Returned::Argument(position) => arguments[position].clone(),
                    Returned::Constant(tensor) => Some(tensor.clone()),
                });
            results.collect()
        });
        each.reduce(agreed).unwrap_or_default()
    }
}

enum Returned<'a> {
    Argument(usize),
    Constant(&'a Tensor),
}

fn returned(body: &Graph, position: usize) -> Option<Returned<'_>> {
    let (inputs, mut value) = (&body.interface().inputs, body.interface().outputs.get(position)?.value);
    while let ("Identity", &[input]) = (body[value.node].op.as_str(), &body[value.node].operands[..]) {
        value = input;
    }
    if body[value.node].op != Node::ARGUMENT {
        return small_constant(body, value).map(Returned::Constant);
    }
    let mut candidates = [position].into_iter().chain(0..inputs.len());
    candidates.find(|&at| inputs.get(at).is_some_and(|port| port.value == value)).map(Returned::Argument)
}

fn small_constant(graph: &Graph, value: Value) -> Option<&Tensor> {
    constant_behind(graph, value).filter(|tensor| tensor.stored_bytes() <= MAX_BYTES)
}

fn agreed(a: Known, b: Known) -> Known {
    a.into_iter().zip(b).map(|(a, b)| a.filter(|a| Some(a) == b.as_ref())).collect()
}

/// Nothing is known of a function that any other op names, such as a dataset's or a gradient's.
fn known_arguments(module: &Module) -> FxHashMap<Name, Known> {
    let mut all = FxHashMap::<Name, Known>::default();
    let mut learn = |name: &Name, known: Known| {
        let so_far = all.remove(name).unwrap_or_else(|| known.clone());
        all.insert(name.clone(), agreed(so_far, known));
    };
    for function in module.functions.values() {
        for (_, attr) in function.attrs.iter() {
            attr.for_each_function(&mut |named| learn(&named.name, Known::new()));
        }
    }
    for (_, graph) in module.graphs() {
        for (_, node) in graph.nodes() {
            let callees = module.callees(node);
            if callees.is_empty() {
                continue;
            }
            let call = Call::of(module, node).filter(|call| call.functions().count() == callees.len());
            let known = call.map(|call| call.known_arguments(module, graph)).unwrap_or_default();
            callees.into_iter().for_each(|name| learn(name, known.clone()));
        }
    }
    all
}

/// Gives constants to the users of the `known` values that gain by it, and returns whether any did.
fn substitute(editor: &mut Editor<'_>, known: &BTreeMap<Value, Tensor>) -> Result<bool> {
    let (graph, module) = (editor.graph(), editor.module());
    let sources: FxHashSet<_> = known.keys().map(|value| value.node).collect();
    let mut users: Vec<_> = sources.into_iter().flat_map(|id| graph.uses(id)).map(|edge| edge.user).collect();
    users.sort_unstable();
    users.dedup();
    let is_known = |value: Value| known.contains_key(&value);
    let mut answers = FxHashMap::default();
    let gaining = |id| (id, gaining_operands(module, graph, id, &is_known, MAX_DEPTH, &mut answers));
    let mut changed = false;
    for (id, positions) in users.into_iter().map(gaining).collect::<Vec<_>>() {
        if positions.is_empty() {
            continue;
        }
        let change = editor.rewrite(id, |patch| {
            for position in positions {
                let tensor = known[&patch.root_node().operands[position]].clone();
                let constant = patch.constant(tensor);
                patch.node_mut(id).operands[position] = constant;
            }
            Ok(())
        })?;
        changed |= change.is_some();
    }
    Ok(changed)
}

/// The operands of a node that are known, and as constants would let it, or a node that it calls, be folded or decided.
fn gaining_operands(
    module: &Module,
    graph: &Graph,
    id: NodeId,
    is_known: &dyn Fn(Value) -> bool,
    depth: usize,
    answers: &mut FxHashMap<(Name, Vec<bool>), bool>,
) -> Vec<usize> {
    let node = &graph[id];
    let known = (0..node.operands.len()).filter(|&position| is_known(node.operands[position]));
    let is_constant = |&value: &Value| is_known(value) || graph.constant(value).is_some();
    if let Some(call) = Call::of(module, node) {
        let constants: Vec<_> = call.arguments.iter().map(is_constant).collect();
        let is_wanted = depth > 0
            && call.arguments.iter().any(|&value| is_known(value))
            && call.functions().any(|name| gains(module, name, &constants, depth - 1, answers));
        let first = node.operands.len() - call.arguments.len();
        return known.filter(|&position| position < first || is_wanted).collect();
    }
    let folds = node.op != "Identity" && node.operands.iter().all(is_constant) && is_pure(graph, id);
    known.filter(|&position| folds || node.is_switch() && position == 1).collect()
}

/// Whether any node of a function would gain if these of its arguments were constants.
fn gains(
    module: &Module,
    function: &Name,
    constants: &[bool],
    depth: usize,
    answers: &mut FxHashMap<(Name, Vec<bool>), bool>,
) -> bool {
    let key = (function.clone(), constants.to_vec());
    if let Some(&answer) = answers.get(&key) {
        return answer;
    }
    answers.insert(key.clone(), false);
    let body = &module.functions[function].body;
    let inputs = body.interface().inputs.iter().zip(constants);
    let known: FxHashSet<_> =
        inputs.filter(|&(_, &is_constant)| is_constant).map(|(port, _)| port.value).collect();
    let is_known = |value| known.contains(&value);
    let answer = (known.iter().flat_map(|&value| body.users(value)))
        .any(|user| !gaining_operands(module, body, user, &is_known, depth, answers).is_empty());
    answers.insert(key, answer);
    answer
}
