use regraft_ir::Result;

use super::plugins::Plugins;

/// Print a pass's manual, or a pipeline's file.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft explain legalize-types
  regraft explain inference > mine.toml")]
pub(super) struct Args {
    /// A name that `regraft passes` lists.
    #[arg(value_name = "PASS")]
    name: String,
    #[command(flatten)]
    plugins: Plugins,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let registry = self.plugins.registry()?;
        match registry.pipeline(&self.name) {
            Some(text) => Ok(text.into()),
            None => Ok(format!("# {}\n\n{}\n", self.name, registry.manual(&self.name)?)),
        }
    }
}
