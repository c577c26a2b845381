//! C for a processor.

use super::tables::Tables;
use super::weights::Weights;
use super::{Files, Model, Refusal};
use crate::cpu::{self, Call, Code, Cpu};
use crate::driver::{COMPILER_FLAGS, Driver, LEAST_WORK_TO_SHARE};
use crate::{Plan, Storage};

pub(super) fn files(model: &Model<'_>, plan: &Plan, cpu: &Cpu) -> Result<Files, Refusal> {
    let code = cpu::generate(plan, cpu);
    let (driver, weights) = (Driver::new(plan, &code), weights(plan, &code).ok_or(Refusal::OutOfMemory)?);
    let mut tables = Tables::new(model, plan, None);
    let demand = |call: &Call| {
        let (tasks, work) = (tables.values.amount(&call.tasks), tables.values.size(&call.work));
        let local_bytes = tables.values.bytes(1, [&call.local_bytes.greater(0)]);
        let error =
            tables.call(call.kind, call.slots.iter().map(|&slot| slot as usize), vec![tasks, local_bytes]);
        format!("{{{tasks}, {work}, {local_bytes}, {error}}}")
    };
    let demands = code.calls.iter().map(demand).collect();
    tables.array("struct demand { value tasks, work, local_bytes; regraft_error error; } demands", demands);
    tables.sizes("value kernel_sizes", &code.sizes);
    tables.count("SLOT_COUNT", plan.buffers().len() + code.packed.len());
    tables.count("KERNEL_SIZE_COUNT", code.sizes.len());
    tables.count("LEAST_WORK_TO_SHARE", LEAST_WORK_TO_SHARE as usize);

    let source = [
        &model.named(include_str!("../preamble.c")),
        include_str!("preamble.c"),
        &code.source,
        &driver.source,
        include_str!("../sizes.c"),
        &tables.print(&driver.regions, &weights)?,
        include_str!("pool.c"),
        include_str!("device.c"),
        &model.named(concat!(include_str!("../open.c"), include_str!("../layout.c"), include_str!("run.c"))),
    ];
    let instructions: String = cpu.isa.flags().iter().map(|flag| format!(" {flag}")).collect();
    let makefile = include_str!("Makefile.in")
        .replace("@flags@", &COMPILER_FLAGS.join(" "))
        .replace(" @instructions@", &instructions);
    Ok(model.c_files(source.concat(), weights.file, &makefile, include_str!("memory.c")))
}

/// `None` if there is no memory for them.
fn weights(plan: &Plan, code: &Code) -> Option<Weights> {
    let (buffers, mut weights) = (plan.buffers(), Weights::new());
    for slot in code.calls.iter().flat_map(|call| &call.slots).map(|&slot| slot as usize) {
        match buffers.get(slot).map(|buffer| &buffer.storage) {
            _ if weights.has(slot) => {}
            None => {
                let packed = &code.packed[slot - buffers.len()];
                let mut floats = bytemuck::allocation::try_zeroed_vec(packed.floats()).ok()?;
                packed.write(&mut floats);
                weights.add(slot, bytemuck::cast_slice(&floats))?;
            }
            Some(Storage::Constant(tensor)) => weights.add(slot, &tensor.bytes().ok()?)?,
            Some(_) => {}
        }
    }
    Some(weights.sealed())
}
