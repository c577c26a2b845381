//! The module's text form around passes.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use regraft_ir::{Diagnostic, Module, Result, did_you_mean, text};
use regraft_ops::TensorFlow;
use regraft_pass::{Observer, Stats, Step};

use super::{show, terminal};
use crate::code;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Seeing what happened")]
pub(super) struct Dumps {
    /// Show the model before each pass, or before those named.
    #[arg(long, value_name = "A,B", num_args = 0.., require_equals = true, value_delimiter = ',', group = "dumps")]
    dump_before: Option<Vec<String>>,
    /// Show the model after each pass, or after those named, as in --dump-after=cse.
    #[arg(long, value_name = "A,B", num_args = 0.., require_equals = true, value_delimiter = ',', group = "dumps")]
    dump_after: Option<Vec<String>>,
    /// Like --dump-after, but only where the pass changed something.
    #[arg(long, value_name = "A,B", num_args = 0.., require_equals = true, value_delimiter = ',', group = "dumps")]
    dump_changed: Option<Vec<String>>,
    /// Write the dumps there as numbered .rg files, weights and all [default: standard error, without weights].
    #[arg(long, value_name = "DIR", requires = "dumps")]
    dump_dir: Option<PathBuf>,
    #[arg(skip)]
    steps: usize,
    #[arg(skip)]
    seen: BTreeSet<String>,
}

impl Dumps {
    /// Says which of the names that the user gave matched no pass.
    pub(super) fn finish(&self) {
        let named = [&self.dump_before, &self.dump_after, &self.dump_changed].into_iter().flatten().flatten();
        for name in named.filter(|name| !self.seen.contains(*name)) {
            let help = did_you_mean(name, self.seen.iter().map(String::as_str));
            tracing::warn!(
                "no pass named `{name}` ran{}",
                help.map(|help| format!("; {help}")).unwrap_or_default()
            );
        }
    }

    fn dump(&self, when: &str, step: &Step, module: &Module) -> Result<()> {
        let (text, number) = (text::print(module, &TensorFlow), self.steps);
        let Some(folder) = &self.dump_dir else {
            terminal::write_raw(&format!("// {when} step {number}, {step}\n{}\n", elided(&text)));
            return Ok(());
        };
        fs::create_dir_all(folder).map_err(|cause| {
            Diagnostic::new(code::CANNOT_RECORD, format!("cannot make the folder for the dumps: {cause}"))
                .in_file(folder)
        })?;
        let name = step.name().replace(|letter: char| !letter.is_alphanumeric(), "-");
        let path = folder.join(format!("{number:03}-{when}-{name}.rg"));
        regraft_formats::write_atomically(path, |out| out.write_all(text.as_bytes()))
    }
}

fn selects(names: &Option<Vec<String>>, step: &Step) -> bool {
    names.as_ref().is_some_and(|names| names.is_empty() || names.iter().any(|name| name == step.name()))
}

impl Observer for Dumps {
    fn before_pass(&mut self, step: &Step, module: &Module) -> Result<()> {
        self.steps += 1;
        self.seen.insert(step.name().into());
        if selects(&self.dump_before, step) { self.dump("before", step, module) } else { Ok(()) }
    }

    fn after_pass(&mut self, step: &Step, module: &Module, stats: &Stats) -> Result<()> {
        let is_wanted =
            selects(&self.dump_after, step) || stats.changes > 0 && selects(&self.dump_changed, step);
        if is_wanted { self.dump("after", step, module) } else { Ok(()) }
    }
}

/// The text with the size of each large tensor in place of its bytes.
pub(super) fn elided(text: &str) -> String {
    const OPENING: &str = "= base64\"";
    let mut pieces = text.split(OPENING);
    let mut out = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (encoded, rest) = piece.split_once('"').unwrap_or((piece, ""));
        let size = encoded.trim_end_matches('=').len() as u64 * 3 / 4;
        out += &format!("= <{}>{rest}", show::bytes(size));
    }
    out
}
