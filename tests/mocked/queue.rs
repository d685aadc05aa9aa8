//! When a reconciler's keys get their turns. The clock is paused.

use keelhold::internals::engine::Options;
use keelhold::internals::policy::PolicySet;
use keelhold::internals::runtime::{Cache, Next, Queue, Reconciler, State, run_reconciler};
use keelhold::internals::store::Origin;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout};

type Key = Arc<str>;

/// Each turn takes 100 ms. The key `failing` fails, and `resting` rests for a minute.
struct Scripted {
    /// Each key, and the millisecond at which it is added.
    additions: Vec<(Key, u64)>,
    started: Instant,
    turns: Mutex<Vec<(String, u128)>>,
}

impl Reconciler for &Scripted {
    type Key = Key;
    type Error = &'static str;
    const NAME: &'static str = "scripted";
    const PARALLEL: usize = 2;
    const LONGEST_BACKOFF: Duration = Duration::from_secs(3);

    async fn watch(&self, queue: &Queue<Key>) {
        for (key, at) in &self.additions {
            sleep(Duration::from_millis(*at).saturating_sub(self.started.elapsed())).await;
            queue.add(key.clone());
        }
    }

    async fn reconcile(&self, key: &Key) -> Result<Next, &'static str> {
        let at = self.started.elapsed().as_millis();
        self.turns.lock().push((key.to_string(), at));
        sleep(Duration::from_millis(100)).await;
        match &**key {
            "failing" => Err("it failed"),
            "resting" => Ok(Next::on_change().resting(Duration::from_secs(60))),
            _ => Ok(Next::on_change()),
        }
    }
}

impl Scripted {
    fn new(additions: &[(&str, u64)]) -> Self {
        Self {
            additions: additions
                .iter()
                .map(|(key, at)| (Key::from(*key), *at))
                .collect(),
            started: Instant::now(),
            turns: Mutex::default(),
        }
    }

    async fn run(&self) {
        let cache = Cache::new(PolicySet::default(), Origin::Nothing);
        let state = State::start(Options::default(), cache).unwrap();
        run_reconciler(self, &state).await;
    }

    /// The milliseconds at which a key's turns began.
    fn turns_of(&self, wanted: &str) -> Vec<u128> {
        let turns = self.turns.lock();
        turns
            .iter()
            .filter(|(key, _)| key == wanted)
            .map(|(_, at)| *at)
            .collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_is_added_while_it_runs_gets_one_more_turn_after_its_rest() {
    let scripted = Scripted::new(&[("resting", 0), ("resting", 10), ("resting", 20)]);
    let mut running = std::pin::pin!(scripted.run());
    timeout(Duration::from_secs(300), &mut running)
        .await
        .unwrap_err();
    assert_eq!(scripted.turns_of("resting"), [0, 60_100]);
    let is_forgotten = |(key, _): &(Key, u64)| Arc::strong_count(key) == 1;
    assert!(scripted.additions.iter().all(is_forgotten));
}

#[tokio::test(start_paused = true)]
async fn a_failing_key_backs_off_whatever_adds_it_and_delays_no_other() {
    let scripted = Scripted::new(&[
        ("failing", 0),
        ("failing", 200),
        ("other", 300),
        ("failing", 2_000),
        ("other", 2_000),
    ]);
    timeout(Duration::from_secs(11), scripted.run())
        .await
        .unwrap_err();
    let turns = scripted.turns_of("failing");
    let pauses: Vec<u128> = turns
        .windows(2)
        .map(|pair| pair[1] - pair[0] - 100)
        .collect();
    assert_eq!(pauses, [500, 1_000, 2_000, 3_000, 3_000]);
    assert_eq!(scripted.turns_of("other"), [300, 2_000]);
}
