//! In TensorFlow each call of a function has its own copy of the seeded ops in it, and so its own streams.

use regraft_datasets::seeds;
use regraft_ir::{Attr, Diagnostic, Graph, Module, Name, Result};
use regraft_ops::datasets::makes_dataset;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code;

const MOST_COPIES: usize = 10_000;

/// The functions that have a seeded op, or call one that has.
fn seeded_functions(module: &Module) -> FxHashSet<&Name> {
    let (mut callers, mut pending) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
    for (name, function) in &module.functions {
        for (_, node) in function.body.nodes() {
            module.callees(node).into_iter().for_each(|callee| callers.entry(callee).or_default().push(name));
            if !makes_dataset(node)
                && seeds(&function.body, node).flatten().is_some_and(|pair| pair != [0, 0])
            {
                pending.push(name);
            }
        }
    }
    let mut seeded = FxHashSet::default();
    while let Some(name) = pending.pop() {
        if seeded.insert(name) {
            pending.extend(callers.get(name).into_iter().flatten());
        }
    }
    seeded
}

/// The module with a copy of such a function for each mention of it after the first; `None` if it needs none.
pub(super) fn separated(module: &Module) -> Result<Option<Module>> {
    let seeded = seeded_functions(module);
    if seeded.is_empty() {
        return Ok(None);
    }
    let (mut result, mut mentions, mut copies) = (module.clone(), FxHashMap::<Name, usize>::default(), 0);
    let (mut pending, mut found) = (Vec::new(), Vec::new());
    let mut renamed = |graph: &Graph, found: &mut Vec<(Name, Name)>| {
        rename_callees(graph, &mut |name| {
            if seeded.contains(name) {
                let (original, count) = (name.clone(), mentions.entry(name.clone()).or_default());
                *count += 1;
                if *count > 1 {
                    *name = format!("{name}_call_{count}").into();
                }
                found.push((original, name.clone()));
            }
        })
    };
    result.main = renamed(&module.main, &mut pending)?;
    while let Some((original, name)) = pending.pop() {
        copies += usize::from(name != original);
        if copies > MOST_COPIES || name != original && module.functions.contains_key(&name) {
            return Err(Diagnostic::new(
                code::CANNOT_RUN,
                "cannot give each call of a seeded op its own stream",
            )
            .in_function(original)
            .help("do not draw seeded numbers in a recursive function; use the stateless ops"));
        }
        let mut function = module.functions[&original].clone();
        function.body = renamed(&function.body, &mut found)?;
        pending.append(&mut found);
        result.functions.insert(name, function);
    }
    Ok((copies > 0).then_some(result))
}

/// A copy with the same ids.
fn rename_callees(graph: &Graph, rename: &mut dyn FnMut(&mut Name)) -> Result<Graph> {
    fn within(attr: &mut Attr, rename: &mut dyn FnMut(&mut Name)) {
        match attr {
            Attr::Function(function) => rename(&mut function.name),
            Attr::List(items) => items.iter_mut().for_each(|item| within(item, rename)),
            _ => {}
        }
    }
    let mut nodes = Vec::from_iter(graph.nodes().map(|(_, node)| node.clone()));
    for node in &mut nodes {
        rename(&mut node.op);
        node.attrs.retain(|_, attr| {
            within(attr, rename);
            true
        });
    }
    super::with_nodes(graph, nodes)
}
