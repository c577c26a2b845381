//! A pool of threads for kernels that last microseconds: workers spin briefly between them, then sleep.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long a worker waits for the next kernel before it sleeps.
const SPIN: Duration = Duration::from_micros(500);

/// A thread takes its share in about this many parts, so that one that falls behind can be helped.
const PARTS: usize = 16;

/// The state word: the number of workers inside the job, a bit for whether more may enter, and the job's number.
const INSIDE: u64 = OPEN - 1;
const OPEN: u64 = 1 << 20;
const NEXT_JOB: u64 = OPEN << 1;

pub(crate) struct Pool {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
    /// Held for the length of a job.
    turn: Mutex<()>,
}

struct Shared {
    state: Padded<AtomicU64>,
    /// A [`Job`] on the stack of the caller, valid for as long as the state is open or anyone is inside.
    job: AtomicPtr<()>,
    /// By thread, how many of its own tasks have been taken.
    taken: Vec<Padded<AtomicUsize>>,
    sleepers: AtomicUsize,
    stop: AtomicBool,
}

/// Alone in its cache line.
#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

struct Job<'a> {
    tasks: usize,
    run: &'a (dyn Fn(usize, Range<usize>) + Sync),
}

impl Pool {
    /// A pool in which the caller is one of `threads`. It makes do with as many as the system will start.
    pub(crate) fn new(threads: usize) -> Pool {
        let shared = Arc::new(Shared {
            state: Padded::default(),
            job: AtomicPtr::default(),
            taken: (0..threads.clamp(1, 1024)).map(|_| Padded::default()).collect(),
            sleepers: AtomicUsize::new(0),
            stop: AtomicBool::new(false),
        });
        let spawn = |index: usize| {
            let shared = shared.clone();
            std::thread::Builder::new()
                .name(format!("regraft-{index}"))
                .spawn(move || shared.work(index))
                .ok()
        };
        Pool { workers: (1..shared.taken.len()).map_while(spawn).collect(), shared, turn: Mutex::new(()) }
    }

    /// The caller included.
    pub(super) fn threads(&self) -> usize {
        self.shared.taken.len()
    }

    /// Calls `run`, which must not panic, with a thread's number and ranges that together hold each task once.
    /// While the pool is busy with another caller's job, the calling thread does them all.
    pub(super) fn for_ranges(&self, tasks: usize, run: &(dyn Fn(usize, Range<usize>) + Sync)) {
        let turn = (tasks > 1 && !self.workers.is_empty()).then(|| self.turn.try_lock().ok()).flatten();
        if turn.is_none() {
            return run(0, 0..tasks);
        }
        let (shared, job) = (&*self.shared, Job { tasks, run });
        shared.taken.iter().for_each(|taken| taken.0.store(0, Relaxed));
        shared.job.store((&raw const job).cast_mut().cast(), Relaxed);
        shared.state.0.fetch_add(NEXT_JOB | OPEN, SeqCst);
        if shared.sleepers.load(SeqCst) > 0 {
            self.workers.iter().for_each(|worker| worker.thread().unpark());
        }
        shared.take_part(&job, 0);
        // Every task has been taken, so there is no need to wait for a worker that has not come yet.
        shared.state.0.fetch_and(!OPEN, SeqCst);
        let mut waited = 0;
        while shared.state.0.load(Acquire) & INSIDE != 0 {
            pause(&mut waited);
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.stop.store(true, SeqCst);
        for worker in self.workers.drain(..) {
            worker.thread().unpark();
            let _ = worker.join();
        }
    }
}

impl Shared {
    fn work(&self, index: usize) {
        let (mut done, mut idle_since, mut waited) = (0, Instant::now(), 0);
        let is_new = |state: u64, done: u64| state & OPEN != 0 && state / NEXT_JOB != done;
        while !self.stop.load(Relaxed) {
            let state = self.state.0.load(Relaxed);
            if !is_new(state, done) {
                if pause(&mut waited) && idle_since.elapsed() > SPIN {
                    self.sleepers.fetch_add(1, SeqCst);
                    if !is_new(self.state.0.load(SeqCst), done) {
                        std::thread::park();
                    }
                    self.sleepers.fetch_sub(1, SeqCst);
                    idle_since = Instant::now();
                }
            } else if self.state.0.compare_exchange_weak(state, state + 1, Acquire, Relaxed).is_ok() {
                // SAFETY: this thread entered while the job was open, and its caller does not return until all have left.
                self.take_part(unsafe { &*self.job.load(Relaxed).cast::<Job<'_>>() }, index);
                self.state.0.fetch_sub(1, Release);
                (done, idle_since) = (state / NEXT_JOB, Instant::now());
            }
        }
    }

    /// A thread starts on the same stretch of every kernel, whose input it is likely to have in its own cache.
    fn take_part(&self, job: &Job<'_>, index: usize) {
        let threads = self.taken.len();
        let (share, step) = (job.tasks.div_ceil(threads), job.tasks.div_ceil(threads * PARTS));
        for owner in (index..threads).chain(0..index) {
            let end = job.tasks.min((owner + 1) * share);
            loop {
                let start = owner * share + self.taken[owner].0.fetch_add(step, Relaxed);
                if start >= end {
                    break;
                }
                (job.run)(index, start..end.min(start + step));
            }
        }
    }
}

/// Spins, and now and then yields in case the awaited thread needs this core. True when it yielded.
fn pause(count: &mut u32) -> bool {
    *count = count.wrapping_add(1);
    let yields = count.is_multiple_of(512);
    if yields {
        std::thread::yield_now()
    } else {
        std::hint::spin_loop()
    }
    yields
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_whoever_calls() {
        let pool = Pool::new(3);
        std::thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    for tasks in 0..300 {
                        let runs: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
                        pool.for_ranges(tasks, &|_, range| {
                            runs[range].iter().for_each(|runs| _ = runs.fetch_add(1, Relaxed))
                        });
                        assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1));
                    }
                });
            }
        });
    }
}
