//! Spreads independent work over the machine's cores.

use indicatif::ProgressBar;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// A program may wait for a download, so more of them run than a small machine has cores.
const FEWEST_PROGRAMS_AT_ONCE: usize = 6;

fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

/// What `run` makes of each item, in their order. It is for other programs, of which one may take far longer than the next.
pub fn map_side_by_side<T: Sync, R: Send>(
    items: &[T],
    progress: Option<&ProgressBar>,
    run: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let progress = progress.filter(|_| !items.is_empty());
    progress.inspect(|bar| bar.inc_length(items.len() as u64));
    let next = AtomicUsize::new(0);
    let work = || {
        let mut done = Vec::new();
        loop {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(position) else {
                return done;
            };
            done.push((position, run(item)));
            progress.inspect(|bar| bar.inc(1));
        }
    };
    let workers = cores().max(FEWEST_PROGRAMS_AT_ONCE).min(items.len());
    let mut done = thread::scope(|scope| {
        // A container may allow no more threads.
        let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let threads: Vec<_> = (1..workers).filter_map(start).collect();
        let mut done = work();
        for thread in threads {
            let joined = thread.join();
            done.extend(joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|(position, _)| *position);
    done.into_iter().map(|(_, result)| result).collect()
}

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
    let size = items.len().div_ceil(cores()).max(smallest);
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
