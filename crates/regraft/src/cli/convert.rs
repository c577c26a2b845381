use std::path::PathBuf;

use regraft_formats::Form;
use regraft_ir::Result;

use super::model::Model;
use crate::Extent;
use crate::interface::require_outputs;

/// Change a model's form and nothing else.
///
/// The content tells the form that is read. The extension picks the one that is written: .pb, .pbtxt or .json for
/// a GraphDef, .meta for a MetaGraph, and .rg for the text form, which is made for reading and editing. A
/// name without one is a SavedModel's folder, and .rgd is the saved form of a tf.data pipeline.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft convert model.pb model.rg
  regraft convert model.rg model.pb
  regraft convert model.pb model.json
  regraft convert model.ckpt.meta export --outputs logits")]
pub(super) struct Args {
    #[command(flatten)]
    model: Model,
    /// Where the result goes.
    #[arg(value_name = "OUT", required_unless_present = "output")]
    out: Option<PathBuf>,
    /// The same, spelt as in the other commands.
    #[arg(short, long, value_name = "OUT", conflicts_with = "out")]
    output: Option<PathBuf>,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let output = self.out.or(self.output).expect("one of them is required");
        let form = crate::load::form_for(&output)?;
        let extent = if form.is_none_or(Form::is_graph) { Extent::Signature } else { Extent::Everything };
        let mut module = self.model.load_unchanged(extent)?;
        if form.is_some_and(Form::is_saved_model) && require_outputs(&module).is_err() {
            // A SavedModel needs a signature.
            module = self.model.load()?;
            self.model.announce_inputs(&module);
            self.model.announce_outputs(&module);
            require_outputs(&module)?;
        }
        crate::save(&module, &output)?;
        Ok(String::new())
    }
}
