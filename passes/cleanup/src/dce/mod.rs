mod setup;

use regraft_pass::prelude::*;

pub use self::setup::unlisted_table_initializers;

/// Removes the nodes and functions that the outputs do not need.
///
/// Inputs, targets, initializers and a MetaGraph's saver stay, and so does every node with an effect in a
/// function. While a variable or a table is in use, the nodes that initialize or restore it stay too. A
/// node that is fed becomes a `Placeholder`, so that what computed it can go.
#[derive(Deserialize, Describe)]
struct Dce;

inventory::submit! { PassInfo::module::<Dce>("dce") }

impl Pass for Dce {
    fn run(&self, cx: &mut Context<'_>) -> Result<()> {
        let interface = cx.module().main.interface();
        if interface.outputs.is_empty() && interface.targets.is_empty() {
            return Err(Diagnostic::new(420, "the model has no outputs, so nothing of it would be left")
                .help("name them with --outputs"));
        }
        cx.edit(None, cut_at_inputs)?;
        let unlisted = unlisted_table_initializers(&cx.module().main);
        if !unlisted.is_empty() {
            let mut interface = cx.module().main.interface().clone();
            interface.initializers.extend(unlisted);
            cx.module_mut().main.set_interface(interface);
        }
        cx.edit_all(prune)?;
        let unused = unused_functions(cx.module());
        if !unused.is_empty() {
            cx.module_mut().functions.retain(|name, _| !unused.contains(name));
        }
        Ok(())
    }
}

/// Does what `dce` does, as a part of another pass.
pub fn dce(cx: &mut Context<'_>) -> Result<()> {
    Dce.run(cx)
}

fn prune(editor: &mut Editor<'_>) -> Result<()> {
    let graph = editor.graph();
    let mut roots: Vec<_> = graph.interface().nodes().collect();
    if graph.is_body() {
        // TensorFlow runs a function's stateful nodes whether or not anything waits for them.
        roots.extend(graph.nodes().filter(|(_, node)| has_effect(node)).map(|(id, _)| id));
    }
    let mut needed = graph.needed_by(roots.iter().copied());
    let setup = setup::of_state_in_use(graph, &needed);
    if !setup.is_empty() {
        needed = graph.needed_by(roots.into_iter().chain(setup));
    }
    editor.retain(|id| needed[id.index()])
}

/// Turns the fed nodes that never run into placeholders.
fn cut_at_inputs(editor: &mut Editor<'_>) -> Result<()> {
    let graph = editor.graph();
    let interface = graph.interface();
    let mut interior: Vec<_> = interface.inputs.iter().map(|port| port.value).collect();
    // A default stays, since its input may be left out.
    interior.retain(|fed| {
        graph[fed.node].predecessors().next().is_some() && graph[fed.node].op != "PlaceholderWithDefault"
    });
    if interior.is_empty() {
        return Ok(());
    }
    let (in_call, otherwise) = (
        graph.needed_by_call(),
        graph.needed_by(interface.initializers.iter().chain(&interface.kept).copied()),
    );
    prune(editor)?;
    for fed in interior {
        if editor.graph().get(fed.node).is_none() {
            continue;
        }
        let runs = in_call[fed.node.index()] || otherwise[fed.node.index()];
        let Some(change) = editor.rewrite(fed.node, |patch| to_placeholder(fed, runs, patch))? else {
            continue;
        };
        // The rewriter has kept the orderings of the old inputs, but a fed value never waited for them.
        let placeholder = change.added[0];
        editor.rewrite(placeholder, |patch| {
            patch.node_mut(placeholder).controls.clear();
            Ok(())
        })?;
    }
    Ok(())
}

fn to_placeholder(fed: Value, runs: bool, patch: &mut Patch<'_>) -> Outcome {
    let (graph, ty) = (patch.graph(), patch.ty(fed));
    let mut others = (1..graph[fed.node].results.len()).map(|port| fed.node.result(port));
    (!runs && !others.any(|other| graph.is_used(other)))
        .or_skip("a placeholder would not serve all of its users")?;
    (!ty.is_ref && ty.dtype != DType::Unknown).or_skip("no placeholder has its type")?;
    patch.replace_with(ops::Placeholder { dtype: ty.dtype, shape: ty.shape.without_symbols() })
}

fn unused_functions(module: &Module) -> FxHashSet<Name> {
    let mut unused: FxHashSet<_> = module.functions.keys().cloned().collect();
    let mut reached = vec![&module.main];
    while let Some(graph) = reached.pop().filter(|_| !unused.is_empty()) {
        for name in graph.nodes().flat_map(|(_, node)| module.callees(node)) {
            if unused.remove(name) {
                reached.push(&module.functions[name].body);
            }
        }
    }
    unused
}
