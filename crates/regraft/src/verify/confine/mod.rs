//! Keeps from TensorFlow what a model may not do. Once it has a graph, nothing holds it back.

mod paths;
mod reach;

use std::collections::BTreeSet;

use regraft_ir::{Diagnostic, Graph, Module, Name, Node, Result};
use regraft_ops::is_variable;

use self::reach::Reach;
use crate::code;

#[derive(Clone, Copy)]
struct Place<'a> {
    function: Option<&'a Name>,
    graph: &'a Graph,
    node: &'a Node,
}

/// Refuses a module that may write a file, use the network, or read without leave.
pub(super) fn require_confined(module: &Module) -> Result<()> {
    let running = running(module);
    for &place in &running {
        let (what, help) = match Reach::of(module, place.node) {
            Reach::Nothing => continue,
            Reach::Reads(path) => {
                match path.and_then(|path| paths::may_read(module, &running, place, path)) {
                    Some(true) => continue,
                    Some(false) => ("reads a file that is no asset", "allow its folder with --allow-read"),
                    None if !module.assets.readable.is_empty() => continue,
                    None => (
                        "reads a file that only the run decides",
                        "if you trust the model, pass --allow-read with any folder",
                    ),
                }
            }
            Reach::Anything => {
                ("may write files or reach other programs", "choose inputs and outputs that leave it out")
            }
        };
        let message = format!("TensorFlow is not given `{}`, which {what}", place.node.op);
        let error = Diagnostic::new(code::NOT_CONFINED, message).at_node(place.node.name.clone()).help(help);
        return Err(place.function.into_iter().cloned().fold(error, Diagnostic::in_function));
    }
    Ok(())
}

/// The nodes that may run in a call, in the initializers, or as the variables are restored.
fn running(module: &Module) -> Vec<Place<'_>> {
    let graph = &module.main;
    let variables = graph.nodes().filter(|(_, node)| is_variable(node)).map(|(id, _)| id);
    let set_up = graph.needed_by(variables.chain(graph.interface().initializers.iter().copied()));
    let called = graph.needed_by_call();
    let needed = graph.nodes().filter(|(id, _)| called[id.index()] || set_up[id.index()]);
    let mut places = Vec::from_iter(needed.map(|(_, node)| Place { function: None, graph, node }));
    let (mut seen, mut next) = (BTreeSet::new(), 0);
    while let Some(&Place { node, .. }) = places.get(next) {
        for name in module.callees(node).into_iter().filter(|&name| seen.insert(name)) {
            let graph = &module.functions[name].body;
            places.extend(graph.nodes().map(|(_, node)| Place { function: Some(name), graph, node }));
        }
        next += 1;
    }
    places
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn is_confined(nodes: &str, readable: &[&Path]) -> bool {
        let text = format!(
            "graph(%fed: string[]) {{ %path = Const {{value = \"Cargo.toml\"}} %idle = WriteFile(%path, %path) {nodes} target %y }}
             function @writes(%path: string[]) {{ %write = WriteFile(%path, %path) fetch %path }}
             function @reads(%path: string[]) {{ %read = ReadFile(%path) fetch %read }}"
        );
        let mut module = regraft_ir::text::parse(&text, &regraft_ops::TensorFlow).unwrap();
        module.assets.readable.extend(readable.iter().map(|path| path.canonicalize().unwrap()));
        require_confined(&module).is_ok()
    }

    #[test]
    fn only_what_stays_in_the_process_or_has_leave_is_run() {
        let through_variable = |value| {
            format!(
                "%v = VarHandleOp {{dtype = string, shape = shape[]}} %set = AssignVariableOp(%v, {value})
                 %get = ReadVariableOp(%v) after(%set) {{dtype = string}} %y = ReadFile(%get)"
            )
        };
        // Without leave, with leave for another folder, and with leave for this one.
        let cases = [
            ("%y = Identity(%path)", [true; 3]),
            ("%y = PrintV2(%path)", [true; 3]),
            ("%y = FIFOQueueV2 {component_types = [f32]}", [true; 3]),
            ("%y = ReadFile(%path)", [false, false, true]),
            ("%y = ReadFile(%fed)", [false, true, true]),
            ("%y = PartitionedCall(%path) {f = @reads, Tout = [string]}", [false, false, true]),
            (&through_variable("%path"), [false, false, true]),
            (&through_variable("%fed"), [false, true, true]),
            ("%v = VarHandleOp after(%idle) {dtype = f32, shape = shape[]} %y = NoOp", [false; 3]),
            ("%y = SymbolicGradient(%path) {f = @reads, Tout = [string]}", [false; 3]),
            ("%y = TensorDataset(%path) {output_shapes = [shape[]]}", [true; 3]),
            ("%y = MatchingFiles(%path)", [false, true, true]),
            ("%y = NoOp after(%idle)", [false; 3]),
            ("%y = PartitionedCall(%path) {f = @writes, Tout = [string]}", [false; 3]),
            ("%y = PrintV2(%path) {output_stream = \"file://log\"}", [false; 3]),
            ("%y = WholeFileReaderV2", [false; 3]),
            ("%y = SummaryWriter", [false; 3]),
            ("%y = Unheard(%path) : string[]", [false; 3]),
        ];
        for (nodes, expected) in cases {
            let leaves: [&[&Path]; 3] = [&[], &[Path::new("src")], &[Path::new(".")]];
            assert_eq!(leaves.map(|readable| is_confined(nodes, readable)), expected, "{nodes}");
        }
    }
}
