//! Shaders, and a plan in JSON for whoever dispatches them. docs/gpu.md has the format.

use std::cell::Cell;
use std::collections::BTreeSet;

use regraft_prim::{Condition, Origin, Program, Type};
use regraft_tensor::{Atom, Size, Symbol};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::tables::{BAD_SIZE, argument_position, port_slots, result_position};
use super::weights::Weights;
use super::{Files, Model, Port, Refusal, gpu_calls};
use crate::gpu::Gpu;
use crate::{Plan, Step, Storage};

const FORMAT: &str = "regraft-dispatch-plan";
const VERSION: u32 = 1;

struct Writer<'a> {
    model: &'a Model<'a>,
    gpu: &'a Gpu,
    sizes: Vec<Symbol>,
    /// By slot of the plan, the position among the device's buffers.
    buffers: FxHashMap<usize, usize>,
    /// Whether a size needs a symbol that the caller does not give.
    is_undecided: Cell<bool>,
}

pub(super) fn is_plan(text: &[u8]) -> bool {
    serde_json::from_slice::<Value>(text).is_ok_and(|plan| plan["format"] == FORMAT)
}

pub(super) fn files(model: &Model<'_>, plan: &Plan, gpu: &Gpu) -> Result<Files, Refusal> {
    let (name, (calls, sources, shaders)) = (&model.name.0, gpu_calls(plan, gpu));
    let weights = Weights::for_gpu(plan, gpu, &calls).ok_or(Refusal::OutOfMemory)?;
    let mut writer = Writer {
        model,
        gpu,
        sizes: model.sizes(),
        buffers: FxHashMap::default(),
        is_undecided: false.into(),
    };
    let buffers = writer.place_buffers(plan, &weights);
    let shader = |position: usize| format!("{name}_{position}.wgsl");
    let dispatches = calls.iter().zip(shaders).zip(plan.origins()).map(|((call, position), origins)| {
        let bindings = call.buffers.iter().map(
            |(buffer, is_written)| json!({"buffer": writer.buffers[&buffer.index()], "written": is_written}),
        );
        json!({
            "shader": shader(position),
            "sizes": Vec::from_iter(call.sizes.iter().map(|size| writer.size(size))),
            "bindings": Vec::from_iter(bindings),
            "nodes": Vec::from_iter(origins.iter().map(|&origin| (model.node_name)(origin))),
        })
    });
    let ports = |ports: Vec<Port<'_>>, position: fn(&Storage) -> Option<usize>| {
        let slots = port_slots(plan, position);
        let port = |(index, Port { name, ty }): (usize, Port<'_>)| {
            let slot = slots[&index];
            let shape = Vec::from_iter(ty.dims.iter().map(|size| writer.size(size)));
            json!({"name": name, "type": ty.dtype.name(), "shape": shape, "buffer": writer.buffers[&slot]})
        };
        Vec::from_iter(ports.into_iter().enumerate().map(port))
    };
    let document = json!({
        "format": FORMAT,
        "version": VERSION,
        "size_count": writer.sizes.len(),
        "inputs": ports(model.inputs(), argument_position),
        "outputs": ports(model.outputs(), result_position),
        "weights": format!("{name}.weights"),
        "buffers": buffers,
        "dispatches": Vec::from_iter(dispatches),
        "steps": ([writer.requirements(model.program), writer.steps(plan.steps())].concat()),
    });
    if writer.is_undecided.get() {
        return Err(Refusal::UndecidedSize);
    }
    let mut files = vec![
        (format!("{name}.plan.json"), format!("{document:#}\n").into_bytes()),
        (format!("{name}.weights"), weights.file),
    ];
    files.extend(
        sources.into_iter().enumerate().map(|(position, source)| (shader(position), source.into_bytes())),
    );
    Ok(files)
}

impl Writer<'_> {
    fn place_buffers(&mut self, plan: &Plan, weights: &Weights) -> Vec<Value> {
        let mut buffers = Vec::new();
        for slots in plan.blocks(|slot| weights.has(slot)) {
            self.buffers.extend(slots.iter().map(|&slot| (slot, buffers.len())));
            let bytes = |&slot: &usize| {
                let Type { dtype, .. } = plan.buffers()[slot].ty;
                plan.buffers()[slot].ty.count() * self.gpu.element_bytes(dtype)
            };
            let sizes: BTreeSet<_> =
                slots.iter().map(|slot| bytes(slot).greater(1).ceil_div(16) * 16).collect();
            let (fixed, open): (Vec<_>, Vec<_>) = sizes.iter().partition(|size| size.known().is_some());
            let sizes = fixed.last().into_iter().chain(&open).map(|size| self.size(size));
            let mut buffer = json!({"bytes": apply("max", sizes.collect())});
            if let Some(offset) = weights.offsets.get(&slots[0]) {
                buffer["weights_offset"] = json!(offset);
            }
            buffers.push(buffer);
        }
        buffers
    }

    fn steps(&self, steps: &[Step]) -> Vec<Value> {
        let step = |step: &Step| match step {
            Step::Kernel(index) => vec![json!({"dispatch": index})],
            Step::Require(program) => self.requirements(program),
            Step::If { condition, then, otherwise } => {
                vec![
                    json!({"if": self.buffers[&condition.index()], "then": self.steps(then), "else": self.steps(otherwise)}),
                ]
            }
            Step::While { test, condition, body } => {
                vec![
                    json!({"while": self.buffers[&condition.index()], "test": self.steps(test), "body": self.steps(body)}),
                ]
            }
            Step::Repeat { times, body } => {
                vec![json!({"repeat": self.size(times), "body": self.steps(body)})]
            }
        };
        steps.iter().flat_map(step).collect()
    }

    /// A program's own, and then that each of its tensors can exist.
    fn requirements(&self, program: &Program) -> Vec<Value> {
        let mut steps = Vec::new();
        let mut require = |condition: &Condition, message: &str, origin: Origin| {
            let (relation, left, right) = match condition {
                Condition::Equal(left, right) => ("equal", left, right),
                Condition::AtLeast(left, right) => ("at_least", left, right),
                Condition::BroadcastsTo(left, right) => ("broadcasts_to", left, right),
            };
            let node = (self.model.node_name)(origin);
            steps.push(json!({"require": [relation, self.size(left), self.size(right)], "message": message, "node": node}));
        };
        program.requirements().iter().for_each(|it| require(&it.condition, &it.message, it.origin));
        let mut seen = BTreeSet::new();
        for (_, instruction) in program.instructions() {
            let (ty, most) = (&instruction.ty, self.gpu.most_elements(instruction.ty.dtype).into());
            for pair in ty.dims.iter().map(|size| (size.clone(), Size::ZERO)).chain([(most, ty.count())]) {
                let condition = Condition::AtLeast(pair.0.clone(), pair.1.clone());
                if condition.decide() != Some(true) && seen.insert(pair) {
                    require(&condition, BAD_SIZE, instruction.origin);
                }
            }
        }
        steps
    }

    fn size(&self, size: &Size) -> Value {
        let (terms, constant) = size.parts();
        let products = terms.iter().map(|term| {
            let factors = term.factors.iter().map(|atom| self.atom(atom));
            apply("mul", factors.chain((term.coefficient != 1).then(|| json!(term.coefficient))).collect())
        });
        apply("add", products.chain((constant != 0 || terms.is_empty()).then(|| json!(constant))).collect())
    }

    fn atom(&self, atom: &Atom) -> Value {
        let (name, a, b) = match atom {
            Atom::Symbol(symbol) => {
                let position = self.sizes.iter().position(|other| other == symbol);
                self.is_undecided.set(self.is_undecided.get() || position.is_none());
                return json!(["size", position]);
            }
            Atom::FloorDiv(a, b) => ("div", a, b),
            Atom::Min(a, b) => ("min", a, b),
            Atom::Max(a, b) => ("max", a, b),
            Atom::Broadcast(a, b) => ("broadcast", a, b),
        };
        json!([name, self.size(a), self.size(b)])
    }
}

/// A lone operand stands for itself.
fn apply(function: &str, mut operands: Vec<Value>) -> Value {
    if operands.len() == 1 {
        return operands.remove(0);
    }
    operands.insert(0, function.into());
    operands.into()
}
