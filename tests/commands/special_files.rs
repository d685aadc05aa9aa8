//! Pipes, devices, sockets and endless input.

use crate::OFFENDER;
use crate::folder::{Folder, UNGUARDED};
use crate::process::assert_has;
use keelhold::internals::manifests::{Limit, Limited};
use std::io::{self, Read};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

const DENIAL: &str = "single-replica-recreate";

/// A folder with a denied manifest, and at `name` each kind of special file in turn, with what it is called.
fn with_special_file(name: &str) -> [(Folder, &'static str); 4] {
    let folders = [(); 4].map(|()| Folder::with(&[("app.yaml", OFFENDER), ("odd/.keep", "")]));
    let [pipe, linked_pipe, device, socket] = folders;
    pipe.run(&format!("mkfifo {name}")).succeeds();
    linked_pipe.run("mkfifo pipe").succeeds();
    symlink(linked_pipe.path("pipe"), linked_pipe.path(name)).unwrap();
    symlink("/dev/zero", device.path(name)).unwrap();
    UnixListener::bind(socket.path(name)).unwrap();
    [
        (pipe, "it is a named pipe, not a regular file"),
        (linked_pipe, "it is a named pipe, not a regular file"),
        (device, "it is a device, not a regular file"),
        (socket, "it is a socket, not a regular file"),
    ]
}

#[test]
fn a_special_file_in_a_folder_is_an_error_for_every_command() {
    for (folder, refusal) in with_special_file("odd/x.yaml") {
        for command in [
            "check .",
            "fix --write .",
            "explain odd",
            "check app.yaml --policy odd",
            "rehearse drain n1 --from odd",
        ] {
            let outcome = folder.keelhold(command).exits_with(2);
            assert_has(&outcome.stderr, &["odd/x.yaml", refusal]);
        }
        assert_has(&folder.keelhold("check .").stdout, &[DENIAL]);
    }
}

#[test]
fn a_kustomization_that_leads_to_a_special_file_is_not_rendered() {
    for (name, kustomization) in [
        ("odd/x.yaml", "resources: [../odd/x.yaml]"),
        ("odd/x.yaml", "transformers: [../odd/x.yaml]"),
        ("odd/x", "configMapGenerator: [{files: [a=../odd/x]}]"),
        ("odd/kustomization.yaml", "resources: [../odd]"),
    ] {
        for (folder, refusal) in with_special_file(name) {
            folder.write("prod/kustomization.yaml", kustomization);
            let outcome = folder.keelhold("check prod").exits_with(2);
            assert_has(&outcome.stderr, &["it is not rendered", refusal]);
        }
    }
}

#[test]
fn a_special_file_that_is_named_is_refused_unless_something_writes_to_it() {
    let folder = Folder::with(&[("app.yaml", OFFENDER)]);
    symlink("/dev/zero", folder.path("zero.yaml")).unwrap();
    folder.run("mkfifo pipe.yaml").succeeds();
    let outcome = folder.bash("keelhold check *.yaml").exits_with(2);
    assert_has(
        &outcome.stderr,
        &["it is a device", "a named pipe that nothing writes to"],
    );
    for script in [
        "cat app.yaml > pipe.yaml & keelhold check pipe.yaml",
        "keelhold check <(cat app.yaml)",
        "cat app.yaml | keelhold check /dev/stdin",
        "keelhold check /dev/stdin < app.yaml",
        "keelhold check app.yaml --policy <(true) --policy /dev/null",
    ] {
        assert_has(&folder.bash(script).exits_with(1).stdout, &[DENIAL]);
    }
}

#[test]
fn what_comes_through_a_pipe_is_printed_and_not_written_back() {
    let folder = Folder::with(&[("app.yaml", UNGUARDED)]);
    for input in ["<(cat app.yaml)", "/dev/stdin < app.yaml"] {
        let printed = folder.bash(&format!("keelhold fix --write {input}"));
        assert_has(&printed.succeeds(), &["kind: PodDisruptionBudget"]);
        assert_eq!(folder.read("app.yaml"), UNGUARDED);
    }
}

#[test]
fn endless_input_meets_the_limit() {
    let folder = Folder::with(&[("app.yaml", OFFENDER)]);
    for script in [
        "yes | keelhold check -",
        "keelhold post-render < /dev/zero",
        "keelhold check app.yaml --policy <(yes)",
    ] {
        let outcome = folder.bash(script).exits_with(2);
        assert_has(&outcome.stderr, &["it holds more than 256 MiB"]);
    }
    for (source, refusal) in [
        ("cat /dev/zero", "one object in it holds more than 64 MiB"),
        ("yes $(seq 200)", "one object in it holds more than 64 MiB"),
    ] {
        let outcome = folder.bash(&format!("{source} | keelhold rehearse drain n1 --from -"));
        assert_has(&outcome.exits_with(2).stderr, &[refusal]);
    }
}

#[test]
fn the_limit_itself_is_read_and_one_more_byte_is_not() {
    let limit = Limit {
        of: "it",
        mebibytes: 1,
    };
    let copy = |length| {
        let mut limited = Limited::new(io::repeat(b' ').take(length), limit);
        io::copy(&mut limited, &mut io::sink())
    };
    assert_eq!(copy(1 << 20).unwrap(), 1 << 20);
    let error = copy((1 << 20) + 1).unwrap_err().to_string();
    assert_eq!(error, "it holds more than 1 MiB, which is the limit");
}
