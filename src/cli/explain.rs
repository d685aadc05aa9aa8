//! `keelhold explain`

use super::{Status, output};
use crate::policy::{LoadError, PolicySet, nearest};
use crate::report;
use crate::rules::RuleId;
use anyhow::anyhow;

#[derive(clap::Args)]
pub struct Arguments {
    /// The rule. Without one, the rules are listed.
    rule: Option<String>,
    /// Print every rule's documentation, as Markdown.
    #[arg(long, conflicts_with = "rule")]
    all: bool,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Status> {
    let built_in = PolicySet::load(&[], &[]).map_err(|errors| anyhow!(LoadError::join(&errors)))?;
    let text = match &arguments.rule {
        Some(name) => {
            let unknown = || anyhow!("unknown rule `{name}`{}", nearest(name, RuleId::ALL.iter().map(|rule| rule.name())));
            report::explanation(&built_in, RuleId::from_name(name).ok_or_else(unknown)?)
        }
        None if arguments.all => report::rules_markdown(&built_in),
        None => report::rule_index(&built_in),
    };
    output::print_plain(&text).map(|()| Status::Fine)
}
