//! Spreads independent work over the machine's cores.

use std::thread;

/// What `convert` makes of each item, in their order. Fewer than `smallest` items are not worth a thread.
pub fn map_in_parallel<T: Sync, R: Send>(
    items: &[T],
    smallest: usize,
    convert: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let work = |batch: &[T]| -> Vec<R> { batch.iter().map(&convert).collect() };
    if items.len() <= smallest {
        return work(items);
    }
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let size = items.len().div_ceil(cores).max(smallest);
    thread::scope(|scope| {
        let threads: Vec<_> = items
            .chunks(size)
            .map(|batch| thread::Builder::new().spawn_scoped(scope, move || work(batch)))
            .collect();
        let mut results = Vec::new();
        for (batch, thread) in items.chunks(size).zip(threads) {
            results.extend(match thread.map(|thread| thread.join()) {
                Ok(Ok(result)) => result,
                Ok(Err(panic)) => std::panic::resume_unwind(panic),
                // A container may allow no more threads.
                Err(_) => work(batch),
            });
        }
        results
    })
}
