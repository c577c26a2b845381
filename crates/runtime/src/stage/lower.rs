//! Lowers as much of a stage as has kernels into one program.

use regraft_codegen::Target;
use regraft_ir::{Module, Result};
use regraft_ops::LowerError;
use regraft_prim::{Builder, Folding, Origin, Program, Type, Value};
use regraft_tensor::{Size, Symbol, Tensor};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Stage;
use crate::engine::computes;
use crate::region::{Member, Region, Slots, at_hand};

/// Heavier sizes would make the generated code grow without bound; the stage is then built for fixed ones.
pub(crate) const HEAVIEST_SIZE: usize = 256;

pub(super) enum Sizes<'a> {
    /// Those of the tensors at hand.
    Fixed,
    /// Symbols, where the graph leaves a size open. Where it does not even give a rank, only for the sizes that
    /// differ from one of these earlier shapes of the slot.
    Symbolic { earlier: Vec<&'a (usize, Vec<usize>)> },
}

pub(super) struct Lowered {
    pub(super) program: Program,
    /// The slots of its parameters, and of its results.
    pub(super) inputs: Vec<usize>,
    pub(super) outputs: Vec<usize>,
    /// The values that are needed afterward and turned out to be constants.
    pub(super) constants: FxHashMap<usize, Tensor>,
    /// The members to interpret after the program, each with the reason.
    pub(super) interpreted: Vec<(usize, String)>,
    /// The members that need those.
    pub(super) waiting: Vec<usize>,
}

struct Lowering<'a> {
    region: &'a Region,
    stage: &'a Stage,
    slots: &'a Slots,
    sizes: &'a Sizes<'a>,
    values: Vec<Option<Value>>,
    inputs: Vec<usize>,
    /// Sizes that inference found equal share a symbol.
    symbols: Vec<Option<&'a Size>>,
}

pub(super) fn lower(region: &Region, stage: &Stage, slots: &Slots, sizes: &Sizes<'_>) -> Result<Lowered> {
    let values = vec![None; slots.len()];
    let mut lowering =
        Lowering { region, stage, slots, sizes, values, inputs: Vec::new(), symbols: Vec::new() };
    let mut builder = Builder::new(Folding::Compact);
    let (mut interpreted, mut waiting, mut wanted) = (Vec::new(), Vec::new(), region.outputs.clone());
    let mut comes_after = vec![false; slots.len()];
    for &index in &stage.pending {
        let member = &region.members[index];
        if member.operands.iter().any(|&slot| comes_after[slot]) {
            waiting.push(index);
        } else {
            builder.set_origin(Origin(index as u32));
            let why = match lowering.member(&mut builder, member) {
                Ok(()) => {
                    // A check has to stay in the program even if nothing uses what it passes on.
                    if regraft_ops::effects(&Module::default(), &member.node).checks {
                        wanted.extend(member.results.clone());
                    }
                    continue;
                }
                Err(LowerError::Invalid(error)) => return Err(error),
                Err(LowerError::Unsupported(why)) => why,
                Err(LowerError::NotStatic(what)) => format!("{what} is not known before the run"),
            };
            interpreted.push((index, why));
        }
        comes_after[member.results.clone()].fill(true);
        wanted.extend(&member.operands);
    }

    wanted.sort_unstable();
    wanted.dedup();
    let (mut outputs, mut results, mut constants) = (Vec::new(), Vec::new(), FxHashMap::default());
    for (slot, value) in wanted
        .into_iter()
        .filter(|&slot| slots[slot].is_none())
        .filter_map(|slot| Some((slot, lowering.values[slot]?)))
    {
        if let Some(tensor) = builder.constant_value(value) {
            constants.insert(slot, tensor.clone());
        } else {
            outputs.push(slot);
            results.push(value);
        }
    }
    Ok(Lowered {
        program: builder.finish(&results),
        inputs: lowering.inputs,
        outputs,
        constants,
        interpreted,
        waiting,
    })
}

impl<'a> Lowering<'a> {
    /// Adds nothing if it fails.
    fn member(&mut self, builder: &mut Builder, member: &Member) -> Result<(), LowerError> {
        let (inputs, symbols) = (self.inputs.len(), self.symbols.len());
        let absent: Vec<_> =
            member.operands.iter().copied().filter(|&slot| self.values[slot].is_none()).collect();
        let lowered = builder.attempt(|builder| {
            let operands: Vec<_> = member.operands.iter().map(|&slot| self.operand(builder, slot)).collect();
            let results = regraft_ops::lower(&member.node, &operands, builder)?;
            let older = operands
                .iter()
                .zip(&member.operands)
                .filter(|(_, slot)| !absent.contains(slot))
                .map(|(&value, _)| value);
            require_kernels(
                self.region.engine.device.target(),
                builder,
                [&results[..], &operands].concat(),
                older.collect(),
            )?;
            Ok(results)
        });
        match lowered {
            Ok(results) => {
                self.values[member.results.clone()]
                    .iter_mut()
                    .zip(results)
                    .for_each(|(slot, value)| *slot = Some(value));
                Ok(())
            }
            Err(error) => {
                self.inputs.truncate(inputs);
                self.symbols.truncate(symbols);
                absent.into_iter().for_each(|slot| self.values[slot] = None);
                Err(error)
            }
        }
    }

    fn operand(&mut self, builder: &mut Builder, slot: usize) -> Value {
        let value = match (self.values[slot], self.stage.constants.get(&slot)) {
            (Some(value), _) => value,
            (_, Some(tensor)) => builder.constant(tensor.clone()),
            _ => {
                let tensor = at_hand(self.slots, slot);
                self.inputs.push(slot);
                builder.parameter(Type::new(
                    tensor.dtype(),
                    (0..tensor.rank()).map(|axis| self.size(slot, tensor.dims(), axis)),
                ))
            }
        };
        *self.values[slot].insert(value)
    }

    fn size(&mut self, slot: usize, dims: &[usize], axis: usize) -> Size {
        let Sizes::Symbolic { earlier } = self.sizes else { return dims[axis].into() };
        let shape = &self.region.shapes[slot];
        let inferred = shape.size(axis);
        let has_changed = |(other, shape): &&(usize, Vec<usize>)| {
            *other == slot && shape.len() == dims.len() && shape[axis] != dims[axis]
        };
        let is_open = if shape.rank().is_some() {
            inferred.and_then(Size::known).is_none()
        } else {
            earlier.iter().any(has_changed)
        };
        if !is_open {
            return dims[axis].into();
        }
        let symbol =
            self.symbols.iter().position(|other| other.is_some() && *other == inferred).unwrap_or_else(
                || {
                    self.symbols.push(inferred);
                    self.symbols.len() - 1
                },
            );
        Symbol(symbol as u32).into()
    }
}

/// Checks the instructions behind `values`, back to those that were `checked` before.
fn require_kernels(
    target: Target,
    builder: &Builder,
    mut values: Vec<Value>,
    mut checked: FxHashSet<Value>,
) -> Result<(), LowerError> {
    let newest_checked = checked.iter().max().copied();
    while let Some(value) = values.pop() {
        if Some(value) <= newest_checked || !checked.insert(value) {
            continue;
        }
        let instruction = builder.instruction(value);
        if instruction.ty.dims.iter().any(|size| size.weight() > HEAVIEST_SIZE) {
            return Err(LowerError::NotStatic("a size".into()));
        }
        let operands: Vec<_> = instruction.operands.iter().map(|&operand| builder.ty(operand)).collect();
        target
            .check(instruction, &operands)
            .map_err(|unsupported| LowerError::Unsupported(unsupported.to_string()))?;
        values.extend(&instruction.operands);
    }
    Ok(())
}

impl Lowered {
    pub(super) fn holds_for(&self, slots: &Slots) -> bool {
        self.program.bind(&self.inputs.iter().map(|&slot| at_hand(slots, slot)).collect::<Vec<_>>()).is_ok()
    }

    pub(super) fn nodes_left(&self) -> usize {
        self.interpreted.len() + self.waiting.len()
    }

    pub(super) fn leaves_arithmetic(&self, region: &Region) -> bool {
        let mut left = self.interpreted.iter().map(|(index, _)| index).chain(&self.waiting);
        left.any(|&index| computes(&region.members[index].node))
    }
}
