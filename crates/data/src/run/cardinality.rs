//! How many elements a pipeline has, as far as its graph tells.

use std::fmt;

use regraft_ir::{Graph, Module, Node, Value};
use regraft_ops::datasets::{element_types, makes_dataset, operands_named, return_node, stem};
use rustc_hash::FxHashMap;

/// How many elements an epoch has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cardinality {
    /// It never ends.
    Infinite,
    /// Only a run can tell. It may never end.
    Unknown,
    /// It repeats without end, unless what it repeats turns out to be empty.
    Repeating,
    /// This many.
    #[serde(untagged)]
    Exactly(u64),
}

use Cardinality::{Exactly, Infinite, Repeating, Unknown};

impl Cardinality {
    /// Whether to read all of it would take forever.
    pub fn is_endless(self) -> bool {
        matches!(self, Infinite | Repeating)
    }

    fn map(self, change: impl FnOnce(u64) -> Option<u64>) -> Cardinality {
        if let Exactly(count) = self { change(count).map_or(Unknown, Exactly) } else { self }
    }

    /// That of a step which may drop or add any number of elements.
    fn blurred(self) -> Cardinality {
        if self.is_endless() { Repeating } else { Unknown }
    }

    fn lesser(self, other: Cardinality) -> Cardinality {
        match (self, other) {
            (Exactly(a), Exactly(b)) => Exactly(a.min(b)),
            (Infinite, any) | (any, Infinite) => any,
            (Repeating, Repeating) => Repeating,
            _ => Unknown,
        }
    }
}

impl fmt::Display for Cardinality {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Exactly(count) => count.fmt(f),
            Infinite | Repeating => f.write_str("endless"),
            Unknown => f.write_str("unknown"),
        }
    }
}

pub(crate) fn stated_cardinality(module: &Module) -> Cardinality {
    let (graph, mut known) = (&module.main, FxHashMap::default());
    for id in
        graph.topological_order().unwrap_or_default().into_iter().filter(|&id| makes_dataset(&graph[id]))
    {
        let own = of_step(graph, &graph[id], |value| known.get(&value).copied().unwrap_or(Unknown));
        known.insert(id.result(0), own.unwrap_or(Unknown));
    }
    return_node(graph).and_then(|id| known.get(&graph[id].operands[0]).copied()).unwrap_or(Unknown)
}

fn of_step(graph: &Graph, node: &Node, of: impl Fn(Value) -> Cardinality) -> Option<Cardinality> {
    let constant = |name| graph.constant(node.operands[operands_named(node, name).next()?]);
    let integer = |name| constant(name)?.to_i64s().ok()?.first().copied();
    let size = |name| u64::try_from(integer(name)?).ok().filter(|&size| size > 0);
    let drops = || {
        constant("drop_remainder")
            .is_some_and(|flag| flag.values::<bool>().is_ok_and(|flag| flag.contains(&true)))
    };
    let input = of(*node.operands.first()?);
    Some(match stem(&node.op) {
        "Tensor" => Exactly(1),
        "TensorSlice" => Exactly(*constant("components")?.dims().first()? as u64),
        "List" => Exactly(node.operands.len().checked_div(element_types(node)?.len())? as u64),
        "Random" => Infinite,
        "Range" => match [integer("start")?, integer("stop")?, integer("step")?].map(i128::from) {
            [_, stop, _] if stop == i64::MAX.into() => Infinite,
            [_, _, 0] => Unknown,
            [start, stop, step] => {
                Exactly((((stop - start) * step.signum()).max(0) as u128).div_ceil(step.unsigned_abs()) as u64)
            }
        },
        "Map" | "ParallelMap" | "Scan" | "Shuffle" | "Cache" | "Prefetch" | "Options" | "ParseExample" => {
            input
        }
        "AssertCardinality" => u64::try_from(integer("cardinality")?).map_or(input, Exactly),
        "Batch" | "PaddedBatch" | "ParallelBatch" | "MapAndBatch" => {
            let size = size("batch_size")?;
            input.map(|count| Some(if drops() { count / size } else { count.div_ceil(size) }))
        }
        "Repeat" | "ShuffleAndRepeat" => match (integer("count")?, input) {
            (0, _) | (_, Exactly(0)) => Exactly(0),
            (..0, Exactly(_) | Infinite) => Infinite,
            (..0, _) => Repeating,
            (times, _) => input.map(|count| count.checked_mul(times as u64)),
        },
        "Take" => u64::try_from(integer("count")?).map_or(input, |count| input.lesser(Exactly(count))),
        "Skip" => u64::try_from(integer("count")?)
            .map_or(Exactly(0), |skipped| input.map(|count| Some(count.saturating_sub(skipped)))),
        "Shard" => input.map(|count| {
            Some(count.saturating_sub(integer("index")?.try_into().ok()?).div_ceil(size("num_shards")?))
        }),
        "Zip" => node.operands.iter().map(|&value| of(value)).fold(Infinite, Cardinality::lesser),
        "Concatenate" => match (input, of(*node.operands.get(1)?)) {
            (Exactly(a), Exactly(b)) => Exactly(a.checked_add(b)?),
            (Infinite, _) | (_, Infinite) => Infinite,
            (first, second) => {
                if first.is_endless() {
                    first
                } else {
                    second.blurred()
                }
            }
        },
        "Filter"
        | "ParallelFilter"
        | "FlatMap"
        | "Interleave"
        | "ParallelInterleave"
        | "LegacyParallelInterleave"
        | "Unbatch"
        | "Rebatch"
        | "Window"
        | "GroupByWindow"
        | "Unique"
        | "IgnoreErrors" => input.blurred(),
        "DirectedInterleave" => {
            node.operands.iter().map(|&value| of(value)).fold(Infinite, Cardinality::lesser).blurred()
        }
        _ => Unknown,
    })
}
