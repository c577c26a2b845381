use regraft_pass::prelude::*;

/// Replaces the placeholders that choose between training and inference with constants.
///
/// A training flag is a boolean scalar placeholder that is not an input, and whose name, in any scope, is
/// `keras_learning_phase`, `is_training`, `phase_train` or `training`. Each one that is fixed is reported.
#[derive(Default, Deserialize, Describe)]
#[serde(default)]
struct FixTrainingFlags {
    /// The full names of further flags. They stop being inputs.
    flags: Vec<String>,
    /// What the flags become. The default is false.
    value: bool,
}

inventory::submit! { PassInfo::module::<FixTrainingFlags>("fix-training-flags") }

const USUAL_NAMES: [&str; 4] = ["keras_learning_phase", "is_training", "phase_train", "training"];

impl Pass for FixTrainingFlags {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let graph = &cx.module().main;
        let is_usual = |id: NodeId| is_training_flag(&graph[id]) && !graph.is_fed(id.result(0));
        let mut flags: Vec<_> = graph.nodes().map(|(id, _)| id).filter(|&id| is_usual(id)).collect();
        for name in &self.flags {
            let id = graph.resolve(name)?.node;
            if !is_flag(&graph[id]) && graph[id].literal() != Some(&Tensor::scalar(self.value)) {
                let message =
                    format!("`{name}` is not a boolean scalar placeholder, so it is no training flag");
                let error = Diagnostic::new(510, message).help("take it out of `flags`");
                return Err(ir::text::show_node(error, graph, id, ir::text::Mark::Op, ""));
            }
            flags.extend((is_flag(&graph[id]) && !flags.contains(&id)).then_some(id));
        }
        let mut interface = graph.interface().clone();
        interface.inputs.retain(|port| !flags.contains(&port.value.node));
        if interface != *graph.interface() {
            cx.module_mut().main.set_interface(interface);
        }
        cx.edit(None, |editor| {
            // One flag may be another's default, and go with it.
            for id in flags {
                if editor.graph().get(id).is_some() {
                    editor.rewrite(id, |patch| self.fix(patch))?;
                }
            }
            Ok(())
        })
    }
}

impl FixTrainingFlags {
    fn fix(&self, patch: &mut Patch<'_>) -> Outcome {
        patch.notice(format!("fixed the training flag `{}` to {}", patch.root_node().name, self.value));
        let value = patch.constant(Tensor::scalar(self.value));
        patch.replace_with_value(value)
    }
}

/// Whether a node is a boolean scalar placeholder with one of the usual names of a training flag.
pub fn is_training_flag(node: &Node) -> bool {
    USUAL_NAMES.contains(&node.name.rsplit('/').next().unwrap_or_default()) && is_flag(node)
}

fn is_flag(node: &Node) -> bool {
    let is_scalar =
        node.attrs.get("shape").and_then(Attr::to::<&Shape>).is_none_or(|shape| shape.admits(&[]));
    node.op.starts_with("Placeholder")
        && is_scalar
        && matches!(&node.results[..], [ty] if ty.dtype == DType::Bool)
}
