//! `keelhold check`

use super::Status;
use super::manifests::{InputOptions, Manifests, Summary};
use super::output::OutputOptions;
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
    // The items of a list share one document, which is parsed once for all of them.
    let mut parsed = None;
    manifests.judge(|_, file, manifest, findings| {
        results.workloads += usize::from(matches!(manifest.summary, Summary::BuiltIn(_, Object::Workload(_))));
        let key = (std::ptr::from_ref(file), manifest.document.start);
        if !findings.is_empty() && parsed.as_ref().is_none_or(|(known, _)| *known != key) {
            parsed = file.document(&manifest.document).map(|root| (key, root));
        }
        let node = parsed.as_ref().and_then(|(_, root)| root.at(&manifest.path));
        results.rows.extend(
            findings
                .into_iter()
                .map(|finding| Row { location: node.map(|node| file.location(node.locate(&finding.path))), finding }),
        );
    });
    results
}
