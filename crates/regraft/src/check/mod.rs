//! What stops a model on a target, and what removes each obstacle. That is found by trying, on a copy.

mod provenance;
mod trial;

use regraft_ir::{Module, Name, Result};
use regraft_legalize::{Blocker, Target, blockers, oldest_target};
use regraft_pass::prelude::FxHashMap;
use regraft_pass::{Pipeline, Registry, Summary};

use self::provenance::Provenance;
use self::trial::{Trial, legalize};
use crate::interface::require_outputs;

/// A larger model is not legalized just to be described.
const MAX_NODES_TO_TRY: usize = 200_000;

/// How a model fares on a target.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Assessment {
    /// Every blocker, grouped by its cause and its fix. With none, the model runs as it is.
    pub findings: Vec<Finding>,
    /// The mildest remedy that removes them all, if there are any and one does.
    pub remedy: Option<Remedy>,
    /// What the passes had to say on the way.
    pub notices: Vec<String>,
}

/// Nodes that one cause stops.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What the target has against them.
    pub cause: String,
    /// Each node's function, unless it is in the main graph, and its name. Empty if the file is at fault.
    pub nodes: Vec<(Option<Name>, Name)>,
    /// The mildest remedy that was seen to remove the cause, or why none did.
    pub fix: Result<Remedy, String>,
}

/// What to ask of `opt`, besides the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Remedy {
    /// The pipeline that runs first: `default` or `inference`.
    pub pipeline: &'static str,
    /// What it gives up.
    pub concession: Concession,
}

/// What a [`Remedy`] gives up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Concession {
    /// Nothing but the way it rounds.
    None,
    /// Some values get a narrower type.
    Precision,
    /// Inputs and outputs may too, so their callers have to change.
    Interface,
}

impl Remedy {
    const MILDEST_FIRST: [Remedy; 6] = [
        Remedy { pipeline: "default", concession: Concession::None },
        Remedy { pipeline: "inference", concession: Concession::None },
        Remedy { pipeline: "default", concession: Concession::Precision },
        Remedy { pipeline: "inference", concession: Concession::Precision },
        Remedy { pipeline: "default", concession: Concession::Interface },
        Remedy { pipeline: "inference", concession: Concession::Interface },
    ];

    /// The passes that run between the pipeline and `--target`'s own.
    pub fn passes(self) -> Option<&'static str> {
        match self.concession {
            Concession::None => None,
            Concession::Precision => Some("legalize-ops,legalize-types(lossy)"),
            Concession::Interface => Some("legalize-ops,legalize-types(lossy,interface)"),
        }
    }

    /// The flags of `opt` that apply it, as a shell takes them.
    pub fn flags(self) -> String {
        match self.passes() {
            Some(passes) => format!("--pipeline {} --passes '{passes}'", self.pipeline),
            None if self == Remedy::MILDEST_FIRST[0] => String::new(),
            None => format!("--pipeline {}", self.pipeline),
        }
    }
}

/// Finds all that stops a module that [`load`](crate::load()) gave, and tries each [`Remedy`] on it.
pub fn check(mut module: Module, target: Target, registry: &Registry) -> Result<Assessment> {
    regraft_ops::infer_types(&mut module).map_err(|error| module.locate(error))?;
    let found = blockers(&module, target);
    if found.is_empty() {
        let mut summary = Summary::default();
        Pipeline::parse("check-target", registry)?
            .with_target(target.to_string())
            .run(module, &mut [&mut summary])?;
        return Ok(Assessment { notices: summary.notices, ..Assessment::default() });
    }
    require_outputs(&module)?;
    let provenance = Provenance::mark(&mut module, &found)?;

    let (mut assessment, mut prepared) = (Assessment::default(), FxHashMap::default());
    let (mut fixes, mut strays) = (vec![Err(String::new()); found.len()], Vec::new());
    let (main, release) = (&module.main, target.release());
    let mut ports = main.interface().inputs.iter().chain(&main.interface().outputs);
    let takes_interface = ports.all(|port| release.has_type(main.ty(port.value).dtype));
    let may_help = |remedy: &Remedy| remedy.concession != Concession::Interface || !takes_interface;
    for remedy in Remedy::MILDEST_FIRST.into_iter().filter(may_help) {
        let pipeline = Pipeline::load(remedy.pipeline, registry)?.with_target(target.to_string());
        let start = prepared.entry(remedy.pipeline).or_insert_with(|| pipeline.run(module.clone(), &mut []));
        let start = match start {
            Ok(start) => start.clone(),
            Err(error) if remedy == Remedy::MILDEST_FIRST[0] => return Err(error.clone()),
            Err(error) => {
                let message = provenance::unmarked(error.message());
                let notice = format!("`--pipeline {}` refuses the model: {message}", remedy.pipeline);
                assessment.notices.extend((remedy.concession == Concession::None).then_some(notice));
                continue;
            }
        };
        let trial = Trial::run(start, &legalization(remedy.passes(), target, registry)?, target, &provenance);
        for (index, fix) in fixes.iter_mut().enumerate().filter(|(_, fix)| fix.is_err()) {
            *fix = trial.unfixed.get(&index).cloned().map_or(Ok(remedy), Err);
        }
        strays = trial.strays;
        if trial.unfixed.is_empty() && strays.is_empty() {
            (assessment.remedy, assessment.notices) = (Some(remedy), trial.notices);
            break;
        }
    }
    let strays = strays.into_iter().map(|(blocker, reason)| (blocker, Err(reason)));
    assessment.findings = grouped(found.into_iter().zip(fixes).chain(strays));
    Ok(assessment)
}

fn legalization(passes: Option<&str>, target: Target, registry: &Registry) -> Result<Pipeline> {
    let first = passes.map(|passes| Pipeline::parse(passes, registry)).transpose()?;
    regraft_legalize::retarget(first.unwrap_or_default(), target, registry)
}

/// The worst come first, and otherwise those whose nodes do.
fn grouped(blockers: impl Iterator<Item = (Blocker, Result<Remedy, String>)>) -> Vec<Finding> {
    let (mut findings, mut positions) = (Vec::new(), FxHashMap::default());
    for (Blocker { function, node, cause }, fix) in blockers {
        let position = *positions.entry((cause.to_string(), fix)).or_insert_with_key(|(cause, fix)| {
            findings.push(Finding { cause: cause.clone(), nodes: Vec::new(), fix: fix.clone() });
            findings.len() - 1
        });
        findings[position].nodes.extend(node.map(|(_, name)| (function, name)));
    }
    let mildness = |remedy: &Remedy| Remedy::MILDEST_FIRST.iter().rev().position(|other| other == remedy);
    findings.sort_by_key(|finding| finding.fix.as_ref().ok().and_then(mildness));
    findings
}

/// The oldest recorded release that runs a module once it is pruned and legalized, given its custom ops.
/// `as_is` runs it unchanged. `None` if no release does, or the module is too large to try at a glance.
pub(crate) fn oldest_legalized(module: Module, as_is: Option<Target>, registry: &Registry) -> Option<Target> {
    let mut older: Vec<_> = Target::all().into_iter().take_while(|&target| Some(target) != as_is).collect();
    if older.is_empty() {
        return as_is;
    }
    require_outputs(&module).ok()?;
    let stated: usize = module.graphs().map(|(_, graph)| graph.len()).sum();
    let copied = regraft_ir::Expansions::new(&module, |_| true).of_graph(&module, &module.main).nodes;
    if stated.max(copied) > MAX_NODES_TO_TRY {
        return None;
    }
    let pruned = Pipeline::parse("dce", registry).ok()?.run(module, &mut []).ok()?;
    let runs_on = |&target: &Target| {
        let pipeline = legalization(None, target, registry);
        pipeline.is_ok_and(|pipeline| legalize(pruned.clone(), &pipeline, target).leaves_only_custom_ops())
    };
    // Most models reach the oldest of all. For the others, a release takes nearly all that older ones do.
    let oldest = older.remove(0);
    if runs_on(&oldest) {
        return Some(oldest);
    }
    let known = oldest_target(&pruned).or(as_is);
    older = older.into_iter().take_while(|&target| Some(target) != known).collect();
    older.get(older.partition_point(|target| !runs_on(target))).copied().or(known)
}
