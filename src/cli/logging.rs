//! Structured logs on standard error.

use std::io::IsTerminal;
use tracing_subscriber::EnvFilter;

#[derive(clap::Args)]
pub struct LogOptions {
    /// error, warn, info or debug; or a filter such as `info,kube=debug`.
    #[arg(long, env = "KEELHOLD_LOG", default_value = "info", value_name = "FILTER")]
    log_level: String,
    /// Default: text on a terminal, and json elsewhere.
    #[arg(long)]
    log_format: Option<LogFormat>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

impl LogOptions {
    pub fn start(&self) -> anyhow::Result<()> {
        // The client logs each failed call itself, and Keelhold reports the ones that matter.
        let filter = EnvFilter::try_new(format!("kube_client=off,kube_runtime=off,{}", self.log_level))?;
        let is_terminal = std::io::stderr().is_terminal();
        let builder = tracing_subscriber::fmt()
            .with_env_filter(filter)
            .with_writer(std::io::stderr)
            .with_target(false)
            .with_ansi(is_terminal);
        match self.log_format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
            LogFormat::Json => builder.json().flatten_event(true).init(),
            LogFormat::Text => builder.init(),
        }
        Ok(())
    }
}
