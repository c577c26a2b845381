//! Which values can reach an output, an effect or a decision.

use regraft_pass::prelude::*;

use super::Job;
use crate::handles::{Call, CallKind, InstanceId, Site, StateId, Usage};

/// The variables and tables whose handles are among the observed [`values`].
pub(super) fn states(job: &Job<'_>) -> FxHashSet<StateId> {
    values(job)
        .into_iter()
        .flat_map(|(instance, value)| job.handles.named_by(instance, value))
        .copied()
        .collect()
}

/// A write to a frozen variable does not count as an effect: it matters only if that variable is observed.
pub(super) fn values(job: &Job<'_>) -> FxHashSet<(InstanceId, Value)> {
    let Job { module, handles, running, .. } = job;
    let accesses = job.frozen.iter().flat_map(|&state| handles.accesses(state, running));
    let changes = accesses.filter(|access| matches!(access.usage, Usage::Write | Usage::Hint));
    let dropped: FxHashSet<_> =
        changes.map(|access| access.site).filter(|&site| job.can_drop(site)).collect();

    let mut demand = Demand { job, pending: Vec::new() };
    demand.outputs(handles.main());
    for instance in running.instances() {
        let sites = handles.graph(module, instance).nodes().map(|(node, _)| Site { instance, node });
        sites
            .filter(|site| running.contains(*site) && !dropped.contains(site))
            .for_each(|site| demand.run(site));
    }
    let mut observed = FxHashSet::default();
    while let Some((instance, value)) = demand.pending.pop() {
        let is_fed = instance == handles.main() && module.main.is_fed(value);
        if !is_fed && observed.insert((instance, value)) {
            demand.compute(instance, value);
        }
    }
    observed
}

/// The values that matter, and whose sources are yet to be visited.
struct Demand<'a> {
    job: &'a Job<'a>,
    pending: Vec<(InstanceId, Value)>,
}

impl<'a> Demand<'a> {
    /// Asks for what matters just because a node runs.
    fn run(&mut self, site: Site) {
        let node = self.node(site);
        let deciding = match self.call(site) {
            Some((Call { kind: CallKind::Plain, .. }, _)) => &[][..],
            Some((Call { kind: CallKind::Branch, .. }, _)) => &node.operands[..1],
            Some((Call { kind: CallKind::Loop, .. }, callees)) => return self.outputs(callees[0]),
            None if node.is_switch() => node.operands.get(1..).unwrap_or_default(),
            None if has_effect(node) => {
                let callees = self.job.handles[site.instance].callees.get(&site.node);
                callees.into_iter().flatten().for_each(|&callee| self.outputs(callee));
                &node.operands
            }
            None => &[],
        };
        self.values(site.instance, deciding);
    }

    /// Asks for what a value is computed from.
    fn compute(&mut self, instance: InstanceId, value: Value) {
        let Job { module, handles, running, .. } = self.job;
        let (site, port) = (Site { instance, node: value.node }, value.port as usize);
        let node = self.node(site);
        match self.call(site) {
            Some((Call { kind: CallKind::Loop, .. }, _)) => self.argument(site, port),
            Some((_, callees)) => callees.iter().for_each(|&callee| self.output(callee, port)),
            None if node.op == Node::ARGUMENT => {
                let inputs = &handles.graph(module, instance).interface().inputs;
                let Some(position) = inputs.iter().position(|input| input.value == value) else { return };
                let callers = handles[instance].callers.iter().filter(|&&caller| running.contains(caller));
                callers.for_each(|&caller| self.argument(caller, position));
            }
            None if node.op == "IdentityN" => {
                self.values(instance, node.operands.get(port..=port).unwrap_or_default())
            }
            None => self.values(instance, &node.operands),
        }
    }

    /// Asks for what a call passes at a position: in a loop, also for what its body gives back there.
    fn argument(&mut self, caller: Site, position: usize) {
        let Some((call, callees)) = self.call(caller) else { return };
        self.values(caller.instance, &call.arguments[position..=position]);
        if call.kind == CallKind::Loop {
            self.output(callees[1], position);
        }
    }

    fn output(&mut self, instance: InstanceId, position: usize) {
        self.pending.push((instance, self.graph(instance).interface().outputs[position].value));
    }

    fn outputs(&mut self, instance: InstanceId) {
        (0..self.graph(instance).interface().outputs.len())
            .for_each(|position| self.output(instance, position));
    }

    fn values(&mut self, instance: InstanceId, values: &[Value]) {
        self.pending.extend(values.iter().map(|&value| (instance, value)));
    }

    fn call(&self, site: Site) -> Option<(Call<'a>, &'a [InstanceId])> {
        self.job.handles.call(self.job.module, site)
    }

    fn node(&self, site: Site) -> &'a Node {
        &self.graph(site.instance)[site.node]
    }

    fn graph(&self, instance: InstanceId) -> &'a Graph {
        self.job.handles.graph(self.job.module, instance)
    }
}
