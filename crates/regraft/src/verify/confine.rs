//! Keeps from TensorFlow what a model may not do. Once it has a graph, nothing holds it back.

use std::collections::BTreeSet;
use std::path::Path;

use regraft_ir::{Attr, Diagnostic, Graph, Module, Name, Node, Result, Value};
use regraft_ops::{Effects, own_effects, signature};

use crate::code;

/// Parts of the names of the ops whose effects are unknown, but stay within the process.
const IN_MEMORY: &str = "Queue Stage Unstage MapPeek MapSize MapClear MapIncompleteSize Accumul Barrier Mutex Rng \
    Stateful Cudnn BoostedTrees TensorsMap Table Batch Unbatch SymbolicGradient GuaranteeConst DeepCopy \
    DestroyResourceOp DisableCopyOnRead DeviceIndex NonDeterministicInts XlaCallModule XlaIf XlaWhile";

/// What a node touches outside the process.
enum Reach {
    Nothing,
    /// It reads the file that this operand names, if any does.
    Reads(Option<Value>),
    Anything,
}

/// Refuses a module whose initializers or call may write a file, use the network, or read without leave.
pub(super) fn require_confined(module: &Module) -> Result<()> {
    let (main, interface) = (&module.main, module.main.interface());
    let (called, set_up) = (main.needed_by_call(), main.needed_by(interface.initializers.iter().copied()));
    let running = main.nodes().filter(|(id, _)| called[id.index()] || set_up[id.index()]);
    let mut pending: Vec<(Option<&Name>, &Graph, &Node)> =
        running.map(|(_, node)| (None, main, node)).collect();
    let mut seen = BTreeSet::new();
    while let Some((function, graph, node)) = pending.pop() {
        for name in module.callees(node).into_iter().filter(|&name| seen.insert(name)) {
            let body = &module.functions[name].body;
            pending.extend(body.nodes().map(|(_, node)| (Some(name), body, node)));
        }
        let refuse = |what: &str| {
            Diagnostic::new(
                code::NOT_CONFINED,
                format!("TensorFlow is not given `{}`, which {what}", node.op),
            )
        };
        let error = match reach(module, node) {
            Reach::Nothing => continue,
            Reach::Reads(path) => match path.and_then(|path| may_read(module, graph, path)) {
                Some(true) => continue,
                None if !module.assets.readable.is_empty() => continue,
                Some(false) => {
                    refuse("reads a file that is no asset").help("allow its folder with --allow-read")
                }
                None => refuse("reads a file that only the run decides")
                    .help("if you trust the model, pass --allow-read with any folder"),
            },
            Reach::Anything => refuse("may write files or reach other programs")
                .help("choose inputs and outputs that leave it out"),
        };
        return Err(function
            .into_iter()
            .cloned()
            .fold(error.at_node(node.name.clone()), Diagnostic::in_function));
    }
    Ok(())
}

fn reach(module: &Module, node: &Node) -> Reach {
    let text = |name| node.attrs.get(name).and_then(Attr::to::<&str>);
    match (node.op.as_str(), own_effects(&node.op)) {
        (op, _) if op == Node::ARGUMENT || (signature(op).is_none() && module.functions.contains_key(op)) => {
            Reach::Nothing
        }
        ("Print" | "Timestamp", _) => Reach::Nothing,
        ("PrintV2", _) if text("output_stream").is_some_and(|stream| !stream.contains(':')) => Reach::Nothing,
        ("PrintV2", _) if node.attrs.get("output_stream").is_none() => Reach::Nothing,
        ("DecodeProtoV2" | "EncodeProto", _) => match node.attrs.get("descriptor_source") {
            Some(Attr::String(source))
                if !source.starts_with(b"local://") && !source.starts_with(b"bytes://") =>
            {
                Reach::Reads(None)
            }
            _ => Reach::Nothing,
        },
        ("InitializeTableFromTextFile" | "InitializeTableFromTextFileV2", _) => {
            Reach::Reads(node.operands.get(1).copied())
        }
        ("ReadFile", _) => Reach::Reads(node.operands.first().copied()),
        (_, Effects { io: false, .. }) => Reach::Nothing,
        (_, Effects { reads: true, writes: false, .. }) => Reach::Reads(None),
        (op, Effects { unknown: true, .. })
            if signature(op).is_some()
                && !op.contains("Dataset")
                && !op.contains("Reader")
                && IN_MEMORY.split_whitespace().any(|part| op.contains(part)) =>
        {
            Reach::Nothing
        }
        _ => Reach::Anything,
    }
}

/// `None` unless the graph states the path.
fn may_read(module: &Module, graph: &Graph, mut path: Value) -> Option<bool> {
    while let ("Identity", &[source], false) =
        (graph[path.node].op.as_str(), &graph[path.node].operands[..], graph.is_fed(path))
    {
        path = source;
    }
    if let Some(name) = graph[path.node].asset() {
        return Some(module.assets.path(name).is_ok());
    }
    let strings = graph.constant(path)?.strings().ok()?;
    let [stated] = &*strings else { return Some(false) };
    Some(str::from_utf8(stated).is_ok_and(|stated| module.assets.allows(Path::new(stated))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_confined(nodes: &str, readable: &[&Path]) -> bool {
        let text = format!(
            "graph(%fed: string[]) {{ %path = Const {{value = \"Cargo.toml\"}} %idle = WriteFile(%path, %path) {nodes} target %y }}
             function @writes(%path: string[]) {{ %write = WriteFile(%path, %path) fetch %path }}"
        );
        let mut module = regraft_ir::text::parse(&text, &regraft_ops::TensorFlow).unwrap();
        module.assets.readable.extend(readable.iter().map(|path| path.canonicalize().unwrap()));
        require_confined(&module).is_ok()
    }

    #[test]
    fn only_what_stays_in_the_process_or_has_leave_is_run() {
        // Without leave, with leave for another folder, and with leave for this one.
        let cases = [
            ("%y = Identity(%path)", [true; 3]),
            ("%y = PrintV2(%path)", [true; 3]),
            ("%y = FIFOQueueV2 {component_types = [f32]}", [true; 3]),
            ("%y = ReadFile(%path)", [false, false, true]),
            ("%y = ReadFile(%fed)", [false, true, true]),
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
