//! Finds the oldest recorded release that takes a module, in about two sweeps however many releases there are.

use regraft_pass::prelude::*;

use crate::blockers::Judge;
use crate::{Cause, Target};

/// The oldest recorded release that runs `module` as it is, given its custom ops.
pub fn oldest_target(module: &Module) -> Option<Target> {
    oldest(module, |target| Judge::new(module, target))
}

pub(crate) fn oldest(module: &Module, judge: impl Fn(Target) -> Judge) -> Option<Target> {
    let counts = |cause: &Cause| !matches!(cause, Cause::CustomOp(_));
    // The nodes before the one that ruled a release out most likely suit the next too, so they are asked last.
    let mut resume: Option<(&Graph, NodeId)> = None;
    Target::all().into_iter().find(|&target| {
        let judge = judge(target);
        if let Some((graph, start)) = &mut resume {
            let graph = *graph;
            let blocks = |&id: &NodeId| {
                graph.get(id).is_some_and(|node| !module.functions.contains_key(&node.op))
                    && judge.causes(graph, id).iter().any(counts)
            };
            if let Some(id) = (start.index()..graph.id_bound()).map(NodeId::new).find(blocks) {
                *start = id;
                return false;
            }
        }
        let Some(blocker) = judge.blockers(module).find(|blocker| counts(&blocker.cause)) else {
            return true;
        };
        let graph = blocker.function.map_or(&module.main, |name| &module.functions[&name].body);
        resume = blocker.node.map(|(id, _)| (graph, id));
        false
    })
}
