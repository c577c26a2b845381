//! What running a node does besides computing its results from its operands.

use std::ops::BitOr;

use regraft_ir::{Module, Node};
use regraft_tensor::DType;
use rustc_hash::FxHashSet;

use crate::signature::{Arg, ArgType, AttrKind};
use crate::spec::spec;
use crate::{Signature, signature};

/// A set of effects.
///
/// An ordinary op whose operand is a reference also reads that variable, which only the operand's type shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effects {
    /// Its results depend on state or on what the caller feeds, or name state of their own.
    pub reads: bool,
    /// It changes a variable, a table, a queue or other state.
    pub writes: bool,
    /// It draws random numbers.
    pub random: bool,
    /// It touches files, logs or other processes.
    pub io: bool,
    /// It is there to stop the run when something is wrong.
    pub checks: bool,
    /// Nothing is known of it. Every other effect is then set too.
    pub unknown: bool,
}

#[allow(missing_docs)]
impl Effects {
    pub const NONE: Effects =
        Effects { reads: false, writes: false, random: false, io: false, checks: false, unknown: false };
    pub const READS: Effects = Effects { reads: true, ..Effects::NONE };
    pub const WRITES: Effects = Effects { writes: true, ..Effects::READS };
    pub const RANDOM: Effects = Effects { random: true, ..Effects::NONE };
    pub const IO: Effects = Effects { io: true, ..Effects::NONE };
    pub const CHECKS: Effects = Effects { checks: true, ..Effects::NONE };
    pub const UNKNOWN: Effects =
        Effects { random: true, io: true, checks: true, unknown: true, ..Effects::WRITES };

    /// Whether equal operands always give equal results, and nothing else happens.
    pub fn is_pure(self) -> bool {
        self == Effects::NONE
    }

    /// Whether running the node matters even if nothing uses its results.
    pub fn is_observable(self) -> bool {
        self.writes || self.io || self.checks
    }
}

impl BitOr for Effects {
    type Output = Effects;

    fn bitor(self, other: Effects) -> Effects {
        Effects {
            reads: self.reads || other.reads,
            writes: self.writes || other.writes,
            random: self.random || other.random,
            io: self.io || other.io,
            checks: self.checks || other.checks,
            unknown: self.unknown || other.unknown,
        }
    }
}

/// A node's effects, with those of every function that it may call.
pub fn effects(module: &Module, node: &Node) -> Effects {
    let (mut total, mut seen, mut pending) = (Effects::NONE, FxHashSet::default(), Vec::new());
    let mut node = node;
    loop {
        let mut call = |name: &str| match module.functions.get_key_value(name) {
            Some((name, function)) => {
                // Most ops have the same effects in every node, so a body's size does not matter.
                if seen.insert(name) {
                    let (body, may_call) = (&function.body, |op: &str| may_call(module, op));
                    let plain = body.ops().filter(|&op| op != Node::ARGUMENT && !may_call(op));
                    total = plain.map(|op| own_effects(op)).fold(total, Effects::bitor);
                    pending
                        .extend(body.nodes_of(|op| op != Node::ARGUMENT && may_call(op)).map(|id| &body[id]));
                }
                true
            }
            None => false,
        };
        let mut resolved = true;
        for (_, attr) in node.attrs.iter() {
            attr.for_each_function(&mut |function| resolved &= call(&function.name));
        }
        if !resolved {
            return Effects::UNKNOWN;
        }
        if !call(&node.op) {
            total = total | own_effects(&node.op);
        }
        match pending.pop() {
            Some(next) if !total.unknown => node = next,
            _ => return total,
        }
    }
}

/// A `NoOp` may name functions too, to keep them in the library.
fn may_call(module: &Module, op: &str) -> bool {
    let takes_functions =
        |signature: &Signature| signature.attrs.iter().any(|attr| attr.kind == AttrKind::Function);
    op == "NoOp" || module.functions.contains_key(op) || signature(op).is_none_or(takes_functions)
}

/// The effects of an op apart from the functions that a node's attributes name.
pub fn own_effects(op: &str) -> Effects {
    let spec = spec(op);
    if let Some(effects) = spec.and_then(|spec| spec.effects) {
        return effects;
    }
    if spec.is_some_and(|spec| spec.lower.is_some()) {
        return Effects::NONE;
    }
    let Some(signature) = signature(op) else { return Effects::UNKNOWN };
    listed(signature.name).unwrap_or_else(|| implied(signature))
}

/// The ops whose signatures mislead.
fn listed(op: &str) -> Option<Effects> {
    Some(match op {
        "If" | "Case" | "While" | "StatefulPartitionedCall" | "Empty" => Effects::NONE,
        "RefIdentity" | "RefSwitch" | "RefMerge" | "RefSelect" | "RefEnter" | "RefExit"
        | "RefNextIteration" => Effects::NONE,
        "Placeholder" | "PlaceholderV2" | "Variable" | "VariableV2" | "TemporaryVariable" | "VarHandleOp" => {
            Effects::READS
        }
        "ReadVariableOp"
        | "ResourceGather"
        | "ResourceGatherNd"
        | "VariableShape"
        | "VarIsInitializedOp"
        | "IsVariableInitialized"
        | "TensorArraySizeV3"
        | "TensorArraySizeV2"
        | "TensorArraySize" => Effects::READS,
        "HashTable"
        | "HashTableV2"
        | "MutableHashTable"
        | "MutableHashTableV2"
        | "MutableDenseHashTable"
        | "MutableDenseHashTableV2"
        | "MutableHashTableOfTensors"
        | "MutableHashTableOfTensorsV2"
        | "AnonymousHashTable"
        | "TensorArray"
        | "TensorArrayV2"
        | "TensorArrayV3"
        | "Stack"
        | "StackV2" => Effects::READS,
        "LookupTableFind"
        | "LookupTableFindV2"
        | "LookupTableSize"
        | "LookupTableSizeV2"
        | "LookupTableExport"
        | "LookupTableExportV2" => Effects::READS,
        "ReadFile"
        | "MatchingFiles"
        | "ImmutableConst"
        | "GenerateVocabRemapping"
        | "LoadAndRemapMatrix"
        | "Restore"
        | "RestoreSlice"
        | "RestoreV2"
        | "Timestamp" => Effects::READS | Effects::IO,
        "Save" | "SaveSlices" | "SaveV2" | "MergeV2Checkpoints" | "WriteFile" | "Print" | "PrintV2"
        | "Copy" | "CopyHost" => Effects::IO,
        "InitializeTableFromTextFile" | "InitializeTableFromTextFileV2" => Effects::WRITES | Effects::IO,
        "FractionalAvgPool" | "FractionalMaxPool" => Effects::RANDOM,
        "CheckNumericsV2" | "Abort" => Effects::CHECKS,
        "PyFuncStateless" | "BatchFunction" | "Batch" | "Unbatch" | "UnbatchGrad" | "SymbolicGradient" => {
            Effects::UNKNOWN
        }
        _ if op.starts_with("Debug") && !op.starts_with("DebugGradient") => Effects::IO,
        // Even a read may clear its element. The V2 ops name their state by a string, and are not marked stateful.
        _ if op.starts_with("TensorArray") => Effects::WRITES,
        // A dataset is a recipe with an identity, which may read files or draw numbers when it is iterated.
        _ if op.contains("Dataset") => Effects::UNKNOWN,
        _ => return None,
    })
}

fn implied(signature: &Signature) -> Effects {
    let is_state = |arg: &Arg| arg.is_ref || arg.element == ArgType::Fixed(DType::Resource);
    let updates_variables =
        ["Assign", "Apply", "Scatter", "CountUpTo", "LookupTable", "InitializeTable", "Stack"]
            .iter()
            .any(|part| signature.name.contains(part));
    let is_seeded = signature.attr_def("seed2").is_some() && signature.is_stateful;
    match signature.operands.iter().any(is_state) {
        true if updates_variables => Effects::WRITES,
        true => Effects::UNKNOWN,
        false if is_seeded && !signature.results.iter().any(is_state) => Effects::RANDOM,
        false if signature.is_stateful => Effects::UNKNOWN,
        false => Effects::NONE,
    }
}

/// Whether a node defines a variable that outlasts a call.
pub fn is_variable(node: &Node) -> bool {
    matches!(node.op.as_str(), "Variable" | "VariableV2" | "VarHandleOp" | "AutoReloadVariable")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TensorFlow;

    #[test]
    fn effects_do_not_follow_the_stateful_flag_alone() {
        let expected = [
            (Effects::NONE, "MatMul Where StatelessRandomUniform ScatterNd Switch RefSwitch NoOp Const"),
            (
                Effects::READS,
                "Placeholder PlaceholderWithDefault VariableV2 ReadVariableOp LookupTableFindV2",
            ),
            (Effects::WRITES, "Assign ApplyAdam ResourceScatterAdd CountUpTo TensorArrayWriteV2 StackPushV2"),
            (Effects::RANDOM, "RandomUniform Multinomial FractionalMaxPool"),
            (Effects::IO, "Print SaveV2 DebugIdentity"),
            (Effects::IO | Effects::READS, "ReadFile RestoreV2"),
            (Effects::CHECKS, "Assert CheckNumerics EnsureShape Abort"),
            (Effects::UNKNOWN, "MyCustomOp PyFunc PyFuncStateless QueueDequeueV2 RandomShuffleQueueV2"),
        ];
        for (expected, ops) in expected {
            for op in ops.split(' ') {
                assert_eq!(effects(&Module::default(), &Node::new(op, [])), expected, "{op}");
            }
        }
    }

    #[test]
    fn calls_take_their_functions_effects() {
        let text = "graph(%x: i32[1]) {
            %pure = StatefulPartitionedCall(%x) {f = @recurse, Tout = [i32]}
            %nested = StatelessIf(%x, %x) {then_branch = @recurse, else_branch = @outer, Tout = [i32]}
            %missing = PartitionedCall(%x) {f = @absent, Tout = [i32]}
        }
        function @recurse(%v: i32[1]) { %w = recurse(%v) : i32[1] fetch %w }
        function @outer(%v: i32[1]) { %w = draw(%v) : i32[1] fetch %w }
        function @draw(%v: i32[1]) { %w = RandomShuffle(%v) fetch %w }";
        let module = regraft_ir::text::parse(text, &TensorFlow).unwrap();
        let of = |name| effects(&module, &module.main[module.main.find(name).unwrap()]);
        assert_eq!(["pure", "nested", "missing"].map(of), [Effects::NONE, Effects::RANDOM, Effects::UNKNOWN]);
    }
}
