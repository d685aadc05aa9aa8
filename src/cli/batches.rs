//! Spreads independent work over the machine's cores.

use std::thread;

/// Fewer items than this are not worth a thread.
const SMALLEST_BATCH: usize = 64;

/// What `work` makes of each batch of `items`, in their order.
pub fn in_batches<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> Vec<R> {
    if items.len() <= SMALLEST_BATCH {
        return vec![work(items)];
    }
    let size = items.len().div_ceil(thread::available_parallelism().map_or(1, usize::from)).max(SMALLEST_BATCH);
    thread::scope(|scope| {
        let work = &work;
        let start = |batch| (batch, thread::Builder::new().spawn_scoped(scope, move || work(batch)));
        let started: Vec<_> = items.chunks(size).map(start).collect();
        let results = started.into_iter().map(|(batch, thread)| match thread {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            // A container may allow no more threads.
            Err(_) => work(batch),
        });
        results.collect()
    })
}
