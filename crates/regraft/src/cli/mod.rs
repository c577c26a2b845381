//! The command line. Each command returns what it has for standard output.

mod bench;
mod check;
mod ckpt;
mod clobber;
mod compile;
mod completions;
mod convert;
mod data;
mod devices;
mod diff;
mod dump;
mod explain;
mod flags;
mod inspect;
mod model;
mod new_plugin;
mod opt;
mod passes;
mod plugins;
mod profile;
mod random;
mod report;
mod run;
mod schema;
mod show;
mod target;
mod terminal;
mod test;
mod transform;
mod verify;
mod view;
mod why;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use regraft_ir::{Diagnostic, Result};

use self::terminal::Terminal;
use crate::{code, plugin};

/// A compiler for TensorFlow graphs that needs no TensorFlow.
#[derive(Parser)]
#[command(
    name = "regraft",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  regraft inspect model.pb
  regraft check model.pb --target tf-1.3
  regraft opt model.pb -o old.pb --target tf-1.3
  regraft opt model.meta -o frozen.pb --pipeline inference --outputs logits
  regraft run model.pb --feed in.npz -o out.npz
  regraft compile model.pb -o built

Exit status: 0 done; 1 refused, with nothing written; 2 wrong usage."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Log what is being done; twice for more.
    #[arg(short, long, global = true, action = clap::ArgAction::Count, display_order = 100)]
    verbose: u8,
    /// Show no notices and no progress.
    #[arg(short, long, global = true, conflicts_with = "verbose", display_order = 100)]
    quiet: bool,
    /// Record where the time goes, as a Chrome trace.
    #[arg(long, global = true, value_name = "FILE.json", display_order = 100)]
    trace: Option<PathBuf>,
}

impl Cli {
    fn run(self) -> Result<()> {
        regraft_ops::custom_ops()?;
        let trace = self.trace.as_deref().map(terminal::trace_file).transpose()?;
        let (terminal, _trace) = Terminal::install(self.verbose, self.quiet, trace);
        let result = self.command.run();
        terminal.finish();
        print(&result?)
    }
}

#[derive(Subcommand)]
enum Command {
    Opt(Box<opt::Args>),
    Check(check::Args),
    Transform(transform::Args),
    Run(run::Args),
    Bench(bench::Args),
    Devices(devices::Args),
    Compile(compile::Args),
    Inspect(inspect::Args),
    View(view::Args),
    Convert(convert::Args),
    Diff(diff::Args),
    Ckpt(ckpt::Args),
    Data(Box<data::Args>),
    Target(target::Args),
    Passes(passes::Args),
    Explain(explain::Args),
    Schema(schema::Args),
    Test(test::Args),
    NewPlugin(new_plugin::Args),
    Completions(completions::Args),
}

impl Command {
    fn run(self) -> Result<String> {
        match self {
            Command::Opt(args) => args.run(),
            Command::Check(args) => args.run(),
            Command::Transform(args) => args.run(),
            Command::Run(args) => args.run(),
            Command::Bench(args) => args.run(),
            Command::Devices(args) => args.run(),
            Command::Compile(args) => args.run(),
            Command::Inspect(args) => args.run(),
            Command::View(args) => args.run(),
            Command::Convert(args) => args.run(),
            Command::Diff(args) => args.run(),
            Command::Ckpt(args) => args.run(),
            Command::Data(args) => args.run(),
            Command::Target(args) => args.run(),
            Command::Passes(args) => args.run(),
            Command::Explain(args) => args.run(),
            Command::Schema(args) => args.run(),
            Command::Test(args) => args.run(),
            Command::NewPlugin(args) => args.run(),
            Command::Completions(args) => Ok(args.run()),
        }
    }
}

/// The whole `regraft` command, with every pass that is linked into the program.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     regraft::main()
/// }
/// ```
pub fn main() -> ExitCode {
    command(std::env::args_os()).into()
}

/// [`main`] with these arguments, the program's name first. It gives the exit status.
pub fn command(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = Vec::from_iter(arguments);
    let outcome = match arguments.get(1).is_some_and(|argument| argument == plugin::SERVE) {
        true => plugin::serve(),
        false => {
            let matches = Cli::command().get_matches_from(arguments);
            let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
            clobber::require_distinct(&matches).and_then(|()| cli.run())
        }
    };
    match outcome {
        Ok(()) => 0,
        Err(error) => {
            // With standard error gone, the status is all that is left to say it.
            _ = writeln!(io::stderr(), "{error}");
            1
        }
    }
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Diagnostic::new(code::CANNOT_PRINT, format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
