//! What all the regions of one session share.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use regraft_ir::{Diagnostic, Name, Node, Result};

use crate::Options;
use crate::native::{Pool, Toolchain};

pub(crate) struct Engine {
    pub(crate) toolchain: Toolchain,
    pub(crate) pool: Pool,
    fallback: bool,
    /// The ops that the user has been told are interpreted.
    reported: Mutex<BTreeSet<Name>>,
}

impl Engine {
    /// `None`, after a notice, if there is no C compiler and the interpreter may stand in.
    pub(crate) fn new(options: &Options) -> Result<Option<Engine>> {
        const HELP: &str = "install GCC or Clang, or name one in CC";
        let Some(toolchain) = Toolchain::find()? else {
            if !options.fallback {
                return Err(Diagnostic::new(600, "there is no C compiler to build kernels with").help(HELP));
            }
            tracing::warn!("there is no C compiler, so the slower interpreter runs the model; {HELP}");
            return Ok(None);
        };
        let threads =
            options.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        Ok(Some(Engine {
            toolchain,
            pool: Pool::new(threads),
            fallback: options.fallback,
            reported: Mutex::default(),
        }))
    }

    /// Tells the user of the arithmetic among these nodes, each with why it is not compiled; or refuses it.
    pub(crate) fn allow_interpreting<'a>(
        &self,
        nodes: impl IntoIterator<Item = (&'a Node, String)>,
    ) -> Result<()> {
        let mut reported = self.reported.lock().unwrap_or_else(PoisonError::into_inner);
        let mut news = Vec::new();
        for (node, why) in nodes.into_iter().filter(|(node, _)| computes(node)) {
            if !self.fallback {
                return Err(Diagnostic::new(
                    606,
                    format!("this `{}` would run outside the generated kernels", node.op),
                )
                .at_node(node.name.clone())
                .note(why)
                .help("leave out `--no-fallback` to let the interpreter run it"));
            }
            tracing::debug!(node = ?node.name, op = ?node.op, why, "interpreted");
            news.extend(reported.insert(node.op.clone()).then(|| node.op.escape_debug().to_string()));
        }
        if !news.is_empty() {
            tracing::warn!(
                "some nodes run in the slower interpreter ({}); `--no-fallback` says why",
                news.join(", ")
            );
        }
        Ok(())
    }
}

/// Whether a node works on the elements of tensors, and does not just hand them on, measure them or steer the run.
pub(crate) fn computes(node: &Node) -> bool {
    const PLUMBING: &[&str] = &[
        "Assert",
        "Assign",
        "AssignVariableOp",
        "Case",
        "Const",
        "EnsureShape",
        "ExpandDims",
        "Identity",
        "IdentityN",
        "If",
        "NoOp",
        "PartitionedCall",
        "Placeholder",
        "PlaceholderV2",
        "PlaceholderWithDefault",
        "PreventGradient",
        "Rank",
        "ReadVariableOp",
        "RefIdentity",
        "Reshape",
        "Shape",
        "ShapeN",
        "Size",
        "Snapshot",
        "Squeeze",
        "StatefulPartitionedCall",
        "StatelessCase",
        "StatelessIf",
        "StatelessWhile",
        "StopGradient",
        "VarHandleOp",
        "VarIsInitializedOp",
        "Variable",
        "VariableShape",
        "VariableV2",
        "While",
        Node::ARGUMENT,
    ];
    regraft_ops::signature(&node.op).is_some()
        && !node.is_control_flow()
        && !PLUMBING.contains(&node.op.as_str())
}
