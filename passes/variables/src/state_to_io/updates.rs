//! The ordinary ops that compute what a write leaves in a variable, or what a read finds.

use regraft_pass::prelude::*;

use crate::draft::{Draft, with_op};
use crate::promotion::read_of_tensor;

/// For a node whose first operand has become the variable's value. `None` if no op does the same.
pub(super) fn on_tensor(draft: &mut Draft, id: NodeId) -> Result<Option<Node>> {
    let old = draft[id].clone();
    let op = old.op.trim_start_matches("Resource").trim_end_matches("VariableOp");
    let mut new = match (op, &old.operands[..]) {
        ("Assign", &[_, value]) => Node::new("Identity", [value]),
        ("AssignAdd", _) => with_op(&old, "Add"),
        ("AssignSub", _) => with_op(&old, "Sub"),
        ("StridedSliceAssign", _) => with_op(&old, "TensorStridedSliceUpdate"),
        ("ScatterNdUpdate" | "ScatterNdAdd" | "ScatterNdSub" | "ScatterNdMin" | "ScatterNdMax", _) => {
            with_op(&old, &op.replace("ScatterNd", "TensorScatter"))
        }
        (
            "ScatterUpdate" | "ScatterAdd" | "ScatterSub" | "ScatterMin" | "ScatterMax",
            &[table, rows, updates],
        ) => {
            let (rows, updates) = one_row_each(draft, id, [table, rows, updates])?;
            Node::new(format!("Tensor{op}"), [table, rows, updates])
        }
        ("VarIsInitializedOp" | "IsVariableInitialized", &[variable]) => {
            Node::new("Identity", [draft.constant_for(id, variable, Tensor::scalar(true))?])
        }
        ("DisableCopyOnRead", _) => Node::new("NoOp", []),
        _ => match read_of_tensor(draft, id)? {
            Some(read) => read,
            None => return Ok(None),
        },
    };
    new.attrs.remove("_class");
    // The operand that it no longer needs may have been what ordered it.
    let source = old.operands[0];
    let is_entry =
        draft[source.node].op.starts_with("Placeholder") || draft[source.node].op == Node::ARGUMENT;
    if new.operands.first() != Some(&source) && !is_entry {
        new.controls.push(draft.anchor(source)?);
    }
    Ok(Some(new))
}

/// A variable's scatter takes indices of any shape and a scalar for all updates; a tensor's takes neither.
fn one_row_each(draft: &mut Draft, id: NodeId, [table, rows, updates]: [Value; 3]) -> Result<(Value, Value)> {
    let column = draft.constant_for(id, rows, Tensor::vector([-1i32, 1]))?;
    let list = draft.constant_for(id, rows, Tensor::vector([-1i32]))?;
    let mut add = |op: &str, operands: &[Value]| draft.add_for(id, Node::new(op, operands.iter().copied()));
    let flat = add("Reshape", &[rows, list])?;
    let (given, wanted) = (add("Gather", &[table, rows])?, add("Gather", &[table, flat])?);
    let (given, wanted) = (add("Shape", &[given])?, add("Shape", &[wanted])?);
    let updates = add("BroadcastTo", &[updates, given])?;
    Ok((add("Reshape", &[rows, column])?, add("Reshape", &[updates, wanted])?))
}
