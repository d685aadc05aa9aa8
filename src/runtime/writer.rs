//! The one thread that writes the cache.

use super::cache::{Batch, Cache};
use super::changes::Changes;
use super::inbox::Inbox;
use crate::engine::Options;
use arc_swap::ArcSwap;
use jiff::Timestamp;
use parking_lot::Mutex;
use std::sync::{Arc, Weak};
use tokio::sync::{mpsc, oneshot};

/// How many updates may wait. Past that the watches wait, and memory does not grow.
const MOST_WAITING: usize = 256;

type Update = Box<dyn FnOnce(&mut Batch) + Send>;

struct Shared {
    snapshot: ArcSwap<Cache>,
    subscribers: Mutex<Vec<Weak<Inbox<Changes>>>>,
}

pub struct Writer {
    updates: mpsc::Sender<Update>,
    shared: Arc<Shared>,
}

impl Writer {
    pub(super) fn start(cache: Cache, options: Options) -> std::io::Result<Self> {
        let (updates, received) = mpsc::channel(MOST_WAITING);
        let shared = Arc::new(Shared {
            snapshot: ArcSwap::from_pointee(cache.clone()),
            subscribers: Mutex::default(),
        });
        let for_thread = shared.clone();
        std::thread::Builder::new()
            .name("cache-writer".into())
            .stack_size(super::STACK_BYTES)
            .spawn(move || write(cache, &options, received, &for_thread))?;
        Ok(Self { updates, shared })
    }

    pub(super) fn snapshot(&self) -> Arc<Cache> {
        self.shared.snapshot.load_full()
    }

    /// Changes are in the cache by the time that they arrive.
    pub fn subscribe(&self) -> Arc<Inbox<Changes>> {
        let inbox = Arc::default();
        self.shared.subscribers.lock().push(Arc::downgrade(&inbox));
        inbox
    }

    /// Queues an update. If the writer has died, [`Self::died`] ends the process.
    pub async fn send(&self, update: impl FnOnce(&mut Batch) + Send + 'static) {
        self.updates.send(Box::new(update)).await.ok();
    }

    /// Waits until decisions see every update so far.
    pub async fn flush(&self) {
        let (published, is_published) = oneshot::channel();
        self.send(|batch| batch.waiting.push(published)).await;
        is_published.await.ok();
    }

    pub async fn publish(&self, update: impl FnOnce(&mut Batch) + Send + 'static) {
        self.send(update).await;
        self.flush().await;
    }

    pub async fn died(&self) {
        self.updates.closed().await;
    }
}

fn write(
    mut cache: Cache,
    options: &Options,
    mut received: mpsc::Receiver<Update>,
    shared: &Shared,
) {
    let mut updates = Vec::new();
    while received.blocking_recv_many(&mut updates, MOST_WAITING) > 0 {
        let history_before = cache.history.clone();
        let mut batch = Batch {
            cache: &mut cache,
            options,
            now: Timestamp::now(),
            changes: Changes::default(),
            waiting: Vec::new(),
        };
        for update in updates.drain(..) {
            update(&mut batch);
        }
        let (mut changes, waiting) = (batch.changes, batch.waiting);
        changes.history = !cache.history.is_same_as(&history_before);
        shared.snapshot.store(Arc::new(cache.clone()));
        let mut subscribers = shared.subscribers.lock();
        subscribers.retain(|inbox| inbox.strong_count() > 0);
        for inbox in subscribers.iter().filter_map(Weak::upgrade) {
            inbox.update(|collected| collected.add(&changes));
        }
        drop(waiting);
    }
}
