//! Holds a fixture to everything but its snapshot.

use std::path::{MAIN_SEPARATOR, Path};

use regraft_ir::{Diagnostic, Graph, Module, Name, text};
use regraft_ops::TensorFlow;
use regraft_pass::{Pipeline, Registry, Skips, Summary, Verifier};

use crate::fixture::Fixture;
use crate::{Verdict, abridge, diff, values};

/// The codes for a plugin that crashes, hangs or talks nonsense, which no snapshot may approve.
const PLUGIN_FAULTS: std::ops::RangeInclusive<u16> = 770..=773;

/// What came of a fixture that is in order.
#[derive(Clone, Debug)]
pub struct Report {
    /// The notices, the skips and the result; or else the error.
    pub snapshot: String,
    /// Whether the pipeline refused the model.
    pub is_refusal: bool,
    /// How many changes the passes made.
    pub changes: usize,
    /// Each check that was not made, and why.
    pub omissions: Vec<String>,
}

/// Checks the fixture in a file.
pub fn check_file(path: &Path, registry: &Registry) -> Verdict<Report> {
    let unreadable = |error| format!("cannot read {}: {error}", path.display());
    let path = std::path::absolute(path).map_err(unreadable)?;
    let source = regraft_pass::read_text(&path).map_err(unreadable)?;
    let report = hold(&Fixture::parse(&source, &path, registry)?)?;
    // A snapshot must not depend on where its folder is.
    let folder = path.parent().filter(|folder| folder.parent().is_some());
    let prefix = folder.map(|folder| format!("{}{MAIN_SEPARATOR}", folder.display()));
    let snapshot = prefix.iter().fold(report.snapshot, |text, prefix| text.replace(prefix, ""));
    Ok(Report { snapshot, ..report })
}

/// Checks a fixture's text. The files that it names are looked for in the current folder.
pub fn check(fixture: &str, registry: &Registry) -> Verdict<Report> {
    hold(&Fixture::parse(fixture, Path::new("fixture.rg"), registry)?)
}

fn hold(fixture: &Fixture) -> Verdict<Report> {
    verify(&fixture.module).map_err(|error| format!("the fixture is not valid:\n{error}"))?;
    fixture.pipeline.check_scopes(&fixture.module).map_err(|error| error.to_string())?;
    let (mut summary, mut skips) = (Summary::default(), Skips::default());
    let outcome = run(&fixture.pipeline, &fixture.module, &mut summary, &mut skips)?;
    let passes = || summary.passes.iter().map(|(_, stats)| stats);
    let changes = passes().map(|stats| stats.changes).sum();
    let result = match outcome {
        Ok(result) => result,
        Err(refusal) if require_skips(fixture, &skips).is_ok() && fixture.kept.is_empty() => {
            let omissions = vec![format!("the model is refused: {}", refusal.message())];
            return Ok(Report { snapshot: refusal.to_string(), is_refusal: true, changes, omissions });
        }
        Err(refusal) => return Err(format!("the fixture expects a result, but is refused:\n{refusal}")),
    };
    let printed = print(&result)?;
    let shown = abridge::for_people(&printed);
    let failure = |problem: String| format!("{problem}\n\nthe result:\n{}", excerpt(&shown));

    require_skips(fixture, &skips).map_err(failure)?;
    fixture
        .kept
        .iter()
        .try_for_each(|(node, why)| require_kept(node, why, &fixture.module, &result))
        .map_err(failure)?;
    let reparsed = text::parse(&printed, &TensorFlow)
        .map_err(|error| failure(format!("it does not parse:\n{error}")))?;
    require_same(&printed, &reparsed, "parsing it back")?;
    let mut omissions = Vec::new();
    match &fixture.unchecked {
        Some(why) => omissions.push(format!("values are not compared: {why}")),
        None => {
            let accuracy = passes().map(|stats| stats.accuracy).max().unwrap_or_default();
            values::compare(fixture, &result, accuracy).map_err(failure)?;
        }
    }
    match &fixture.unstable {
        Some(why) => omissions.push(format!("it is not run again: {why}")),
        None => {
            let again = run(&fixture.pipeline, &result, &mut Summary::default(), &mut Skips::default())?;
            let again = again.map_err(|error| format!("a second run refuses the result:\n{error}"));
            again.and_then(|again| require_same(&printed, &again, "a second run")).map_err(|problem| {
                format!("{problem}\n`repeat` the passes until they are stable, or add `// unstable: WHY`")
            })?;
        }
    }

    let notices = summary.notices.iter().map(|notice| format!("// notice: {notice}\n"));
    let snapshot = notices.chain(skips.iter().map(|skip| format!("// {skip}\n"))).chain([shown]).collect();
    Ok(Report { snapshot, is_refusal: false, changes, omissions })
}

/// A refusal is an outcome like any other, whereas a broken graph or plugin is a failure.
fn run(
    pipeline: &Pipeline,
    module: &Module,
    summary: &mut Summary,
    skips: &mut Skips,
) -> Verdict<Result<Module, Diagnostic>> {
    let mut is_broken = false;
    let mut verifier = Verifier(|module: &Module| verify(module).inspect_err(|_| is_broken = true));
    match pipeline.run(module.clone(), &mut [summary, skips, &mut verifier]) {
        Err(error) if is_broken || PLUGIN_FAULTS.contains(&error.code()) => Err(error.to_string()),
        outcome => Ok(outcome),
    }
}

fn verify(module: &Module) -> Result<(), Diagnostic> {
    regraft_ir::verify(module, &TensorFlow).map_err(|mut faults| faults.swap_remove(0))
}

fn print(module: &Module) -> Verdict<String> {
    abridge::print(module).map_err(|error| error.to_string())
}

fn excerpt(text: &str) -> String {
    const LINES: usize = 80;
    let more = text.lines().count().checked_sub(LINES).map(|count| format!("... and {count} more lines\n"));
    text.split_inclusive('\n').take(LINES).chain(more.as_deref()).collect()
}

fn require_same(printed: &str, other: &Module, cause: &str) -> Verdict {
    let other = print(other)?;
    if other == printed {
        Ok(())
    } else {
        Err(format!("{cause} changes the result:\n{}", diff(printed, &other)))
    }
}

fn require_skips(fixture: &Fixture, skips: &Skips) -> Verdict {
    for (node, words) in &fixture.skipped {
        if !skips.iter().any(|skip| skip.node == *node && skip.reason.contains(words)) {
            let found: Vec<_> = skips.iter().map(|skip| skip.to_string()).collect();
            return Err(format!("`{node}` was not skipped for \"{words}\"; the skips: {found:#?}"));
        }
    }
    Ok(())
}

/// A node is kept if its op, its attributes, its device and the names of its inputs are.
fn require_kept(name: &Name, why: &str, original: &Module, result: &Module) -> Verdict {
    let described = |graph: &Graph| {
        let node = &graph[graph.find(name)?];
        let operands: Vec<_> = node.operands.iter().map(|&value| graph.value_name(value)).collect();
        let controls: Vec<_> = node.controls.iter().map(|&id| graph[id].name.clone()).collect();
        Some((node.op.clone(), node.attrs.clone(), node.device.clone(), operands, controls))
    };
    let find = |module: &Module| module.graphs().find_map(|(_, graph)| described(graph));
    match find(original) {
        None => Err(format!("`// kept:` names `{name}`, and there is no such node")),
        before if before == find(result) => Ok(()),
        _ => Err(format!("`{name}` was not kept as it is: {why}")),
    }
}
