//! A stretch of a graph that only computes, as a function of its inputs.

use std::ops::Range;
use std::sync::Arc;

use regraft_ir::{Graph, Node, NodeId, Result, Value};
use regraft_tensor::{Shape, Tensor};
use rustc_hash::FxHashMap;

use crate::engine::Engine;
use crate::stage::Stage;

/// By slot, the values that are at hand. The inputs come first, then each node's results.
pub(crate) type Slots = Vec<Option<Tensor>>;

pub(crate) struct Region {
    pub(crate) engine: Arc<Engine>,
    /// Each after its operands.
    pub(crate) members: Vec<Member>,
    /// By slot, what inference found.
    pub(crate) shapes: Vec<Shape>,
    pub(crate) outputs: Vec<usize>,
    first: Stage,
}

pub(crate) struct Member {
    pub(crate) node: Node,
    pub(crate) operands: Vec<usize>,
    pub(crate) results: Range<usize>,
}

impl Region {
    /// `nodes` are in order, and take only each other's results and `inputs`. All of them run in every call, and
    /// one that fails, fails the call; so their control edges add nothing.
    pub(crate) fn new(
        engine: &Arc<Engine>,
        graph: &Graph,
        nodes: &[NodeId],
        inputs: &[Value],
        outputs: &[Value],
    ) -> Region {
        let mut slots: FxHashMap<Value, usize> = inputs.iter().copied().zip(0..).collect();
        let mut shapes: Vec<_> = inputs.iter().map(|&value| graph.ty(value).shape.clone()).collect();
        let mut members = Vec::new();
        for &id in nodes {
            let (node, first) = (graph[id].clone(), shapes.len());
            shapes.extend(node.results.iter().map(|ty| ty.shape.clone()));
            slots.extend((first..shapes.len()).map(|slot| (id.result(slot - first), slot)));
            members.push(Member {
                operands: node.operands.iter().map(|value| slots[value]).collect(),
                results: first..shapes.len(),
                node,
            });
        }
        let first = Stage::new((0..members.len()).collect(), FxHashMap::default());
        Region {
            engine: engine.clone(),
            members,
            shapes,
            outputs: outputs.iter().map(|value| slots[value]).collect(),
            first,
        }
    }

    pub(crate) fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut slots: Slots = inputs.iter().cloned().map(Some).collect();
        slots.resize(self.shapes.len(), None);
        let mut variant = self.first.run(self, &mut slots)?;
        while let Some(next) = variant.as_ref().and_then(|variant| variant.next.as_ref()) {
            variant = next.run(self, &mut slots)?;
        }
        Ok(self.outputs.iter().map(|&slot| at_hand(&slots, slot)).collect())
    }

    /// Runs members in the interpreter.
    pub(crate) fn evaluate(&self, members: &[usize], slots: &mut Slots) -> Result<()> {
        for member in members.iter().map(|&index| &self.members[index]) {
            let operands: Vec<_> = member.operands.iter().map(|&slot| at_hand(slots, slot)).collect();
            let results = regraft_ops::evaluate(&member.node, &operands)?;
            slots[member.results.clone()]
                .iter_mut()
                .zip(results)
                .for_each(|(slot, result)| *slot = Some(result));
        }
        Ok(())
    }
}

pub(crate) fn at_hand(slots: &Slots, slot: usize) -> Tensor {
    slots[slot].clone().expect("an earlier stage has computed it")
}
