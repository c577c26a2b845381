mod compose;

use regraft_pass::prelude::ops::datasets::{operands_named, stem};
use regraft_pass::prelude::*;

use self::compose::Stage;
use crate::files::graph_of;

/// Merges a `map` of a tf.data pipeline with the `map` before it, and a `filter` with the `filter` before it.
///
/// Each element then takes one call instead of two, and other passes see both functions as one. The result is
/// parallel if either map was. A second predicate still sees only the elements that the first has let through.
#[derive(Deserialize, Describe)]
struct FuseSteps;

inventory::submit! { PassInfo::module::<FuseSteps>("fuse-steps") }

const CAPTURES: &str = "other_arguments";

impl Pass for FuseSteps {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        // Functions come first, so that a fused one copies bodies that are done.
        let graphs: Vec<_> = cx.module().functions.keys().cloned().map(Some).chain([None]).collect();
        for function in graphs.iter().map(Option::as_ref) {
            let graph = graph_of(cx.module(), function);
            if graph.ops().any(|op| function_attr(op).is_some()) {
                graph.topological_order()?.into_iter().try_for_each(|id| fuse(cx, function, id))?;
            }
        }
        Ok(())
    }
}

/// The attribute that names the function of a step which can be fused.
fn function_attr(op: &str) -> Option<&'static str> {
    match op {
        "MapDataset" | "ParallelMapDataset" | "ParallelMapDatasetV2" => Some("f"),
        "FilterDataset" => Some("predicate"),
        _ => None,
    }
}

fn fuse(cx: &mut Context<'_>, function: Option<&Name>, id: NodeId) -> Result<()> {
    let graph = graph_of(cx.module(), function);
    let Some(attr) = graph.get(id).and_then(|node| function_attr(&node.op)) else { return Ok(()) };
    let earlier = graph[id].operands.first().map(|input| input.node);
    let Some(earlier) = earlier.filter(|&earlier| function_attr(&graph[earlier].op) == Some(attr)) else {
        return Ok(());
    };
    let planned = plan(cx.module(), graph, [earlier, id], attr);
    let (node, functions) = match planned {
        Ok(fused) => fused,
        Err(declined) => return cx.edit(function, |editor| editor.rewrite(id, |_| Err(declined)).map(drop)),
    };
    let stage = |patch: &mut Patch<'_>| {
        patch.order_by_hand();
        *patch.node_mut(id) = node;
        Ok(())
    };
    cx.module_mut().functions.extend(functions);
    cx.edit(function, |editor| match editor.rewrite(id, stage)? {
        Some(_) => editor.retain(|other| other != earlier),
        None => Ok(()),
    })
}

/// The step that does the work of both, with the functions that it needs.
fn plan(
    module: &Module,
    graph: &Graph,
    ids: [NodeId; 2],
    attr: &str,
) -> Result<(Node, Vec<(Name, ir::Function)>), Declined> {
    let [first, second] = ids.map(|id| &graph[id]);
    (graph.uses(ids[0]).len() == 1 && !graph.is_pinned(ids[0])).or_skip("the step before has other users")?;
    let parallel = [second, first].into_iter().find(|node| stem(&node.op) == "ParallelMap");
    let stage = |node: &Node| {
        let name = node.attrs.get(attr).and_then(Attr::to::<&ir::FunctionRef>).map(|function| &function.name);
        let (name, function) =
            name.and_then(|name| module.functions.get_key_value(name)).or_skip("a function is missing")?;
        let effects = ops::effects(module, &Node::new(name.clone(), []));
        (!effects.writes).or_skip("a function changes state")?;
        (!effects.random || parallel.is_none()).or_skip("random numbers would be drawn in another order")?;
        Ok::<_, Declined>(Stage { name, function, captures: operands_named(node, CAPTURES).len() })
    };
    let (stages, is_filter) = ([stage(first)?, stage(second)?], attr == "predicate");
    let mut names = (0..).map(|number| Name::from(format!("fused_{number}")));
    let mut fresh = || names.find(|name| !module.functions.contains_key(name)).unwrap_or_default();
    let name = fresh();
    let functions = match is_filter {
        true => compose::both_hold(stages, name.clone(), fresh())?,
        false => vec![(name.clone(), compose::in_turn(stages)?)],
    };

    let captures: Vec<_> = [first, second]
        .iter()
        .flat_map(|node| &node.operands[operands_named(node, CAPTURES)])
        .copied()
        .collect();
    let like = parallel.unwrap_or(second);
    let calls = &like.operands[operands_named(like, "num_parallel_calls")];
    let mut node = Node { op: like.op.clone(), attrs: like.attrs.clone(), ..second.clone() };
    node.operands = first.operands[..1].iter().chain(&captures).chain(calls).copied().collect();
    node.controls.extend(first.controls.iter().copied().filter(|id| !second.controls.contains(id)));
    node.attrs.insert(attr, ir::FunctionRef { name, attrs: Attrs::new() });
    node.attrs.insert("Targuments", Vec::from_iter(captures.iter().map(|&value| graph.ty(value).dtype)));
    for name in ["output_types", "output_shapes"] {
        node.attrs.insert(name, second.attrs.get(name).or_skip("it does not state its types")?.clone());
    }
    Ok((node, functions))
}
