//! `keelhold check`

use super::Status;
use super::options::InputOptions;
use super::output::{OutputOptions, progress_bar};
use crate::manifests::{Manifests, ReadOptions};
use crate::report;
use std::io::Write;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

pub fn run(Arguments { input, output }: &Arguments, out: &mut dyn Write) -> anyhow::Result<Status> {
    let options = with_progress(input.options());
    let manifests = Manifests::read(&options, input.policy.load()?.into());
    let (results, scope) = (manifests.check(), manifests.releases.scope());
    drop(manifests);
    let text = || {
        let diagnostics = results
            .listed_with_distributions(output.all)
            .map(|row| report::diagnostic(row) + "\n\n");
        diagnostics
            .chain([report::summary_line(&results, &scope, output.all) + "\n"])
            .collect()
    };
    output.write(out, &results, text, serde_json::json!({}))
}

pub(super) fn with_progress(mut options: ReadOptions) -> ReadOptions {
    options.render.progress = Some(progress_bar(0, "rendering {bar:30} {pos}/{len}"));
    options
}
