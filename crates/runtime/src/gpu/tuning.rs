//! Times the tiles of a product on the device, and remembers the best for that adapter and driver.

use std::time::{Duration, Instant};

use regraft_codegen::gpu::{self, Call, Tiling};
use regraft_codegen::{Plan, Step};
use regraft_prim::Bindings;

use super::context::Context;
use super::memory::Memory;
use super::pipeline::{Dispatch, Kernel, Pipelines};
use super::recorder::require;
use crate::device::Failure;

/// Dispatches are repeated until a submission takes this long, so that the wait for it does not show.
const LEAST_TIME: Duration = Duration::from_millis(4);
const MOST_REPEATS: u32 = 256;
const ROUNDS: usize = 3;

/// A product that has no cached tiles.
pub(super) struct Choice {
    pub(super) kernel: usize,
    key: blake3::Hash,
    tilings: Vec<Tiling>,
}

/// A kernel with its cached tiles; or else with the likeliest, and the choice that is still open.
pub(super) fn cached(context: &Context, plan: &Plan, kernel: usize) -> (Call, Option<Choice>) {
    let (call, tilings) =
        (gpu::generate(plan, &context.gpu, kernel, None), gpu::tilings(plan, &context.gpu, kernel));
    if tilings.len() < 2 {
        return (call, None);
    }
    let choice = Choice { kernel, key: key(context, &call), tilings };
    match choice.remembered(context) {
        Some(tiling) => (gpu::generate(plan, &context.gpu, kernel, Some(tiling)), None),
        None => (call, Some(choice)),
    }
}

/// `call` has the likeliest tiles.
fn key(context: &Context, call: &Call) -> blake3::Hash {
    let Context { adapter, .. } = context;
    blake3::hash(format!("{adapter} {}\n{}\n{}", adapter.driver, call.sizes[0], call.source).as_bytes())
}

impl Choice {
    fn remembered(&self, context: &Context) -> Option<Tiling> {
        let name = context.cache.note(&self.key)?;
        self.tilings.iter().copied().find(|tiling| tiling.to_string() == name)
    }

    /// Whether the sizes meet the requirements of the regions around the kernel, which keep it within its buffers.
    pub(super) fn may_run(&self, context: &Context, plan: &Plan, bindings: &Bindings) -> bool {
        let mut pending = vec![plan.steps()];
        while let Some(steps) = pending.pop() {
            for step in steps {
                match step {
                    Step::Kernel(kernel) if *kernel == self.kernel => return true,
                    Step::Require(program) if require(context, program, bindings).is_err() => break,
                    Step::Kernel(_) | Step::Require(_) => {}
                    Step::If { then: first, otherwise: second, .. }
                    | Step::While { test: first, body: second, .. } => {
                        pending.extend([&first[..], second]);
                    }
                    Step::Repeat { body, .. } => pending.push(body),
                }
            }
        }
        false
    }

    /// The kernel with the tiles that are fastest at these sizes.
    pub(super) fn settle(
        &self,
        context: &Context,
        plan: &Plan,
        (memory, bindings): (&Memory, &Bindings),
        built: &mut Pipelines,
    ) -> Result<Kernel, Failure> {
        let mut build = |tiling| {
            Kernel::new(context, gpu::generate(plan, &context.gpu, self.kernel, Some(tiling)), built)
        };
        // An earlier kernel may have been the same.
        if let Some(tiling) = self.remembered(context) {
            return Ok(build(tiling));
        }
        let mut kernels: Vec<_> = self.tilings.iter().copied().map(build).collect();
        let mut best: Option<(Duration, usize)> = None;
        for (position, dispatch) in Kernel::bind_all(&kernels, context, memory, bindings)?.iter().enumerate()
        {
            if let Ok(Some(dispatch)) = dispatch {
                let time = time(context, dispatch)?;
                tracing::debug!(kernel = self.kernel, tiling = %self.tilings[position], ?time, "timed");
                best = best.into_iter().chain([(time, position)]).min();
            }
        }
        if let Some((_, position)) = best {
            context.cache.keep_note(&self.key, &self.tilings[position].to_string());
        }
        Ok(kernels.swap_remove(best.map_or(0, |(_, position)| position)))
    }
}

/// Of one dispatch. The first also warms it up.
fn time(context: &Context, dispatch: &Dispatch) -> Result<Duration, Failure> {
    let submit = |repeats: u32| {
        let mut commands = context.device.create_command_encoder(&Default::default());
        let mut pass = commands.begin_compute_pass(&Default::default());
        (0..repeats).for_each(|_| dispatch.record(&mut pass));
        drop(pass);
        let start = Instant::now();
        context.finish(commands, &[]).map(|()| start.elapsed() / repeats)
    };
    submit(1)?;
    let repeats = (LEAST_TIME.div_duration_f64(submit(1)?) as u32).clamp(1, MOST_REPEATS);
    (0..ROUNDS).try_fold(Duration::MAX, |least, _| Ok(least.min(submit(repeats)?)))
}

#[cfg(test)]
impl super::GpuDevice {
    /// As if these tiles had been the fastest.
    pub(crate) fn remember(&self, plan: &Plan, kernel: usize, tiling: Tiling) {
        let call = gpu::generate(plan, &self.0.gpu, kernel, None);
        self.0.cache.keep_note(&key(&self.0, &call), &tiling.to_string());
        assert_eq!(
            cached(&self.0, plan, kernel).0.source,
            gpu::generate(plan, &self.0.gpu, kernel, Some(tiling)).source
        );
    }
}
