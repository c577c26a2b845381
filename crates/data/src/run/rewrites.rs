//! Those of TensorFlow's own rewrites that change which epochs a seeded shuffle goes through.

use regraft_ir::{Attr, FunctionRef, Graph, Module, Result};
use regraft_ops::datasets::stem;
use regraft_proto::wire::{self, Payload};
use regraft_tensor::Bytes;

use super::dataset::Dataset;

/// The fields of `Options` and of its `OptimizationOptions`.
const OPTIMIZATION_OPTIONS: u32 = 3;
const APPLY_DEFAULTS: u32 = 1;
const NOOP_ELIMINATION: u32 = 14;
const SHUFFLE_AND_REPEAT_FUSION: u32 = 17;

#[derive(Clone, Copy)]
pub(super) struct Rewrites {
    drops_idle_steps: bool,
    pub(super) fuses_shuffle_and_repeat: bool,
}

impl Rewrites {
    /// As the pipeline's options say. Later ones override earlier ones.
    pub(super) fn of(main: &Graph) -> Rewrites {
        let mut settings = Vec::new();
        for id in main
            .topological_order()
            .unwrap_or_default()
            .into_iter()
            .filter(|&id| stem(&main[id].op) == "Options")
        {
            let options =
                main[id].attrs.get("serialized_options").and_then(Attr::to::<Bytes>).unwrap_or_default();
            for field in wire::fields(&options).map_while(Result::ok) {
                let (OPTIMIZATION_OPTIONS, Payload::Delimited(inner)) = field else { continue };
                settings.extend(wire::fields(inner).map_while(Result::ok).filter_map(|field| match field {
                    (number, Payload::Number(value)) => Some((number, value != 0)),
                    _ => None,
                }));
            }
        }
        let stated =
            |field: u32| settings.iter().rfind(|(number, _)| *number == field).map(|&(_, is_on)| is_on);
        let is_on = |field| stated(field).or(stated(APPLY_DEFAULTS)).unwrap_or(true);
        Rewrites {
            drops_idle_steps: is_on(NOOP_ELIMINATION),
            fuses_shuffle_and_repeat: is_on(SHUFFLE_AND_REPEAT_FUSION),
        }
    }

    /// The nearest step, from this one back, that TensorFlow would keep.
    pub(super) fn past_idle_steps(self, module: &Module, mut dataset: Dataset) -> Result<Dataset> {
        while self.drops_idle_steps && is_idle(module, &dataset)? {
            dataset = dataset.input()?;
        }
        Ok(dataset)
    }
}

fn is_idle(module: &Module, dataset: &Dataset) -> Result<bool> {
    Ok(match dataset.stem() {
        "Take" => dataset.integer("count")? < 0,
        "Skip" => dataset.integer("count")? == 0,
        "Repeat" => dataset.integer("count")? == 1,
        "Prefetch" => dataset.integer("buffer_size")? == 0,
        "Shard" => dataset.integer("num_shards")? == 1,
        "Map" | "ParallelMap" => {
            let function = dataset
                .setting::<&FunctionRef>("f")
                .and_then(|function| module.functions.get(&function.name));
            dataset.named("other_arguments").is_empty()
                && function.is_some_and(|function| is_identity(&function.body))
        }
        _ => false,
    })
}

fn is_identity(body: &Graph) -> bool {
    let (inputs, outputs) = (&body.interface().inputs, &body.interface().outputs);
    let source = |mut value: regraft_ir::Value| {
        while let ("Identity", [inner]) = (body[value.node].op.as_str(), &body[value.node].operands[..]) {
            value = *inner;
        }
        value
    };
    body.interface().targets.is_empty()
        && inputs.iter().map(|port| port.value).eq(outputs.iter().map(|port| source(port.value)))
}
