//! The stand-in for a pass that runs in a plugin's process.

use std::collections::BTreeSet;
use std::sync::Arc;

use regraft_ir::{Diagnostic, Module, Node, Result, SavedValues};
use regraft_ops::TensorFlow;
use regraft_pass::remote::Call;
use regraft_pass::{Context, Options, Pass};
use regraft_tensor::Tensor;

use super::protocol::{Reply, Request, Saved, Values};
use super::{Plugin, out_of_turn};
use crate::code;

pub(super) struct ChildPass {
    plugin: Arc<Plugin>,
    call: Call,
}

impl ChildPass {
    /// Has the plugin check the options, so that a mistake shows before any work starts.
    pub(super) fn build(plugin: &Arc<Plugin>, name: &str, options: &Options) -> Result<Box<dyn Pass>> {
        let call = Call::new(name, options);
        let mistake = plugin.talk(|child| match child.exchange(&Request::Check(call.clone()))? {
            Reply::Checked(mistake) => Ok(mistake),
            _ => Err(out_of_turn()),
        })?;
        mistake.map_or_else(|| Ok(Box::new(ChildPass { plugin: plugin.clone(), call }) as _), Err)
    }

    /// The two processes would not agree on the results and the effects of such a node.
    fn require_no_foreign_ops(&self, module: &Module) -> Result<()> {
        let path = self.plugin.shown.display();
        for (function, graph) in module.graphs() {
            if let Some((_, node)) =
                graph.nodes().find(|(_, node)| self.plugin.foreign_ops.contains(&node.op))
            {
                let message = format!("`{}` is a custom op, which needs the plugin's own binary", node.op);
                let error = Diagnostic::new(code::PLUGIN_OP, message).at_node(node.name.clone()).help(
                    format!("use `{path}` in place of `regraft`, without --plugin: it is the whole tool"),
                );
                return Err(function.into_iter().cloned().fold(error, Diagnostic::in_function));
            }
        }
        Ok(())
    }

    /// Faults that the module already had are not the plugin's.
    fn require_no_new_faults(&self, before: &Module, after: &Module) -> Result<()> {
        let Err(faults) = regraft_ir::verify(after, &TensorFlow) else { return Ok(()) };
        let place = |fault: &Diagnostic| {
            (fault.code(), fault.function().map(String::from), fault.node().map(String::from))
        };
        let old: BTreeSet<_> =
            regraft_ir::verify(before, &TensorFlow).err().iter().flatten().map(place).collect();
        faults.into_iter().find(|fault| !old.contains(&place(fault))).map_or(Ok(()), |fault| {
            Err(fault
                .note(format!("the plugin `{}` returned this broken graph", self.plugin.shown.display()))
                .help("this is a bug in the plugin's pass; leave the pass out, and report it to its author"))
        })
    }
}

impl Pass for ChildPass {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        self.require_no_foreign_ops(cx.module())?;
        let saved = cx.module().saved.clone();
        let origin = saved.as_ref().map(|saved| saved.origin());
        let mut request = Request::Run { errand: Box::new(cx.errand(&self.call)), saved: origin };
        let outcome = self.plugin.talk(|child| {
            loop {
                request = match (child.exchange(&request)?, &saved) {
                    (Reply::Ran(outcome), _) => return Ok(outcome),
                    (Reply::NeedValue(variable), Some(saved)) => Request::Value(saved.value(&variable)),
                    _ => return Err(out_of_turn()),
                }
            }
        })?;
        let (mut transcript, fate) = outcome.map_err(|error| self.plugin.blame(error))?;
        transcript.module.source = cx.module().source.clone();
        transcript.module.saved = match fate {
            Saved::Kept => saved,
            Saved::Dropped => None,
            Saved::Replaced(values) => Some(Arc::new(values)),
        };
        // A pass that is stopped at a limit may leave its work half done.
        if cx.rewrites_left().is_none() {
            self.require_no_new_faults(cx.module(), &transcript.module)?;
        }
        self.require_no_foreign_ops(&transcript.module)?;
        cx.accept(*transcript);
        Ok(())
    }
}

impl SavedValues for Values {
    fn value(&self, variable: &Node) -> Result<Option<Tensor>> {
        Ok(self.by_name.get(&variable.name).cloned())
    }

    fn origin(&self) -> String {
        self.origin.clone()
    }
}
