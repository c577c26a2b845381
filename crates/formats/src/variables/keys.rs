//! Which key of a checkpoint holds which variable. A saver may rename, so the graph's restore ops decide.

use regraft_ir::{Diagnostic, Graph, Module, Name, Node, NodeId, Result, Value};
use regraft_proto::collection_def::Kind;
use regraft_proto::{Message, MetaGraphDef, VariableDef};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{is_saveable, objects};
use crate::checkpoint::{Checkpoint, Region};
use crate::{code, meta};

/// Where a variable's value is.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Source {
    pub(super) key: Name,
    /// For one partition of a larger variable.
    pub(super) region: Option<Region>,
    /// Whether the saver gives the value the variable's shape, whatever shape it was saved in.
    pub(super) reshaped: bool,
}

#[derive(Debug, Default)]
pub(super) struct Keys {
    /// What the MetaGraph's own saver restores, by variable.
    stated: FxHashMap<Name, Source>,
    /// What any other restore op or a partition's record suggests, by variable.
    possible: FxHashMap<Name, Vec<Source>>,
    /// The keys that the own saver, or without one any restore op, gives to some variable.
    taken: FxHashSet<Name>,
}

impl Keys {
    pub(super) fn trace(module: &Module, meta: &MetaGraphDef, checkpoint: Option<&Checkpoint>) -> Keys {
        let graph = &module.main;
        let restore_op = meta.saver_def.as_ref().and_then(|saver| meta::find(graph, &saver.restore_op_name));
        let restoring = graph.needed_by(restore_op);
        let mut keys = Keys::default();
        let mut possible = partitions(graph, meta);
        let mut restores = Restores { module, known: FxHashMap::default() };
        let restored = graph.nodes().flat_map(|(id, node)| {
            let variables =
                restores.of(graph, node, 0).into_iter().filter(|(id, _)| is_saveable(&graph[*id]));
            variables.map(move |(variable, source)| (id, variable, source))
        });
        for (id, variable, source) in restored {
            if restoring[id.index()] || restore_op.is_none() {
                keys.taken.insert(source.key.clone());
            }
            if restoring[id.index()] {
                keys.stated.insert(graph[variable].name.clone(), source);
            } else {
                possible.push((variable, source));
            }
        }
        let captured = checkpoint.map(|checkpoint| objects::captured_variables(module, meta, checkpoint));
        possible.extend(captured.into_iter().flatten().filter_map(|(variable, key)| {
            Some((graph.find(&variable)?, Source { key, region: None, reshaped: false }))
        }));
        for (variable, source) in possible {
            let sources = keys.possible.entry(graph[variable].name.clone()).or_default();
            if !sources.iter().any(|known| known.key == source.key) {
                sources.push(source);
            }
        }
        keys
    }

    /// From where the MetaGraph's own saver restores a variable.
    pub(super) fn stated(&self, variable: &Name) -> Option<&Source> {
        self.stated.get(variable)
    }

    pub(super) fn is_saved(&self, variable: &Name, checkpoint: &Checkpoint) -> bool {
        let source = self.source(variable, checkpoint);
        source.map_or(true, |source| source.is_some_and(|source| checkpoint.contains(&source.key)))
    }

    /// `None` if the graph does not say that the variable is saved, and the checkpoint has nothing for it.
    pub(super) fn source(&self, variable: &Name, checkpoint: &Checkpoint) -> Result<Option<Source>> {
        if let Some(source) = self.stated.get(variable) {
            return Ok(Some(source.clone()));
        }
        let possible = self.possible.get(variable).into_iter().flatten();
        let saved: Vec<_> = possible.filter(|source| checkpoint.contains(&source.key)).collect();
        match saved[..] {
            [] => {
                let by_name = Source { key: variable.clone(), region: None, reshaped: false };
                Ok((checkpoint.contains(variable) && !self.taken.contains(variable)).then_some(by_name))
            }
            [only] => Ok(Some(only.clone())),
            [Source { key: first, .. }, Source { key: second, .. }, ..] => {
                let message =
                    format!("one saver restores `{variable}` from `{first}`, and another from `{second}`");
                Err(Diagnostic::new(code::MISMATCHED_VALUE, message)
                    .help("give the .meta file that the saver to be used has exported"))
            }
        }
    }
}

/// Finds what nodes restore, also within the functions that they call.
struct Restores<'a> {
    module: &'a Module,
    /// By function, the positions of the arguments that it restores.
    known: FxHashMap<&'a Name, Vec<(usize, Source)>>,
}

impl<'a> Restores<'a> {
    /// A saver's calls nest once or twice.
    const MAX_DEPTH: usize = 8;

    /// The nodes that give the restored handles, with their sources.
    fn of(&mut self, graph: &'a Graph, node: &'a Node, depth: usize) -> Vec<(NodeId, Source)> {
        let is_call = node.op.ends_with("PartitionedCall") || self.module.functions.contains_key(&node.op);
        let callee = is_call.then(|| self.module.callees(node).first().copied()).flatten();
        let Some(callee) = callee.filter(|_| depth < Self::MAX_DEPTH) else {
            return restored_by(graph, node).into_iter().collect();
        };
        if !self.known.contains_key(callee) {
            self.known.insert(callee, Vec::new());
            let body = &self.module.functions[callee].body;
            let arguments: FxHashMap<_, _> =
                body.interface().inputs.iter().map(|port| port.value.node).zip(0..).collect();
            let restored = body.nodes().flat_map(|(_, node)| self.of(body, node, depth + 1));
            let restored = restored.filter_map(|(id, source)| Some((*arguments.get(&id)?, source))).collect();
            self.known.insert(callee, restored);
        }
        let passed = self.known[callee].iter().filter_map(|(position, source)| {
            Some((behind(graph, *node.operands.get(*position)?, "Identity").node, source.clone()))
        });
        passed.collect()
    }
}

/// The target and source of an assignment whose value comes straight from a restore op. For a table, the source is
/// that of its keys.
fn restored_by(graph: &Graph, assign: &Node) -> Option<(NodeId, Source)> {
    let ("Assign" | "AssignVariableOp" | "LookupTableImport" | "LookupTableImportV2", &[variable, value, ..]) =
        (assign.op.as_str(), &assign.operands[..])
    else {
        return None;
    };
    let variable = behind(graph, variable, "Identity").node;
    let assigned = behind(graph, value, "Identity");
    let restored = behind(graph, behind(graph, assigned, "Reshape"), "Identity");
    let restore = &graph[restored.node];
    let string = |operand: usize| {
        let strings = graph[behind(graph, *restore.operands.get(operand)?, "Identity").node].literal()?;
        let (strings, index) =
            strings.single().map_or((strings.clone(), restored.port), |single| (single, 0));
        Some(Name::from(str::from_utf8(strings.strings().ok()?.get(index as usize)?).ok()?))
    };
    let (key, slice) = match restore.op.as_str() {
        "RestoreV2" | "RestoreSlice" => (string(1)?, string(2)?),
        "Restore" => (string(1)?, Name::default()),
        _ => return None,
    };
    let region = if slice.is_empty() { None } else { Some(Region::parse(&slice)?) };
    Some((variable, Source { key, region, reshaped: assigned != restored }))
}

/// Follows first operands back through nodes of one op.
fn behind(graph: &Graph, mut value: Value, op: &str) -> Value {
    while let Some(&operand) = graph[value.node].operands.first().filter(|_| graph[value.node].op == op) {
        value = operand;
    }
    value
}

/// What a saver made later would do with the partitioned variables.
fn partitions(graph: &Graph, meta: &MetaGraphDef) -> Vec<(NodeId, Source)> {
    let collection = meta.collection_def.get("variables").and_then(|collection| collection.kind.as_ref());
    let Some(Kind::BytesList(entries)) = collection else { return Vec::new() };
    let sources = entries.value.iter().filter_map(|entry| {
        let def = VariableDef::decode(entry.clone()).ok()?;
        let info = def.save_slice_info_def?;
        let dims: Vec<_> = info.full_shape.iter().map(|&dim| dim.try_into().ok()).collect::<Option<_>>()?;
        let extents: Vec<_> = info.var_offset.into_iter().zip(info.var_shape).collect();
        let source = Source {
            key: info.full_name.into(),
            region: Some(Region::new(&dims, &extents)?),
            reshaped: false,
        };
        Some((meta::find(graph, &def.variable_name)?, source))
    });
    sources.collect()
}
