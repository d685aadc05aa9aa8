//! Clients that keep working beside a scenario.

use super::{GATEWAY, Lab, Outcome, deployment, run, wait_until};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::thread::JoinHandle;

/// Runs a command again and again, a few times a second, until it is finished or dropped.
pub struct Repeater {
    is_stopped: Arc<AtomicBool>,
    outcomes: Receiver<Outcome>,
    thread: Option<JoinHandle<()>>,
}

impl Repeater {
    pub fn start(lab: &Lab, script: &str) -> Self {
        const MOST_RUNS: usize = 5_000;
        let (mut command, is_stopped) = (lab.command(script), Arc::new(AtomicBool::new(false)));
        let (stop, (sender, outcomes)) = (is_stopped.clone(), channel());
        let thread = std::thread::spawn(move || {
            for _ in (0..MOST_RUNS).take_while(|_| !stop.load(Ordering::Relaxed)) {
                sender.send(run(&mut command, b"")).ok();
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
        });
        Self {
            is_stopped,
            outcomes,
            thread: Some(thread),
        }
    }

    pub fn finish(mut self) -> Vec<Outcome> {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap();
        self.outcomes.iter().collect()
    }
}

impl Drop for Repeater {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
    }
}

/// One update of a Deployment, for a scenario in which writes may fail for a while.
pub struct Write<'a> {
    lab: &'a Lab,
    curl: String,
}

impl<'a> Write<'a> {
    pub fn prepare(lab: &'a Lab) -> Self {
        lab.apply(&deployment("written").replicas(0));
        // A client certificate, since it outlasts a rotation of the root CA, and a token does not.
        let curl = format!(
            r#"{} --fail-with-body -X PATCH \
               -d '{{"metadata": {{"labels": {{"written": "'$$'"}}}}}}' https://{GATEWAY}:6443/apis/apps/v1/namespaces/default/deployments/written"#,
            lab.curl("merge-patch+json")
        );
        lab.sh(&curl).succeeds();
        Self { lab, curl }
    }

    pub fn wait_until_it_passes(&self) {
        wait_until("a write passes", || self.lab.sh(&self.curl).is_ok());
    }
}

/// A client that keeps updating a Deployment, and never retries.
pub struct Writer(Repeater);

impl Writer {
    pub fn start(lab: &Lab) -> Self {
        Self(Repeater::start(lab, &Write::prepare(lab).curl))
    }

    /// Stops writing, and gives what was printed for each write that failed.
    #[track_caller]
    pub fn failures(self) -> Vec<String> {
        let writes = self.0.finish();
        assert!(writes.len() > 1, "the writer did not get to write");
        let failed = writes.into_iter().filter(|write| !write.is_ok());
        failed.map(|write| write.stdout + &write.stderr).collect()
    }

    #[track_caller]
    pub fn assert_no_write_failed(self, during: &str) {
        assert_eq!(self.failures(), [""; 0], "writes failed during {during}");
    }
}
