//! Which nodes run, down through the functions that they call.

use super::{Access, Handles, InstanceId, Site, StateId};

/// Some nodes of the main graph, and every node of the functions that they may run.
pub(crate) struct Reach {
    main: InstanceId,
    nodes: Vec<bool>,
    instances: Vec<bool>,
}

impl Handles {
    /// `nodes` goes by `NodeId::index`, as from `Graph::needed_by` or `Graph::needed_by_call`.
    pub(crate) fn reach(&self, nodes: Vec<bool>) -> Reach {
        let mut reach = Reach { main: self.main(), nodes, instances: vec![false; self.instances.len()] };
        reach.instances[reach.main.0] = true;
        for (index, instance) in self.instances.iter().enumerate().rev() {
            for (&node, callees) in &instance.callees {
                if reach.contains(Site { instance: InstanceId(index), node }) {
                    callees.iter().for_each(|callee| reach.instances[callee.0] = true);
                }
            }
        }
        reach
    }

    /// What the nodes within `reach` do with a state.
    pub(crate) fn accesses(&self, state: StateId, reach: &Reach) -> impl Iterator<Item = Access> {
        self[state].accesses.iter().copied().filter(|access| reach.contains(access.site))
    }
}

impl Reach {
    pub(crate) fn contains(&self, site: Site) -> bool {
        if site.instance == self.main {
            self.nodes[site.node.index()]
        } else {
            self.instances[site.instance.0]
        }
    }

    /// Callees before their callers, and so the main graph last.
    pub(crate) fn instances(&self) -> impl Iterator<Item = InstanceId> {
        (0..self.instances.len()).filter(|&index| self.instances[index]).map(InstanceId)
    }
}
