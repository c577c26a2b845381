use std::io;
use std::path::{Path, PathBuf};

use clap::ArgGroup;
use regraft_formats::Form;
use regraft_ir::{Module, Result, printable};
use regraft_pass::{Observer, Skips, Summary};
use regraft_variables::is_training_flag;

use super::dump::Dumps;
use super::flags::RecipeFlags;
use super::model::Model;
use super::report::Report;
use super::show;
use super::verify::Verify;
use super::why::Histories;
use crate::interface::is_placeholder;
use crate::{Extent, Loss, LossMeter};

/// Transform a model: clean it up, freeze it, or make it run on an older TensorFlow.
///
/// The pipeline runs first, then the passes, then legalization, which rewrites what the target lacks. Without a pipeline or passes, a
/// safe clean-up prunes, folds and merges, and leaves variables alone.
#[derive(clap::Args)]
#[command(group(ArgGroup::new("verifying").multiple(true)), group(ArgGroup::new("dumps").multiple(true)))]
#[command(after_help = "\
Examples:
  regraft opt model.pb -o clean.pb
  regraft opt model.pb -o old.pb --target tf-1.3
  regraft opt model.meta -o frozen.pb --pipeline inference --outputs logits
  regraft opt export -o frozen --pipeline inference --signature serving_default
  regraft opt model.pb -o clean.pb --verify --report report.json
  regraft opt model.pb -o model.rg --passes 'fold-constants,dce'")]
pub(super) struct Args {
    #[command(flatten)]
    model: Model,
    /// Where the result goes. The extension picks its form; without one, it is a SavedModel's folder.
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[command(flatten)]
    recipe: RecipeFlags,
    #[command(flatten)]
    verify: Verify,
    #[command(flatten)]
    dumps: Dumps,
    /// Write what each pass did, what it skipped and where each node came from.
    #[arg(long, value_name = "FILE.json")]
    report: Option<PathBuf>,
    /// List the nodes that passes left alone, with their reasons.
    #[arg(long)]
    skips: bool,
    /// Tell what became of these nodes, or where they came from.
    #[arg(long, value_name = "NODE,..", value_delimiter = ',')]
    why: Vec<String>,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let Args { model, output, recipe, verify, mut dumps, report, skips: show_skips, why } = self;
        let extent = if crate::load::form_for(&output)?.is_some_and(Form::is_saved_model) {
            Extent::MetaGraph
        } else {
            Extent::Signature
        };
        let optimizer = recipe.optimizer()?;
        let model = model.or(optimizer.load_options());
        let module = model.load_to(extent)?;
        model.announce(&module, extent);

        let (verifies, options) = (verify.is_asked_for(), verify.options(&model, &module)?);
        let mut meter = LossMeter::new(&module);

        let (nodes_before, mut summary, mut skips) =
            (node_count(&module), Summary::default(), Skips::default());
        let needs_skips = show_skips || report.is_some() || !why.is_empty();
        let mut report = report.map(|path| (path, Report::new(&module)));
        let mut histories = Histories::new(why, &module);
        let mut observers: Vec<&mut dyn Observer> =
            vec![&mut summary, &mut dumps, &mut histories, &mut meter];
        observers.extend(needs_skips.then_some(&mut skips as &mut dyn Observer));
        observers.extend(report.as_mut().map(|(_, report)| report as &mut dyn Observer));
        let outcome = match verifies {
            false => optimizer.run(module, &mut observers).map(|module| (module, None)),
            true => optimizer
                .run_verified(module, &options, &mut observers)
                .map(|(module, verdict)| (module, Some(verdict))),
        };
        // A notice often says why a later pass refuses the model.
        summary.notices.iter().for_each(|notice| tracing::warn!("{notice}"));
        let (module, verdict) = outcome?;
        dumps.finish();
        announce_unlisted_inputs(&module);
        let loss = meter.measure(|| model.load_to(extent), &module, &options);
        if loss.is_none() && !verifies && !options.feeds.is_empty() {
            tracing::warn!("no pass was lossy, so --feed was not used; --verify compares the results anyway");
        }
        let mut text = histories.tell(&module, &skips)?;
        text.extend(skips.iter().filter(|_| show_skips).map(|skip| printable(&skip.to_string()) + "\n"));
        let report = report.map(|(path, report)| {
            (path, show::json(&report.finish(&module, &skips, verdict.as_ref(), loss.as_ref())))
        });
        save(&module, &output, report)?;

        text += &changes(summary, loss.as_ref());
        if let Some(verdict) = verdict {
            text.extend(verdict.omitted.iter().map(|omission| printable(&omission.to_string()) + "\n"));
            text += &format!("{verdict}\n");
        }
        text += &wrote(&output, nodes_before, &module);
        // The process is about to end, and freeing a million nodes one by one takes half a second.
        std::mem::forget(module);
        Ok(text)
    }
}

/// The table of the passes that changed something, and what that has cost in accuracy.
pub(super) fn changes(mut summary: Summary, loss: Option<&Loss>) -> String {
    summary.passes.retain(|(_, stats)| stats.changes > 0);
    let table =
        if summary.passes.is_empty() { "no pass changed anything".into() } else { summary.to_string() };
    table + "\n" + &loss.map(Loss::to_string).unwrap_or_default()
}

pub(super) fn wrote(output: &Path, nodes_before: usize, module: &Module) -> String {
    let file = output.metadata().ok().filter(|file| file.is_file());
    let size = file.map(|file| format!(", {}", show::bytes(file.len()))).unwrap_or_default();
    format!("wrote {}: {nodes_before} -> {} nodes{size}\n", output.display(), node_count(module))
}

/// The model is written while the report is still staged, so that a failure of either leaves neither.
fn save(module: &Module, output: &Path, report: Option<(PathBuf, String)>) -> Result<()> {
    let Some((path, json)) = report else { return crate::save(module, output) };
    let mut saved = Ok(());
    let reported = regraft_formats::write_atomically(path, |out| {
        out.write_all(json.as_bytes()).and_then(|()| out.flush())?;
        saved = crate::save(module, output);
        saved.clone().map_err(|_| io::Error::other("the model was not written"))
    });
    saved.and(reported)
}

pub(super) fn node_count(module: &Module) -> usize {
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
