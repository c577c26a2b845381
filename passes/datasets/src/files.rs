//! Follows each file name that a pipeline opens back to the constants that it comes from.

use std::collections::BTreeSet;

use regraft_pass::prelude::ops::datasets::{element_types, makes_dataset, operands_named, stem};
use regraft_pass::prelude::tensor::Bytes;
use regraft_pass::prelude::*;

/// A node of a function, or of the main graph.
pub type Place = (Option<Name>, NodeId);

/// Where a pipeline's file names come from.
#[derive(Debug, Default)]
pub struct Files {
    /// The constants whose strings are paths, patterns, or the start of such.
    pub constants: BTreeSet<Place>,
    /// The nodes that compute a name, or read it from a file, in a way that cannot be followed.
    pub computed: BTreeSet<Place>,
}

/// Strings that are paths: a tensor's or, with a component's number, those in a dataset's elements.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Wanted<'a> {
    function: Option<&'a Name>,
    value: Value,
    component: Option<usize>,
}

impl Files {
    /// Looks at every graph of the module.
    pub fn of(module: &Module) -> Files {
        let (mut pending, mut callers) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        for (function, graph) in module.graphs() {
            for (_, node) in graph.nodes() {
                module
                    .callees(node)
                    .into_iter()
                    .for_each(|callee| callers.entry(callee).or_default().push((function, node)));
                pending.extend(opened(node).map(|value| Wanted { function, value, component: None }));
            }
        }
        let (mut files, mut seen) = (Files::default(), FxHashSet::default());
        while let Some(wanted) = pending.pop() {
            let graph = graph_of(module, wanted.function);
            let (node, place) = (&graph[wanted.value.node], (wanted.function.cloned(), wanted.value.node));
            if !seen.insert(wanted) {
                continue;
            }
            if node.literal().is_some_and(|tensor| tensor.dtype() == DType::String) {
                files.constants.insert(place);
                continue;
            }
            let position = graph.interface().inputs.iter().position(|port| port.value == wanted.value);
            let sources = match (wanted.function.zip(position), wanted.component) {
                (Some((name, position)), _) => (callers.get(name).into_iter().flatten())
                    .map(|&(function, caller)| passed(Wanted { function, ..wanted }, caller, position, graph))
                    .collect(),
                (None, Some(component)) if makes_dataset(node) => {
                    in_elements(module, wanted, node, component)
                }
                (None, _) => in_tensor(module, wanted, node),
            };
            match sources {
                Some(sources) => pending.extend(sources),
                None => _ = files.computed.insert(place),
            }
        }
        files
    }

    /// The strings of all the constants, each once.
    pub fn paths(&self, module: &Module) -> Vec<Bytes> {
        let tensors = self
            .constants
            .iter()
            .filter_map(|(function, id)| graph_of(module, function.as_ref())[*id].literal());
        let strings = tensors.flat_map(|tensor| {
            tensor.single().as_ref().unwrap_or(tensor).strings().unwrap_or_default().into_owned()
        });
        let mut seen = FxHashSet::default();
        strings.filter(|path| !path.is_empty() && seen.insert(path.clone())).collect()
    }

    /// A constant of paths with each one changed for which `change` gives another; `None` if that is none.
    pub fn changed(constant: &Node, change: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Option<Tensor> {
        let old = constant.literal()?;
        let stored = old.single().unwrap_or_else(|| old.clone());
        let paths = stored
            .strings()
            .ok()?
            .iter()
            .map(|path| change(path).map_or(path.clone(), Bytes::from))
            .collect();
        let new = Tensor::from_strings(stored.dims(), paths).ok().filter(|new| *new != stored)?;
        if new.dims() == old.dims() { Some(new) } else { new.splat(old.dims()).ok() }
    }
}

pub(crate) fn graph_of<'a>(module: &'a Module, function: Option<&Name>) -> &'a Graph {
    function.map_or(&module.main, |name| &module.functions[name].body)
}

/// The operand that names the files which a node opens.
fn opened(node: &Node) -> Option<Value> {
    let name = match stem(&node.op) {
        "TFRecord" | "TextLine" | "FixedLengthRecord" | "CSV" => "filenames",
        "ReadFile" | "Cache" | "InitializeTableFromTextFile" | "InitializeTableFromTextFileV2" => "filename",
        "MatchingFiles" => return node.operands.first().copied(),
        "Load" | "Snapshot" => "path",
        _ => return None,
    };
    operands_named(node, name).next().map(|position| node.operands[position])
}

/// What `caller` gives its function, whose body is `callee`, at a position.
fn passed<'a>(wanted: Wanted<'a>, caller: &Node, position: usize, callee: &Graph) -> Option<Wanted<'a>> {
    let arguments = callee.interface().inputs.len();
    let from_end = |end: usize| {
        Some(Wanted { value: caller.operands[(end + position).checked_sub(arguments)?], ..wanted })
    };
    if !makes_dataset(caller) {
        return from_end(caller.operands.len());
    }
    let captures = operands_named(caller, "other_arguments");
    match position + captures.len() < arguments {
        _ if matches!(stem(&caller.op), "Scan" | "GroupByWindow" | "GroupByReducer" | "Load") => None,
        true if wanted.component.is_some() => None,
        true => Some(Wanted { value: *caller.operands.first()?, component: Some(position), ..wanted }),
        false => from_end(captures.end),
    }
}

/// A result of each function that a node calls.
fn returned<'a>(
    module: &'a Module,
    node: &'a Node,
    port: usize,
    component: Option<usize>,
) -> Option<Vec<Wanted<'a>>> {
    let result = |name: &'a Name| {
        let value = module.functions[name].body.interface().outputs.get(port)?.value;
        Some(Wanted { function: Some(name), value, component })
    };
    module.callees(node).into_iter().map(result).collect()
}

fn in_tensor<'a>(module: &'a Module, wanted: Wanted<'a>, node: &'a Node) -> Option<Vec<Wanted<'a>>> {
    let (graph, port) = (graph_of(module, wanted.function), wanted.value.port as usize);
    let from = |values: &[Value]| {
        let alike = values.iter().filter(|&&value| graph.ty(value).dtype == graph.ty(wanted.value).dtype);
        Some(alike.map(|&value| Wanted { value, ..wanted }).collect())
    };
    match node.op.as_str() {
        "Identity" | "IdentityN" => from(node.operands.get(port..=port)?),
        "Reshape" | "Squeeze" | "ExpandDims" | "Pack" | "Unpack" | "ConcatV2" | "Slice" | "StridedSlice"
        | "Gather" | "GatherV2" | "GatherNd" | "Select" | "SelectV2" | "Tile" | "ReverseV2"
        | "EnsureShape" | "RandomShuffle" | "StatelessShuffle" | "MatchingFiles" => from(&node.operands),
        // The folder is at the start.
        "Add" | "AddV2" | "StringJoin" => from(node.operands.get(..1)?),
        op if op.ends_with("While") || op.contains("Dataset") || module.callees(node).is_empty() => None,
        _ => returned(module, node, port, wanted.component),
    }
}

fn in_elements<'a>(
    module: &'a Module,
    wanted: Wanted<'a>,
    node: &'a Node,
    component: usize,
) -> Option<Vec<Wanted<'a>>> {
    let from = |values: &[Value], component| {
        values.iter().map(|&value| Wanted { value, component, ..wanted }).collect()
    };
    let operands = &node.operands[..];
    Some(match stem(&node.op) {
        "Tensor" | "TensorSlice" => from(operands.get(component..=component)?, None),
        "List" => {
            let width = element_types(node)?.len().max(1);
            from(&Vec::from_iter(operands.iter().copied().skip(component).step_by(width)), None)
        }
        "MatchingFiles" => from(operands, None),
        "Concatenate" => from(operands, Some(component)),
        "DirectedInterleave" => from(operands.get(1..)?, Some(component)),
        "Zip" => {
            let (graph, mut rest) = (graph_of(module, wanted.function), component);
            for &input in operands {
                match rest.checked_sub(element_types(&graph[input.node])?.len()) {
                    Some(later) => rest = later,
                    None => return Some(from(&[input], Some(rest))),
                }
            }
            return None;
        }
        "Map" | "ParallelMap" | "MapAndBatch" => returned(module, node, component, None)?,
        "FlatMap" | "Interleave" | "ParallelInterleave" | "LegacyParallelInterleave" => {
            returned(module, node, 0, Some(component))?
        }
        "Shuffle" | "ShuffleAndRepeat" | "Repeat" | "Take" | "TakeWhile" | "Skip" | "Shard" | "Filter"
        | "Cache" | "Prefetch" | "Options" | "AssertCardinality" | "Batch" | "ParallelBatch"
        | "PaddedBatch" | "Unbatch" | "Rebatch" | "Unique" | "IgnoreErrors" => {
            from(operands.get(..1)?, Some(component))
        }
        _ => return None,
    })
}
