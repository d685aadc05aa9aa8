//! Structured logs on standard error. A thread writes them, so that a stalled reader never holds up admission.

use std::io::{self, BufWriter, IsTerminal, Stderr, Write};
use std::sync::OnceLock;
use std::time::Duration;
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const MOST_WAITING_LINES: usize = 2_000;
/// Lines that come this close together share one write.
const BATCH_TIME: Duration = Duration::from_millis(10);

static DROPPED: OnceLock<ErrorCounter> = OnceLock::new();

#[derive(clap::Args)]
pub struct LogOptions {
    /// error, warn, info or debug; or a filter such as `info,kube_client=debug`.
    #[arg(long, env = "KEELHOLD_LOG", default_value = "info", value_name = "FILTER", value_parser = filter)]
    log_level: Targets,
    /// Default: text on a terminal, and json elsewhere.
    #[arg(long)]
    log_format: Option<LogFormat>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

fn filter(text: &str) -> Result<Targets, String> {
    // A misspelt level would be read as a module's name, and turn the whole log off.
    let is_misspelt = |part: &&str| {
        part.is_empty() || (!part.contains('=') && part.parse::<LevelFilter>().is_err())
    };
    if let Some(part) = text.split(',').find(is_misspelt) {
        return Err(format!(
            "`{part}` is not error, warn, info, debug or MODULE=LEVEL"
        ));
    }
    // The client logs each failed call itself, and Keelhold reports the ones that matter.
    format!("kube_client=off,kube_runtime=off,{text}")
        .parse()
        .map_err(|error| format!("{error}"))
}

impl LogOptions {
    /// Dropping the guard gives the last lines time to leave.
    pub fn start(&self) -> anyhow::Result<WorkerGuard> {
        let (queue, guard) = NonBlockingBuilder::default()
            .buffered_lines_limit(MOST_WAITING_LINES)
            .finish(Output {
                stderr: BufWriter::new(io::stderr()),
                reported_drops: 0,
            });
        DROPPED.get_or_init(|| queue.error_counter());
        let is_terminal = io::stderr().is_terminal();
        let format = self.log_format.unwrap_or(if is_terminal {
            LogFormat::Text
        } else {
            LogFormat::Json
        });
        let layer = tracing_subscriber::fmt::layer()
            .with_writer(queue)
            .with_target(false);
        let lines = match format {
            LogFormat::Json => layer
                .json()
                .flatten_event(true)
                .with_current_span(false)
                .with_span_list(false)
                .boxed(),
            LogFormat::Text => layer.with_ansi(is_terminal).boxed(),
        };
        tracing_subscriber::registry()
            .with(lines)
            .with(self.log_level.clone())
            .try_init()?;
        Ok(guard)
    }
}

/// Standard error, which says after each batch of lines how many were lost.
struct Output {
    stderr: BufWriter<Stderr>,
    reported_drops: usize,
}

impl Write for Output {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.stderr.write(line)
    }

    fn flush(&mut self) -> io::Result<()> {
        let all_drops = DROPPED.get().map_or(0, ErrorCounter::dropped_lines);
        let dropped = all_drops - std::mem::replace(&mut self.reported_drops, all_drops);
        if dropped > 0 {
            tracing::error!(
                dropped,
                "log lines were dropped, because the log was not read in time"
            );
        }
        // A log that cannot be written has nowhere to say so.
        self.stderr.flush().ok();
        std::thread::sleep(BATCH_TIME);
        Ok(())
    }
}
