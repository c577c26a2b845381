use std::collections::BTreeMap;
use std::sync::Arc;

use regraft_ir::{Module, Name, Node, SavedValues, text};
use regraft_ops::TensorFlow;
use regraft_pass::{Pipeline, Registry};
use regraft_tensor::Tensor;

/// A module, and what its comments ask for.
pub(super) struct Fixture {
    pub(super) module: Module,
    pub(super) pipeline: Pipeline,
    /// Nodes that a pass must decline, each with words from the reason.
    pub(super) skipped: Vec<(Name, String)>,
    pub(super) feeds: BTreeMap<Name, Tensor>,
    pub(super) is_unchecked: bool,
}

#[derive(Debug, Default)]
struct Checkpoint(BTreeMap<Name, Tensor>);

impl SavedValues for Checkpoint {
    fn value(&self, variable: &Node) -> regraft_ir::Result<Option<Tensor>> {
        Ok(self.0.get(&variable.name).cloned())
    }

    fn origin(&self) -> String {
        "fixture.ckpt".into()
    }
}

impl Fixture {
    pub(super) fn parse(source: &str, registry: &Registry) -> Result<Fixture, String> {
        let mut module = text::parse(source, &TensorFlow).map_err(|error| error.to_string())?;
        let (mut pipeline, mut target, mut is_unchecked) = (None, None, false);
        let (mut skipped, mut feeds, mut checkpoint) = (Vec::new(), BTreeMap::new(), Checkpoint::default());
        let mut lines = source.lines().map(str::trim);
        while let Some(line) = lines.next() {
            let Some((key, rest)) = line.strip_prefix("//").and_then(|comment| comment.split_once(':'))
            else {
                continue;
            };
            match (key.trim(), rest.trim()) {
                ("run", _) if pipeline.is_some() => return Err("there are two `// run:` lines".into()),
                ("run", passes) => {
                    pipeline = Some(Pipeline::parse(passes, registry).map_err(|error| error.to_string())?)
                }
                ("target", name) => target = Some(name),
                ("skipped", words) => skipped.push((next_node(lines.clone())?, words.into())),
                ("feed", binding) => feeds.extend([tensor(binding)?]),
                ("saved", binding) => checkpoint.0.extend([tensor(binding)?]),
                ("unchecked", _) => is_unchecked = true,
                _ => {}
            }
        }
        if !checkpoint.0.is_empty() {
            module.saved = Some(Arc::new(checkpoint));
        }
        let pipeline = pipeline.ok_or("the fixture has no `// run: PASSES` line")?;
        let pipeline = target.into_iter().fold(pipeline, Pipeline::with_target);
        Ok(Fixture { module, pipeline, skipped, feeds, is_unchecked })
    }
}

fn next_node<'a>(mut lines: impl Iterator<Item = &'a str>) -> Result<Name, String> {
    let definition =
        lines.find(|line| !line.starts_with("//")).and_then(|line| line.strip_prefix('%')?.split_once('='));
    let (name, _) = definition.ok_or("a `// skipped:` line must come just before a node")?;
    Ok(name.trim().trim_matches('"').into())
}

/// Reads `name = literal : type`.
fn tensor(binding: &str) -> Result<(Name, Tensor), String> {
    let parts = binding.split_once('=').and_then(|(name, rest)| Some((name, rest.rsplit_once(':')?)));
    let (name, (literal, ty)) =
        parts.ok_or_else(|| format!("expected `name = value : type`, found `{binding}`"))?;
    let source = format!("graph() {{\n%value = Const {{value = {literal}}} : {ty}\n}}");
    let module = text::parse(&source, &TensorFlow).map_err(|error| format!("in `{binding}`: {error}"))?;
    let tensor = module.main.nodes().find_map(|(_, node)| node.literal().cloned());
    Ok((name.trim().into(), tensor.ok_or_else(|| format!("`{binding}` gives no tensor"))?))
}
