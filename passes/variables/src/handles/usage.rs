//! What an op does with a handle that it takes.

use regraft_pass::prelude::*;

/// What a node does with a handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    /// Makes it.
    Define,
    /// Passes it on: as a result, or to a function. A function's argument does so too.
    Forward,
    /// Takes a reference as the value behind it.
    Dereference,
    /// Reads through it, with an op that is made for that.
    Read,
    /// Says how the variable is to be stored, which changes no value.
    Hint,
    /// Changes the state, and may read it. A result that is a reference names the same variable.
    Write,
    /// Takes it where the analysis does not follow: to an unknown op, into a tensor or a recursive call.
    Escape,
}

impl Usage {
    /// For an operand of a node that is not a [`Call`](super::Call).
    pub(crate) fn of(graph: &Graph, node: &Node, position: usize) -> Usage {
        let op = node.op.as_str();
        if graph.ty(node.operands[position]).is_ref {
            let signature = ops::signature(op);
            match signature.and_then(|signature| signature.operand_at(&node.attrs, position)) {
                Some((operand, _)) if !operand.is_ref => return Usage::Dereference,
                Some(_) => {}
                None => return Usage::Escape,
            }
        }
        match op.trim_start_matches("Ref") {
            "Identity" | "IdentityN" | "Snapshot" | "StopGradient" | "Switch" | "Merge" | "Enter"
            | "Exit" | "NextIteration" => Usage::Forward,
            "DisableCopyOnRead" => Usage::Hint,
            "DestroyResourceOp" => Usage::Write,
            _ => match ops::effects(&Module::default(), node) {
                ops::Effects::READS if op != "PlaceholderWithDefault" => Usage::Read,
                effects if effects.writes && !effects.unknown => Usage::Write,
                _ => Usage::Escape,
            },
        }
    }

    /// Whether a result is the handle that the node takes at `position` in this way.
    pub(super) fn carries(self, node: &Node, position: usize, port: usize) -> bool {
        match self {
            Usage::Forward if node.op == "IdentityN" => port == position,
            Usage::Forward => port == 0 || node.is_switch(),
            Usage::Write => position == 0 && node.results[port].is_ref,
            _ => false,
        }
    }
}
