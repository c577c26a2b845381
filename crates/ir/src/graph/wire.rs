//! A graph crosses with its ids, provenance and use lists, so that passes go on as if it had stayed.

use super::{Edge, Graph, Slot, Use};
use crate::NodeId;
use crate::wire::{Decoded, Malformed, Reader, Wire, Writer};

crate::wire_struct!(Slot { node, removed, derived, users, listed_at, sources });
crate::wire_struct!(Use { user, edge });
crate::wire_enum!(Edge { 0 => Operand(index), 1 => Control(index) });

impl Wire for Graph {
    fn write(&self, out: &mut Writer) {
        let Graph { slots, interface, is_body, by_name: _, op_index: _, order: _, mentioned: _, fed: _ } =
            self;
        slots.write(out);
        interface.write(out);
        is_body.write(out);
    }

    fn read(input: &mut Reader) -> Decoded<Graph> {
        let (slots, interface, is_body) = (input.read()?, input.read()?, input.read()?);
        let mut graph = Graph { slots, is_body, ..Graph::default() };
        graph.set_interface(interface);
        graph.by_name = graph.nodes().map(|(id, node)| (node.name.clone(), id)).collect();
        for (index, slot) in graph.slots.iter().enumerate().filter(|(_, slot)| !slot.removed) {
            graph.op_index.set(NodeId::new(index), Some(&slot.node.op));
        }
        if graph.is_linked() { Ok(graph) } else { Err(Malformed("a graph's edges do not join its nodes")) }
    }
}

impl Graph {
    /// Whether every edge is in its producer's use list, where its user says, and nothing else is.
    fn is_linked(&self) -> bool {
        let is_listed = |user: NodeId, slot: &Slot| {
            let operands = (0..slot.node.operands.len() as u32).map(Edge::Operand);
            let edges = operands.chain((0..slot.node.controls.len() as u32).map(Edge::Control));
            slot.listed_at.len() == slot.node.predecessors().count()
                && edges.zip(slot.node.predecessors()).zip(&slot.listed_at).all(|((edge, producer), &at)| {
                    self.get(producer).is_some()
                        && self.uses(producer).get(at as usize) == Some(&Use { user, edge })
                })
        };
        let live = || self.nodes().map(|(id, _)| (id, &self.slots[id.index()]));
        self.slots.iter().flat_map(|slot| &slot.sources).all(|source| source.index() < self.id_bound())
            && live().all(|(id, slot)| is_listed(id, slot))
            && live().map(|(_, slot)| slot.users.len() as i64 - slot.listed_at.len() as i64).sum::<i64>() == 0
    }
}
