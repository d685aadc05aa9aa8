//! Shows a restart while it runs: with progress bars on a terminal, and in plain lines in a pipe.

use crate::cli::output;
use crate::engine::restart::{Job, Phase, Schedule};
use crate::model::Duration;
use crate::report::restart::{change_line, progress_line, state};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget};
use std::collections::BTreeMap;

/// More would scroll the total off a small terminal.
const MOST_BARS: usize = 15;

pub struct Progress {
    /// Hidden in a pipe.
    bars: MultiProgress,
    total: ProgressBar,
    by_job: BTreeMap<usize, ProgressBar>,
    /// The state in which each job was last shown.
    shown: Vec<&'static str>,
}

fn bar(length: usize, template: &str) -> ProgressBar {
    let bar = output::progress_bar(length as u64, template);
    let style = bar.style().progress_chars("=> ");
    bar.with_style(style)
}

impl Progress {
    pub fn new(jobs: usize) -> Self {
        let bars = MultiProgress::with_draw_target(ProgressDrawTarget::stdout());
        Self {
            total: bars.add(bar(jobs, "[{bar:20.green}] {pos}/{len} workloads, {msg}")),
            bars,
            by_job: BTreeMap::new(),
            shown: vec!["waiting"; jobs],
        }
    }

    pub fn update(&mut self, schedule: &Schedule, elapsed: Duration) {
        for (index, job) in schedule.jobs.iter().enumerate() {
            let has_changed = std::mem::replace(&mut self.shown[index], state(job)) != state(job);
            if has_changed && self.bars.is_hidden() {
                output::print_plain(&(change_line(job, elapsed) + "\n")).ok();
            } else if has_changed && job.is_over() {
                self.by_job.remove(&index);
                self.bars.println(change_line(job, elapsed)).ok();
            } else if matches!(job.phase, Phase::Rolling { .. } | Phase::Held { .. }) {
                self.show_bar(index, job);
            }
        }
        let over = schedule.jobs.len() - schedule.unfinished().count();
        self.total.set_position(over as u64);
        self.total
            .set_message(format!("{elapsed} of {}", schedule.timeout));
    }

    fn show_bar(&mut self, index: usize, job: &Job) {
        if self.by_job.len() == MOST_BARS && !self.by_job.contains_key(&index) {
            return;
        }
        let bar = self.by_job.entry(index).or_insert_with(|| {
            let bar = bar(1, "[{bar:20.cyan}] {wide_msg}");
            self.bars.insert_before(&self.total, bar)
        });
        bar.set_length(job.workload.desired().max(1).unsigned_abs());
        bar.set_position(job.new_pods_available().unwrap_or(0).unsigned_abs());
        bar.set_message(progress_line(job));
    }
}
