//! Finds the uses of ops that a release's tables allow, and a real run rejects or gets wrong.
//!
//! Every recorded test and probe is run as it is. A failure is put down to a *suspect*: a few conditions on the
//! node. An error becomes a limit only if no use that fits its suspect works.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result, ensure};
use regraft::ir::{Interface, Node, Rewriter};
use regraft::prelude::{Attr, Graph, NodeId, ops};
use regraft_legalize::{Cause, Suspect, Target, blockers};

use crate::probes::probes;
use crate::tensorflow::{Outcome, TensorFlow};
use crate::trial::{Fault, Known, Selection, Trial, repository};

const RECORD: &str = "passes/legalize/limits.txt";
const LAST_RESORT: &str = "some-values&~";
const HEADER: &str =
    "# Recorded on the real releases by `cargo judge limits`. docs/contributing.md describes the format.\n";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The releases to run; all by default. Nothing is recorded unless all are run, on all tests.
    #[arg(long, value_delimiter = ',')]
    targets: Vec<Target>,
    #[command(flatten)]
    selection: Selection,
}

/// An op, its conditions and how it fails.
type Found = (String, String, &'static str);

pub(crate) fn run(args: &Args) -> Result<()> {
    let suspects = fs::read_to_string(repository().join("crates/judge/suspects.txt"))?;
    let trials = trials(&args.selection)?;
    let releases = if args.targets.is_empty() { Target::all() } else { args.targets.clone() };
    let found = crate::for_each(&releases, |release| limits_of(release, &trials, &suspects))?;
    let record = record(&releases, &found);
    if args.targets.is_empty() && args.selection.is_whole() {
        fs::write(repository().join(RECORD), record).context(RECORD)
    } else {
        print!("{record}");
        Ok(())
    }
}

/// Each trial, with its graph as it would be if the inputs were constants.
fn trials(selection: &Selection) -> Result<Vec<(Trial, Graph)>> {
    let (mut cases, mut today) = (selection.cases(), TensorFlow::today()?);
    // Whether these are flushed is a mode of the process, and no trait of an op.
    cases.retain(|case| case.family != "subnormal");
    let mut trials = Vec::new();
    for case in &cases {
        let trial = Trial::of(case, Known::Sizes).context("sizes are known")?;
        trials.extend(if trial.loads(&mut today)? {
            Some(trial)
        } else {
            Trial::of(case, Known::AsRecorded)
        });
    }
    trials.extend(selection.graphs_with_state()?);
    for mut probe in probes(&cases)?.into_iter().chain(crate::retired::trials()?) {
        if probe.module.main.nodes().any(|(_, node)| selection.takes("probes", &node.op)) {
            if probe.expected.is_empty()
                && let Outcome::Gives(results) = today.run(&probe.module, &probe.inputs, 1)?
            {
                probe.expected = results;
            }
            trials.push(probe);
        }
    }
    trials.into_iter().map(|trial| with_values(&trial).map(|graph| (trial, graph))).collect()
}

fn with_values(trial: &Trial) -> Result<Graph> {
    let mut module = trial.module.clone();
    let interface = module.main.interface().clone();
    module.main.set_interface(Interface { inputs: Vec::new(), ..interface.clone() });
    let mut rewriter = Rewriter::new(&mut module.main, &ops::TensorFlow);
    for (port, input) in interface.inputs.iter().zip(&trial.inputs) {
        let mut patch = rewriter.patch(port.value.node);
        patch.replace_with_node(Node::constant(input.clone()));
        let edit = patch.into_edit();
        rewriter.apply(edit)?;
    }
    drop(rewriter);
    ops::infer_types(&mut module)?;
    Ok(module.main)
}

/// One node of one trial, and how that trial went.
struct Run<'a> {
    trial: usize,
    graph: &'a Graph,
    id: NodeId,
    fault: Option<Fault>,
}

fn limits_of(release: Target, trials: &[(Trial, Graph)], suspects: &str) -> Result<Vec<Found>> {
    let (mut tensorflow, mut today, mut found) =
        (TensorFlow::new(release)?, TensorFlow::today()?, Vec::new());
    let mut unknown_to_python = BTreeSet::new();
    if let Some(known) = tensorflow.python_ops()? {
        unknown_to_python.extend(release.release().ops().filter(|op| !known.iter().any(|name| name == op)));
        found.extend(unknown_to_python.iter().map(|&op| (op.to_owned(), "*".to_owned(), "unimported")));
    }
    let (mut by_op, mut unexplained) = (BTreeMap::<&str, Vec<Run<'_>>>::new(), BTreeMap::new());
    for (at, (trial, graph)) in trials.iter().enumerate() {
        let is_in_tables =
            blockers(&trial.module, release).iter().all(|one| matches!(one.cause, Cause::Fails(..)));
        if !is_in_tables || graph.nodes().any(|(_, node)| unknown_to_python.contains(node.op.as_str())) {
            continue;
        }
        let fault = trial.fault(&tensorflow.run(&trial.module, &trial.inputs, 1)?);
        if fault.is_some() && !trial.is_probe() && !trial.loads(&mut today)? {
            continue;
        }
        unexplained.extend(fault.clone().map(|fault| (at, fault)));
        let nodes: Vec<_> = graph
            .nodes()
            .filter(|(_, node)| !node.operands.is_empty() && !node.name.starts_with("out"))
            .collect();
        // An error names its node, and says nothing of the others.
        let is_named =
            |node| matches!(&fault, Some(Fault::Rejects(why) | Fault::Differs(why)) if names(why, node));
        let culprit = nodes.iter().find(|(_, node)| is_named(node));
        if fault.is_some() && culprit.is_none() && nodes.len() > 1 {
            continue;
        }
        for &(id, node) in culprit.map_or(&nodes[..], std::slice::from_ref) {
            by_op.entry(&node.op).or_default().push(Run { trial: at, graph, id, fault: fault.clone() });
        }
    }
    for (op, runs) in &by_op {
        if runs.iter().all(|run| run.fault.is_none()) {
            continue;
        }
        for conditions in candidates(op, runs, suspects) {
            let suspect = Suspect::parse(conditions.trim_end_matches("&~").to_owned().leak())
                .with_context(|| format!("malformed: {conditions}"))?;
            let fitting: Vec<_> = runs.iter().filter(|run| suspect.fits(run.graph, run.id)).collect();
            let is_open = |run: &&&Run<'_>| unexplained.contains_key(&run.trial);
            let faults: Vec<_> =
                fitting.iter().filter(is_open).filter_map(|run| run.fault.as_ref()).collect();
            let Some(failure) = failure(&conditions, &faults, fitting.iter().any(|run| run.fault.is_none()))
            else {
                continue;
            };
            if conditions == LAST_RESORT {
                let (at, fault) = fitting
                    .iter()
                    .find_map(|run| unexplained.get_key_value(&run.trial))
                    .context("one failed")?;
                println!("Vague on {release}, knowing sizes: {}: {fault}", trials[*at].0.name);
            }
            unexplained.retain(|trial, _| fitting.iter().all(|run| run.trial != *trial));
            found.push((op.to_string(), conditions, failure));
        }
    }
    for (at, fault) in unexplained {
        println!("Unexplained on {release}, knowing sizes: {}: {fault}", trials[at].0.name);
    }
    ensure!(!by_op.is_empty(), "nothing that is selected can be run on {release}");
    Ok(found)
}

fn names(error: &str, node: &Node) -> bool {
    let name = &node.name;
    [
        format!("Node: {name} "),
        format!("node {name} "),
        format!("node {name}}}"),
        format!("'{name}'"),
        format!("Op<name={};", node.op),
        format!("standard op: {}", node.op),
    ]
    .iter()
    .any(|words| error.contains(words))
}

/// How a suspect fails, if it is to blame. Wrong results need not show in every run.
fn failure(conditions: &str, faults: &[&Fault], some_work: bool) -> Option<&'static str> {
    if faults.iter().any(|fault| matches!(fault, Fault::Differs(_))) {
        conditions.contains('~').then_some("miscomputes")
    } else if faults.is_empty() || some_work && !conditions.contains('~') {
        None
    } else if faults.iter().any(|fault| matches!(fault, Fault::Aborts)) {
        Some("aborts")
    } else {
        Some("rejects")
    }
}

/// The conditions that are suspected of an op, with each wildcard filled in every way.
fn candidates(op: &str, runs: &[Run<'_>], suspects: &str) -> Vec<String> {
    let rows =
        suspects.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(" | "));
    let rows = rows.filter(|(ops, _)| *ops == "*" || ops.split(' ').any(|one| one == op));
    let mut candidates = Vec::new();
    for pattern in rows.flat_map(|(_, patterns)| patterns.split(' ')) {
        let mut partial = vec![String::new()];
        for term in pattern.split('&') {
            let terms = filled(term, op, runs);
            partial = partial
                .iter()
                .flat_map(|start| terms.iter().map(move |term| format!("{start}&{term}")))
                .collect();
        }
        candidates.extend(partial.into_iter().map(|conditions| conditions[1..].to_owned()));
    }
    candidates
}

fn filled(term: &str, op: &str, runs: &[Run<'_>]) -> Vec<String> {
    let Some(signature) = ops::signature(op) else { return Vec::new() };
    if let Some(start) = term.strip_suffix(">N") {
        (0..9).flat_map(|most| filled(&format!("{start}>{most}"), op, runs)).collect()
    } else if term.contains("(*)") {
        let names = signature.operands.iter().chain(&signature.results).map(|arg| arg.name);
        names.map(|name| term.replace('*', name)).collect()
    } else if let Some(name) = term.strip_suffix("=*") {
        let is_meant = |def: &&ops::signature::AttrDef| match name {
            "TYPE" => def.kind == ops::signature::AttrKind::Type,
            _ => def.name == name,
        };
        // Every node has types, so they are blamed only if the error speaks of them.
        let may_blame = |fault: &Fault| match fault {
            Fault::Rejects(why) if name == "TYPE" => {
                let words = why.split("[[").next().unwrap_or_default().to_lowercase();
                ["type", "support", "implement", "unhandled"].iter().any(|word| words.contains(word))
            }
            _ => true,
        };
        let failed = || runs.iter().filter(|run| run.fault.as_ref().is_some_and(may_blame));
        let terms = signature.attrs.iter().filter(is_meant).flat_map(|def| {
            failed().filter_map(|run| {
                Some(format!("{}={}", def.name, spelt(ops::attr(&run.graph[run.id], def.name)?)?))
            })
        });
        terms.collect::<BTreeSet<_>>().into_iter().collect()
    } else {
        vec![term.into()]
    }
}

fn spelt(value: &Attr) -> Option<String> {
    match value {
        Attr::Type(dtype) => Some(dtype.to_string()),
        Attr::Bool(flag) => Some(flag.to_string()),
        Attr::Int(number) => Some(number.to_string()),
        Attr::String(text) => Some(format!("\"{}\"", text.escape_ascii())),
        _ => None,
    }
}

/// One line for each limit, with the runs of releases that have it. Values of a last attribute share a line.
fn record(releases: &[Target], found: &[Vec<Found>]) -> String {
    let mut where_found = BTreeMap::<&Found, Vec<usize>>::new();
    for (at, limits) in found.iter().enumerate() {
        limits.iter().for_each(|limit| where_found.entry(limit).or_default().push(at));
    }
    let mut lines = BTreeMap::<_, Vec<&str>>::new();
    for ((op, conditions, failure), places) in where_found {
        let name = |at: &usize| releases[*at].to_string().replace("tf-", "");
        let runs = places.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{}-{}", name(first), name(last)),
            _ => name(&run[0]),
        });
        let conditions = conditions.trim_end_matches("&~");
        let value = conditions
            .rfind('=')
            .filter(|&at| !conditions[at..].contains('&'))
            .map_or(conditions.len(), |at| at + 1);
        let key = (op, &conditions[..value], failure, runs.collect::<Vec<_>>().join(","));
        lines.entry(key).or_default().push(&conditions[value..]);
    }
    let lines = lines.iter().map(|((op, start, failure, runs), values)| {
        format!("{op} {start}{} {failure} {runs}\n", values.join(","))
    });
    std::iter::once(HEADER.to_owned()).chain(lines).collect()
}
