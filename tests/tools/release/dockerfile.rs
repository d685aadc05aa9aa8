use super::small_repository;
use crate::process::run;

/// The command of the build stage, without its mounts.
fn build_command() -> String {
    let dockerfile = include_str!("../../../Dockerfile").replace("\\\n", "");
    let line = dockerfile
        .lines()
        .find_map(|line| line.strip_prefix("RUN "));
    let words = line.unwrap().split_whitespace();
    let command: Vec<&str> = words
        .skip_while(|word| word.starts_with("--mount"))
        .collect();
    command.join(" ").replace(" /rootfs", " rootfs")
}

#[test]
fn a_changed_file_that_is_older_than_the_cache_is_compiled() {
    let source = small_repository("first");
    let shipped = || {
        let mut shell = source.command("sh");
        shell.env("CARGO_TARGET_DIR", source.path("target"));
        run(shell.args(["-c", &build_command()]), b"").succeeds();
        source.bash("rootfs/usr/local/bin/keelhold").succeeds()
    };
    assert_eq!(shipped(), "first, installed toolchain:");

    source.write("policies/origin", "second");
    source
        .run("touch -t 202001010000 policies/origin")
        .succeeds();
    assert_eq!(shipped(), "second, installed toolchain:");
}
