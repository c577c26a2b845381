//! What all the regions of one session share.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use regraft_ir::{Diagnostic, Name, Node, Result};

use crate::device::Device;
use crate::native::{Processor, Toolchain};
use crate::{Adapter, Backend, Options};

/// How many nodes a notice names, for each reason.
const MOST_NAMED: usize = 3;

pub(crate) struct Engine {
    pub(crate) device: Box<dyn Device>,
    /// If the device is a GPU.
    pub(crate) adapter: Option<Adapter>,
    fallback: bool,
    announces: bool,
    /// What the user has been told is interpreted: ops, or for a GPU nodes.
    reported: Mutex<BTreeSet<Name>>,
}

impl Engine {
    /// `None` if the interpreter is to run everything.
    pub(crate) fn new(options: &Options) -> Result<Option<Engine>> {
        let (device, adapter) = match options.backend {
            Backend::Cpu => (processor(options)?, None),
            Backend::Gpu => gpu(options).map(|(device, adapter)| (Some(device), Some(adapter)))?,
            Backend::Interp => (None, None),
        };
        Ok(device.map(|device| Engine {
            device,
            adapter,
            fallback: options.fallback,
            announces: true,
            reported: Mutex::default(),
        }))
    }

    pub(crate) fn unannounced(self) -> Engine {
        Engine { announces: false, ..self }
    }

    /// Tells the user of the arithmetic among these nodes, each with why it is not compiled; or refuses it.
    pub(crate) fn allow_interpreting<'a>(
        &self,
        nodes: impl IntoIterator<Item = (&'a Node, String)>,
    ) -> Result<()> {
        let mut reported = self.reported.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut news, mut on_cpu) = (Vec::new(), BTreeMap::<String, Vec<String>>::new());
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
            if !self.announces {
                continue;
            }
            if self.adapter.is_some() {
                if reported.insert(node.name.clone()) {
                    on_cpu.entry(why).or_default().push(format!(
                        "`{}` ({})",
                        node.name.escape_debug(),
                        node.op.escape_debug()
                    ));
                }
            } else {
                news.extend(reported.insert(node.op.clone()).then(|| node.op.escape_debug().to_string()));
            }
        }
        if !news.is_empty() {
            tracing::warn!(
                "some nodes run in the slower interpreter ({}); `--no-fallback` says why",
                news.join(", ")
            );
        }
        for (why, mut nodes) in on_cpu {
            let more = nodes.drain(MOST_NAMED.min(nodes.len())..).count();
            let more = if more > 0 { format!(" and {more} more, which `-vv` lists") } else { String::new() };
            tracing::warn!("the CPU's interpreter runs {}{more}: {why}", nodes.join(", "));
        }
        Ok(())
    }
}

/// `None`, after a notice, if there is no C compiler and the interpreter may stand in.
fn processor(options: &Options) -> Result<Option<Box<dyn Device>>> {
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
    Ok(Some(Box::new(Processor::new(toolchain, threads))))
}

#[cfg(feature = "gpu")]
fn gpu(options: &Options) -> Result<(Box<dyn Device>, Adapter)> {
    let device = crate::gpu::GpuDevice::open(options)?;
    let adapter = device.0.adapter.clone();
    if adapter.is_software() {
        tracing::warn!("{} is a software adapter, which is far slower than `--backend cpu`", adapter.name);
    }
    Ok((Box::new(device), adapter))
}

#[cfg(not(feature = "gpu"))]
fn gpu(_: &Options) -> Result<(Box<dyn Device>, Adapter)> {
    Err(crate::adapter::not_built())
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
