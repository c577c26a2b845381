//! Scripts for TensorFlow's Graph Transform Tool, run as passes.

mod arguments;
mod script;
mod table;

use std::fs::File;
use std::path::{Path, PathBuf};

use clap::ArgAction;
use clap::builder::BoolishValueParser;
use regraft_formats::Form;
use regraft_ir::{Diagnostic, Graph, Module, Result};
use regraft_pass::{Observer, Pipeline, Registry, Summary};

use self::arguments::Arguments;
use self::script::Call;
use super::model::Model;
use super::opt;
use crate::load::require_sound;
use crate::{LoadOptions, LossMeter, VerifyOptions, code};

/// Run a script for TensorFlow's Graph Transform Tool, with that tool's flags.
///
/// Each transform stands for some of regraft's passes. With -v, the `regraft opt` line that does the same is shown.
#[derive(clap::Args)]
#[command(
    rename_all = "snake_case",
    after_help = "\
Example:
  regraft transform --in_graph=model.pb --out_graph=small.pb --inputs=image --outputs=softmax \\
    --transforms='strip_unused_nodes fold_constants(ignore_errors=true) fold_batch_norms quantize_weights'"
)]
pub(super) struct Args {
    /// The model: a GraphDef, or any other form that `opt` reads.
    #[arg(long, value_name = "MODEL")]
    in_graph: PathBuf,
    /// Where the resulting GraphDef goes. It is binary, whatever its name.
    #[arg(long, value_name = "OUT")]
    out_graph: PathBuf,
    /// The tensors that will be fed [default: the placeholders].
    #[arg(long, value_name = "A,B:0", value_delimiter = ',')]
    inputs: Vec<String>,
    /// The tensors that will be fetched [default: the plausible sinks].
    #[arg(long, value_name = "Y,Z:1", value_delimiter = ',')]
    outputs: Vec<String>,
    /// The transforms with their arguments, as in 'a b(key=value)'.
    #[arg(long, value_name = "SCRIPT")]
    transforms: String,
    /// Write the GraphDef as text.
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true")]
    output_as_text: bool,
    /// Values for some or all of the inputs, to measure what lossy transforms lose [default: made up].
    #[arg(long, value_name = "IN.npz")]
    feed: Option<PathBuf>,
}

impl Args {
    pub(super) fn run(self) -> Result<String> {
        let calls = script::parse(&self.transforms)?;
        let translations = calls.iter().map(|call| table::find(call, &self.transforms));
        let translations = translations.collect::<Result<Vec<_>>>()?;
        let (path, output) = (in_home(&self.in_graph), in_home(&self.out_graph));
        let unsettled = regraft_formats::read(&path, &LoadOptions::default().for_reading())?;
        let present = |names| present(names, &unsettled.main, &calls).map_err(|error| error.in_file(&path));
        let (inputs, outputs) = (present(&self.inputs)?, present(&self.outputs)?);
        drop(unsettled);

        let model = Model::named(path, inputs.clone(), outputs.clone());
        let mut module = model.load()?;
        model.announce_inputs(&module);
        model.announce_outputs(&module);
        let feeds = self.feed.map(|feed| model.read_feed(&feed, &module)).transpose()?.unwrap_or_default();

        let registry = Registry::linked()?;
        let mut steps = Vec::new();
        for (call, translate) in calls.iter().zip(translations) {
            let given = Arguments::of(call);
            let may_fail = given.flag("ignore_errors", false)?;
            let parsed = |passes: String| Ok((Pipeline::parse(&passes, &registry)?, passes));
            if let Some((pipeline, passes)) =
                excused(translate(&given, &module.main).and_then(parsed), call, may_fail)?
            {
                given.warn_of_unknown();
                steps.push((call, may_fail, pipeline, passes));
            }
        }
        let passes = Vec::from_iter(steps.iter().map(|(.., passes)| passes.as_str())).join(", ");
        let flags = [("--inputs", inputs.join(",")), ("--outputs", outputs.join(",")), ("--passes", passes)];
        tracing::info!("this does the same: {}", opt_line(&model.path, &output, &flags));

        let (nodes_before, mut summary, mut meter) =
            (opt::node_count(&module), Summary::default(), LossMeter::new(&module));
        for (call, may_fail, pipeline, _) in &steps {
            let before = may_fail.then(|| (module.clone(), summary.clone()));
            let result = pipeline.run(module, &mut [&mut summary as &mut dyn Observer, &mut meter]);
            module = match (excused(result, call, *may_fail)?, before) {
                (Some(result), _) => result,
                (None, before) => {
                    let earlier;
                    (earlier, summary) = before.unwrap_or_default();
                    earlier
                }
            };
        }
        // A transform may leave a node unfit for its op, for the next one to repair.
        require_sound(&module, |_| true)?;
        summary.notices.iter().for_each(|notice| tracing::warn!("{notice}"));
        let loss =
            meter.measure(|| model.load(), &module, &VerifyOptions { feeds, ..VerifyOptions::default() });
        save(&module, &output, self.output_as_text)?;
        Ok(opt::changes(summary, loss.as_ref()) + &opt::wrote(&output, nodes_before, &module))
    }
}

/// `None` for an error that `ignore_errors` lets pass.
fn excused<T>(result: Result<T>, call: &Call<'_>, may_fail: bool) -> Result<Option<T>> {
    match result {
        Err(error) if may_fail => {
            tracing::warn!("`{}` is left out, as `ignore_errors` allows: {}", call.name, error.message());
            Ok(None)
        }
        result => result.map(Some).map_err(|error| error.note(format!("in the transform `{}`", call.name))),
    }
}

/// The names as the input has them. The tool looks them up only where it prunes, so a script may give a name that
/// `rename_node` makes, or one that is of no node at all.
fn present(names: &[String], graph: &Graph, calls: &[Call<'_>]) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for name in names.iter().map(|name| name.trim()).filter(|name| !name.is_empty()) {
        let (mut node, port) = name.split_at(name.find(':').unwrap_or(name.len()));
        for given in calls.iter().rev().filter(|call| call.name == "rename_node").map(Arguments::of) {
            if graph.find(node).is_none() && given.all("new_node_name") == [node] {
                node = given.all("old_node_name").first().copied().unwrap_or(node);
            }
        }
        let interface = graph.interface();
        let is_key = interface.inputs.iter().chain(&interface.outputs).any(|port| port.key == name);
        match graph.resolve_node(node) {
            Err(error) if !is_key && calls.iter().any(table::prunes) => return Err(error),
            Err(error) if !is_key => tracing::warn!("{}, so that name is ignored", error.message()),
            _ => found.push(format!("{node}{port}")),
        }
    }
    Ok(found)
}

/// A shell leaves the `~` of `--in_graph=~/model.pb` as it is.
fn in_home(path: &Path) -> PathBuf {
    path.strip_prefix("~")
        .ok()
        .zip(std::env::home_dir())
        .map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

fn opt_line(model: &Path, output: &Path, flags: &[(&str, String)]) -> String {
    let quoted = |word: &str| match word.chars().all(|it| it.is_ascii_alphanumeric() || "_-./:,".contains(it))
    {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    let flags = flags.iter().filter(|(_, value)| !value.is_empty());
    let flags: String = flags.map(|(flag, value)| format!(" {flag} {}", quoted(value))).collect();
    format!(
        "regraft opt {} -o {}{flags}",
        quoted(&model.to_string_lossy()),
        quoted(&output.to_string_lossy())
    )
}

/// Here a flag picks the form, where elsewhere the file's name does.
fn save(module: &Module, output: &Path, as_text: bool) -> Result<()> {
    let extension = if as_text { "pbtxt" } else { "pb" };
    if output.extension().is_some_and(|own| own == extension)
        && Form::for_output(output).is_ok_and(Form::is_graph)
    {
        return crate::save(module, output);
    }
    let folder = tempfile::tempdir().map_err(|cause| {
        Diagnostic::new(code::CANNOT_STAGE, format!("cannot make a temporary folder: {cause}"))
    })?;
    let staged = folder.path().join("graph").with_extension(extension);
    crate::save(module, &staged)?;
    regraft_formats::write_atomically(output, |out| std::io::copy(&mut File::open(&staged)?, out).map(drop))
}
