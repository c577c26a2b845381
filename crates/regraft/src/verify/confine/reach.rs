//! What an op touches outside the process. One that is not known to touch nothing may touch anything.

use regraft_ir::{Attr, Module, Node, Value};
use regraft_ops::{Effects, datasets, own_effects, signature};

/// Parts of the names of the ops whose effects are unknown, but stay within the process.
const IN_MEMORY: &str = "Queue Stage Unstage MapPeek MapSize MapClear MapIncompleteSize Accumul Barrier Mutex Rng \
    Stateful Cudnn BoostedTrees TensorsMap Table Batch Unbatch GuaranteeConst DeepCopy DestroyResourceOp \
    DisableCopyOnRead DeviceIndex NonDeterministicInts XlaCallModule XlaIf XlaWhile SeedGenerator MemoryCache \
    MakeIterator AnonymousIterator IteratorV2 IteratorGetNext OneShotIterator DeleteIterator";

/// The steps of tf.data that name no file, by their stems.
const IN_MEMORY_STEPS: &str = "Range Tensor TensorSlice Random Map ParallelMap ParseExample Scan Filter TakeWhile Take \
    Skip Shard Unique AssertCardinality FlatMap Interleave ParallelInterleave Batch PaddedBatch MapAndBatch Unbatch \
    Window GroupByWindow Shuffle ShuffleAndRepeat Repeat Zip Concatenate Prefetch Options Optimize Model Finalize Reduce \
    DatasetToSingleElement DatasetCardinality InitializeTableFrom";

pub(super) enum Reach {
    Nothing,
    /// It reads the file that this operand names, if any does.
    Reads(Option<Value>),
    Anything,
}

impl Reach {
    pub(super) fn of(module: &Module, node: &Node) -> Reach {
        // A caller may fill an attribute in, so one that is no text is not taken on trust.
        let is_absent_or = |name, is_harmless: fn(&str) -> bool| {
            node.attrs.get(name).is_none_or(|attr| Attr::to::<&str>(attr).is_some_and(is_harmless))
        };

        match (node.op.as_str(), own_effects(&node.op)) {
            (Node::ARGUMENT | "Print" | "Timestamp", _) => Reach::Nothing,
            (op, _) if signature(op).is_none() && module.functions.contains_key(op) => Reach::Nothing,
            ("PrintV2", _) if is_absent_or("output_stream", |stream| !stream.contains(':')) => Reach::Nothing,
            ("DecodeProtoV2" | "EncodeProto", _) => match node.attrs.get("descriptor_source") {
                Some(Attr::String(source)) if source.starts_with(b"bytes://") => Reach::Nothing,
                _ if is_absent_or("descriptor_source", |source| source.starts_with("local://")) => {
                    Reach::Nothing
                }
                _ => Reach::Reads(None),
            },
            ("InitializeTableFromTextFile" | "InitializeTableFromTextFileV2", _) => {
                Reach::Reads(node.operands.get(1).copied())
            }
            ("ReadFile", _) => Reach::Reads(node.operands.first().copied()),
            (_, Effects { io: false, .. }) => Reach::Nothing,
            (_, Effects { reads: true, writes: false, .. }) => Reach::Reads(None),
            (op, Effects { unknown: true, .. }) if stays_in_memory(op) => Reach::Nothing,
            _ => Reach::Anything,
        }
    }
}

fn stays_in_memory(op: &str) -> bool {
    match signature(op) {
        None => false,
        Some(_) if op.contains("Dataset") => {
            IN_MEMORY_STEPS.split_whitespace().any(|stem| stem == datasets::stem(op))
        }
        Some(_) => !op.contains("Reader") && IN_MEMORY.split_whitespace().any(|part| op.contains(part)),
    }
}
