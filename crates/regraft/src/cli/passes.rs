use regraft_ir::Result;
use regraft_pass::Registry;

use super::show;

pub(super) fn run(registry: &Registry) -> Result<String> {
    let passes = show::table(registry.passes().map(|(name, manual)| [name.into(), manual.summary()]));
    let pipelines = show::table(registry.pipelines().map(|(name, text)| [name.into(), first_sentence(text)]));
    Ok(format!("passes:\n{passes}\npipelines:\n{pipelines}\n`regraft explain NAME` tells more of each.\n"))
}

/// A pipeline's file opens with a comment that says what it does.
fn first_sentence(pipeline: &str) -> String {
    let comment: Vec<_> = pipeline.lines().map_while(|line| line.strip_prefix('#')).map(str::trim).collect();
    comment.join(" ").split_inclusive(". ").next().unwrap_or_default().into()
}
