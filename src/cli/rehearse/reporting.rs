//! The flags that say what a rehearsal's report holds, and what fails it.

use crate::cli::{Status, output};
use crate::manifests::Secrets;
use crate::report::rehearsal as report;
use crate::simulation::plan::MOST_PODS_FOR_TRIALS;
use crate::simulation::{Outcome, Rehearsal};
use crate::store::Cluster;
use anyhow::ensure;
use jiff::{Timestamp, ToSpan, tz::Offset};
use std::io::Write;

/// About as long as it is from one release of Kubernetes to the next.
const ACCEPTED_DAYS: i64 = 120;

#[derive(clap::Args)]
pub struct ReportOptions {
    /// The output format.
    #[arg(
        short = 'o',
        long = "output",
        value_name = "FORMAT",
        default_value = "text"
    )]
    format: Format,
    /// The least outcome that makes the exit status 1.
    #[arg(long, value_name = "OUTCOME", default_value = "unknown")]
    fail_on: FailOn,
    /// Show the whole plan and every workload. With -o exemptions: also accept what is worse than a gap.
    #[arg(long)]
    all: bool,
    /// Whether to try changes on the copy of the cluster. Each trial takes as long as the rehearsal.
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    trials: Trials,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    /// For a pull request or a change ticket.
    Markdown,
    /// One page, with the plan and a timeline.
    Html,
    /// A policy that accepts the gaps for 120 days.
    Exemptions,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    /// Only stuck, down or refused, although what is unknown may be any of those.
    Stuck,
    /// Also what is unknown.
    Unknown,
    /// Also a gap.
    Gap,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Trials {
    /// In a cluster of up to 20,000 pods.
    Auto,
    Always,
    Never,
}

impl ReportOptions {
    pub fn wants_trials(&self, cluster: &Cluster) -> bool {
        match (self.trials, self.format) {
            (Trials::Never, _) | (_, Format::Exemptions) => false,
            (Trials::Auto, _) => cluster.pods.len() <= MOST_PODS_FOR_TRIALS,
            (Trials::Always, _) => true,
        }
    }

    pub fn write(
        &self,
        rehearsal: &Rehearsal,
        secrets: &Secrets,
        out: &mut dyn Write,
    ) -> anyhow::Result<Status> {
        match self.format {
            Format::Text => {
                output::write_styled(out, &secrets.hide_in(&report::text(rehearsal, self.all)))?
            }
            // A large report is not held in memory a second time for nothing.
            Format::Json if secrets.is_empty() => {
                output::write_json(out, &report::json(rehearsal))?
            }
            Format::Json => {
                let mut json = serde_json::to_value(report::json(rehearsal))?;
                secrets.hide_in_json(&mut json);
                output::write_json(out, &json)?;
            }
            Format::Markdown => {
                let markdown = report::markdown(rehearsal, self.all);
                output::write_plain(
                    out,
                    &secrets.hide_in_markup(&markdown, report::escape_markdown),
                )?;
            }
            Format::Html => {
                let page = report::html(rehearsal, self.all);
                output::write_plain(out, &secrets.hide_in_markup(&page, report::escape_html))?;
            }
            Format::Exemptions => {
                let until = Offset::UTC.to_datetime(Timestamp::now()).date() + ACCEPTED_DAYS.days();
                let policy = report::exemptions(rehearsal, self.all, until);
                // A name of asterisks would match every workload.
                ensure!(
                    secrets.hide_in(&policy) == policy,
                    "a name in the policy comes from a Secret, so write its exemption by hand"
                );
                output::write_plain(out, &policy)?;
                // This is how findings are accepted, so they do not fail it.
                return Ok(Status::Fine);
            }
        }
        let threshold = match self.fail_on {
            FailOn::Stuck => Outcome::Stuck,
            FailOn::Unknown => Outcome::Unknown,
            FailOn::Gap => Outcome::Gap,
        };
        Ok(match rehearsal.outstanding() >= threshold {
            true => Status::Failed,
            false => Status::Fine,
        })
    }
}
