use std::path::PathBuf;

use regraft_formats::Form;
use regraft_ir::Result;

use super::flags::Model;

/// Change a model's form and nothing else.
///
/// The content tells the form that is read. The extension picks the one that is written: .pb, .pbtxt or .json for
/// a GraphDef, .meta for a MetaGraph, and .rg for the text form, which is made for reading and editing.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft convert model.pb model.rg
  regraft convert model.rg model.pb
  regraft convert model.pb model.json")]
pub(super) struct Args {
    #[command(flatten)]
    model: Model,
    /// Where the result goes.
    #[arg(value_name = "OUT")]
    output: PathBuf,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        Form::for_output(&self.output)?;
        let module = self.model.load_unchanged(crate::Extent::Signature)?;
        crate::save(&module, &self.output)?;
        Ok(String::new())
    }
}
