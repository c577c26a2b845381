use regraft_ir::Result;
use regraft_pass::Registry;

use super::plugins::Plugins;
use super::show;

/// List the passes and the pipelines.
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    known: Known,
}

/// Where passes come from, besides the program.
#[derive(clap::Args)]
pub(super) struct Known {
    /// Check this pipeline file, and add its rules, named pipelines and plugins.
    #[arg(long, value_name = "FILE.toml")]
    pipeline: Option<String>,
    #[command(flatten)]
    plugins: Plugins,
}

impl Known {
    pub(super) fn registry(&self) -> Result<Registry> {
        let mut registry = self.plugins.registry()?;
        self.pipeline.iter().try_for_each(|path| registry.include(path))?;
        Ok(registry)
    }
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        Ok(list(&self.known.registry()?))
    }
}

fn list(registry: &Registry) -> String {
    let passes = show::table(registry.passes().map(|(name, manual)| [name.into(), manual.summary()]));
    let pipelines = show::table(registry.pipelines().map(|(name, text)| [name.into(), first_sentence(text)]));
    format!("passes:\n{passes}\npipelines:\n{pipelines}\n`regraft explain NAME` tells more of each.\n")
}

/// A pipeline's file opens with a comment that says what it does.
pub(super) fn first_sentence(pipeline: &str) -> String {
    let comment: Vec<_> = pipeline.lines().map_while(|line| line.strip_prefix('#')).map(str::trim).collect();
    comment.join(" ").split_inclusive(". ").next().unwrap_or_default().into()
}
