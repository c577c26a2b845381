//! The tables that tell the fixed C of this folder about one model. `sizes.c` has their types.

use std::collections::BTreeSet;
use std::fmt::Write;

use regraft_prim::{Condition, Origin, Program, Type};
use regraft_tensor::Size;

use super::quote::quoted;
use super::values::Values;
use super::weights::Weights;
use super::{Model, Port};
use crate::cpu::{Call, Code};
use crate::driver::{Driver, LEAST_WORK_TO_SHARE, own_calls};
use crate::{Plan, Storage, arena};

const BAD_VALUE: &str = "an index is out of range, an integer is divided by zero, or a check fails";
const BAD_SIZE: &str = "these run-time sizes give a tensor a negative size, or too many elements";

pub(super) struct Tables<'a> {
    pub(super) model: &'a Model<'a>,
    pub(super) plan: &'a Plan,
    pub(super) code: &'a Code,
    pub(super) values: Values,
}

impl Tables<'_> {
    pub(super) fn print(&mut self, driver: &Driver, weights: &Weights) -> String {
        let (mut checks, mut first_checks) = (Vec::new(), vec!["0".into()]);
        let regions = driver.regions.iter().map(|region| (&*region.program, region.calls.clone()));
        for (program, calls) in regions.chain([(self.model.program, own_calls(self.plan.steps()))]) {
            checks.extend(self.checks(program, &calls));
            first_checks.push(checks.len().to_string());
        }
        let lifetimes = arena::lifetimes(self.plan);
        let scratches = lifetimes.iter().map(|lifetime| {
            let (slot, first, last) = (lifetime.buffer.index(), lifetime.first, lifetime.last);
            format!("{{{slot}, {}, {first}, {last}}}", self.bytes(&self.plan.buffers()[slot].ty))
        });
        let scratches = scratches.collect();
        let symbols = self.code.symbols.iter().map(|&symbol| self.values.size(&symbol.into()).to_string());
        let symbols = symbols.collect();
        let constants =
            weights.offsets.iter().map(|(slot, offset)| format!("{{{slot}, {offset}}}")).collect();
        let arrays: [(&str, Vec<String>); 8] = [
            ("struct port input_ports", self.ports(self.model.inputs(), argument_position)),
            ("struct port output_ports", self.ports(self.model.outputs(), result_position)),
            ("struct check checks", checks),
            ("u32 first_checks", first_checks),
            ("struct demand demands", self.demands()),
            ("struct constant constants", constants),
            ("struct scratch scratches", scratches),
            ("value symbols", symbols),
        ];
        let counts = [
            ("SLOT_COUNT", self.plan.buffers().len() + self.code.packed.len()),
            ("CALL_COUNT", self.code.calls.len()),
            ("REGION_COUNT", driver.regions.len()),
            ("SYMBOL_COUNT", self.code.symbols.len()),
            ("CONSTANT_COUNT", weights.offsets.len()),
            ("SCRATCH_COUNT", lifetimes.len()),
            ("MOST_LIVE", arena::most_live(&lifetimes)),
            ("LEAST_WORK_TO_SHARE", LEAST_WORK_TO_SHARE as usize),
        ];
        let mut text = weights.print_definitions() + "\n";
        counts.iter().for_each(|(name, count)| _ = writeln!(text, "enum {{ {name} = {count} }};"));
        text += &self.values.print();
        for (declaration, rows) in arrays {
            // C has no empty arrays.
            let rows = if rows.is_empty() { "0".into() } else { rows.join(",\n  ") };
            _ = writeln!(text, "\nstatic const {declaration}[] = {{\n  {rows}\n}};");
        }
        text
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
            relied_on.push((self.bytes(&instruction.ty), Some(instruction.origin)));
        }
        for call in calls.iter().map(|&call| &self.code.calls[call]) {
            relied_on.push((self.values.amount(&call.tasks), None));
            relied_on.push((self.local_bytes(&call.local_bytes), None));
            for buffer in call.slots.iter().filter_map(|&slot| self.plan.buffers().get(slot as usize)) {
                relied_on.push((self.bytes(&buffer.ty), None));
            }
        }
        let (zero, mut seen) = (self.values.size(&Size::ZERO), BTreeSet::new());
        for (value, origin) in relied_on {
            if !self.values.is_surely_valid(value) && seen.insert(value) {
                let error = self.error("BAD_SIZES", BAD_SIZE, origin.as_slice());
                rows.push(format!("{{AT_LEAST, {value}, {zero}, {error}}}"));
            }
        }
        rows
    }

    fn local_bytes(&mut self, bytes: &Size) -> usize {
        self.values.bytes(1, [&bytes.greater(0)])
    }

    fn demands(&mut self) -> Vec<String> {
        let (code, plan) = (self.code, self.plan);
        let row = |(call, origins): (&Call, &[Origin])| {
            let (tasks, work) = (self.values.amount(&call.tasks), self.values.size(&call.work));
            let local_bytes = self.local_bytes(&call.local_bytes);
            format!("{{{tasks}, {work}, {local_bytes}, {}}}", self.error("BAD_VALUE", BAD_VALUE, origins))
        };
        code.calls.iter().zip(plan.origins()).map(row).collect()
    }

    fn ports(&mut self, ports: Vec<Port<'_>>, position: fn(&Storage) -> Option<usize>) -> Vec<String> {
        let buffers = self.plan.buffers();
        let row = |(index, Port { name, ty }): (usize, Port<'_>)| {
            let slot = buffers.iter().position(|buffer| position(&buffer.storage) == Some(index));
            let slot = slot.expect("a plan has a buffer for each argument and each result");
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

fn argument_position(storage: &Storage) -> Option<usize> {
    if let Storage::Argument(position) = storage { Some(*position) } else { None }
}

fn result_position(storage: &Storage) -> Option<usize> {
    if let Storage::Result(position) = storage { Some(*position) } else { None }
}
