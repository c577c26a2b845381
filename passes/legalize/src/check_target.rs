use std::collections::{BTreeMap, BTreeSet};

use regraft_pass::prelude::*;

use crate::blockers::{Judge, called_functions};
use crate::limits::limits;
use crate::listing::listed;
use crate::rules;
use crate::types::other_index_types;
use crate::{Blocker, Cause, Device, Target, chosen_target, oldest_target};

/// Refuses a model that does not run on the target, with every reason at once.
///
/// It looks for ops, attributes, types and kernels that the release lacks, and for the uses that have
/// a kernel and were seen to fail on the real release. It changes nothing.
#[derive(Default, Deserialize, Describe)]
#[serde(default, rename_all = "kebab-case")]
struct CheckTarget {
    /// The release to check against, such as `tf-1.3`, in place of the pipeline's.
    target: Option<Target>,
}

inventory::submit! { PassInfo::module::<CheckTarget>("check-target") }

impl Pass for CheckTarget {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        cx.infer_types()?;
        let judge = Judge::new(cx.module(), chosen_target(self.target, cx)?);
        refuse_blockers(cx, judge)?;
        let mut doubts = BTreeMap::<String, Vec<String>>::new();
        for (_, graph) in cx.module().graphs() {
            let found = graph.nodes().filter_map(|(id, node)| Some((judge.doubt(graph, id)?, node)));
            for (cause, node) in found.filter(|(cause, _)| is_news(cause)) {
                doubts.entry(cause.to_string()).or_default().push(format!("`{}`", node.name));
            }
        }
        for (cause, nodes) in doubts {
            let (target, nodes) = (judge.target, listed(&nodes));
            cx.notice(format!("on {target} {cause}, and the shapes do not show whether that hits {nodes}"));
        }
        let ops = left_to_the_cpu(cx.module(), judge.target);
        if !ops.is_empty() {
            let (target, ops) = (judge.target, listed(&ops));
            cx.notice(format!("on {target} these run on the CPU, which needs soft placement: {ops}"));
        }
        Ok(())
    }
}

/// What today's kernels refuse too is no news to the model's author.
fn is_news(cause: &Cause) -> bool {
    !matches!(cause, Cause::Fails(op, limit) if limits(Target::current(), op).any(|one| one == *limit))
}

/// The ops of the nodes that a target for the GPU cannot place there.
fn left_to_the_cpu(module: &Module, target: Target) -> Vec<String> {
    if target.device() == Device::Cpu {
        return Vec::new();
    }
    let called = called_functions(module);
    let graphs = module.graphs().filter(|(name, _)| name.is_none_or(|name| called.contains(name)));
    let nodes = graphs.flat_map(|(_, graph)| graph.nodes()).map(|(_, node)| node);
    let is_left = |node: &&Node| {
        let is_op = node.op != Node::ARGUMENT && target.release().signature(&node.op).is_some();
        is_op && target.for_node(node) == target && !target.runs_on_gpu(&node.op, &node.attrs)
    };
    let ops: BTreeSet<_> = nodes.filter(is_left).map(|node| &node.op).collect();
    ops.into_iter().map(|op| format!("`{op}`")).collect()
}

pub(crate) fn refuse_blockers(cx: &mut Context<'_>, judge: Judge) -> Result<()> {
    let (target, blockers) = (judge.target, judge.blockers(cx.module()).collect::<Vec<_>>());
    let Some(first) = blockers.first() else { return Ok(()) };
    let mut error = Diagnostic::new(202, format!("the model does not run on {target}"));
    error = first.function.iter().cloned().fold(error, Diagnostic::in_function);
    error = first.node.iter().map(|(_, name)| name.clone()).fold(error, Diagnostic::at_node);

    let mut groups: Vec<(String, Vec<String>)> = Vec::new();
    let mut group_of = FxHashMap::default();
    for blocker in &blockers {
        let remark = remark(cx, target, blocker)?.map(|remark| format!(" ({remark})")).unwrap_or_default();
        let group = *group_of.entry(format!("{}{remark}", blocker.cause)).or_insert_with_key(|text| {
            groups.push((text.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[group].1.extend(blocker.node.iter().map(|(_, name)| match &blocker.function {
            Some(function) => format!("`{name}` in `{function}`"),
            None => format!("`{name}`"),
        }));
    }
    for (text, nodes) in groups {
        error = error.note(if nodes.is_empty() { text } else { format!("{}: {text}", listed(&nodes)) });
    }
    Err(next_steps(cx.module(), target, &blockers).into_iter().fold(error, Diagnostic::help))
}

/// Why no pass removed a blocker, or which one would.
fn remark(cx: &mut Context<'_>, target: Target, blocker: &Blocker) -> Result<Option<String>> {
    let Some((id, _)) = blocker.node else { return Ok(None) };
    let (mut remark, judge) = (None, Judge::new(cx.module(), target));
    cx.edit(blocker.function.as_ref(), |editor| {
        editor.rewrite(id, |patch| {
            let causes = std::slice::from_ref(&blocker.cause);
            remark = match rules::step(patch, judge, causes) {
                Some(Err(Declined::Skipped(reason))) => Some(reason.into_owned()),
                Some(_) => Some("`legalize-ops` rewrites it".into()),
                None if matches!(blocker.cause, Cause::UnknownType(_)) => None,
                None => {
                    other_index_types(target, patch.root_node()).map(|_| "it needs other index types".into())
                }
            };
            skip("it does not run on the target")
        })
    })?;
    Ok(remark)
}

fn next_steps(module: &Module, target: Target, blockers: &[Blocker]) -> Vec<String> {
    let mut steps = Vec::new();
    let needed = module.main.needed_by(module.main.interface().nodes());
    let is_idle = |blocker: &Blocker| {
        blocker.function.is_none() && blocker.node.as_ref().is_some_and(|(id, _)| !needed[id.index()])
    };
    if blockers.iter().any(is_idle) {
        steps.push("no output needs some of these nodes: `--passes dce` removes those".into());
    }
    if blockers.iter().any(|blocker| matches!(blocker.cause, Cause::CustomOp(_))) {
        steps.push(
            "if the runtime loads those ops from a library, record it with `regraft target capture`, \
             or list them as `custom-ops` in a target file"
                .into(),
        );
    }
    let is_number = |cause: &Cause| matches!(cause, Cause::UnknownType(dtype) if !dtype.is_handle());
    if blockers.iter().any(|blocker| is_number(&blocker.cause)) {
        steps.push(
            "`regraft check` tells whether `legalize-types(lossy, interface)` replaces the type".into(),
        );
    }
    if blockers.iter().any(|blocker| matches!(blocker.cause, Cause::NoGpuKernel(..))) {
        steps.push("soft placement may run those nodes on the CPU: `--device cpu` tells".into());
    }
    match oldest_target(module).filter(|&oldest| oldest != target && target.is_recorded()) {
        Some(oldest) => steps.push(format!(
            "the model runs on {oldest}; for {target}, leave these nodes out with `--inputs` and `--outputs`"
        )),
        None if steps.is_empty() => {
            steps.push("leave these nodes out with `--inputs` and `--outputs`, or change the model".into())
        }
        None => {}
    }
    steps
}
