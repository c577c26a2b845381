//! What would make a frozen graph behave unlike the original.

use ir::text::{Mark, show_node};
use regraft_pass::prelude::*;

use crate::handles::{Access, Variable, Variables};

const LEAVE_AS_IS: &str = "to keep its state, use a pipeline without `freeze`, such as the default one";

/// `running` tells, by [`NodeId::index`], the nodes that will stay.
pub(super) fn check(module: &Module, variables: &Variables, running: &[bool]) -> Result<()> {
    let in_call = module.main.needed_by_call();
    for variable in &variables.0 {
        for &(id, access) in variable.accesses.iter().filter(|(id, _)| running[id.index()]) {
            check_access(&module.main, variable, id, access, in_call[id.index()])?;
        }
    }
    check_other_saved_state(&module.main, running)?;
    check_functions(module, running)
}

fn check_access(graph: &Graph, variable: &Variable, id: NodeId, access: Access, in_call: bool) -> Result<()> {
    let refuse = |code, why: &str, label: &str| {
        let error = Diagnostic::new(code, format!("cannot freeze `{}`: {why}", variable.name));
        Err(show_node(error, graph, id, Mark::Op, label).help(LEAVE_AS_IS))
    };
    let interface = graph.interface();
    match access {
        Access::Write if in_call => {
            refuse(501, "a call changes it, which a constant cannot follow", "writes to it")
        }
        Access::Write => refuse(501, "an initializer changes it after it is restored", "writes to it"),
        Access::Escape => refuse(502, "its handle goes where it cannot be followed", "takes the handle"),
        Access::Define | Access::Forward if graph.is_pinned(id) => {
            let is_fed = interface.inputs.iter().any(|port| port.value.node == id);
            let gives_handle = |port: &ir::Port| port.value.node == id && !graph.ty(port.value).is_ref;
            if is_fed || interface.outputs.iter().any(gives_handle) {
                return refuse(502, "callers feed it, or fetch its handle", "is an input or an output");
            }
            Ok(())
        }
        _ => Ok(()),
    }
}

/// A saver also restores mutable tables and the like, which would be left empty without it.
fn check_other_saved_state(graph: &Graph, running: &[bool]) -> Result<()> {
    let saver = graph.needed_by(graph.interface().kept.iter().copied());
    let is_restored = |id: NodeId| {
        let mut users = graph.uses(id).iter().filter(|edge| graph.used_value(edge).is_some());
        users.any(|edge| saver[edge.user.index()] && !running[edge.user.index()])
    };
    let is_state = |node: &Node| ops::attr(node, "shared_name").is_some() && !is_variable(node);
    let may_be_state =
        |node: &Node| is_state(node) || node.results.iter().any(|ty| ty.dtype == DType::Unknown);
    match graph.nodes().find(|&(id, node)| running[id.index()] && is_restored(id) && may_be_state(node)) {
        None => Ok(()),
        Some((id, node)) => {
            let message =
                format!("cannot freeze `{}`: the saver restores it, but it is not a variable", node.name);
            Err(show_node(Diagnostic::new(503, message), graph, id, Mark::Op, "").help(LEAVE_AS_IS))
        }
    }
}

fn check_functions(module: &Module, running: &[bool]) -> Result<()> {
    let callers = module.main.nodes().filter(|(id, _)| running[id.index()]);
    let mut called: Vec<_> = callers.flat_map(|(_, node)| module.callees(node)).collect();
    let mut seen = FxHashSet::default();
    while let Some(name) = called.pop() {
        let body = &module.functions[name].body;
        if !seen.insert(name) {
            continue;
        }
        if let Some((id, node)) = body.nodes().find(|(_, node)| is_variable(node)) {
            let message = format!("cannot freeze `{}`: it is defined inside a function", state_name(node).1);
            let error = Diagnostic::new(502, message).in_function(name.clone());
            return Err(show_node(error, body, id, Mark::Op, "").help(LEAVE_AS_IS));
        }
        called.extend(body.nodes().flat_map(|(_, node)| module.callees(node)));
    }
    Ok(())
}

/// An initializer's value is never used instead: it is not what training left in the variable.
pub(super) fn saved_value(module: &Module, variable: &Variable) -> Result<Tensor> {
    let missing = |why: String, help: &str| {
        Diagnostic::new(500, format!("cannot freeze `{}`: {why}", variable.name))
            .at_node(variable.name.clone())
            .help(help)
    };
    let Some(saved) = &module.saved else {
        return Err(missing(
            "there is no checkpoint to take its value from".into(),
            "name one with --checkpoint",
        ));
    };
    let mut definitions = variable.accesses.iter().filter(|(_, access)| *access == Access::Define);
    definitions.find_map(|&(id, _)| saved.value(&module.main[id]).transpose()).unwrap_or_else(|| {
        let why = format!("`{}` has no value for it", saved.origin());
        Err(missing(why, "name the checkpoint that was saved from this graph, with --checkpoint"))
    })
}
