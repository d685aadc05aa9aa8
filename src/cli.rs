//! The command line: it reads arguments, and wires the other modules together.

mod audit;
mod check;
mod connection;
mod explain;
mod fix;
mod hooks;
mod live;
mod logging;
mod options;
mod output;
mod rehearse;
mod restart;
mod serve;
mod signals;
mod snapshot;
mod watch;

use clap::{CommandFactory, Parser, Subcommand};
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

/// Keeps Kubernetes controllers running through upgrades.
#[derive(Parser)]
#[command(
    name = "keelhold",
    version,
    after_help = "Exit status: 0 fine, 1 something would be denied, 2 bad usage or input."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the admission webhook.
    Serve(serve::Arguments),
    /// Judge manifests as a first install.
    Check(check::Arguments),
    /// Print manifests with leader-election flags and budgets added.
    Fix(fix::Arguments),
    /// Do what `fix` does to standard input, as a Helm post-renderer.
    PostRender(fix::PostRender),
    /// Judge a live cluster, and say which nodes cannot be drained. Only reads.
    Audit(audit::Arguments),
    /// Say what a drain, a node upgrade or an apply would take down or hang on. Changes nothing.
    #[command(
        subcommand,
        after_help = "Exit status: 0 fine, 1 something would be stuck, down or refused, 2 bad usage or input."
    )]
    Rehearse(rehearse::Arguments),
    /// Follow a node upgrade: what holds it, whether that will clear, and the command that frees it. Only reads.
    #[command(after_help = "Exit status: 0 fine, 1 something is left down, 2 bad usage or input.")]
    Watch(watch::Arguments),
    /// Print a cluster's state for `rehearse --from`, without the values of Secrets or variables. Changes nothing.
    Snapshot(snapshot::Arguments),
    /// Restart workloads within a time budget.
    Restart(restart::Arguments),
    /// Say why a workload is treated as it is, show a rule's documentation, or list the rules.
    Explain(explain::Arguments),
    /// After an uninstall without hooks, hand detached pods back and remove what Keelhold made.
    CleanUp(hooks::CleanUp),
    /// Print the JSON Schema of policy files.
    Schema,
    /// Print a shell's completion script.
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    SelfTest(hooks::SelfTest),
    /// Check that this version can load the policies.
    #[command(hide = true)]
    LoadPolicies(options::PolicyOptions),
    #[command(hide = true)]
    ReplacePods(hooks::ReplacePods),
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Fine = 0,
    Failed = 1,
    BadInput = 2,
}

pub fn run() -> ExitCode {
    // Only a second call can fail, and then a provider is in place.
    rustls::crypto::aws_lc_rs::default_provider()
        .install_default()
        .ok();
    let outcome = execute(parse_arguments().command, &mut io::stdout());
    let status = outcome.unwrap_or_else(|error| {
        format!("{error:#}")
            .lines()
            .for_each(|line| output::note(&format!("error: {line}")));
        Status::BadInput
    });
    ExitCode::from(status as u8)
}

/// Runs `check` or `rehearse` for a test, with these arguments, and returns the exit status.
#[cfg(not(without_internals))]
pub fn run_with(words: impl Iterator<Item = OsString>, out: &mut dyn Write) -> anyhow::Result<u8> {
    let arguments = Arguments::try_parse_from(["keelhold".into()].into_iter().chain(words))?;
    Ok(execute(arguments.command, out)? as u8)
}

/// `check` and `rehearse` write their report to `out`.
fn execute(command: Command, out: &mut dyn Write) -> anyhow::Result<Status> {
    match command {
        Command::Serve(arguments) => block_on(serve::run(arguments)),
        Command::Check(arguments) => check::run(&arguments, out),
        Command::Fix(arguments) => fix::run(&arguments),
        Command::PostRender(arguments) => fix::post_render(&arguments),
        Command::Audit(arguments) => block_on(audit::run(arguments)),
        Command::Rehearse(arguments) => block_on(rehearse::run(arguments, out)),
        Command::Watch(arguments) => block_on(watch::run(arguments, out)),
        Command::Snapshot(arguments) => block_on(snapshot::run(arguments)),
        Command::Restart(arguments) => block_on(restart::run(arguments)),
        Command::Explain(arguments) => explain::run(&arguments),
        Command::Schema => output::print_json(&crate::policy::json_schema()).map(|()| Status::Fine),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "keelhold", &mut script);
            output::print_plain(&String::from_utf8_lossy(&script)).map(|()| Status::Fine)
        }
        Command::SelfTest(arguments) => block_on(hooks::self_test(arguments)),
        Command::CleanUp(arguments) => block_on(hooks::clean_up(arguments)),
        Command::ReplacePods(arguments) => block_on(hooks::replace_pods(arguments)),
        Command::LoadPolicies(policy) => policy.load().map(|_| Status::Fine),
    }
}

/// kubectl runs a program named `kubectl-keelhold` for `kubectl keelhold`, and the help should then say the same.
fn parse_arguments() -> Arguments {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    if let Some(program) = words.first_mut()
        && Path::new(program).ends_with("kubectl-keelhold")
    {
        *program = "kubectl keelhold".into();
    }
    Arguments::parse_from(words)
}

fn block_on(command: impl Future<Output = anyhow::Result<Status>>) -> anyhow::Result<Status> {
    // Two workers answer far more requests than an API server can send, and a large node's core count would only cost memory.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .thread_stack_size(crate::runtime::STACK_BYTES)
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_background();
    outcome
}
