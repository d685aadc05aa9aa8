//! `keelhold check`

use super::Status;
use super::manifests::{InputOptions, Manifests, Summary};
use super::output::OutputOptions;
use crate::engine::Finding;
use crate::model::Object;
use crate::report::{self, Results, Row};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: InputOptions,
    #[command(flatten)]
    output: OutputOptions,
}

pub fn run(Arguments { input, output }: &Arguments) -> anyhow::Result<Status> {
    let results = results(&mut Manifests::read(input)?);
    let text = || {
        let diagnostics = results.listed(output.all).map(|row| report::diagnostic(row) + "\n\n");
        diagnostics.chain([report::summary_line(&results, "", output.all) + "\n"]).collect()
    };
    output.print(&results, text, serde_json::json!({}))
}

pub fn results(manifests: &mut Manifests) -> Results {
    let mut results = Results { problems: std::mem::take(&mut manifests.problems), ..Results::default() };
    manifests.judge(|_, file, manifest, findings| {
        results.workloads += usize::from(matches!(manifest.summary, Summary::BuiltIn(_, Object::Workload(_))));
        let located = |finding: Finding| Row { location: Some(file.location(manifest.outline.locate(&finding.path))), finding };
        results.rows.extend(findings.into_iter().map(located));
    });
    results
}
