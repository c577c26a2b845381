use std::path::PathBuf;

use regraft_formats::write_atomically;
use regraft_ir::{Diagnostic, Result};
use regraft_tensor::npz;

use super::flags::Execution;
use super::model::Model;
use super::show;
use crate::code;

/// Run a model on the arrays of an npz file.
///
/// The keys of the feed name the inputs, with or without `:0`. The keys of the result are the outputs as they
/// are spelt in --outputs.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  python -c 'import numpy; numpy.savez(\"in.npz\", x=numpy.ones((1, 8), \"float32\"))'
  regraft run model.pb --feed in.npz -o out.npz
  regraft run model.pb --feed in.npz -o out.npz --outputs hidden/Relu --backend interp")]
pub(super) struct Args {
    #[command(flatten)]
    model: Model,
    /// The inputs' values. A model without inputs needs none.
    #[arg(long, value_name = "IN.npz")]
    feed: Option<PathBuf>,
    /// Where the outputs' values go.
    #[arg(short, long, value_name = "OUT.npz")]
    output: PathBuf,
    #[command(flatten)]
    execution: Execution,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let module = self.model.load()?;
        self.model.announce_outputs(&module);
        let feeds = self.feed.map(|path| self.model.read_feed(&path, &module)).transpose()?;
        let outputs = crate::run(module, feeds.unwrap_or_default(), self.execution.options()?)?;
        if let Some((key, handle)) = outputs.iter().find(|(_, tensor)| tensor.dtype().is_handle()) {
            let message = format!("`{key}` is a {}, which an npz file cannot hold", handle.dtype());
            let error = Diagnostic::new(code::UNSAVABLE_OUTPUT, message).in_file(&self.model.path);
            return Err(error.help("fetch a tensor that is read from it"));
        }
        write_atomically(&self.output, |file| npz::write(file, &outputs))?;
        let rows = outputs
            .iter()
            .map(|(key, tensor)| [key.clone(), format!("{}{}", tensor.dtype(), tensor.shape())]);
        Ok(format!("wrote {}:\n{}", self.output.display(), show::table(rows)))
    }
}
