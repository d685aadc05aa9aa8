//! Holds log lines for a thread that writes them, so that a slow or stalled reader of the log never holds up admission.

use parking_lot::{Condvar, Mutex};
use std::io::Write;
use std::time::Duration;

const CAPACITY: usize = 1 << 20;
/// Lines that come this close together share one write.
const BATCH_TIME: Duration = Duration::from_millis(10);
const LONGEST_WAIT_AT_EXIT: Duration = Duration::from_secs(2);

pub struct Queue {
    pending: Mutex<Pending>,
    arrived: Condvar,
    emptied: Condvar,
}

struct Pending {
    text: Vec<u8>,
    dropped: u64,
    /// Some line has not been written yet, here or in the thread's hands.
    is_busy: bool,
}

impl Queue {
    pub const fn new() -> Self {
        let pending = Pending {
            text: Vec::new(),
            dropped: 0,
            is_busy: false,
        };
        Self {
            pending: Mutex::new(pending),
            arrived: Condvar::new(),
            emptied: Condvar::new(),
        }
    }

    fn push(&self, line: &[u8]) {
        let mut pending = self.pending.lock();
        if pending.text.len() + line.len() > CAPACITY {
            pending.dropped += 1;
        } else {
            pending.text.extend_from_slice(line);
        }
        if !std::mem::replace(&mut pending.is_busy, true) {
            self.arrived.notify_one();
        }
    }

    /// Runs for as long as the process does.
    pub fn copy_to(&self, mut output: impl Write) {
        loop {
            self.arrived
                .wait_while(&mut self.pending.lock(), |pending| !pending.is_busy);
            std::thread::sleep(BATCH_TIME);
            let (text, dropped) = {
                let mut pending = self.pending.lock();
                (
                    std::mem::take(&mut pending.text),
                    std::mem::take(&mut pending.dropped),
                )
            };
            // A log that cannot be written has nowhere to say so.
            output.write_all(&text).ok();
            if dropped > 0 {
                tracing::error!(
                    dropped,
                    "log lines were dropped, because the log was not read in time"
                );
            }
            let mut pending = self.pending.lock();
            if pending.text.is_empty() && pending.dropped == 0 {
                pending.is_busy = false;
                self.emptied.notify_all();
            }
        }
    }

    pub fn wait_until_written(&self) {
        self.emptied.wait_while_for(
            &mut self.pending.lock(),
            |pending| pending.is_busy,
            LONGEST_WAIT_AT_EXIT,
        );
    }
}

/// Each write is one whole line.
impl Write for &Queue {
    fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
        self.push(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
