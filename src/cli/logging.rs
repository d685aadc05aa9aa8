//! Structured logs on standard error.

mod queue;

use queue::Queue;
use std::io::IsTerminal;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

static STDERR: Queue = Queue::new();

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
    pub fn start(&self) -> anyhow::Result<()> {
        let is_terminal = std::io::stderr().is_terminal();
        let format = self.log_format.unwrap_or(if is_terminal {
            LogFormat::Text
        } else {
            LogFormat::Json
        });
        let layer = tracing_subscriber::fmt::layer()
            .with_writer(|| &STDERR)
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
        std::thread::Builder::new()
            .name("log".into())
            .spawn(|| STDERR.copy_to(std::io::stderr()))?;
        Ok(())
    }
}

/// Gives the last lines time to leave, before the process ends.
pub fn finish() {
    STDERR.wait_until_written();
}
