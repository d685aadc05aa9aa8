//! How users get Keelhold: the release script, the Dockerfile, the GitHub Action and the Helm plugin.

mod action;
mod dockerfile;
mod file_server;
mod helm_plugin;
mod script;
mod toolchain;

use crate::folder::Folder;
use crate::integrations::commit_all;
use crate::process::{Outcome, run};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const IMAGE: &str = "registry.invalid:5000/team/keelhold";

/// Prints its version, or else its origin, the toolchain that built it, and its arguments.
const STAND_IN: &str = r#"
#[cfg(swayed)]
compile_error!("the user's flags reached the compiler");

fn main() {
    let arguments = std::env::args().skip(1).collect::<Vec<_>>().join(" ");
    if arguments == "--version" {
        println!("keelhold {}", env!("CARGO_PKG_VERSION"));
    } else {
        let toolchain = option_env!("TOOLCHAIN").unwrap_or("installed");
        println!("{}, {toolchain} toolchain: {arguments}", include_str!("../policies/origin"));
    }
}
"#;

/// A clone of this repository, but with a program that compiles in a second.
fn small_repository(origin: &str) -> Folder {
    let rust = env!("CARGO_PKG_RUST_VERSION");
    let manifest = format!(
        "[package]\nname = \"keelhold\"\nversion = \"{VERSION}\"\nedition = \"2024\"\nrust-version = \"{rust}\"\n\
         [workspace]\n[profile.image]\ninherits = \"release\"\n"
    );
    let lock = format!("version = 4\n[[package]]\nname = \"keelhold\"\nversion = \"{VERSION}\"\n");
    let folder = Folder::with(&[
        ("Cargo.toml", &manifest),
        ("Cargo.lock", &lock),
        ("src/main.rs", STAND_IN),
        ("policies/origin", origin),
    ]);
    let mut copy = std::process::Command::new("cp");
    copy.args("-R scripts integrations charts action.yml Dockerfile LICENSE".split(' '));
    run(copy.arg(folder.path("")), b"").succeeds();
    commit_all(&folder);
    folder
}

fn release(repository: &Folder, arguments: &str) -> Outcome {
    let mut bash = repository.command("bash");
    bash.env("CARGO_TARGET_DIR", repository.path("target"));
    run(bash.arg("scripts/release").args(arguments.split(' ')), b"")
}

/// This machine's architecture as images name it, and the other one that a release has.
const ARCHITECTURES: [&str; 2] = if cfg!(target_arch = "aarch64") {
    ["arm64", "amd64"]
} else {
    ["amd64", "arm64"]
};

fn archive_name() -> String {
    format!("keelhold-{VERSION}-linux-{}", ARCHITECTURES[0])
}
