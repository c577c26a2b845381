//! Legalization that looks at more than one node.

mod arrays;
mod flatten;
pub(crate) mod keyed_results;
mod library;
mod lists;
mod names;
mod variables;

use regraft_pass::prelude::*;

use self::flatten::Extent;
use crate::blockers::{Judge, called_functions};
use crate::{Cause, Target};

/// What comes before the rules for single nodes, which then see all that it adds.
pub(crate) fn lower(cx: &mut Context<'_>, judge: Judge) -> Result<()> {
    arrays::check_unwritten_reads(cx, judge.target)?;
    if library::is_for_graph_mode(cx.module(), judge.target) || flatten::is_needed(cx.module(), judge) {
        library::release_python_objects(cx);
    }
    if flatten::is_needed(cx.module(), judge) {
        flatten::run(cx, judge, Extent::Missing)?;
    } else if is_newer(cx.module(), judge.target) {
        library::drop_uncalled(cx);
    }
    variables::lower(cx, judge)
}

/// A function does not know the shapes of its arguments, which many rules and limits depend on.
/// Where that may have mattered, this copies the functions into the main graph, and returns true.
pub(crate) fn expose_shapes(cx: &mut Context<'_>, judge: Judge, has_declined: bool) -> Result<bool> {
    library::drop_idle_blocked(cx, judge)?;
    let module = cx.module();
    let has_node = |test: &dyn Fn(&Graph, NodeId) -> bool| {
        let mut bodies = called_functions(module).into_iter().map(|name| &module.functions[&name].body);
        bodies.any(|body| body.nodes().any(|(id, _)| test(body, id)))
    };
    let is_blind = has_declined && has_node(&|body, id| is_blocked(judge, body, id))
        || library::is_for_graph_mode(module, judge.target)
            && has_node(&|body, id| body[id].op != Node::ARGUMENT && judge.doubt(body, id).is_some());
    if is_blind {
        library::release_python_objects(cx);
        flatten::run(cx, judge, Extent::All)?;
    }
    Ok(is_blind)
}

/// What comes after the rules for single nodes.
pub(crate) fn tidy(cx: &mut Context<'_>, judge: Judge) -> Result<()> {
    if library::is_for_graph_mode(cx.module(), judge.target) {
        library::shed_newer_fields(cx);
    }
    names::rename_refused(cx, judge)
}

/// Whether a later release than the target wrote the module.
fn is_newer(module: &Module, target: Target) -> bool {
    module.producer() > target.release().graph_version()
}

/// The functions that the main graph can reach, then `None` for itself.
fn reachable(module: &Module) -> Vec<Option<Name>> {
    called_functions(module).into_iter().map(Some).chain([None]).collect()
}

fn graph_of<'m>(module: &'m Module, function: Option<&Name>) -> &'m Graph {
    function.map_or(&module.main, |name| &module.functions[name].body)
}

/// Whether the target has more against a node than its name, or an attribute that is at its default.
fn is_blocked(judge: Judge, graph: &Graph, id: NodeId) -> bool {
    let node = &graph[id];
    judge.causes(graph, id).iter().any(|cause| match cause {
        Cause::NameCharacter(_) => false,
        Cause::UnknownAttr(op, name) => {
            let default = ops::signature(op).and_then(|ours| ours.attr_def(name)?.default.as_ref());
            node.attrs.get(name) != default
        }
        _ => true,
    })
}

/// Stages the move of a node's control edges and of the given results to other nodes, without removing it.
fn redirect(patch: &mut Patch<'_>, control: NodeId, results: &[(Value, Value)]) {
    let (graph, root) = (patch.graph(), patch.root());
    for edge in graph.uses(root) {
        let moved = results.iter().find(|(old, _)| Some(*old) == graph.used_value(edge));
        match (edge.edge, moved) {
            (Edge::Control(at), _) => patch.node_mut(edge.user).controls[at as usize] = control,
            (Edge::Operand(at), Some(&(_, new))) => patch.node_mut(edge.user).operands[at as usize] = new,
            (Edge::Operand(_), None) => {}
        }
    }
}
