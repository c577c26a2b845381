//! Runs a region as stages: a compiled program, then the nodes that could not be part of it, then the next stage.
//!
//! A stage is made when it is first reached, from the ranks of the tensors at hand, so it needs no more of inference
//! than inference could find. It has a *variant* for each set of sizes that its earlier variants were not valid for.

mod lower;

use std::sync::{Arc, Mutex, PoisonError};

use regraft_ir::{Diagnostic, Result};
use regraft_prim::Origin;
use regraft_tensor::Tensor;
use rustc_hash::FxHashMap;

pub(crate) use self::lower::HEAVIEST_SIZE;
use self::lower::{Lowered, Sizes, lower};
use crate::device::{Executable, Failure, Order};
use crate::region::{Region, Slots, at_hand};

/// The oldest variant is dropped beyond this many, since each has its own packed weights.
pub(crate) const MOST_VARIANTS: usize = 8;

pub(crate) struct Stage {
    /// The members that are still to run, in order.
    pending: Vec<usize>,
    /// By slot, the values that earlier stages found to be constants.
    constants: FxHashMap<usize, Tensor>,
    /// The newest last.
    variants: Mutex<Vec<Arc<Variant>>>,
}

pub(crate) struct Variant {
    executable: Box<dyn Executable>,
    /// The slot of each of the program's parameters, with the sizes that it had when the variant was made.
    inputs: Vec<(usize, Vec<usize>)>,
    outputs: Vec<usize>,
    constants: FxHashMap<usize, Tensor>,
    interpreted: Vec<usize>,
    pub(crate) next: Option<Stage>,
}

impl Stage {
    pub(crate) fn new(pending: Vec<usize>, constants: FxHashMap<usize, Tensor>) -> Stage {
        Stage { pending, constants, variants: Mutex::default() }
    }

    /// Returns the variant that ran, or `None` if the interpreter has finished the whole region instead.
    pub(crate) fn run(&self, region: &Region, slots: &mut Slots) -> Result<Option<Arc<Variant>>> {
        let variant = self.variant(region, slots)?;
        let arguments: Vec<_> = variant.inputs.iter().map(|(slot, _)| at_hand(slots, *slot)).collect();
        match variant.executable.run(&arguments) {
            Ok(results) => {
                variant.outputs.iter().zip(results).for_each(|(&slot, result)| slots[slot] = Some(result))
            }
            Err(failure) if let Some(error) = failure.fatal(&arguments) => return Err(error),
            // A kernel knows only that something is wrong. The interpreter names the node and the value.
            Err(failure) => {
                if let Failure::Beyond(why) = failure {
                    let nodes = self.pending.iter().map(|&index| (&region.members[index].node, why.clone()));
                    region.engine.allow_interpreting(nodes)?;
                }
                return region.evaluate(&self.pending, slots).map(|()| None);
            }
        }
        variant.constants.iter().for_each(|(&slot, tensor)| slots[slot] = Some(tensor.clone()));
        region.evaluate(&variant.interpreted, slots)?;
        Ok(Some(variant))
    }

    fn variant(&self, region: &Region, slots: &Slots) -> Result<Arc<Variant>> {
        let mut variants = self.variants.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(variant) = variants.iter().rfind(|variant| variant.is_valid_for(slots)) {
            return Ok(variant.clone());
        }
        let earlier = variants.iter().flat_map(|variant| &variant.inputs).collect();
        let variant = Arc::new(self.build(region, slots, earlier)?);
        if variants.len() == MOST_VARIANTS {
            variants.remove(0);
        }
        variants.push(variant.clone());
        Ok(variant)
    }

    fn build(&self, region: &Region, slots: &Slots, earlier: Vec<&(usize, Vec<usize>)>) -> Result<Variant> {
        let _span = tracing::info_span!("compiling").entered();
        // Sizes that may change stay symbolic, unless that keeps nodes out of the program.
        let general = lower(region, self, slots, &Sizes::Symbolic { earlier })
            .ok()
            .filter(|lowered| lowered.holds_for(slots));
        let lowered = match general {
            Some(general) if !general.leaves_arithmetic(region) => general,
            general => {
                let fixed = lower(region, self, slots, &Sizes::Fixed)?;
                general.filter(|general| general.nodes_left() <= fixed.nodes_left()).unwrap_or(fixed)
            }
        };
        let Lowered { program, inputs, outputs, constants, interpreted, waiting } = lowered;
        let node = |index: usize| &region.members[index].node;
        region
            .engine
            .allow_interpreting(interpreted.iter().map(|(index, why)| (node(*index), why.clone())))?;
        let plan = region.engine.device.target().plan(&program).map_err(|unsupported| {
            Diagnostic::new(607, unsupported.to_string())
                .at_node(node(unsupported.origin.0 as usize).name.clone())
                .help("use `--backend interp`")
        })?;
        for (kernel, origins) in plan.origins().enumerate() {
            tracing::debug!(kernel, nodes = ?origins.iter().map(|origin| &node(origin.0 as usize).name).collect::<Vec<_>>(), "fused");
        }
        let known = || {
            self.constants.iter().chain(&constants).map(|(&slot, tensor)| (slot, tensor.clone())).collect()
        };
        let arguments = &Vec::from_iter(inputs.iter().map(|&slot| at_hand(slots, slot)));
        let node_name = &|origin: Origin| node(origin.0 as usize).name.clone();
        Ok(Variant {
            executable: region.engine.device.build(Order { program, plan, node_name, arguments })?,
            inputs: inputs.into_iter().map(|slot| (slot, at_hand(slots, slot).dims().to_vec())).collect(),
            outputs,
            interpreted: interpreted.into_iter().map(|(index, _)| index).collect(),
            next: (!waiting.is_empty()).then(|| Stage::new(waiting, known())),
            constants,
        })
    }
}

impl Variant {
    fn is_valid_for(&self, slots: &Slots) -> bool {
        let unchanged = |(slot, dims): &(usize, Vec<usize>)| {
            slots[*slot].as_ref().is_some_and(|tensor| tensor.dims() == dims)
        };
        let arguments = || self.inputs.iter().map(|(slot, _)| at_hand(slots, *slot)).collect::<Vec<_>>();
        self.inputs.iter().all(unchanged) || self.executable.program().bind(&arguments()).is_ok()
    }
}
