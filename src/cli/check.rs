//! `keelhold check`

use super::Status;
use super::options::InputOptions;
use super::output::OutputOptions;
use crate::manifests::Manifests;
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
    let results = Manifests::read(&input.options(), input.policy.load()?.into()).check();
    let text = || {
        let diagnostics = results
            .listed_with_distributions(output.all)
            .map(|row| report::diagnostic(row) + "\n\n");
        diagnostics
            .chain([report::summary_line(&results, "", output.all) + "\n"])
            .collect()
    };
    output.write(out, &results, text, serde_json::json!({}))
}
