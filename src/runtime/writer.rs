//! The one thread that writes the cache.

use super::cache::{Batch, Cache};
use super::changes::{Changes, Subscribers, Subscription};
use crate::engine::Options;
use arc_swap::ArcSwap;
use jiff::Timestamp;
use std::sync::Arc;
use tokio::sync::{mpsc, oneshot};

/// How many updates may wait. Past that the watches wait, and memory does not grow.
const MOST_WAITING: usize = 256;

enum Message {
    Update(Box<dyn FnOnce(&mut Batch) + Send>),
    /// Dropped once the updates before it can be read.
    Flush(oneshot::Sender<()>),
}

struct Shared {
    snapshot: ArcSwap<Cache>,
    subscribers: Subscribers,
}

pub struct Writer {
    messages: mpsc::Sender<Message>,
    shared: Arc<Shared>,
}

impl Writer {
    pub(super) fn start(cache: Cache, options: Options) -> std::io::Result<Self> {
        let (messages, received) = mpsc::channel(MOST_WAITING);
        let shared = Arc::new(Shared {
            snapshot: ArcSwap::from_pointee(cache.clone()),
            subscribers: Subscribers::default(),
        });
        let for_thread = shared.clone();
        std::thread::Builder::new()
            .name("cache-writer".into())
            .stack_size(super::STACK_BYTES)
            .spawn(move || write(cache, &options, received, &for_thread))?;
        Ok(Self { messages, shared })
    }

    pub(super) fn snapshot(&self) -> Arc<Cache> {
        self.shared.snapshot.load_full()
    }

    pub fn subscribe(&self) -> Arc<Subscription> {
        self.shared.subscribers.subscribe()
    }

    /// Queues an update. If the writer has died, [`Self::died`] ends the process.
    pub async fn send(&self, update: impl FnOnce(&mut Batch) + Send + 'static) {
        let message = Message::Update(Box::new(update));
        self.messages.send(message).await.ok();
    }

    /// Waits until decisions see every update so far.
    pub async fn flush(&self) {
        let (published, is_published) = oneshot::channel();
        self.messages.send(Message::Flush(published)).await.ok();
        is_published.await.ok();
    }

    pub async fn publish(&self, update: impl FnOnce(&mut Batch) + Send + 'static) {
        self.send(update).await;
        self.flush().await;
    }

    pub async fn died(&self) {
        self.messages.closed().await;
    }
}

fn write(
    mut cache: Cache,
    options: &Options,
    mut received: mpsc::Receiver<Message>,
    shared: &Shared,
) {
    let mut messages = Vec::new();
    while received.blocking_recv_many(&mut messages, MOST_WAITING) > 0 {
        let history_before = cache.history.clone();
        let mut batch = Batch {
            cache: &mut cache,
            options,
            now: Timestamp::now(),
            changes: Changes::default(),
        };
        let mut waiting = Vec::new();
        for message in messages.drain(..) {
            match message {
                Message::Update(update) => update(&mut batch),
                Message::Flush(published) => waiting.push(published),
            }
        }
        let mut changes = batch.changes;
        changes.history = !cache.history.is_same_as(&history_before);
        shared.snapshot.store(Arc::new(cache.clone()));
        shared.subscribers.tell(&changes);
        drop(waiting);
    }
}
