use std::collections::BTreeMap;

use regraft_pass::prelude::analysis::Ranges;
use regraft_pass::prelude::ops::signature::{AttrKind, Signature};
use regraft_pass::prelude::*;

use super::casts::Casts;
use super::numbers::{embeds, holds, holds_tensor};
use super::plan::{GraphPlan, Plan, Retyped};
use super::spelling::TypeName;
use super::stand_ins::{Fidelity, Slot};
use super::throughout::is_loop_state;
use super::{graph_of, misfit, no_node};
use crate::blockers::{show, takes_types};
use crate::{Target, chosen_target};

/// Changes type attributes of one node, and repairs the graph around it.
///
/// After `retype(node=flat, Tshape=int32)`, the node `flat` takes its shape as `i32`. Constant operands are
/// converted and others are cast. Results are cast back, so that their users and the model's outputs keep their
/// types; retyping a `Placeholder` changes what callers feed. A value that is known not to fit is refused, and a
/// change that may lose something says so.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct Retype {
    /// The node to change. Without it nothing changes.
    node: Option<String>,
    /// The function that holds the node, where its name alone does not tell.
    function: Option<String>,
    /// If the node is an output, let that have the new type.
    interface: bool,
    /// Any other option names a type attribute of the node, and gives its new type or list of types.
    #[serde(flatten, rename = "*")]
    attrs: BTreeMap<String, Types>,
}

/// The types are parsed later, so that a misspelt option is not blamed on its value.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a type such as `int32`, or a list of types")]
enum Types {
    One(String),
    List(Vec<String>),
}

inventory::submit! { PassInfo::module::<Retype>("retype") }

impl Pass for Retype {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let usage = |what: &str| refusal(what.into()).help("write it as `retype(node=NAME, Tshape=int32)`");
        let name = match (&self.node, self.attrs.is_empty()) {
            (None, true) => {
                cx.notice("nothing changes without the option `node`");
                return Ok(());
            }
            (None, false) => return Err(usage("`retype` needs the option `node`")),
            (Some(_), true) => return Err(usage("`retype` needs an attribute to change")),
            (Some(name), false) => name.strip_suffix(":0").unwrap_or(name),
        };
        cx.infer_types()?;
        let (function, id) = self.locate(cx.module(), name)?;
        let located = |error: Diagnostic| {
            let error = if error.node().is_none() { error.at_node(name) } else { error };
            function.iter().cloned().fold(error, Diagnostic::in_function)
        };
        let (part, accuracy) =
            self.plan(cx, graph_of(cx.module(), function.as_ref()), id).map_err(located)?;
        Plan { graphs: [(function, part)].into() }.apply(cx, Casts(None), accuracy)
    }
}

impl Retype {
    fn locate(&self, module: &Module, name: &str) -> Result<(Option<Name>, NodeId)> {
        if let Some(function) = &self.function {
            let found = module.functions.get(function.as_str()).ok_or_else(|| {
                refusal(format!("there is no function named `{function}`"))
                    .maybe_help(did_you_mean(function, module.functions.keys().map(Name::as_str)))
            })?;
            return Ok((Some(function.into()), found.body.resolve_node(name)?));
        }
        let mut found: Vec<_> = module
            .graphs()
            .filter_map(|(function, graph)| Some((function.cloned(), graph.find(name)?)))
            .collect();
        match &found[..] {
            [] => Err(no_node(module, name)),
            [_] | [(None, _), ..] => Ok(found.swap_remove(0)),
            [(Some(first), _), ..] => {
                Err(refusal(format!("{} functions have a node named `{name}`", found.len()))
                    .help(format!("choose one, as in `function={first}`")))
            }
        }
    }

    fn plan(&self, cx: &Context<'_>, graph: &Graph, id: NodeId) -> Result<(GraphPlan, Accuracy)> {
        let (node, mut plan) = (&graph[id], GraphPlan::default());
        let signature = changeable(cx.module(), graph, id)?;
        let new = Retyped::new(signature, self.new_attrs(signature, node)?)?;
        if signature
            .attrs
            .iter()
            .all(|def| signature.value(&new.attrs, def.name) == signature.value(&node.attrs, def.name))
        {
            return Ok((plan, Accuracy::Exact));
        }
        if node.op == "Bitcast"
            && new.operands[0].byte_size().zip(new.results[0].byte_size())
                != graph.ty(node.operands[0]).dtype.byte_size().zip(node.results[0].dtype.byte_size())
        {
            return Err(refusal("a `Bitcast` of another width would give another shape".into()));
        }
        let accuracy = judge(cx, graph, id, signature, &new)?;
        for (at, port) in
            graph.interface().outputs.iter().enumerate().filter(|(_, port)| port.value.node == id)
        {
            let (old, dtype) = (graph.ty(port.value).dtype, new.results[port.value.port as usize]);
            if old != dtype && !graph.is_body() && (self.interface || graph.is_fed(port.value)) {
                plan.outputs.insert(at, dtype);
            } else if old != dtype && !graph.is_body() {
                cx.notice(format!(
                    "the output `{}` is cast back to {old}; the option `interface` makes it {dtype}",
                    port.key
                ));
            }
        }
        let target = cx.target().map(|_| chosen_target(None, cx)).transpose()?.or(Target::all().pop());
        if let Some(target) = target.filter(|&target| {
            takes_types(target, &node.op, &node.attrs) && !takes_types(target, &node.op, &new.attrs)
        }) {
            cx.notice(format!("{target} has no kernel for `{}` in its new types", node.name));
        }
        // A constant that only this node takes is converted where it is, and keeps its name.
        for (&value, &dtype) in node.operands.iter().zip(&new.operands) {
            let mut edges = node.operands.iter().zip(&new.operands);
            let is_own = graph.users(value).all(|user| user == id)
                && edges.all(|edge| *edge.0 != value || *edge.1 == dtype);
            if graph.constant(value).is_some_and(|old| old.dtype() != dtype)
                && is_own
                && !graph.is_pinned(value.node)
            {
                plan.nodes
                    .extend(Retyped::with(&graph[value.node], "dtype", dtype).map(|new| (value.node, new)));
            }
        }
        plan.nodes.insert(id, new);
        Ok((plan, accuracy))
    }

    fn new_attrs(&self, signature: &Signature, node: &Node) -> Result<Attrs> {
        let mut attrs = node.attrs.clone();
        let defs = || signature.attrs.iter().filter(|def| def.kind == AttrKind::Type);
        let parse =
            |text: &String| TypeName::try_from(text.clone()).map(|name| Attr::from(name.0)).map_err(refusal);
        for (name, types) in &self.attrs {
            let Some(def) = defs().find(|def| def.name == name) else {
                let stated = |name| Some(format!("{name} = {}", show(signature.value(&node.attrs, name)?)));
                let stated: Vec<_> = defs().filter_map(|def| stated(def.name)).collect();
                let names = defs().map(|def| def.name).chain(["function", "interface"]);
                return Err(refusal(format!("`{}` has no type attribute `{name}`", node.op))
                    .note(if stated.is_empty() {
                        "its types are fixed".into()
                    } else {
                        format!("it has {}", stated.join(", "))
                    })
                    .maybe_help(did_you_mean(name, names)));
            };
            let count = match signature.value(&node.attrs, name) {
                Some(Attr::List(items)) => items.len(),
                _ => 1,
            };
            let value = match types {
                Types::One(one) if def.is_list => Attr::List(vec![parse(one)?; count]),
                Types::One(one) => parse(one)?,
                Types::List(all) if def.is_list && all.len() == count => {
                    Attr::List(all.iter().map(parse).collect::<Result<_>>()?)
                }
                Types::List(_) if def.is_list => {
                    return Err(refusal(format!("`{name}` of this node lists {count} types")));
                }
                Types::List(_) => {
                    return Err(refusal(format!("`{name}` of `{}` is one type, not a list", node.op)));
                }
            };
            attrs.insert(def.name, value);
        }
        Ok(attrs)
    }
}

fn refusal(message: String) -> Diagnostic {
    Diagnostic::new(222, message)
}

/// The signature of a node whose types can change while its neighbours' stay.
fn changeable(module: &Module, graph: &Graph, id: NodeId) -> Result<&'static Signature> {
    let node = &graph[id];
    let holds_state = node.results.iter().any(|ty| ty.is_ref || ty.dtype.is_handle())
        || node.operands.iter().any(|&value| graph.ty(value).dtype.is_handle());
    let is_fed = (0..node.results.len()).any(|port| graph.is_fed(id.result(port)));
    let (why, help) = match ops::signature(&node.op) {
        _ if node.op == Node::ARGUMENT || !module.callees(node).is_empty() => (
            "it shares its types with a function's signature",
            "run `inline-calls` first, or use `convert-floats`",
        ),
        None => ("its op is not known", "retype its neighbours, or define the op in a plugin"),
        _ if is_loop_state(graph, id) => (
            "it shares its type with the rest of a loop",
            "use `convert-floats`, or retype the loop's arithmetic",
        ),
        _ if holds_state => (
            "it shares its type with a variable, a list or a table",
            "run `freeze` first, or retype the nodes that read it",
        ),
        _ if is_fed && !node.op.starts_with("Placeholder") => {
            ("callers feed it", "run `extract` first, which makes it a placeholder")
        }
        Some(signature) => return Ok(signature),
    };
    Err(refusal(format!("cannot retype `{}` alone: {why}", node.name)).help(help))
}

/// Whether a cast to the new type and on to the old one rounds or wraps just as the one cast did.
fn casts_alike(graph: &Graph, cast: &Node, new: &Retyped) -> bool {
    let (from, via) = (graph.ty(cast.operands[0]).dtype, new.results[0]);
    embeds(from, via) || [from, via, cast.results[0].dtype].iter().all(|dtype| dtype.is_integer())
}

/// How closely the node follows its old self. A value that is known not to fit is an error.
fn judge(
    cx: &Context<'_>,
    graph: &Graph,
    id: NodeId,
    signature: &'static Signature,
    new: &Retyped,
) -> Result<Accuracy> {
    let (node, ranges) = (&graph[id], Ranges::default());
    let range = |value| ranges.get(graph, value);
    let results = (0..node.results.len()).map(|port| id.result(port)).zip(&new.results);
    let mut keeps_values = true;
    for (value, &to) in node.operands.iter().copied().zip(&new.operands).chain(results) {
        let from = graph.ty(value).dtype;
        if from != to && !Casts(None).has(from, to) {
            return Err(refusal(format!(
                "there is no cast between {from} and {to}, which `{}` would need",
                graph.value_name(value)
            )));
        }
        let what = || format!("`{}`", graph.value_name(value));
        if let Some(error) = (from != to).then(|| misfit::refusal(graph, value, to, what)).flatten() {
            return Err(error.help("choose a wider type, or change the value in the model"));
        }
        keeps_values &= embeds(from, to)
            || graph.constant(value).is_some_and(|tensor| holds_tensor(to, tensor))
            || range(value).is_some_and(|range| holds(to, range));
    }
    let mut fidelity = Fidelity::Exact;
    for def in signature
        .attrs
        .iter()
        .filter(|def| signature.value(&new.attrs, def.name) != signature.value(&node.attrs, def.name))
    {
        let only_converts = def.is_list && signature.name == "IdentityN"
            || matches!(signature.name, "Const" | "Switch" | "Merge" | "Enter")
            || signature.name.starts_with("Placeholder")
            || signature.name == "Cast" && (def.name == "SrcT" || casts_alike(graph, node, new));
        let to = signature.value(&new.attrs, def.name).and_then(Attr::to);
        let slot = Slot::new(graph, id, (signature, def), &range).filter(|slot| !slot.may_reduce_nothing);
        fidelity = fidelity.max(match slot.zip(to).and_then(|(slot, to)| slot.fidelity(to)) {
            _ if only_converts && keeps_values => Fidelity::Exact,
            None | Some(Fidelity::SameBits) => Fidelity::Lossy,
            Some(fidelity) => fidelity,
        });
    }
    let changed = |def: &&ops::signature::AttrDef| {
        signature.value(&new.attrs, def.name) != signature.value(&node.attrs, def.name)
    };
    let stated: Vec<_> = signature
        .attrs
        .iter()
        .filter(changed)
        .filter_map(|def| Some(format!("{} = {}", def.name, show(new.attrs.get(def.name)?))))
        .collect();
    let (name, stated) = (&node.name, stated.join(", "));
    match fidelity {
        Fidelity::IfIndicesFit => cx.notice(format!(
            "the range at `{name}` is not known before the run, so with {stated} large values would wrap"
        )),
        Fidelity::Lossy => {
            cx.notice(format!("with {stated}, `{name}` may lose precision or range, and give other results"))
        }
        _ => {}
    }
    Ok(fidelity.accuracy())
}
