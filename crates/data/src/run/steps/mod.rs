//! The cursor of each source and step. Each pulls, and opens its inputs, exactly when TensorFlow's does, since
//! that decides which epochs the seeded steps before it go through.

mod batch;
mod cache;
mod combine;
mod files;
mod formats;
mod group;
mod interleave;
mod load;
mod map;
mod memory;
mod padding;
mod select;
mod shuffle;

use regraft_ir::{Node, Result};
use regraft_tensor::Tensor;

use super::ahead::Prefetch;
use super::cursor::{Context, Element, Input, Site};
use super::dataset::{Dataset, Open, Step};
use super::function::{Call, current_call};
use crate::code::bad_step;

/// The numbers of the steps that no graph has. Those of a graph's nodes start after them.
const LISTED: usize = 0;
const SHARD: usize = 1;

pub(super) fn internal() -> impl Iterator<Item = Step> {
    let steps: [(_, Open); 2] = [(LISTED, memory::listed), (SHARD, load::shard)];
    steps.into_iter().map(|(number, open)| Step::new(number, Node::default(), open))
}

/// By an op's [stem](regraft_ops::datasets::stem).
pub(super) fn opener(stem: &str) -> Option<Open> {
    Some(match stem {
        "Range" => memory::range,
        "Tensor" | "List" => memory::list,
        "TensorSlice" => memory::slices,
        "Random" => memory::random,
        "TFRecord" => formats::records,
        "TextLine" => formats::lines,
        "CSV" => formats::csv,
        "FixedLengthRecord" => formats::fixed_length,
        "Load" => load::load,
        "Map" | "ParallelMap" => map::map,
        "ParseExample" => map::parse_examples,
        "Scan" => map::scan,
        "Filter" | "ParallelFilter" | "TakeWhile" => select::filter,
        "Take" => select::take,
        "Skip" => select::skip,
        "Shard" => select::shard,
        "Unique" => select::unique,
        "IgnoreErrors" => select::ignore_errors,
        "AssertCardinality" => select::assert_cardinality,
        "FlatMap" | "Interleave" | "ParallelInterleave" | "LegacyParallelInterleave" => {
            interleave::interleave
        }
        "Batch" | "ParallelBatch" | "PaddedBatch" | "MapAndBatch" | "Rebatch" => batch::batch,
        "Unbatch" => batch::unbatch,
        "Window" => group::window,
        "GroupByWindow" => group::group_by_window,
        "Shuffle" | "ShuffleAndRepeat" => shuffle::shuffle,
        "Repeat" => combine::repeat,
        "Zip" => combine::zip,
        "Concatenate" => combine::concatenate,
        "DirectedInterleave" => combine::directed,
        "Cache" => cache::cache,
        "Prefetch" => |dataset, site, cx| Ok(Box::new(Prefetch::start(dataset.open_input(site, cx)?, cx))),
        "Options"
        | "Model"
        | "Finalize"
        | "Optimize"
        | "PrivateThreadPool"
        | "MaxIntraOpParallelism"
        | "AssertNext"
        | "AssertPrev"
        | "NonSerializable"
        | "Reduce" => |dataset, site, cx| Ok(Box::new(dataset.open_input(site, cx)?)),
        "DatasetToSingleElement" => |dataset, site, cx| {
            Ok(Box::new(Input::open(&Dataset::within(&dataset.operands)?, site.child(0), cx)?))
        },
        _ => return None,
    })
}

/// The results of an op that reads a whole dataset within a function.
pub(super) fn consume(dataset: &Dataset) -> Result<Vec<Tensor>> {
    let (run, site) =
        current_call(dataset.step.number).ok_or_else(|| bad_step("it reads a dataset outside any step"))?;
    let mut cx = Context::new(run.clone());
    let mut input = Input::open(dataset, site, &mut cx)?;
    if dataset.stem() != "Reduce" {
        return match (input.next(&mut cx)?, input.next(&mut cx)?) {
            (Some(only), None) => Ok(only),
            _ => Err(bad_step("the dataset must have exactly one element")),
        };
    }
    let (call, mut state) =
        (Call::of(dataset, "f", "other_arguments", &run)?, dataset.named("initial_state").to_vec());
    for turn in 0.. {
        let Some(element) = input.next(&mut cx)? else { break };
        state = call.on([state, element].concat(), site.turn(turn))?;
    }
    Ok(state)
}

/// A dataset of these elements, each of `width` tensors.
fn listed(width: usize, elements: impl IntoIterator<Item = Element>, cx: &Context) -> Result<Tensor> {
    let operands = [Tensor::scalar(width as i64)].into_iter().chain(elements.into_iter().flatten()).collect();
    Dataset::new(cx.run.library().steps[&LISTED].clone(), operands, 0).map(Dataset::into_tensor)
}

/// Opens the dataset that a call or an element holds.
fn open_within(tensors: &[Tensor], site: Site, cx: &mut Context) -> Result<Input> {
    Input::open(&Dataset::within(tensors)?, site, cx)
}
