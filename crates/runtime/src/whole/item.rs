//! What a value of a graph stands for in the program.

use regraft_ir::{FromAttr, Name, Node};
use regraft_prim::{Builder, Origin, Value};
use regraft_tensor::Tensor;

use super::arrays::Array;
use super::refusal::{Attempt, Refusal, refuse};
use super::rows::Rows;

#[derive(Clone)]
pub(super) enum Item {
    Tensor(Value),
    /// The handle of a resource variable, with its shared name and its value.
    Variable(Name, Tensor),
    List(Rows),
    /// The handle of the `TensorArray` that this node made.
    Handle(Origin),
    /// What is behind such a handle, on its way into or out of a branch or a loop.
    Array(Origin, Array),
    /// On the side of a `Switch` that is never taken.
    Dead,
    /// It cannot be computed, which matters only if it is needed.
    Refused(Refusal),
}

impl Item {
    pub(super) fn tensor(&self) -> Attempt<Value> {
        match self {
            Item::Tensor(value) => Ok(*value),
            Item::Refused(refusal) => Err(refusal.clone()),
            Item::Dead => refuse("it is on a branch that is never taken"),
            _ => refuse("a list, an array or a variable's handle is used as a tensor"),
        }
    }

    /// The values of the program that it consists of.
    pub(super) fn values_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Item::Tensor(value) => vec![value],
            Item::List(rows) => rows.values_mut(),
            Item::Array(_, array) => array.values_mut(),
            Item::Variable(..) | Item::Handle(_) | Item::Dead | Item::Refused(_) => Vec::new(),
        }
    }

    pub(super) fn values(&self) -> Vec<Value> {
        self.clone().values_mut().into_iter().map(|value| *value).collect()
    }

    /// Takes as many of `values` as it consists of.
    pub(super) fn with_values(mut self, values: &mut impl Iterator<Item = Value>) -> Item {
        self.values_mut().into_iter().zip(values).for_each(|(old, new)| *old = new);
        self
    }

    /// Gives it a form that `other`, of another program, can take too. Returns whether that changed it.
    pub(super) fn widen(&mut self, b: &mut Builder, other: &Item, theirs: &Builder) -> Attempt<bool> {
        match (&mut *self, other) {
            (Item::Refused(_), _) | (Item::Tensor(_), Item::Tensor(_)) => Ok(false),
            (_, Item::Refused(_)) => {
                *self = other.clone();
                Ok(true)
            }
            (Item::List(rows), Item::List(other)) => rows.widen(b, other, theirs),
            (Item::Array(_, array), Item::Array(_, other)) => array.rows.widen(b, &other.rows, theirs),
            (Item::Variable(ours, value), Item::Variable(other, same)) if ours == other && value == same => {
                Ok(false)
            }
            (Item::Handle(ours), Item::Handle(other)) if ours == other => Ok(false),
            _ => refuse("the run decides which variable or array it gives"),
        }
    }
}

/// An attribute, or its default.
pub(super) fn setting<'a, T: FromAttr<'a>>(node: &'a Node, name: &str) -> Attempt<T> {
    let value = regraft_ops::attr(node, name).and_then(|value| value.to());
    value.map_or_else(|| refuse(format!("the attribute `{name}` is missing or of the wrong kind")), Ok)
}
