//! Measures how fast this machine can compute and read, with the instructions that kernels are built for.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use regraft_codegen::{Plan, cpu};
use regraft_ir::{Diagnostic, Result};

use super::memory::Block;
use super::toolchain::function;
use super::{Pool, Toolchain};

/// The best of this many attempts counts, since whatever else runs can only slow one down.
const ATTEMPTS: usize = 8;
const ARITHMETIC_ROUNDS: i64 = 1 << 20;
/// What one attempt reads. As one block, it is more than any cache holds.
const BYTES_TO_READ: usize = 512 << 20;

/// The rates that no kernel can exceed.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// How many threads reached them together.
    pub threads: usize,
    /// Floating-point operations a second, in multiply-adds of `f32` vectors.
    pub flops: f64,
    /// Bytes a second, read from main memory.
    pub memory_bandwidth: f64,
    /// Bytes a second, read from the second-level cache.
    pub cache_bandwidth: f64,
}

impl Limits {
    /// Times small kernels for about a second, on this many threads or else on one for each processor.
    pub fn measure(threads: Option<usize>) -> Result<Limits> {
        let _span = tracing::info_span!("measuring the machine").entered();
        let toolchain = Toolchain::find()?.ok_or_else(|| {
            Diagnostic::new(600, "there is no C compiler to build kernels with")
                .help("install GCC or Clang, or name one in CC")
        })?;
        let prelude = cpu::generate(&Plan::default(), &toolchain.cpu).source;
        let library = toolchain.library(&(prelude + include_str!("probes.c")))?;
        // SAFETY: these are the signatures in probes.c, and the library outlives the pointers.
        let (compute, read) = unsafe {
            (
                function::<extern "C" fn(i64) -> i64>(&library, "probe_arithmetic")?,
                function::<unsafe extern "C" fn(*const u8, i64, i64) -> i64>(&library, "probe_reading")?,
            )
        };
        let pool =
            Pool::new(threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from)));
        let mut block = Block::new(BYTES_TO_READ)
            .ok_or_else(|| Diagnostic::new(605, "there is not enough memory to measure its speed"))?;
        // Pages that were never written are all one page.
        block.bytes_mut().fill(1);
        let (memory, share) = (&*block.bytes_mut(), BYTES_TO_READ / pool.threads() / 64 * 64);
        let bandwidth = |bytes: usize| {
            best_rate(&pool, |part| {
                let floats = &memory[part * share..][..bytes];
                // SAFETY: it reads no more floats than it is told of.
                unsafe { read(floats.as_ptr(), (bytes / 4) as i64, (share / bytes) as i64) }
            })
        };
        Ok(Limits {
            threads: pool.threads(),
            flops: best_rate(&pool, |_| compute(ARITHMETIC_ROUNDS)),
            memory_bandwidth: bandwidth(share),
            cache_bandwidth: bandwidth(share.min(toolchain.cpu.l2_bytes / 2)),
        })
    }
}

/// `probe` does one thread's part, and says how much that was.
fn best_rate(pool: &Pool, probe: impl Fn(usize) -> i64 + Sync) -> f64 {
    let attempt = |_| {
        let (done, start) = (AtomicI64::new(0), Instant::now());
        pool.for_ranges(pool.threads(), &|_, parts| {
            done.fetch_add(parts.map(&probe).sum(), Ordering::Relaxed);
        });
        done.into_inner() as f64 / start.elapsed().as_secs_f64()
    };
    (0..ATTEMPTS).map(attempt).fold(0.0, f64::max)
}
