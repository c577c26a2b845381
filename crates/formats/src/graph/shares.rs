//! Splits the nodes of a large graph among threads. Results and errors come in the order of the nodes.

use std::thread;

/// Fewer nodes are not worth a thread.
const LEAST: usize = 16_384;
const MOST_THREADS: usize = 8;

/// How many of so many nodes each thread takes.
pub(super) fn size(count: usize) -> usize {
    if count < 2 * LEAST {
        return count.max(1);
    }
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    count.div_ceil(threads).max(LEAST)
}

/// Does the first share on this thread, and each other on its own.
pub(super) fn each<S: Send, T: Send>(
    mut shares: impl Iterator<Item = S>,
    work: impl Fn(S) -> T + Sync,
) -> Vec<T> {
    let (first, work) = (shares.next(), &work);
    thread::scope(|scope| {
        let others: Vec<_> = shares.map(|share| scope.spawn(move || work(share))).collect();
        let joined = others
            .into_iter()
            .map(|other| other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        first.map(work).into_iter().chain(joined).collect()
    })
}
