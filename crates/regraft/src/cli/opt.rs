use std::path::PathBuf;

use regraft_formats::Form;
use regraft_ir::{Module, Result};
use regraft_pass::Summary;
use regraft_variables::is_training_flag;

use super::flags::Model;
use super::plugins::Plugins;
use super::show;
use crate::interface::is_placeholder;
use crate::{Optimizer, Recipe};

/// Transform a model: clean it up, freeze it, or make it run on an older TensorFlow.
///
/// The pipeline runs first, then the passes, then legalization for the target. Without a pipeline or passes, a
/// safe clean-up prunes, folds and merges, and leaves variables alone.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft opt model.pb -o clean.pb
  regraft opt model.pb -o old.pb --target tf-1.3
  regraft opt model.meta -o frozen.pb --pipeline inference --outputs logits
  regraft opt model.pb -o model.rg --passes 'fold-constants,dce'")]
pub(super) struct Args {
    #[command(flatten)]
    model: Model,
    /// Where the result goes. The extension picks its form.
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// A pipeline's name or file. `inference` freezes variables and drops all that is for training.
    #[arg(long, value_name = "NAME|FILE.toml")]
    pipeline: Option<String>,
    /// Passes with their options, as in 'a,b(option=1)'. `regraft passes` lists them.
    #[arg(long, value_name = "A,B")]
    passes: Option<String>,
    /// The TensorFlow that must run the result, such as tf-1.3 [default: any that runs the input].
    #[arg(long, value_name = "T")]
    target: Option<String>,
    #[command(flatten)]
    plugins: Plugins,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let Args { model, output, pipeline, passes, target, plugins } = self;
        Form::for_output(&output)?;
        let optimizer = Optimizer::new(&Recipe { pipeline, passes, target }, plugins.registry()?)?;
        let module = model.load()?;
        model.announce_inputs(&module);
        model.announce_outputs(&module);

        let (nodes_before, mut summary) = (node_count(&module), Summary::default());
        let module = optimizer.run(module, &mut [&mut summary])?;
        summary.notices.iter().for_each(|notice| tracing::warn!("{notice}"));
        announce_unlisted_inputs(&module);
        crate::save(&module, &output)?;

        summary.passes.retain(|(_, stats)| stats.changes > 0);
        let changes =
            if summary.passes.is_empty() { "no pass changed anything".into() } else { summary.to_string() };
        let size = output.metadata().map(|file| format!(", {}", show::bytes(file.len()))).unwrap_or_default();
        let nodes = node_count(&module);
        Ok(format!("{changes}\nwrote {}: {nodes_before} -> {nodes} nodes{size}\n", output.display()))
    }
}

fn node_count(module: &Module) -> usize {
    module.graphs().map(|(_, graph)| graph.len()).sum()
}

fn announce_unlisted_inputs(module: &Module) {
    let (graph, needed) = (&module.main, module.main.needed_by_call());
    for (id, node) in graph.nodes() {
        if needed[id.index()] && is_placeholder(node) && !graph.is_fed(id.result(0)) {
            let kind = if is_training_flag(node) { "training flag" } else { "placeholder" };
            tracing::warn!("the result also has to be fed the {kind} `{}`", node.name);
        }
    }
}
