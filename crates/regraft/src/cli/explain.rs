use regraft_ir::Result;

use super::passes::Known;

/// Print a pass's manual, or a pipeline's file.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft explain legalize-types
  regraft explain inference > mine.toml
  regraft explain my-rule --pipeline rules.toml")]
pub(super) struct Args {
    /// A name that `regraft passes` lists.
    #[arg(value_name = "PASS")]
    name: String,
    #[command(flatten)]
    known: Known,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let registry = self.known.registry()?;
        match registry.pipeline(&self.name) {
            Some(text) => Ok(text.into()),
            None => Ok(format!("# {}\n\n{}\n", self.name, registry.manual(&self.name)?)),
        }
    }
}
