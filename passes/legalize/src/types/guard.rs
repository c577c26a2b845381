//! Run-time checks that narrowing changed nothing.

use regraft_pass::prelude::*;

use super::casts::Casts;

/// `value` cast to `to`, after an `Assert` that every element fits. `what` names the value in its message.
pub(super) fn narrowed(
    patch: &mut ir::Patch<'_>,
    casts: Casts,
    value: Value,
    to: DType,
    what: &str,
) -> Value {
    let from = patch.ty(value).dtype;
    let narrow = casts.cast(patch, value, to);
    let back = casts.cast(patch, narrow, from);
    let is_same = patch.add(Node::new("Equal", [value, back])).result(0);
    let (flat, axis) = (patch.constant(Tensor::vector([-1i32])), patch.constant(Tensor::scalar(0i32)));
    let row = patch.add(Node::new("Reshape", [is_same, flat])).result(0);
    let fits = patch.add(Node::new("All", [row, axis])).result(0);
    let message = format!("{what} does not fit {}:", to.python_name());
    let message =
        patch.constant(Tensor::from_strings(&[], vec![message.into()]).expect("a scalar holds one string"));
    let mut checked = Node::new("Identity", [narrow]);
    checked.controls.push(patch.add(Node::new("Assert", [fits, message, value])));
    patch.add(checked).result(0)
}
