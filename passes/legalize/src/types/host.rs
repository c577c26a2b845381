//! Leaves to the CPU the integer bookkeeping that a GPU has no kernels for.

use std::cell::RefCell;

use regraft_pass::prelude::*;

use crate::blockers::takes_types;
use crate::{Device, Target};

/// Pins a node without floats to the CPU, where TensorFlow would have placed it.
pub(super) struct ToTheHost {
    pub(super) target: Target,
    pub(super) pinned: RefCell<Vec<String>>,
}

impl Rewrite for ToTheHost {
    type Root = AnyNode;

    fn rewrite(&self, _: AnyNode, patch: &mut Patch<'_>) -> Outcome {
        let (root, node, release) = (patch.root(), patch.root_node(), self.target.release());
        let is_whole = |dtype: DType| !dtype.is_float() && !dtype.is_complex() && release.has_type(dtype);
        let lacks_kernel = self.target.for_node(node).device() == Device::Gpu
            && node.op != Node::ARGUMENT
            && release.signature(&node.op).is_some_and(|theirs| !theirs.gpu_kernels.is_empty())
            && ops::signature(&node.op).is_some()
            && !takes_types(self.target, &node.op, &node.attrs);
        if lacks_kernel && node.attrs.iter().filter_map(|(_, attr)| attr.to()).all(is_whole) {
            let is_machine =
                |part: &&str| ["job:", "replica:", "task:"].iter().any(|key| part.starts_with(key));
            let parts = node.device.split('/').filter(is_machine).chain(["device:CPU:0"]);
            patch.node_mut(root).device = parts.flat_map(|part| ["/", part]).collect::<String>().into();
            self.pinned.borrow_mut().push(format!("`{}`", node.name));
        }
        Ok(())
    }
}
