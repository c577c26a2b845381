//! Threads that do tasks early. Whoever needs a task that none has begun does it at once, so waiting never deadlocks.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError, RwLock, RwLockWriteGuard};
use std::thread;

use super::lock;

/// Cursors call each other on the stack.
const STACK_BYTES: usize = 16 << 20;

pub(super) struct Workers {
    count: usize,
    /// With the id of the process that has its threads. A child of `fork` starts its own.
    queue: Mutex<Option<(u32, Arc<Queue>)>>,
}

/// Each worker holds it for each of its jobs.
static AT_WORK: RwLock<()> = RwLock::new(());

/// While it lives, no pipeline's worker is at a job. A process can then fork, and its child go on with any iterator.
pub struct WorkersHeld(#[expect(dead_code)] RwLockWriteGuard<'static, ()>);

impl WorkersHeld {
    /// Waits for the jobs that have been begun.
    pub fn acquire() -> WorkersHeld {
        WorkersHeld(AT_WORK.write().unwrap_or_else(PoisonError::into_inner))
    }
}

#[derive(Default)]
struct Queue {
    /// The jobs, and whether no more will come.
    state: Mutex<(VecDeque<Arc<dyn Job>>, bool)>,
    changed: Condvar,
}

trait Job: Send + Sync {
    /// Does it, unless it has been begun or dropped; says which.
    fn attempt(&self) -> bool;
}

enum Stage<T> {
    Waiting(Box<dyn FnOnce() -> T + Send>),
    Running,
    Done(thread::Result<T>),
    Taken,
}

struct Slot<T> {
    stage: Mutex<Stage<T>>,
    done: Condvar,
}

/// Dropping it cancels it, or waits for it and drops the result.
pub(super) struct Task<T>(Arc<Slot<T>>);

impl Workers {
    /// With one thread there are no workers.
    pub(super) fn new(threads: usize) -> Workers {
        Workers { count: if threads > 1 { threads } else { 0 }, queue: Mutex::default() }
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    pub(super) fn spawn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
        let slot = Arc::new(Slot { stage: Mutex::new(Stage::Waiting(Box::new(work))), done: Condvar::new() });
        let mut own = lock(&self.queue);
        std::mem::forget(own.take_if(|(process, _)| *process != std::process::id()));
        let (_, queue) = own.get_or_insert_with(|| (std::process::id(), self.start()));
        lock(&queue.state).0.push_back(slot.clone());
        queue.changed.notify_one();
        Task(slot)
    }

    fn start(&self) -> Arc<Queue> {
        let queue = Arc::<Queue>::default();
        for index in 0..self.count {
            let (queue, builder) = (queue.clone(), thread::Builder::new().stack_size(STACK_BYTES));
            // Without the thread, its tasks are done by those who wait for them.
            _ = builder.name(format!("regraft-data-{index}")).spawn(move || queue.serve());
        }
        queue
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        match lock(&self.queue).take() {
            Some((process, queue)) if process == std::process::id() => {
                lock(&queue.state).1 = true;
                queue.changed.notify_all();
            }
            inherited => std::mem::forget(inherited),
        }
    }
}

impl Queue {
    fn serve(&self) {
        loop {
            let waited = self
                .changed
                .wait_while(lock(&self.state), |(jobs, is_closed)| jobs.is_empty() && !*is_closed);
            let Some(job) = waited.unwrap_or_else(PoisonError::into_inner).0.pop_front() else { return };
            let _at_work = AT_WORK.read();
            job.attempt();
            drop(job);
        }
    }
}

impl<T: Send> Job for Slot<T> {
    fn attempt(&self) -> bool {
        let mut stage = lock(&self.stage);
        let work = match std::mem::replace(&mut *stage, Stage::Running) {
            Stage::Waiting(work) => work,
            other => {
                *stage = other;
                return false;
            }
        };
        drop(stage);
        let outcome = catch_unwind(AssertUnwindSafe(work));
        *lock(&self.stage) = Stage::Done(outcome);
        self.done.notify_all();
        true
    }
}

impl<T> Task<T> {
    pub(super) fn is_done(&self) -> bool {
        matches!(*lock(&self.0.stage), Stage::Done(_))
    }

    fn take(&self) -> Stage<T> {
        let stage = self.0.done.wait_while(lock(&self.0.stage), |stage| matches!(stage, Stage::Running));
        std::mem::replace(&mut *stage.unwrap_or_else(PoisonError::into_inner), Stage::Taken)
    }
}

impl<T: Send> Task<T> {
    /// Its result. While another thread has it, this one does those of `later` that are not begun.
    pub(super) fn join<'a>(self, later: impl IntoIterator<Item = &'a Task<T>>) -> T
    where
        T: 'a,
    {
        self.0.attempt();
        let is_running = || matches!(*lock(&self.0.stage), Stage::Running);
        later.into_iter().take_while(|_| is_running()).for_each(|task| _ = task.0.attempt());
        match self.take() {
            Stage::Done(outcome) => outcome.unwrap_or_else(|panic| resume_unwind(panic)),
            _ => unreachable!("it has been attempted, and only its owner takes it"),
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.take();
    }
}
