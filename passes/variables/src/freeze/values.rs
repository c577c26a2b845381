//! The constant that each variable becomes.

use regraft_pass::prelude::*;

use super::initial::{self, Initial};
use super::{Job, observed, refusals};
use crate::handles::{Access, Site, StateId, Usage};

/// Refuses a variable that has no one value whenever it is observed.
pub(super) fn find(job: &Job<'_>, notice: &dyn Fn(String)) -> Result<FxHashMap<StateId, Tensor>> {
    let Job { module, handles, running, .. } = job;
    let writes = |state| handles.accesses(state, running).filter(|access| access.usage == Usage::Write);
    let observed =
        job.frozen.iter().any(|&state| writes(state).next().is_some()).then(|| observed::states(job));
    let in_call = handles.reach(module.main.needed_by_call());
    let in_setup = handles.reach(module.main.needed_by(module.main.interface().initializers.iter().copied()));

    let value = |state: StateId| {
        let name = &handles[state].name;
        let is_observed = observed.as_ref().is_none_or(|observed| observed.contains(&state));
        let by_call = writes(state).find(|write| in_call.contains(write.site));
        match (by_call, writes(state).next()) {
            (Some(write), _) if is_observed => Err(refusals::written_by_call(job, state, write.site)),
            (None, Some(write)) if is_observed => {
                // An initializer that reads the variable might see the restored value instead.
                let is_read = |access: Access| matches!(access.usage, Usage::Read | Usage::Dereference);
                let is_unambiguous = writes(state).count() == 1
                    && (module.saved.is_none() || !handles.accesses(state, &in_setup).any(is_read));
                let Initial { value, is_drawn } = (assigned(job, write.site).filter(|_| is_unambiguous))
                    .ok_or_else(|| refusals::written_by_initializer(job, state, write.site))?;
                if is_drawn {
                    notice(format!(
                        "the model's init op fills `{name}` at random, so it is frozen at one such draw"
                    ));
                }
                Ok(value)
            }
            _ if is_observed => match (saved(job, state)?, &module.saved) {
                (Some(value), _) => Ok(value),
                (None, Some(_)) => Err(refusals::no_value(job, state)),
                (None, None) => {
                    let value = initial_value(job, state).ok_or_else(|| refusals::no_value(job, state))?;
                    notice(format!("there is no checkpoint, so `{name}` is frozen at its initial value"));
                    Ok(value)
                }
            },
            _ => {
                if by_call.is_some() {
                    notice(format!("dropped the updates of `{name}`, which no output depends on"));
                }
                let value = saved(job, state).ok().flatten().or_else(|| initial_value(job, state));
                value.or_else(|| stand_in(job, state)).ok_or_else(|| refusals::no_value(job, state))
            }
        }
    };
    // Of two reasons to refuse, state is the one that no checkpoint would cure.
    let mut states = job.frozen.clone();
    states.sort_by_key(|&state| writes(state).next().is_none());
    states.into_iter().map(|state| Ok((state, value(state)?))).collect()
}

/// The target and the value of a node that overwrites a whole variable.
pub(super) fn assignment(node: &Node) -> Option<(Value, Value)> {
    match (node.op.as_str(), &node.operands[..]) {
        ("Assign" | "AssignVariableOp", &[target, value]) => Some((target, value)),
        _ => None,
    }
}

fn saved(job: &Job<'_>, state: StateId) -> Result<Option<Tensor>> {
    let Some(saved) = &job.module.saved else { return Ok(None) };
    job.handles.definitions(state).find_map(|id| saved.value(&job.module.main[id]).transpose()).transpose()
}

/// What the variable's initializer, under the name that TensorFlow gives it, always assigns.
fn initial_value(job: &Job<'_>, state: StateId) -> Option<Tensor> {
    let graph = &job.module.main;
    let named = |id: NodeId| graph.find(&format!("{}/Assign", graph[id].name));
    let initializer = job.handles.definitions(state).find_map(named)?;
    let site = Site { instance: job.handles.main(), node: initializer };
    job.handles[state].accesses.contains(&Access { site, usage: Usage::Write }).then_some(())?;
    assigned(job, site).filter(|initial| !initial.is_drawn).map(|initial| initial.value)
}

/// The value of an assignment in the main graph that is under no condition.
fn assigned(job: &Job<'_>, site: Site) -> Option<Initial> {
    let graph = &job.module.main;
    let node = graph
        .get(site.node)
        .filter(|node| site.instance == job.handles.main() && node.controls.is_empty())?;
    let (target, value) = assignment(node)?;
    is_variable(&graph[target.node]).then_some(())?;
    initial::compute(graph, value)
}

/// A value of the right type, for a variable whose value does not matter.
fn stand_in(job: &Job<'_>, state: StateId) -> Option<Tensor> {
    let attrs = &job.module.main[job.handles.definitions(state).next()?].attrs;
    let shape = attrs.get("shape").and_then(Attr::to::<Shape>).unwrap_or_default();
    let sizes =
        shape.dims().unwrap_or_default().iter().map(|dim| dim.as_ref().and_then(Size::to_usize).unwrap_or(0));
    Tensor::zeros(attrs.get("dtype")?.to()?, &sizes.collect::<Vec<_>>()).ok()
}
