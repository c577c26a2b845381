//! Replaces the types that a target lacks altogether.

use regraft_pass::prelude::*;

use super::casts::Casts;
use super::numbers::embeds;
use super::slice_ends::ClampSliceEnds;
use super::throughout::{Throughout, mentions};
use super::{LegalizeTypes, proof};
use crate::blockers::called_functions;
use crate::listing::listed;
use crate::{Target, rewrite_reachable};

/// Each type with those that may replace it, the better first.
const REPLACEMENTS: &[(DType, &[DType])] = {
    use DType::*;
    &[
        (U64, &[I64, U32, I32]),
        (I64, &[I32]),
        (U32, &[I64, I32]),
        (I32, &[I64]),
        (U16, &[I32, I64]),
        (I16, &[I32, I64]),
        (U8, &[I32, I64, I16]),
        (I8, &[I32, I64, I16]),
        (Bool, &[I32, U8]),
        (C128, &[C64]),
        (C64, &[C128]),
        (F64, &[F32]),
        (F32, &[F64]),
        (F16, &[F32, F64]),
        (BF16, &[F32, F64]),
    ]
};

pub(super) fn replace_missing_types(
    cx: &mut Context<'_>,
    target: Target,
    options: &LegalizeTypes,
) -> Result<()> {
    let has = |dtype: &DType| target.release().has_type(*dtype);
    for (from, replacements) in REPLACEMENTS.iter().filter(|(from, _)| !has(from)) {
        let called = called_functions(cx.module());
        let is_used = |(function, graph): (Option<&Name>, &Graph)| {
            function.is_none_or(|name| called.contains(name))
                && graph.nodes().any(|(_, node)| mentions(graph, node, *from))
        };
        if let Some(&to) =
            replacements.iter().find(|to| has(to)).filter(|_| cx.module().graphs().any(is_used))
        {
            // They would have to be proven too, and an importer that lacks the type could not read them.
            if cx.module().functions.len() > called.len() {
                cx.module_mut().functions.retain(|name, _| called.contains(name));
            }
            replace(cx, target, options, *from, to)?;
        }
    }
    Ok(())
}

fn replace(
    cx: &mut Context<'_>,
    target: Target,
    options: &LegalizeTypes,
    from: DType,
    to: DType,
) -> Result<()> {
    if (from, to) == (DType::I64, DType::I32) {
        rewrite_reachable(cx, &ClampSliceEnds)?;
    }
    cx.infer_types()?;
    let module = cx.module();
    let stays = |function: Option<&Name>, id| options.spares(super::graph_of(module, function), id);
    let plan = Throughout { from, to, interface: options.interface, stays: &stays }.plan(module);
    let doubts = proof::doubts(module, &plan, from, to).map_err(|error| {
        let keep = format!(
            "or add `keep = [\"{}\"]` to that pass to leave it as {from}",
            error.node().unwrap_or_default()
        );
        error.note(format!("{target} has no {from}")).help("change the value in the model").help(keep)
    })?;

    let (main, lacks) = (&module.main, format!("{target} has no {from}"));
    let ports = main.interface().inputs.iter().chain(&main.interface().outputs);
    let public: Vec<_> = ports
        .filter(|port| main.ty(port.value).dtype == from)
        .map(|port| format!("`{}`", port.key))
        .collect();
    let is_variable = |node: &Node| is_variable(node) && ops::attr(node, "dtype") == Some(&from.into());
    let variables: Vec<_> = main
        .nodes()
        .filter(|(_, node)| is_variable(node))
        .map(|(_, node)| format!("`{}`", node.name))
        .collect();
    let goes_ahead = doubts.is_empty() || options.lossy;
    if !variables.is_empty() {
        cx.notice(format!(
            "{lacks}, and variables keep their type: `freeze` makes constants of {}",
            listed(&variables)
        ));
    }
    if !public.is_empty() && !options.interface {
        cx.notice(format!("{lacks}: `legalize-types(interface)` makes {to} of {}", listed(&public)));
    } else if !public.is_empty() && goes_ahead {
        cx.notice(format!("{lacks}, so callers now exchange {to} at {}", listed(&public)));
    }
    if !goes_ahead {
        let nodes = listed(&doubts);
        cx.notice(format!(
            "{lacks}, and {to} may change the values of {nodes}: `legalize-types(lossy)` accepts that"
        ));
        return Ok(());
    }
    if !doubts.is_empty() {
        refuse_overflow(module, &plan, to)
            .map_err(|error| error.note(lacks.clone()).help("change the value in the model"))?;
        cx.notice(format!("{lacks}, and {to} may change the values of {}", listed(&doubts)));
    }
    let narrows_inputs = options.interface && !public.is_empty() && !embeds(from, to);
    let accuracy = if doubts.is_empty() && !narrows_inputs { Accuracy::Exact } else { Accuracy::Lossy };
    plan.apply(cx, Casts(None), accuracy)
}

/// Refuses a constant that would become infinite.
fn refuse_overflow(module: &Module, plan: &super::plan::Plan, to: DType) -> Result<()> {
    for (function, graph) in module.graphs() {
        let part = &plan.graphs[&function.cloned()];
        for (id, node) in
            graph.nodes().filter(|(id, node)| node.literal().is_some() && part.nodes.contains_key(id))
        {
            if let Some(error) =
                super::misfit::refusal(graph, id.result(0), to, || format!("`{}`", node.name))
            {
                return Err(function.cloned().into_iter().fold(error, Diagnostic::in_function));
            }
        }
    }
    Ok(())
}
