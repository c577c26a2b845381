//! What would make a frozen graph behave unlike the original.

use regraft_pass::prelude::*;

use super::Job;
use crate::handles::{Access, Reach, Site, StateId, StateKind, Usage};

impl Job<'_> {
    pub(super) fn refuse(&self, code: u16, state: StateId, site: Site, why: &str, label: &str) -> Diagnostic {
        let name = &self.handles[state].name;
        let error = Diagnostic::new(code, format!("cannot freeze `{name}`: {why}"));
        self.handles.show(error, self.module, site, label)
    }

    pub(super) fn leave_out(&self, state: StateId) -> String {
        format!(
            "to keep it as a variable, use `freeze(except=[\"{}\"])` in place of the pipeline's `freeze`",
            self.handles[state].name
        )
    }
}

/// Refuses what the nodes within `reach` do with frozen variables, if no constant can stand in for it.
pub(super) fn check_accesses(job: &Job<'_>, reach: &Reach) -> Result<()> {
    let follows_all_calls = std::cell::LazyCell::new(|| follows_all_calls(job, reach));
    for &state in &job.frozen {
        for Access { site, usage } in job.handles.accesses(state, reach) {
            let in_main = site.instance == job.handles.main();
            let (why, label) = match usage {
                Usage::Escape => ("its handle goes where it cannot be followed", "takes the handle"),
                Usage::Write if !job.can_drop(site) => return Err(written_by_call(job, state, site)),
                Usage::Define | Usage::Forward if in_main && is_exposed(job, state, site) => {
                    ("callers feed it, or fetch its handle", "is an input or an output")
                }
                Usage::Define
                    if !in_main
                        && (job.handles.definitions(state).next().is_none() || !*follows_all_calls) =>
                {
                    ("it is defined inside a function", "")
                }
                _ => continue,
            };
            return Err(job.refuse(502, state, site, why, label).help(job.leave_out(state)));
        }
    }
    Ok(())
}

fn is_exposed(job: &Job<'_>, state: StateId, site: Site) -> bool {
    let (graph, interface) = (&job.module.main, job.module.main.interface());
    let names_it = |port: &ir::Port| {
        port.value.node == site.node && job.handles.named_by(site.instance, port.value).contains(&state)
    };
    graph.is_pinned(site.node)
        && (interface.inputs.iter().any(names_it)
            || interface.outputs.iter().any(|port| names_it(port) && !graph.ty(port.value).is_ref))
}

/// A function that finds a variable by its shared name can be replaced only if each of its callers can be told so.
fn follows_all_calls(job: &Job<'_>, reach: &Reach) -> bool {
    reach.instances().all(|instance| {
        job.handles.graph(job.module, instance).nodes().all(|(id, node)| {
            let site = Site { instance, node: id };
            !reach.contains(site)
                || job.module.callees(node).is_empty()
                || job.handles.call(job.module, site).is_some()
        })
    })
}

pub(super) fn written_by_call(job: &Job<'_>, state: StateId, write: Site) -> Diagnostic {
    job.refuse(501, state, write, "a call changes it, which a constant cannot follow", "writes to it")
        .help("to make it an input and an output, run the pass `state-to-io` first: `--passes state-to-io,inference`, without --pipeline")
        .help(job.leave_out(state))
}

pub(super) fn written_by_initializer(job: &Job<'_>, state: StateId, write: Site) -> Diagnostic {
    job.refuse(501, state, write, "an initializer gives it a value that is known only then", "writes to it")
        .help(job.leave_out(state))
}

/// With a checkpoint, an initializer's value is never used instead: it is not what training left in the variable.
pub(super) fn no_value(job: &Job<'_>, state: StateId) -> Diagnostic {
    let (why, help) = match &job.module.saved {
        None => ("there is no checkpoint to take its value from".into(), "name one with --checkpoint"),
        Some(saved) => (
            format!("`{}` has no value for it", saved.origin()),
            "name the checkpoint that was saved from this graph, with --checkpoint",
        ),
    };
    let name = &job.handles[state].name;
    Diagnostic::new(500, format!("cannot freeze `{name}`: {why}")).at_node(name.clone()).help(help)
}

/// A saver also restores mutable tables and the like, which would be left empty without it.
pub(super) fn check_other_saved_state(job: &Job<'_>) -> Result<()> {
    let Job { module, handles, running, .. } = job;
    let graph = &module.main;
    let saver = handles.reach(graph.needed_by(graph.interface().kept.iter().copied()));
    let only_saves = |site: Site| saver.contains(site) && !running.contains(site);
    let is_restored = |state| {
        let changes = |access: &Access| matches!(access.usage, Usage::Write | Usage::Escape);
        handles.accesses(state, &saver).filter(changes).any(|access| only_saves(access.site))
    };
    let restored =
        handles.states().filter(|(id, state)| state.kind != StateKind::Variable && is_restored(*id));
    let mut definitions = restored.flat_map(|(id, _)| handles.accesses(id, running));
    let known = definitions.find(|access| access.usage == Usage::Define).map(|access| access.site);

    // The result of a custom op may be a handle too.
    let site = |node| Site { instance: handles.main(), node };
    let is_unknown = |id: NodeId| {
        let mut taken = graph.uses(id).iter().filter(|edge| only_saves(site(edge.user)));
        taken.any(|edge| graph.used_value(edge).is_some_and(|value| graph.ty(value).dtype == DType::Unknown))
    };
    let mut nodes = graph.nodes().map(|(id, _)| site(id));
    let Some(site) = known.or_else(|| nodes.find(|&site| running.contains(site) && is_unknown(site.node)))
    else {
        return Ok(());
    };
    let name = &handles.graph(module, site.instance)[site.node].name;
    let error = Diagnostic::new(
        503,
        format!("cannot freeze `{name}`: the saver restores it, but it is not a variable"),
    );
    Err(handles
        .show(error, module, site, "")
        .help("to keep its state, use a pipeline without `freeze`, such as the default one"))
}
