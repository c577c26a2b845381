//! A `FunctionDef`, to and from a body whose interface is its signature.
//!
//! Each argument becomes an `_Arg` node that has the argument's attributes beside its own `T` and `index`,
//! as in TensorFlow when it instantiates a function.

mod export;
mod import;

use regraft_proto::op_def::ArgDef;

pub(super) use export::{export, signature};
pub(super) use import::import;

/// Where a function carries its `OpDef`, without what its interface says.
const CARRIED: &str = "signature";

const TYPE_ATTR: &str = "T";
const INDEX_ATTR: &str = "index";

/// Whether an argument or result stands for a list whose length the caller chooses.
fn is_list(arg: &ArgDef) -> bool {
    !arg.number_attr.is_empty() || !arg.type_list_attr.is_empty()
}
