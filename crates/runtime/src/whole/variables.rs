//! Variables that are only read, as constants.

use regraft_ir::{Module, Name, Node};
use regraft_ops::{Interpreter, effects};
use regraft_prim::Builder;
use regraft_tensor::{DType, Tensor};
use rustc_hash::FxHashSet;

use super::item::{Item, setting};
use super::refusal::{Attempt, refuse};

pub(super) const OPS: &[&str] = &[
    "AssignAddVariableOp",
    "AssignSubVariableOp",
    "AssignVariableOp",
    "ReadVariableOp",
    "ResourceGather",
    "ResourceGatherNd",
    "VarHandleOp",
    "VarIsInitializedOp",
    "Variable",
    "VariableShape",
    "VariableV2",
];

pub(super) const KEEPS_NO_STATE: &str = "compiled code keeps no state between calls";

pub(super) struct Variables<'a> {
    pub(super) store: &'a mut Interpreter,
    /// The variables that the call was found to assign, by shared name. They cannot be read, so if the call lowers
    /// all the same, nothing depends on them and the assignments can go. Such is the seed of a Keras dropout.
    /// `None` if other calls may read what this one does not.
    pub(super) assigned: Option<FxHashSet<Name>>,
}

impl Variables<'_> {
    pub(super) fn lower(&mut self, b: &mut Builder, node: &Node, operands: &[Item]) -> Attempt<Vec<Item>> {
        match operands.first() {
            None => {
                let value = self.store.variable(node).or_else(|error| refuse(error.message()))?;
                let shared = setting::<&str>(node, "shared_name").ok().filter(|name| !name.is_empty());
                Ok(vec![match node.op.as_str() {
                    "VarHandleOp" => Item::Variable(shared.unwrap_or(&node.name).into(), value),
                    _ => Item::Tensor(b.constant(value)),
                }])
            }
            Some(Item::Variable(name, value)) => match &mut self.assigned {
                Some(assigned) if node.op.starts_with("Assign") => {
                    assigned.insert(name.clone());
                    Ok(Vec::new())
                }
                Some(assigned) if assigned.contains(name) => {
                    refuse(format!("the call changes the variable, and {KEEPS_NO_STATE}"))
                }
                None if node.op.starts_with("Assign") => refuse(KEEPS_NO_STATE),
                _ => Ok(vec![read(b, node, value, operands)?]),
            },
            Some(Item::Refused(refusal)) => Err(refusal.clone()),
            Some(_) => refuse("the run decides which variable it takes"),
        }
    }
}

fn read(b: &mut Builder, node: &Node, value: &Tensor, operands: &[Item]) -> Attempt<Item> {
    let value = b.constant(value.clone());
    if setting::<DType>(node, "dtype").is_ok_and(|dtype| dtype != b.dtype(value)) {
        return refuse(format!("the variable holds another type, {}", b.dtype(value)));
    }
    let as_op = |op: &str| Node { op: op.into(), ..node.clone() };
    Ok(Item::Tensor(match node.op.as_str() {
        "VarIsInitializedOp" => b.constant(Tensor::scalar(true)),
        "VariableShape" => regraft_ops::lower(&as_op("Shape"), &[value], b)?[0],
        "ResourceGatherNd" => regraft_ops::lower(&as_op("GatherNd"), &[value, operands[1].tensor()?], b)?[0],
        "ResourceGather" => match usize::try_from(setting::<i64>(node, "batch_dims")?) {
            Ok(axis) => b.gather(value, operands[1].tensor()?, axis, axis)?,
            Err(_) => return refuse("`batch_dims` is negative"),
        },
        _ => value,
    }))
}

/// Whether any call, down any branch, may change state that outlasts it.
pub(super) fn may_write(module: &Module) -> bool {
    let (needed, mut seen) = (module.main.needed_by_call(), FxHashSet::default());
    let mut pending = Vec::from_iter(module.main.nodes().filter(|(id, _)| needed[id.index()]));
    while let Some((_, node)) = pending.pop() {
        let callees = module.callees(node);
        let is_plain = callees.is_empty() && node.op != Node::ARGUMENT && !node.op.starts_with("TensorArray");
        if is_plain && effects(module, node).writes {
            return true;
        }
        let new = callees.into_iter().filter(|&name| seen.insert(name));
        pending.extend(new.flat_map(|name| module.functions[name].body.nodes()));
    }
    false
}
