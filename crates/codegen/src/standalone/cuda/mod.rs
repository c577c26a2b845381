//! CUDA kernels, and the C that launches them.

use regraft_tensor::Size;

use super::tables::Tables;
use super::weights::Weights;
use super::{Files, Model, Refusal, gpu_calls};
use crate::Plan;
use crate::driver::Steps;
use crate::gpu::{Call, Gpu};
use crate::loops::{CUDA_PRELUDE, SCALAR_PRELUDE, THREADS};

pub(super) fn files(model: &Model<'_>, plan: &Plan, gpu: &Gpu) -> Result<Files, Refusal> {
    let (calls, sources, kernels) = gpu_calls(plan, gpu);
    let weights = Weights::for_gpu(plan, gpu, &calls).ok_or(Refusal::OutOfMemory)?;
    let most = |count: fn(&Call) -> usize| calls.iter().map(count).fold(1, usize::max).to_string();
    let arguments = include_str!("arguments.h")
        .replace("@buffers@", &most(|call| call.buffers.len()))
        .replace("@sizes@", &most(|call| call.sizes.len()));

    let (steps, mut tables) = (Steps::new(plan, &|_| false), Tables::new(model, plan, Some(*gpu)));
    add_calls(&mut tables, &calls, &kernels);
    tables.sizes("__attribute__((unused)) value iterations", &steps.counts);
    tables.count("SLOT_COUNT", plan.buffers().len());
    let host = [
        &model.named(include_str!("../preamble.c")),
        "#include <cuda_runtime_api.h>\n\n",
        &SCALAR_PRELUDE.join("\n"),
        &arguments,
        include_str!("../sizes.c"),
        &tables.print(&steps.regions, &weights)?,
        include_str!("device.c"),
        &model.named(concat!(include_str!("../open.c"), include_str!("../layout.c"))),
        &model.named(include_str!("run.c")).replace("@steps@", &steps.text),
    ];
    let mut files =
        model.c_files(host.concat(), weights.file, include_str!("Makefile.in"), include_str!("memory.c"));

    let name = |kernel: usize| {
        let first_call = kernels.iter().position(|&other| other == kernel).unwrap_or(0);
        format!("{}_{kernel}", calls[first_call].kind)
    };
    let definitions =
        sources.iter().enumerate().map(|(kernel, source)| source.replace("@name@", &name(kernel)));
    let names: String = (0..sources.len()).map(|kernel| name(kernel) + ", ").collect();
    let device = [
        "/* The kernels of a model compiled by regraft. */\n#include <cuda_runtime.h>\n\n",
        &CUDA_PRELUDE.join("\n"),
        "\nnamespace {\n",
        &arguments,
        &definitions.collect::<String>(),
        &model
            .named(include_str!("launch.cu"))
            .replace("@kernels@", &names)
            .replace("@threads@", &THREADS.to_string()),
    ];
    files.push((model.named("@name@_kernels.cu"), device.concat().into_bytes()));
    Ok(files)
}

/// `kernels` has, by call, which kernel it launches.
fn add_calls(tables: &mut Tables<'_>, calls: &[Call], kernels: &[usize]) {
    let (mut rows, mut slots, mut sizes) = (Vec::new(), Vec::new(), Vec::<Size>::new());
    for (call, kernel) in calls.iter().zip(kernels) {
        let own_slots = || call.buffers.iter().map(|(buffer, _)| buffer.index());
        let fitting = call.sizes.iter().map(|size| tables.values.fits(size, i32::MAX.into())).collect();
        let error = tables.call(call.kind, own_slots(), fitting);
        let [buffer_count, size_count] = [call.buffers.len(), call.sizes.len()];
        rows.push(format!(
            "{{{kernel}, {}, {buffer_count}, {}, {size_count}, {error}}}",
            slots.len(),
            sizes.len()
        ));
        slots.extend(own_slots().map(|slot| slot.to_string()));
        sizes.extend_from_slice(&call.sizes);
    }
    tables.array("struct call { u32 kernel, first_buffer, buffer_count, first_size, size_count; regraft_error error; } calls", rows);
    tables.array("u32 call_slots", slots);
    tables.sizes("value call_sizes", &sizes);
}
