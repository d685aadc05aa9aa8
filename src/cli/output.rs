//! Prints results, and turns them into an exit status.

use super::Status;
use crate::engine::Verdict;
use crate::report::{self, Results, printable};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::io::{self, BufWriter, Write};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    /// GitHub Actions annotations.
    Github,
    /// A policy that accepts these findings, as a baseline.
    Exemptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Deny,
    /// Also what would be fixed or warned about, and what `audit` could not read or predict.
    Warn,
}

#[derive(clap::Args)]
pub struct OutputOptions {
    /// The output format.
    #[arg(
        short = 'o',
        long = "output",
        value_name = "FORMAT",
        default_value = "text"
    )]
    pub format: Format,
    /// List audit-only and exempt findings too, and those of distributions' components.
    #[arg(long)]
    pub all: bool,
    /// The least finding that makes the exit status 1.
    #[arg(long, default_value = "deny")]
    fail_on: FailOn,
}

impl OutputOptions {
    /// Writes in the chosen format. `text` and `more_json` are the parts that differ between commands.
    pub fn write(
        &self,
        out: &mut dyn Write,
        results: &Results,
        text: impl FnOnce() -> String,
        more_json: serde_json::Value,
    ) -> anyhow::Result<Status> {
        print_problems(results);
        match self.format {
            Format::Text => write_styled(out, &text())?,
            Format::Json => write_json(out, &results.to_json(more_json))?,
            Format::Sarif => write_json(out, &report::sarif(results, self.all))?,
            Format::Github => write_plain(out, &report::github(results, self.all))?,
            Format::Exemptions => write_plain(out, &report::exemptions(results, self.all))?,
        }
        let threshold = match self.fail_on {
            // Taking a baseline is how findings are accepted, so they do not fail it.
            _ if self.format == Format::Exemptions => None,
            FailOn::Deny => Some(Verdict::Deny),
            FailOn::Warn => Some(Verdict::Warn),
        };
        Ok(status(results, threshold))
    }
}

/// `threshold` is the least verdict that fails. A node that cannot be drained counts as a warning, and so does
/// what is unknown. What a distribution has to mend counts as nothing.
pub fn status(results: &Results, threshold: Option<Verdict>) -> Status {
    if !results.problems.is_empty() {
        return Status::BadInput;
    }
    let mut stuck_nodes = results.stuck_nodes.iter();
    let has_warning = stuck_nodes.any(|node| node.distribution.is_none()) || results.has_unknown;
    let verdicts = results.rows.iter().map(|row| row.finding.verdict);
    let worst = verdicts.chain(has_warning.then_some(Verdict::Warn)).max();
    if threshold.is_some() && worst >= threshold {
        Status::Failed
    } else {
        Status::Fine
    }
}

/// Prints the notes, warnings and errors, on standard error.
pub fn print_problems(results: &Results) {
    for text in &results.notes {
        note(&format!("note: {text}"));
    }
    for text in &results.warnings {
        note(&format!("warning: {text}"));
    }
    for problem in &results.problems {
        writeln!(anstream::stderr(), "{}\n", report::problem_text(problem)).ok();
    }
}

/// A line for the user on standard error.
pub fn note(text: &str) {
    writeln!(io::stderr(), "{}", printable(text)).ok();
}

/// It is drawn only on a terminal, and cleared when it is dropped.
pub fn progress_bar(length: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template);
    ProgressBar::new(length)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}

/// A reader such as `head` may stop early, which is no error.
fn finished(written: io::Result<()>) -> anyhow::Result<()> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::new(error).context("cannot write the output"))
        }
        _ => Ok(()),
    }
}

pub fn print_plain(text: &str) -> anyhow::Result<()> {
    write_plain(&mut io::stdout(), text)
}

pub fn print_styled(text: &str) -> anyhow::Result<()> {
    write_styled(&mut io::stdout(), text)
}

pub fn print_json(document: &impl serde::Serialize) -> anyhow::Result<()> {
    write_json(&mut io::stdout(), document)
}

pub fn write_plain(out: &mut dyn Write, text: &str) -> anyhow::Result<()> {
    finished(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
}

/// In colour if standard output is a terminal, and without it elsewhere.
pub fn write_styled(out: &mut dyn Write, text: &str) -> anyhow::Result<()> {
    match anstream::AutoStream::choice(&io::stdout()) {
        anstream::ColorChoice::Never => {
            write_plain(out, &anstream::adapter::strip_str(text).to_string())
        }
        _ => write_plain(out, text),
    }
}

pub fn write_json(out: &mut dyn Write, document: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut out = BufWriter::new(out);
    finished(
        serde_json::to_writer_pretty(&mut out, document)
            .map_err(io::Error::from)
            .and_then(|()| writeln!(out))
            .and_then(|()| out.flush()),
    )
}
