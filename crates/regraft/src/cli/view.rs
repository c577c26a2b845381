use std::path::PathBuf;

use regraft_ir::{Module, Result};
use regraft_pass::{Observer, Registry, Stats, Step};
use regraft_view::Page;

use super::flags::RecipeFlags;
use super::model::Model;
use super::show;
use crate::{Finding, Target};

/// Draw a model as one HTML page, which works offline.
///
/// With a pipeline, passes or a target, the page also steps through what `opt` would do, and shows what each pass
/// has changed. If a pass refuses the model, the page ends there and says why. A target's blockers are marked.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft view model.pb -o model.html
  regraft view model.pb -o model.html --target tf-1.3
  regraft view export -o model.html --pipeline inference")]
pub(super) struct Args {
    #[command(flatten)]
    model: Model,
    /// Where the page goes.
    #[arg(short, long, value_name = "OUT.html")]
    output: PathBuf,
    #[command(flatten)]
    recipe: RecipeFlags,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let Args { model, output, recipe } = self;
        let (has_steps, optimizer) = (!recipe.is_empty(), recipe.optimizer()?);
        let model = model.or(optimizer.load_options());
        let module = model.load_any()?;

        let title = model.path.file_name().unwrap_or(model.path.as_os_str()).to_string_lossy();
        let mut recorder = Recorder { page: Page::new(title), notices: Vec::new() };
        recorder.record("as it is".into(), &module);
        if let Some(target) = optimizer.target() {
            let assessment = crate::check(module.clone(), target, &Registry::linked()?)?;
            recorder.page.set_target(target.to_string());
            for finding in assessment.findings {
                recorder.page.add_blocker(finding.cause.clone(), advice(&finding, target), &finding.nodes);
            }
        }
        if has_steps && let Err(error) = optimizer.run(module, &mut [&mut recorder]) {
            tracing::warn!("the steps end early, and the page says why: {}", error.message());
            recorder.page.set_refusal(error.to_string());
        }
        let html = recorder.page.html();
        regraft_formats::write_atomically(&output, |out| out.write_all(html.as_bytes()))?;
        Ok(format!("wrote {}: {}\n", output.display(), show::bytes(html.len() as u64)))
    }
}

fn advice(finding: &Finding, target: Target) -> String {
    match &finding.fix {
        Ok(remedy) => format!("fixed by regraft opt --target {target} {}", remedy.flags()),
        Err(reason) => format!("not fixable: {reason}"),
    }
}

struct Recorder {
    page: Page,
    /// Since the last step.
    notices: Vec<String>,
}

impl Recorder {
    fn record(&mut self, title: String, module: &Module) {
        let mut typed = module.clone();
        // A graph with a fault is the one that most needs looking at.
        if let Err(error) = regraft_ops::infer_types(&mut typed) {
            self.notices.push(format!("not all shapes are known: {error}"));
        }
        self.page.add_step(title, &typed, std::mem::take(&mut self.notices));
    }
}

impl Observer for Recorder {
    fn after_pass(&mut self, step: &Step, module: &Module, stats: &Stats) -> Result<()> {
        if stats.changes > 0 || !self.notices.is_empty() {
            self.record(step.name().into(), module);
        }
        Ok(())
    }

    fn notice(&mut self, _: &str, message: &str) {
        self.notices.push(message.into());
    }
}
