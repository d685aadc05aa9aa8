//! Decisions share the thread that serves the connections, and none keeps it from them.

use keelhold::internals::webhook::AdmissionThreads;
use std::sync::{Arc, Barrier};
use tokio::sync::oneshot;

/// Waits until decisions are made on the thread that serves the connections, as they are while none is slow.
async fn until_the_driver_decides(threads: &AdmissionThreads) {
    let thread = || async { std::thread::current().id() };
    let is_driver = async || {
        let deciding = threads.decide(thread()).await.unwrap();
        deciding == threads.handle().spawn(thread()).await.unwrap()
    };
    let waiting = async {
        while !is_driver().await {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    let patience = std::time::Duration::from_secs(240);
    let waited = tokio::time::timeout(patience, waiting).await;
    waited.expect("each decision still gets a thread of its own");
}

#[tokio::test]
async fn decisions_that_block_their_threads_all_run_at_once() {
    const DECISIONS: usize = 50;
    let threads = AdmissionThreads::start().unwrap();
    let all_begun = Arc::new(Barrier::new(DECISIONS));
    let decisions = (0..DECISIONS).map(|number| {
        let all_begun = all_begun.clone();
        threads.decide(async move {
            all_begun.wait();
            number
        })
    });
    let outcomes = futures::future::try_join_all(decisions).await.unwrap();
    assert_eq!(outcomes, Vec::from_iter(0..DECISIONS));
}

#[tokio::test]
async fn connections_are_served_while_a_decision_blocks_the_driver() {
    let threads = AdmissionThreads::start().unwrap();
    // More than once, since the driver that takes over has to be watched too.
    for _ in 0..2 {
        until_the_driver_decides(&threads).await;
        let (began, has_begun) = oneshot::channel();
        let (answer, answered) = std::sync::mpsc::channel();
        let blocked = threads.decide(async move {
            began.send(()).unwrap();
            answered.recv().unwrap()
        });
        threads.handle().spawn(async move {
            has_begun.await.unwrap();
            answer.send("served").unwrap();
        });
        assert_eq!(blocked.await, Ok("served"));
    }
}

#[tokio::test]
async fn a_decision_that_waits_goes_on_after_a_later_one() {
    let threads = AdmissionThreads::start().unwrap();
    let (answer, answered) = oneshot::channel();
    let waiting = threads.decide(answered);
    threads.decide(async move { answer.send("later") });
    assert_eq!(waiting.await, Ok(Ok("later")));
}

#[tokio::test]
async fn a_decision_that_panics_does_not_end_the_driver() {
    let threads = AdmissionThreads::start().unwrap();
    let faulty = threads.decide(async { panic!("a fault in a rule") });
    assert!(faulty.await.is_err());
    assert_eq!(threads.decide(async { "next" }).await, Ok("next"));
}
