//! `keelhold fix` and `keelhold post-render`

use super::check::with_progress;
use super::options::{InputOptions, PolicyOptions};
use super::{Status, output};
use crate::engine::{Mode, Verdict};
use crate::manifests::files::Input;
use crate::manifests::{Manifests, ReadOptions};
use crate::report::Results;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: InputOptions,
    /// Rewrite the files instead of printing them.
    #[arg(short, long)]
    write: bool,
}

#[derive(clap::Args)]
pub struct PostRender {
    /// The release's namespace, which Helm does not pass on. Default: the one that its objects name.
    #[arg(short, long)]
    namespace: Option<String>,
    /// Stop Helm if something would be denied, or cannot be read or fixed.
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    policy: PolicyOptions,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<Status> {
    let options = ReadOptions {
        with_surroundings: true,
        leaves_releases_out: true,
        ..with_progress(arguments.input.options())
    };
    let fixed =
        Manifests::read(&options, arguments.input.policy.load()?.into()).fix(arguments.write);
    let mut status = output::status(&fixed.results, Some(Verdict::Deny));
    for rewrite in &fixed.rewrites {
        let (name, summary) = (&rewrite.name, &rewrite.summary);
        match rewrite.write() {
            Ok(()) => output::note(&format!("changed {name}: added {summary}")),
            Err(error) => {
                output::note(&format!("error: cannot change {name}: {error}"));
                status = Status::BadInput;
            }
        }
    }
    output::print_plain(&fixed.output)?;
    print_remaining(&fixed.results);
    Ok(status)
}

/// Helm gives up on any status but 0, so by default whatever cannot be fixed is passed on as it came.
pub fn post_render(arguments: &PostRender) -> anyhow::Result<Status> {
    let options = ReadOptions {
        namespace: arguments.namespace.clone(),
        ..ReadOptions::default()
    };
    let policies = arguments.policy.load()?;
    let mut manifests = Manifests::of_input(Input::stdin(), &options, policies.into());
    let fixed = manifests.fix(false);
    output::print_plain(&fixed.output)?;
    print_remaining(&fixed.results);
    // Input that is not text cannot be passed on, and printing nothing would have Helm delete the release's objects.
    if arguments.strict || manifests.files.is_empty() {
        return Ok(output::status(&fixed.results, Some(Verdict::Deny)));
    }
    Ok(Status::Fine)
}

fn print_remaining(results: &Results) {
    output::print_problems(results);
    for row in results.listed(false) {
        let verdict = row.finding.verdict.name();
        let text = row.finding.text(Mode::Enforce);
        match row.location.as_ref().and_then(|at| at.rendering_note()) {
            Some(rendering) => output::note(&format!("{verdict}: {text} ({rendering})")),
            None => output::note(&format!("{verdict}: {text}")),
        }
    }
}
