//! Passes that change a graph's structure: calls, branches, loops and where it begins and ends.

mod call;
mod callee;
mod expand;
mod extract;
mod families;
mod fold_conditions;
mod frames;
mod hoist;
mod inline_calls;
mod lower;
mod merge_functions;
mod nesting;
mod pin_shapes;
mod prune_loops;
mod raise;
mod remove_dropout;
mod signature;
mod site;

use regraft_pass::prelude::*;

pub use call::{Call, CallKind};
pub use inline_calls::inline_calls;

use self::site::Construct;

/// Whether a node is a partitioned call, an `If`, a `Case` or a `While`.
pub fn can_flatten(node: &Node) -> bool {
    inline_calls::is_partitioned_call(node) || Construct::of(node).is_some()
}

/// Inlines the `chosen` calls and lowers the `chosen` control flow, as a part of another pass.
pub fn flatten(cx: &mut Context<'_>, chosen: &dyn Fn(&Node) -> bool) -> Result<()> {
    cx.infer_types()?;
    expand::expand_all(
        cx,
        expand::Copies::All,
        &|module, node| chosen(node) && (can_flatten(node) || inline_calls::is_call(module, node)),
        &|site| match Construct::of(site.patch.root_node()) {
            Some(_) => lower::lower(site),
            None => inline_calls::inline(site, true),
        },
    )
}
