use std::path::{Path, PathBuf};

use regraft_ir::{Diagnostic, Module, Result};
use regraft_pass::{Pipeline, Registry};

use super::show;
use crate::{DiffKind, LoadOptions, code};

/// Rises when a field of the JSON goes or changes its meaning.
const VERSION: u32 = 1;

/// Show how two models differ, node by node and weight by weight.
///
/// Nodes and functions are matched by name. Their order, attributes that are left at their defaults, the form of
/// the files and the encoding of tensors make no difference. The exit status is 0 either way, unless --check is given.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft diff model.pb clean.pb
  regraft diff old.meta new.meta --outputs logits --check")]
pub(super) struct Args {
    /// The first model.
    a: PathBuf,
    /// The second model.
    b: PathBuf,
    /// Leave out what only these fed tensors need.
    #[arg(long, value_name = "A,B:0", value_delimiter = ',')]
    inputs: Vec<String>,
    /// Compare only what these tensors need.
    #[arg(long, value_name = "Y,Z:1", value_delimiter = ',')]
    outputs: Vec<String>,
    /// The variables' values for A, and if given again for B [default: the checkpoint beside each].
    #[arg(long, value_name = "PREFIX")]
    checkpoint: Vec<PathBuf>,
    /// The signature to take from each SavedModel [default: serving_default or the only one].
    #[arg(long, value_name = "KEY")]
    signature: Option<String>,
    /// The MetaGraph to take from each SavedModel [default: the only one, or serve].
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tags: Vec<String>,
    /// Exit with status 1 if the models differ.
    #[arg(long)]
    check: bool,
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        if self.checkpoint.len() > 2 {
            let error = Diagnostic::new(code::TOO_MANY_CHECKPOINTS, "there are more checkpoints than models");
            return Err(error.help("give --checkpoint once for A, and once more for B"));
        }
        let differences = crate::diff(&self.read(&self.a, 0)?, &self.read(&self.b, 1)?)?;
        let count = |kind| differences.iter().filter(|difference| difference.change == kind).count();
        let [removed, added, changed] = [DiffKind::Removed, DiffKind::Added, DiffKind::Changed].map(count);
        let text = if self.json {
            let same = differences.is_empty();
            show::json(&serde_json::json!({ "version": VERSION, "same": same, "differences": differences }))
        } else if differences.is_empty() {
            "the models are the same\n".into()
        } else {
            let lines: String = differences.iter().map(|difference| format!("{difference}\n")).collect();
            format!("{lines}{removed} removed, {added} added, {changed} changed\n")
        };
        if self.check && !differences.is_empty() {
            super::print(&text)?;
            let message = format!("{} and {} differ", self.a.display(), self.b.display());
            return Err(Diagnostic::new(code::MODELS_DIFFER, message));
        }
        Ok(text)
    }

    fn read(&self, path: &Path, position: usize) -> Result<Module> {
        let options = LoadOptions {
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
            checkpoint: self.checkpoint.get(position).cloned(),
            signature: self.signature.clone(),
            tags: self.tags.clone(),
            ..LoadOptions::default()
        };
        if !options.names_tensors() && options.signature.is_none() {
            return crate::load::read(path, &options);
        }
        Pipeline::parse("dce", &Registry::linked()?)?.run(crate::load(path, &options)?, &mut [])
    }
}
