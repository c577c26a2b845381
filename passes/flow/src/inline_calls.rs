use regraft_pass::prelude::ir::FunctionRef;
use regraft_pass::prelude::*;

use crate::expand::{Copies, expand_all};
use crate::site::Site;

/// Replaces each call with the body of its function, whose nodes are named `call/node`.
///
/// It takes `PartitionedCall`, `StatefulPartitionedCall` and functions that are used as ops, in the main graph
/// and in the functions that it reaches. The body still starts after the call's inputs and has its effects
/// before the call's users, in the call's branch or loop and on its device. A call that is an output leaves an
/// `Identity` of its name, or an `IdentityN` if a result other than the first is named. Recursive functions
/// stay, and so do those with a custom op whose results cannot be numbered. `dce` removes unused functions.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct InlineCalls {
    /// Also inline what is marked `_noinline`, or to be compiled by XLA as a whole.
    force: bool,
}

inventory::submit! { PassInfo::module::<InlineCalls>("inline-calls") }

impl Pass for InlineCalls {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        expand_all(cx, Copies::All, &is_call, &|site| inline(site, self.force))
    }
}

/// Does what `inline-calls(force)` does, as a part of another pass.
pub fn inline_calls(cx: &mut Context<'_>) -> Result<()> {
    InlineCalls { force: true }.run(cx)
}

pub(crate) fn is_call(module: &Module, node: &Node) -> bool {
    is_partitioned_call(node) || module.functions.contains_key(&node.op)
}

pub(crate) fn is_partitioned_call(node: &Node) -> bool {
    matches!(node.op.as_str(), "PartitionedCall" | "StatefulPartitionedCall")
}

pub(crate) fn inline(site: &mut Site<'_, '_>, force: bool) -> Outcome {
    let (call, functions) = (site.patch.root_node(), &site.patch.module().functions);
    let function = match functions.contains_key(&call.op) {
        true => FunctionRef { name: call.op.clone(), attrs: call.attrs.clone() },
        false => site.function("f")?.clone(),
    };
    let own = functions.get(&function.name).map(|function| &function.attrs);
    for mark in ["_noinline", "_XlaMustCompile"].into_iter().filter(|_| !force) {
        let mut places = [&call.attrs, &function.attrs].into_iter().chain(own);
        if places.any(|attrs| attrs.get(mark) == Some(&Attr::Bool(true))) {
            return skip(format!("it is marked `{mark}`; set `force` to inline it"));
        }
    }
    site.inline(&function, 0)
}
