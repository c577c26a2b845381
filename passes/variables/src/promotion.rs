//! What the passes that change a variable's kind have in common.

use regraft_pass::prelude::*;

use crate::draft::{Draft, with_op};
use crate::handles::{Handles, Site, StateId};

/// A module under a pass, which words its refusals.
#[derive(Clone, Copy)]
pub(crate) struct Promotion<'a> {
    pub(crate) module: &'a Module,
    pub(crate) handles: &'a Handles,
    /// What a variable is to become, as in "a resource variable".
    pub(crate) goal: &'static str,
}

impl Promotion<'_> {
    pub(crate) fn refuse(&self, code: u16, state: StateId, site: Site, why: &str) -> Diagnostic {
        let message = format!("cannot make `{}` {}: {why}", self.handles[state].name, self.goal);
        self.handles.show(Diagnostic::new(code, message), self.module, site, "")
    }

    pub(crate) fn in_main(&self, node: NodeId) -> Site {
        Site { instance: self.handles.main(), node }
    }

    /// The node that defines a variable.
    pub(crate) fn definition(&self, state: StateId) -> Option<&Node> {
        let site = self.handles[state].accesses.iter().map(|access| access.site);
        let mut nodes = site.map(|site| &self.handles.graph(self.module, site.instance)[site.node]);
        nodes.find(|node| is_variable(node))
    }

    /// The element type and the shape that a variable declares.
    pub(crate) fn contents(&self, state: StateId) -> Type {
        self.definition(state).map_or(Type::UNKNOWN, declared)
    }
}

/// The element type and the shape that a variable's node declares.
pub(crate) fn declared(node: &Node) -> Type {
    // The first `Variable` op could not tell a scalar from an unknown shape.
    let shape = node.attrs.get("shape").and_then(Attr::to::<Shape>);
    let shape = shape.filter(|shape| node.op != "Variable" || shape.rank() != Some(0));
    Type::new(node.attrs.get("dtype").and_then(Attr::to).unwrap_or(DType::Unknown), shape.unwrap_or_default())
}

/// The op that does to a tensor what the node `id` does through a handle, if there is one.
pub(crate) fn read_of_tensor(draft: &mut Draft, id: NodeId) -> Result<Option<Node>> {
    let old = draft[id].clone();
    let batch_dims = old.attrs.get("batch_dims").and_then(Attr::to::<i64>).unwrap_or(0);
    Ok(Some(match old.op.as_str() {
        "ReadVariableOp" => with_op(&old, "Identity"),
        "ResourceGather" if batch_dims == 0 => with_op(&old, "Gather"),
        "ResourceGather" => {
            let mut gather = with_op(&old, "GatherV2");
            gather.operands.push(draft.constant_for(
                id,
                old.operands[1],
                Tensor::scalar(batch_dims as i32),
            )?);
            gather
        }
        "ResourceGatherNd" => with_op(&old, "GatherNd"),
        "VariableShape" => with_op(&old, "Shape"),
        _ => return Ok(None),
    }))
}

/// Whether `pattern` is a name, or a scope that it lies in.
pub(crate) fn covers(pattern: &str, name: &str) -> bool {
    let rest = name.strip_prefix(pattern.trim_end_matches(":0").trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The variables that `only` covers, or else all, without those that `except` does.
pub(crate) fn choose_variables(
    module: &Module,
    handles: &Handles,
    only: &[String],
    except: &[String],
) -> Result<FxHashSet<StateId>> {
    let names = |id: StateId| {
        let shared = handles.definitions(id).map(|node| state_name(&module.main[node]).1);
        shared.chain([handles[id].name.as_str()])
    };
    let mut all: Vec<_> = handles.variables().flat_map(|(id, _)| names(id)).collect();
    all.dedup();
    require_matches(only.iter().chain(except), &all, "variable")?;
    let is_among = |id, patterns: &[String]| names(id).any(|name| patterns.iter().any(|it| covers(it, name)));
    let ids = handles.variables().map(|(id, _)| id);
    Ok(ids.filter(|&id| (only.is_empty() || is_among(id, only)) && !is_among(id, except)).collect())
}

/// Refuses a pattern that covers none of `names`, which are those of a `kind` of thing.
pub(crate) fn require_matches<'a>(
    patterns: impl IntoIterator<Item = &'a String>,
    names: &[&str],
    kind: &str,
) -> Result<()> {
    match patterns.into_iter().find(|pattern| !names.iter().any(|name| covers(pattern, name))) {
        None => Ok(()),
        Some(pattern) => Err(Diagnostic::new(505, format!("there is no {kind} or scope named `{pattern}`"))
            .help(
                did_you_mean(pattern, names.iter().copied())
                    .unwrap_or_else(|| format!("`regraft view` shows the model's {kind}s")),
            )),
    }
}

/// Computes values of the main graph, without running its initializers.
pub(crate) fn evaluate(module: &Module, values: &[Value]) -> Result<Vec<Tensor>> {
    let mut module = module.clone();
    module.main.set_interface(ir::Interface::default());
    ops::Interpreter::shared(module.into())?.evaluate(&[], values, &[])
}

/// A node that keeps a value from being the same in every run, if there is one. Variables count as fixed.
pub(crate) fn source_of_change(module: &Module, value: Value) -> Option<NodeId> {
    let graph = &module.main;
    let needed = graph.needed_by([value.node]);
    let mut nodes = graph.nodes().filter(|(id, _)| needed[id.index()]);
    nodes.find_map(|(id, node)| {
        let effects = ops::effects(module, node);
        let varies = effects.writes || effects.random || effects.io || node.op.starts_with("Placeholder");
        let fed = node.operands.iter().copied().chain([id.result(0)]).find(|&it| graph.is_fed(it));
        fed.map(|value| value.node).or(varies.then_some(id))
    })
}
