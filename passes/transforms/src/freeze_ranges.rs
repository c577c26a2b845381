use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use regraft_pass::prelude::*;

use crate::code;
use crate::insert_prints::SUFFIX;

/// Replaces each `RequantizationRange` with the constant range that a log of real runs shows.
///
/// The log is TensorFlow's standard error, from a copy of the model that went through
/// `insert-prints(ops=[RequantizationRange], show-name, message="__requant_min_max:")`. Values beyond the range are
/// then clipped, so this is lossy.
#[derive(Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct FreezeRanges {
    /// The log's file. Without it nothing changes.
    log: Option<PathBuf>,
    /// What percentage of the lowest minima to leave out. The default is 5.
    min_percentile: f64,
    /// What percentage of the highest maxima to leave out. The default is 5.
    max_percentile: f64,
}

impl Default for FreezeRanges {
    fn default() -> Self {
        FreezeRanges { log: None, min_percentile: 5.0, max_percentile: 5.0 }
    }
}

inventory::submit! { PassInfo::module::<FreezeRanges>("freeze-ranges") }

const MARK: &str = ";__requant_min_max:";

impl Pass for FreezeRanges {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let Some(path) = &self.log else {
            cx.notice("nothing changes without the option `log`");
            return Ok(());
        };
        for (name, [minima, maxima]) in read(path)? {
            let id = cx.module().main.resolve_node(&name).map_err(|error| error.note("the log names it"))?;
            let range =
                [percentile(minima, self.min_percentile), percentile(maxima, 100.0 - self.max_percentile)];
            cx.edit(None, |editor| editor.rewrite(id, |patch| freeze(range, patch)))?;
        }
        Ok(())
    }
}

fn freeze([least, most]: [f32; 2], patch: &mut Patch<'_>) -> Outcome {
    let node = patch.root_node();
    if node.op != "RequantizationRange" {
        let message = format!("the log has a range for `{}`, which is a `{}`", node.name, node.op);
        return Err(Diagnostic::new(code::BAD_LOG, message).help("log only `RequantizationRange`").into());
    }
    (!patch.graph().is_pinned(patch.root())).or_skip("it is an input or an output")?;
    let ends = [("min", least), ("max", most)].map(|(end, value)| {
        patch
            .add(Node::constant(Tensor::scalar(value)).named(format!("{}/frozen_{end}", node.name)))
            .result(0)
    });
    patch.declare(Accuracy::Lossy);
    patch.replace(ends);
    Ok(())
}

/// The minima and the maxima of each node.
fn read(path: &Path) -> Result<BTreeMap<String, [Vec<f32>; 2]>> {
    let refusal = |message: String| Diagnostic::new(code::BAD_LOG, message).in_file(path);
    let bytes = std::fs::read(path).map_err(|cause| refusal(format!("cannot read the log: {cause}")))?;
    let mut ranges = BTreeMap::<_, [Vec<f32>; 2]>::new();
    for (name, least, most) in String::from_utf8_lossy(&bytes).lines().filter_map(record) {
        let [minima, maxima] = ranges.entry(name.to_owned()).or_default();
        minima.push(least);
        maxima.push(most);
    }
    if ranges.is_empty() {
        return Err(refusal("the log holds no range".into())
            .help("`regraft explain freeze-ranges` tells how to make one"));
    }
    Ok(ranges)
}

/// Reads `... ;node__print__;__requant_min_max:[-1.5][2]`.
fn record(line: &str) -> Option<(&str, f32, f32)> {
    let (before, after) = line.split_once(MARK)?;
    let name = before.strip_suffix(SUFFIX)?.rsplit(';').next()?;
    let (least, rest) = after.strip_prefix('[')?.split_once("][")?;
    let number = |text: &str| text.parse().ok().filter(|number: &f32| number.is_finite());
    Some((name, number(least)?, number(rest.split_once(']')?.0)?))
}

fn percentile(mut values: Vec<f32>, percent: f64) -> f32 {
    values.sort_by(f32::total_cmp);
    values[((values.len() as f64 * percent / 100.0).round() as usize).min(values.len() - 1)]
}
