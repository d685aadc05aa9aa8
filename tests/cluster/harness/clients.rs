//! Clients that keep working beside a scenario.

use super::{GATEWAY, Lab, Outcome, deployment, run, wait_until};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

/// Runs a command again and again, a few times a second, until it is finished or dropped.
pub struct Repeater {
    is_stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<Vec<Outcome>>>,
}

impl Repeater {
    pub fn start(lab: &Lab, script: &str) -> Self {
        const MOST_RUNS: usize = 5_000;
        let (mut command, is_stopped) = (lab.command(script), Arc::new(AtomicBool::new(false)));
        let stop = is_stopped.clone();
        let repeat = move || {
            let runs = (0..MOST_RUNS).take_while(|_| !stop.load(Ordering::Relaxed));
            runs.map(|_| run(&mut command, b"")).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(100))).collect()
        };
        Self { is_stopped, thread: Some(std::thread::spawn(repeat)) }
    }

    pub fn finish(mut self) -> Vec<Outcome> {
        self.is_stopped.store(true, Ordering::Relaxed);
        self.thread.take().unwrap().join().unwrap()
    }
}

impl Drop for Repeater {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
    }
}

/// A client that keeps updating a Deployment, and never retries.
pub struct Writer(Repeater);

impl Writer {
    pub fn start(lab: &Lab) -> Self {
        lab.apply(&deployment("written").replicas(0));
        lab.sh("kubectl create clusterrolebinding writer --clusterrole edit --serviceaccount default:default --dry-run=client -o yaml | kubectl apply -f -").succeeds();
        let token = lab.sh("kubectl create token default").succeeds();
        let curl = format!(
            r#"curl -sS --fail-with-body --cacert {}/pki/ca.crt -X PATCH -H 'Authorization: Bearer {token}' -H 'Content-Type: application/merge-patch+json' \
               -d '{{"metadata": {{"labels": {{"written": "'$$'"}}}}}}' https://{GATEWAY}:6443/apis/apps/v1/namespaces/default/deployments/written"#,
            lab.folder().display()
        );
        wait_until("the writer may write", || lab.sh(&curl).is_ok());
        Self(Repeater::start(lab, &curl))
    }

    #[track_caller]
    pub fn assert_no_write_failed(self, during: &str) {
        let writes = self.0.finish();
        let failures: Vec<_> = writes.iter().filter(|write| !write.is_ok()).map(|write| (&write.stdout, &write.stderr)).collect();
        assert!(
            writes.len() > 1 && failures.is_empty(),
            "during {during}, of {} writes these failed: {failures:#?}",
            writes.len()
        );
    }
}
