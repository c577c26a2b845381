//! The tables that tell the fixed C of this folder about one model. `sizes.c` has their types.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use regraft_prim::{Condition, Origin, Program, Type};
use regraft_tensor::Size;

use super::quote::quoted;
use super::values::Values;
use super::weights::Weights;
use super::{Model, Port, Refusal};
use crate::driver::{Region, own_calls};
use crate::gpu::Gpu;
use crate::{Plan, Storage, arena};

const BAD_VALUE: &str = "an index is out of range, an integer is divided by zero, or a check fails";
const NOT_FINITE: &str = "a convolution by Winograd's method meets an infinity or a NaN";
pub(super) const BAD_SIZE: &str = "these run-time sizes give a tensor a negative size, or too many elements";

pub(super) struct Tables<'a> {
    model: &'a Model<'a>,
    plan: &'a Plan,
    gpu: Option<Gpu>,
    pub(super) values: Values,
    /// By call, the values that have to be valid and not negative for it to run.
    relied_on: Vec<Vec<usize>>,
    counts: Vec<(&'static str, usize)>,
    arrays: Vec<(&'static str, Vec<String>)>,
}

impl<'a> Tables<'a> {
    pub(super) fn new(model: &'a Model<'a>, plan: &'a Plan, gpu: Option<Gpu>) -> Tables<'a> {
        let values = Values::new(model.sizes());
        Tables { model, plan, gpu, values, relied_on: Vec::new(), counts: Vec::new(), arrays: Vec::new() }
    }

    /// Takes note of the next call, and gives the error for its failure.
    pub(super) fn call(
        &mut self,
        kind: &str,
        slots: impl Iterator<Item = usize>,
        mut values: Vec<usize>,
    ) -> String {
        let (plan, message) =
            (self.plan, if matches!(kind, "winograd" | "collect") { NOT_FINITE } else { BAD_VALUE });
        values.extend(
            slots.filter_map(|slot| plan.buffers().get(slot)).flat_map(|buffer| self.limits(&buffer.ty)),
        );
        let error = self.error("BAD_VALUE", message, &plan.kernels[self.relied_on.len()].1);
        self.relied_on.push(values);
        error
    }

    pub(super) fn count(&mut self, name: &'static str, count: usize) {
        self.counts.push((name, count));
    }

    pub(super) fn array(&mut self, declaration: &'static str, rows: Vec<String>) {
        self.arrays.push((declaration, rows));
    }

    /// An array of the values of these sizes.
    pub(super) fn sizes(&mut self, declaration: &'static str, sizes: &[Size]) {
        let rows = sizes.iter().map(|size| self.values.size(size).to_string()).collect();
        self.array(declaration, rows);
    }

    /// What was added, and what every device has.
    pub(super) fn print(mut self, regions: &[Region], weights: &Weights) -> Result<String, Refusal> {
        let (mut checks, mut first_checks) = (Vec::new(), vec!["0".into()]);
        let parts = regions.iter().map(|region| (&*region.program, region.calls.clone()));
        for (program, calls) in parts.chain([(self.model.program, own_calls(self.plan.steps()))]) {
            checks.extend(self.checks(program, &calls));
            first_checks.push(checks.len().to_string());
        }
        let lifetimes = arena::lifetimes(self.plan);
        let scratches = lifetimes.iter().map(|lifetime| {
            let (slot, first, last) = (lifetime.buffer.index(), lifetime.first, lifetime.last);
            format!("{{{slot}, {}, {first}, {last}}}", self.bytes(&self.plan.buffers()[slot].ty))
        });
        let scratches = scratches.collect();
        let constants =
            weights.offsets.iter().map(|(slot, offset)| format!("{{{slot}, {offset}}}")).collect();
        let arrays = [
            ("struct port input_ports", self.ports(self.model.inputs(), argument_position)),
            ("struct port output_ports", self.ports(self.model.outputs(), result_position)),
            ("struct check checks", checks),
            ("u32 first_checks", first_checks),
            ("struct constant constants", constants),
            ("struct scratch scratches", scratches),
        ];
        self.counts.extend([
            ("CALL_COUNT", self.relied_on.len()),
            ("REGION_COUNT", regions.len()),
            ("CONSTANT_COUNT", weights.offsets.len()),
            ("SCRATCH_COUNT", lifetimes.len()),
            ("MOST_LIVE", arena::most_live(&lifetimes)),
        ]);
        let mut text = weights.print_definitions() + "\n";
        self.counts.iter().for_each(|(name, count)| _ = writeln!(text, "enum {{ {name} = {count} }};"));
        text += &self.values.print();
        for (declaration, rows) in arrays.into_iter().chain(self.arrays) {
            // C has no empty arrays.
            let rows = if rows.is_empty() { "0".into() } else { rows.join(",\n  ") };
            _ = writeln!(text, "\nstatic const {declaration}[] = {{\n  {rows}\n}};");
        }
        if self.values.is_undecided { Err(Refusal::UndecidedSize) } else { Ok(text) }
    }

    /// The values that are valid if the device can have a tensor of this type.
    fn limits(&mut self, ty: &Type) -> Vec<usize> {
        let fits = self.gpu.map(|gpu| self.values.fits(&ty.count(), gpu.most_elements(ty.dtype) as i64));
        [self.bytes(ty)].into_iter().chain(fits).collect()
    }

    fn bytes(&mut self, ty: &Type) -> usize {
        self.values.bytes(ty.dtype.byte_size().unwrap_or(1), &ty.dims)
    }

    fn error(&self, code: &str, message: &str, origins: &[Origin]) -> String {
        let nodes: Vec<_> = origins.iter().map(|&origin| (self.model.node_name)(origin)).collect();
        format!("{{REGRAFT_{code}, {}, {}}}", quoted(message), quoted(&nodes.join(", ")))
    }

    /// A program's requirements, and then that each size which it or its calls rely on makes sense.
    fn checks(&mut self, program: &Program, calls: &[usize]) -> Vec<String> {
        let mut rows = Vec::new();
        for requirement in program.requirements() {
            let (relation, left, right) = match &requirement.condition {
                Condition::Equal(left, right) => ("EQUAL", left, right),
                Condition::AtLeast(left, right) => ("AT_LEAST", left, right),
                Condition::BroadcastsTo(left, right) => ("BROADCASTS_TO", left, right),
            };
            let (left, right) = (self.values.size(left), self.values.size(right));
            let error = self.error("BAD_SIZES", &requirement.message, &[requirement.origin]);
            rows.push(format!("{{{relation}, {left}, {right}, {error}}}"));
        }
        let mut relied_on = Vec::new();
        for (_, instruction) in program.instructions() {
            relied_on.extend(
                self.limits(&instruction.ty).into_iter().map(|value| (value, Some(instruction.origin))),
            );
        }
        relied_on.extend(calls.iter().flat_map(|&call| &self.relied_on[call]).map(|&value| (value, None)));
        let (zero, mut seen) = (self.values.size(&Size::ZERO), BTreeSet::new());
        for (value, origin) in relied_on {
            if !self.values.is_surely_valid(value) && seen.insert(value) {
                let error = self.error("BAD_SIZES", BAD_SIZE, origin.as_slice());
                rows.push(format!("{{AT_LEAST, {value}, {zero}, {error}}}"));
            }
        }
        rows
    }

    fn ports(&mut self, ports: Vec<Port<'_>>, position: fn(&Storage) -> Option<usize>) -> Vec<String> {
        let slots = port_slots(self.plan, position);
        let row = |(index, Port { name, ty }): (usize, Port<'_>)| {
            let slot = slots[&index];
            let axis = |size: &Size| {
                let given = size.as_symbol().and_then(|symbol| self.values.given(symbol));
                let (given, is_fixed) = (given.map_or(-1, |index| index as i64), size.known().is_some());
                format!("{{{}, {given}, {}}}", self.values.size(size), u8::from(is_fixed))
            };
            let axes: Vec<_> = ty.dims.iter().map(axis).collect();
            format!(
                "{{{}, REGRAFT_{}, {slot}, {}, {}, {}, {{{}}}}}",
                quoted(name),
                ty.dtype.name().to_uppercase(),
                ty.dtype.byte_size().unwrap_or(1),
                axes.len(),
                self.bytes(ty),
                if axes.is_empty() { "{0}".into() } else { axes.join(", ") },
            )
        };
        ports.into_iter().enumerate().map(row).collect()
    }
}

/// The buffer of the argument or the result at this index.
pub(super) fn port_slots(plan: &Plan, position: fn(&Storage) -> Option<usize>) -> BTreeMap<usize, usize> {
    let buffers = plan.buffers().iter().enumerate().rev();
    buffers.filter_map(|(slot, buffer)| Some((position(&buffer.storage)?, slot))).collect()
}

pub(super) fn argument_position(storage: &Storage) -> Option<usize> {
    if let Storage::Argument(position) = storage { Some(*position) } else { None }
}

pub(super) fn result_position(storage: &Storage) -> Option<usize> {
    if let Storage::Result(position) = storage { Some(*position) } else { None }
}
