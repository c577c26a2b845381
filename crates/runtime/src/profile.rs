//! Times each kernel that a call launches.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use regraft_ir::{Name, Result};
use rustc_hash::FxHashMap;

thread_local! {
    /// Belongs to the calling thread, so that other callers of the session are neither timed nor slowed.
    static RECORDING: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

/// Where the time of one call of a model goes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Profile {
    /// The median time of a whole call, while its kernels are being timed.
    pub time: Duration,
    /// In the order that they first ran.
    pub kernels: Vec<KernelProfile>,
}

/// What one kernel does in one call of the model, over all its launches.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelProfile {
    /// Its name in the generated C.
    pub function: String,
    /// Its schedule, such as `product`.
    pub kind: &'static str,
    /// The nodes that it was made from.
    pub nodes: Vec<Name>,
    /// The median over the calls.
    pub time: Duration,
    /// How often it runs, which in a loop is more than once.
    pub launches: f64,
    /// Floating-point operations.
    pub flops: f64,
    /// Bytes read and written.
    pub bytes: f64,
}

/// Who a kernel is. The allocation is its identity.
#[derive(Clone)]
pub(crate) struct Label {
    pub(crate) function: String,
    pub(crate) kind: &'static str,
    pub(crate) nodes: Vec<Name>,
}

/// A kernel's launches in one run of its program.
#[derive(Clone, Copy, Default)]
pub(crate) struct Timing {
    time: Duration,
    launches: u64,
}

impl Timing {
    pub(crate) fn add(&mut self, time: Duration) {
        self.time += time;
        self.launches += 1;
    }
}

struct Recording {
    calls: usize,
    current: usize,
    positions: FxHashMap<*const Label, usize>,
    kernels: Vec<Totals>,
}

struct Totals {
    label: Arc<Label>,
    /// By call of the model.
    times: Vec<Duration>,
    launches: f64,
    flops: f64,
    bytes: f64,
}

/// Ends the recording, however the calls end.
struct Stop;

impl Drop for Stop {
    fn drop(&mut self) {
        RECORDING.set(None);
    }
}

pub(crate) fn is_recording() -> bool {
    RECORDING.with_borrow(Option::is_some)
}

/// `cost` gives the operations and the bytes of one launch.
pub(crate) fn record(label: &Arc<Label>, timing: Timing, cost: impl Fn() -> [i64; 2]) {
    if timing.launches == 0 {
        return;
    }
    let launches = timing.launches as f64;
    let [flops, bytes] = cost().map(|amount| amount as f64 * launches);
    RECORDING.with_borrow_mut(|recording| {
        let Some(Recording { calls, current, positions, kernels }) = recording else { return };
        let position = *positions.entry(Arc::as_ptr(label)).or_insert_with(|| {
            let times = vec![Duration::ZERO; *calls];
            kernels.push(Totals { label: label.clone(), times, launches: 0.0, flops: 0.0, bytes: 0.0 });
            kernels.len() - 1
        });
        let totals = &mut kernels[position];
        totals.times[*current] += timing.time;
        totals.launches += launches;
        totals.flops += flops;
        totals.bytes += bytes;
    });
}

impl Profile {
    /// Makes `call` this many times, and at least once.
    pub(crate) fn of(calls: usize, call: impl Fn() -> Result<()>) -> Result<Profile> {
        let (calls, _stop) = (calls.max(1), Stop);
        RECORDING.set(Some(Recording {
            calls,
            current: 0,
            positions: FxHashMap::default(),
            kernels: Vec::new(),
        }));
        let mut times = Vec::new();
        for current in 0..calls {
            RECORDING.with_borrow_mut(|recording| recording.iter_mut().for_each(|it| it.current = current));
            let start = Instant::now();
            call()?;
            times.push(start.elapsed());
        }
        let per_call = |Totals { label, times, launches, flops, bytes }| KernelProfile {
            function: label.function.clone(),
            kind: label.kind,
            nodes: label.nodes.clone(),
            time: median(times),
            launches: launches / calls as f64,
            flops: flops / calls as f64,
            bytes: bytes / calls as f64,
        };
        let kernels = RECORDING.take().into_iter().flat_map(|recording| recording.kernels);
        Ok(Profile { time: median(times), kernels: kernels.map(per_call).collect() })
    }
}

fn median(mut times: Vec<Duration>) -> Duration {
    let middle = times.len() / 2;
    *times.select_nth_unstable(middle).1
}
