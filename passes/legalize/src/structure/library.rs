//! The functions that no call runs: those of a SavedModel's Python objects, and their twins for a GPU.

use std::collections::BTreeSet;

use regraft_pass::prelude::*;

use super::is_newer;
use crate::blockers::{Judge, called_functions};
use crate::listing::listed;
use crate::{Cause, Target};

/// Whether a newer model is going to TensorFlow 1, whose loaders know only the main graph.
pub(super) fn is_for_graph_mode(module: &Module, target: Target) -> bool {
    target.release().version().starts_with("1.") && is_newer(module, target)
}

/// The node that runs nothing, and only names the functions that Python's objects may call.
fn anchor(module: &Module) -> Option<NodeId> {
    let is_anchor =
        |&id: &NodeId| module.main[id].op == "NoOp" && !module.callees(&module.main[id]).is_empty();
    module.main.interface().kept.iter().copied().find(is_anchor)
}

/// Gives the objects up, unless they are all that the model has. Writing it then says that they are left out.
pub(super) fn release_python_objects(cx: &mut Context<'_>) {
    let Some(anchor) = anchor(cx.module()).filter(|_| !cx.module().main.interface().outputs.is_empty())
    else {
        return;
    };
    let main = &mut cx.module_mut().main;
    let mut interface = main.interface().clone();
    interface.kept.retain(|&id| id != anchor);
    main.set_interface(interface);
    // If something waits for it after all, it stays, and its functions are legalized like any other.
    let _ = ir::Rewriter::new(main, &ops::TensorFlow).retain(|id| id != anchor);
}

/// An old importer reads every function, called or not.
pub(super) fn drop_uncalled(cx: &mut Context<'_>) {
    let called = called_functions(cx.module());
    if cx.module().functions.len() > called.len() {
        cx.module_mut().functions.retain(|name, _| called.contains(name));
    }
}

/// Drops the functions that only the anchor keeps, and that need an op which the target cannot run at all.
pub(super) fn drop_idle_blocked(cx: &mut Context<'_>, judge: Judge) -> Result<()> {
    let module = cx.module();
    let Some(anchor) = anchor(module).filter(|_| !module.main.interface().outputs.is_empty()) else {
        return Ok(());
    };
    let is_hopeless = |cause: &Cause| match cause {
        Cause::UnknownOp(_) | Cause::UnknownAttr(..) => true,
        Cause::NoKernel(op, _) => {
            judge.target.release().signature(op).is_some_and(|op| op.kernels.is_empty())
        }
        _ => false,
    };
    let blocked: BTreeSet<_> = (judge.blockers(module).filter(|blocker| is_hopeless(&blocker.cause)))
        .filter_map(|blocker| blocker.function)
        .collect();
    if blocked.is_empty() {
        return Ok(());
    }
    let mut doomed = module.callees(&module.main[anchor]);
    doomed.retain(|name| reaches(module, name, &blocked));
    let doomed: BTreeSet<_> = doomed.into_iter().cloned().collect();
    let is_kept = |item: &Attr| item.to::<&ir::FunctionRef>().is_none_or(|it| !doomed.contains(&it.name));
    let mut attrs = module.main[anchor].attrs.clone();
    attrs.retain(|_, attr| {
        if let Attr::List(items) = attr {
            items.retain(is_kept);
        }
        true
    });
    cx.edit(None, |editor| {
        editor.rewrite(anchor, |patch| {
            patch.node_mut(anchor).attrs = attrs;
            Ok(())
        })
    })?;
    drop_uncalled(cx);
    let gone = doomed.iter().filter(|&name| !cx.module().functions.contains_key(name));
    let gone: Vec<_> = gone.map(|name| format!("`{name}`")).collect();
    if !gone.is_empty() {
        let (target, gone) = (judge.target, listed(&gone));
        cx.notice(format!("left out functions that no signature calls and {target} cannot run: {gone}"));
    }
    Ok(())
}

fn reaches(module: &Module, function: &Name, goals: &BTreeSet<Name>) -> bool {
    let (mut pending, mut seen) = (vec![function], FxHashSet::default());
    while let Some(name) = pending.pop() {
        if goals.contains(name) {
            return true;
        }
        let callees = module.functions[name].body.nodes().flat_map(|(_, node)| module.callees(node));
        pending.extend(callees.filter(|&callee| seen.insert(callee)));
    }
    false
}

/// Drops the full types and handle data of functions' results, on which TensorFlow 1's text parser stops.
/// A function whose caller chooses its types keeps its signature.
pub(super) fn shed_newer_fields(cx: &mut Context<'_>) {
    let is_generic = |node: &Node| {
        node.results.iter().any(|ty| ty.dtype == DType::Unknown)
            || node.attrs.iter().any(|(_, attr)| matches!(attr, Attr::Placeholder(_)))
    };
    let sheds = |function: &ir::Function| {
        !function.carried.is_empty() && !function.body.nodes().any(|(_, node)| is_generic(node))
    };
    if cx.module().functions.values().any(sheds) {
        let functions = cx.module_mut().functions.values_mut();
        functions.filter(|function| sheds(function)).for_each(|function| function.carried.clear());
    }
}
