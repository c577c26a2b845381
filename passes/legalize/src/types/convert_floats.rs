use regraft_pass::prelude::*;

use super::casts::Casts;
use super::classes::{self, Class};
use super::numbers::{cast_tensor, embeds, stored};
use super::plan::Plan;
use super::spelling::TypeName;
use super::throughout::{Throughout, is_container, is_loop_state, is_plain_call, mentions};
use super::{graph_of, misfit, place, require_nodes, sensitive};
use crate::blockers::takes_types;
use crate::listing::listed;
use crate::{Target, chosen_target};

/// Converts a model from one float type to another, such as `f32` to `f16`.
///
/// Constants are converted, and so are functions, branches, loops and lists. Inputs, outputs and variables keep
/// their type, behind casts. So does an op that has no kernel in the new type, and a constant that the new type
/// cannot hold, with the arithmetic that it reaches. In 16 bits, sensitive ops stay wide too: softmax,
/// exponentials, logarithms, powers, norms and long sums.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct ConvertFloats {
    /// The type to convert: by default `f64` if `to` is `f32`, and otherwise `f32`.
    from: Option<TypeName>,
    /// The new type: `f16`, `bf16`, `f32` or `f64`. Without it nothing changes.
    to: Option<TypeName>,
    /// Nodes that keep their type. So do the users of a constant that is named here.
    keep: Vec<String>,
    /// Ops that keep their type, such as `MatMul`.
    keep_ops: Vec<String>,
    /// Sensitive ops to convert all the same.
    convert_ops: Vec<String>,
    /// Also convert the inputs and outputs.
    interface: bool,
}

inventory::submit! { PassInfo::module::<ConvertFloats>("convert-floats") }

/// Why a value had better not be converted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Hazard {
    /// It was computed in the old type, so merely moving it in the new one would round it for nothing.
    Precise,
    /// It may be too large or too small until more elementwise arithmetic has been done.
    Range,
    /// It comes from this constant, which is too large.
    Overflow(NodeId),
}

/// The nodes of one graph that keep their type, and what their values carry.
type Wide = FxHashMap<NodeId, Hazard>;

impl Pass for ConvertFloats {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let Some((from, to)) = self.types()? else {
            cx.notice("nothing is converted without the option `to`, as in `convert-floats(to=f16)`");
            return Ok(());
        };
        require_nodes(cx.module(), &self.keep)?;
        self.require_ops(cx.module())?;
        let target = cx.target().map(|_| chosen_target(None, cx)).transpose()?;
        cx.infer_types()?;
        let mut outside = FxHashSet::default();
        cx.edit_all(|editor| {
            let ids = editor.graph().nodes().map(|(id, _)| id).filter(|&id| !editor.is_in_scope(id));
            outside.extend(ids.map(|id| (editor.function().cloned(), id)));
            Ok(())
        })?;

        let module = cx.module();
        let mut wide = FxHashMap::default();
        let all = Throughout { from, to, interface: self.interface, stays: &|_, _| false };
        for (function, graph) in module.graphs() {
            let is_outside = |id| outside.contains(&(function.cloned(), id));
            wide.insert(function.cloned(), self.wide_nodes(module, graph, &all, target, &is_outside)?);
        }
        let stays = |function: Option<&Name>, id| wide[&function.cloned()].contains_key(&id);
        let plan = Throughout { stays: &stays, ..all }.plan(module);
        for (function, hazards) in module.graphs().map(|(function, _)| (function, &wide[&function.cloned()]))
        {
            refuse_overflow(module, function, &plan, hazards, to)?;
        }
        if !plan.is_empty() {
            report(cx, &plan, from);
        }
        let accuracy = if embeds(from, to) { Accuracy::Rounding } else { Accuracy::Lossy };
        plan.apply(cx, Casts(None), accuracy)
    }
}

impl ConvertFloats {
    fn types(&self) -> Result<Option<(DType, DType)>> {
        let Some(TypeName(to)) = self.to else { return Ok(None) };
        let from = self.from.map_or(if to == DType::F32 { DType::F64 } else { DType::F32 }, |name| name.0);
        if from == to || !from.is_float() || !to.is_float() {
            return Err(Diagnostic::new(221, format!("cannot convert floats from {from} to {to}"))
                .help("`from` and `to` are two of f16, bf16, f32 and f64"));
        }
        Ok(Some((from, to)))
    }

    fn require_ops(&self, module: &Module) -> Result<()> {
        let used = || module.graphs().flat_map(|(_, graph)| graph.nodes()).map(|(_, node)| node.op.as_str());
        let is_unknown = |op: &&String| ops::signature(op).is_none() && used().all(|used| used != *op);
        let Some(op) = self.keep_ops.iter().chain(&self.convert_ops).find(is_unknown) else { return Ok(()) };
        Err(Diagnostic::new(221, format!("there is no op `{op}`")).help(
            did_you_mean(op, used()).unwrap_or_else(|| "`regraft inspect` lists the model's ops".into()),
        ))
    }

    fn wide_nodes(
        &self,
        module: &Module,
        graph: &Graph,
        all: &Throughout<'_>,
        target: Option<Target>,
        is_outside: &dyn Fn(NodeId) -> bool,
    ) -> Result<Wide> {
        let (mut wide, newest) = (Wide::default(), Target::all().pop());
        let is_half = all.to.byte_size() == Some(2);
        for id in graph.topological_order()? {
            let node = &graph[id];
            let is_named = |id: NodeId| self.keep.iter().any(|name| *name == graph[id].name);
            let is_asked = is_named(id)
                || node.operands.iter().any(|&value| graph.constant(value).is_some() && is_named(value.node))
                || self.keep_ops.iter().any(|op| *op == node.op)
                || is_outside(id);
            if !mentions(graph, node, all.from) || is_loop_state(graph, id) {
                continue;
            }
            let operands = node.operands.iter().filter(|&&value| graph.ty(value).dtype == all.from);
            let taken = operands.filter_map(|value| wide.get(&value.node)).copied().max();
            let class = classes::of_op(&node.op);
            // Legalization will find older ops for those that the target lacks.
            let judge = target.filter(|target| target.release().signature(&node.op).is_some()).or(newest);
            let has_kernel = || {
                let retyped = all.retyped(graph, node);
                retyped.is_some_and(|new| judge.is_none_or(|judge| takes_types(judge, &node.op, &new.attrs)))
            };
            let is_sensitive = is_half
                && sensitive::is_sensitive(graph, node)
                && !self.convert_ops.iter().any(|op| *op == node.op);
            let is_boundary = is_plain_call(module, node) || is_container(node) || node.op == Node::ARGUMENT;
            let hazard = match (graph.constant(id.result(0)), taken) {
                (Some(tensor), _) if misfit::in_tensor(tensor, all.to).is_some() => {
                    Some(Hazard::Overflow(id))
                }
                (Some(tensor), _) if vanishes(tensor, all.to) => Some(Hazard::Range),
                _ if is_boundary || node.op == "Const" => None,
                (_, Some(Hazard::Range | Hazard::Overflow(_))) if sensitive::is_bounded(node) => {
                    Some(Hazard::Precise)
                }
                (_, Some(Hazard::Overflow(_))) => taken,
                _ if is_sensitive && sensitive::is_unbounded(node) => Some(Hazard::Range),
                (_, Some(Hazard::Range)) if !sensitive::is_product(node) => taken,
                _ if is_sensitive || class.is_some() && !has_kernel() => Some(Hazard::Precise),
                (_, Some(Hazard::Precise)) if is_half && class == Some(Class::Moves) => taken,
                _ => None,
            };
            wide.extend(hazard.or(is_asked.then_some(Hazard::Precise)).map(|hazard| (id, hazard)));
        }
        Ok(wide)
    }
}

/// Whether a constant such as an epsilon would lose most of its digits, or become zero.
fn vanishes(tensor: &Tensor, to: DType) -> bool {
    let number = |tensor: &Tensor| tensor.to_f64s().ok()?.pop();
    let numbers =
        tensor.single().and_then(|_| number(&stored(tensor)).zip(number(&cast_tensor(&stored(tensor), to)?)));
    numbers.is_some_and(|(old, new)| (old - new).abs() > old.abs() / 128.0)
}

/// Refuses a plan that converts what a constant has made too large.
fn refuse_overflow(
    module: &Module,
    function: Option<&Name>,
    plan: &Plan,
    wide: &Wide,
    to: DType,
) -> Result<()> {
    let (graph, part) = (graph_of(module, function), &plan.graphs[&function.cloned()]);
    let planned = graph.nodes().filter_map(|(id, node)| Some((node, part.nodes.get(&id)?)));
    let edges =
        planned.flat_map(|(node, new)| node.operands.iter().copied().zip(new.operands.iter().copied()));
    let outputs = part.outputs.iter().map(|(&at, &dtype)| (graph.interface().outputs[at].value, dtype));
    for (value, _) in edges.chain(outputs).filter(|&(value, dtype)| part.dtype(graph, value) != dtype) {
        let Some(&Hazard::Overflow(constant)) = wide.get(&value.node) else { continue };
        let what = || format!("`{}`", graph[constant].name);
        if let Some(error) = misfit::refusal(graph, constant.result(0), to, what) {
            return Err(function
                .cloned()
                .into_iter()
                .fold(error, Diagnostic::in_function)
                .note(format!(
                    "as `{}` it reaches a call, a loop, a list or an output, which would hold {to}",
                    graph.value_name(value)
                ))
                .help("run `inline-calls` first, leave `interface` off, or make the constant smaller"));
        }
    }
    Ok(())
}

/// Tells the user what keeps the old type.
fn report(cx: &Context<'_>, plan: &Plan, from: DType) {
    let (mut computing, mut variables) = (Vec::new(), Vec::new());
    for (function, graph) in cx.module().graphs() {
        let part = &plan.graphs[&function.cloned()];
        for (_, node) in
            graph.nodes().filter(|(id, node)| !part.nodes.contains_key(id) && mentions(graph, node, from))
        {
            if is_variable(node) {
                variables.push(place(function, node));
            } else if classes::of_op(&node.op).is_some_and(|class| class != Class::Moves) {
                computing.push(place(function, node));
            }
        }
    }
    if !computing.is_empty() {
        cx.notice(format!("these still compute in {from}: {}", listed(&computing)));
    }
    if !variables.is_empty() {
        let names = listed(&variables);
        cx.notice(format!(
            "variables stay {from} and are cast when read; to convert {names}, run `freeze` first"
        ));
    }
}
