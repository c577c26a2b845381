mod capture;
mod describe;

use clap::Subcommand;
use regraft_ir::Result;

/// List the built-in targets, describe one, or record your own TensorFlow as one.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  regraft target list
  regraft target show tf-1.3 Reshape --device gpu
  regraft target capture venv/bin/python -o mine.target --load my_ops.so")]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    List(describe::List),
    Show(describe::Show),
    Capture(capture::Args),
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        match self.command {
            Command::List(args) => Ok(args.run()),
            Command::Show(args) => args.run(),
            Command::Capture(args) => args.run(),
        }
    }
}
