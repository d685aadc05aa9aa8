//! `fix` loses nothing of a file: not its mode, its links, its neighbours or its values.

use crate::folder::{Folder, ITS_ACCESS, UNGUARDED};
use crate::keelhold;
use crate::process::assert_has;
use keelhold::internals::manifests::{Rewrite, WriteError};
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

const BUDGET: &str = "kind: PodDisruptionBudget";

#[test]
fn a_file_keeps_its_mode_and_a_link_stays_a_link() {
    let folder = Folder::with(&[
        ("real/app.yaml", UNGUARDED),
        ("access.yaml", ITS_ACCESS),
        ("other", "untouched"),
    ]);
    fs::set_permissions(folder.path("real/app.yaml"), Permissions::from_mode(0o640)).unwrap();
    symlink("real/app.yaml", folder.path("link.yaml")).unwrap();
    symlink("../other", folder.path("real/app.yaml.keelhold-new")).unwrap();
    let outcome = folder.keelhold("fix --write link.yaml").exits_with(0);
    assert_has(
        &outcome.stderr,
        &["changed link.yaml: added 1 leader-election flag and 1 budget"],
    );
    assert_has(&folder.read("real/app.yaml"), &[BUDGET]);
    assert!(folder.path("link.yaml").is_symlink());
    assert_eq!(folder.read("other"), "untouched");
    let mode = folder
        .path("real/app.yaml")
        .metadata()
        .unwrap()
        .permissions()
        .mode();
    assert_eq!(mode & 0o777, 0o640);
}

#[test]
fn nothing_is_written_through_a_link_to_outside_the_given_paths() {
    for (link, target, arguments) in [
        ("given/app.yaml", "../outside/app.yaml", "given"),
        ("given/app.yaml", "../outside/app.yaml", "given/app.yaml"),
        ("given/more", "../outside", "given"),
        (
            "given/app.yaml",
            "../outside/app.yaml",
            ". --exclude outside",
        ),
    ] {
        let folder = Folder::with(&[("outside/app.yaml", UNGUARDED), ("given/.keep", "")]);
        symlink(target, folder.path(link)).unwrap();
        let outcome = folder.keelhold(&format!("fix --write {arguments}"));
        assert_has(
            &outcome.exits_with(0).stderr,
            &["leads by a link to outside/app.yaml, which is outside the given paths"],
        );
        assert_eq!(folder.read("outside/app.yaml"), UNGUARDED);

        folder.keelhold("fix --write given outside").succeeds();
        assert_has(&folder.read("outside/app.yaml"), &[BUDGET]);
    }
}

#[test]
fn a_file_that_cannot_be_changed_is_reported_and_the_rest_still_are() {
    let named = |name| UNGUARDED.replace("snapshots", name);
    let folder = Folder::with(&[
        ("a.yaml", &named("a")),
        ("b.yaml", &named("b")),
        ("c.yaml", &named("c")),
    ]);
    fs::set_permissions(folder.path("a.yaml"), Permissions::from_mode(0o444)).unwrap();
    fs::hard_link(folder.path("b.yaml"), folder.path("b.backup")).unwrap();
    assert_has(
        &folder.keelhold("fix --write .").exits_with(2).stderr,
        &[
            "cannot change ./a.yaml: it is read-only",
            "cannot change ./b.yaml: it has other hard links",
            "changed ./c.yaml",
        ],
    );
    assert_eq!(folder.read("a.yaml"), named("a"));
}

#[test]
fn no_part_of_a_template_is_edited() {
    let template = format!("{UNGUARDED}---\n{{{{ if .A }}}}\na: 1\n---\n{{{{ end }}}}\n");
    let folder = Folder::with(&[("app.yaml", &template)]);
    let outcome = folder.keelhold("fix --write .").exits_with(2);
    assert_eq!(outcome.stderr.matches("unrendered template").count(), 1);
    assert_eq!(folder.read("app.yaml"), template);
}

#[test]
fn a_final_block_scalar_gains_no_newline() {
    let document =
        UNGUARDED.replace("- --v=5\n", "- --leader-election\n") + "      nodeName: |\n        last";
    for start in ["", "---\n", "%YAML 1.1\n---\n"] {
        let fixed = keelhold("fix -", format!("{start}{document}"))
            .exits_with(0)
            .stdout;
        assert!(
            fixed.ends_with(&document) && fixed.contains(BUDGET),
            "{fixed}"
        );
        assert_eq!(keelhold("fix -", &fixed).exits_with(0).stdout, fixed);
    }
}

#[test]
fn a_workload_that_stands_twice_gets_two_flags_and_one_budget() {
    let in_one_file = keelhold(
        "fix -",
        format!("{UNGUARDED}...\n%YAML 1.1\n---\n{UNGUARDED}---\n{ITS_ACCESS}"),
    );
    let in_two = Folder::with(&[
        ("a.yaml", UNGUARDED),
        ("b.yaml", UNGUARDED),
        ("c.yaml", ITS_ACCESS),
    ])
    .keelhold("fix .");
    for fixed in [in_one_file.succeeds(), in_two.succeeds()] {
        assert_eq!(fixed.matches("--leader-election\n").count(), 2, "{fixed}");
        assert_eq!(fixed.matches(BUDGET).count(), 1, "{fixed}");
        keelhold("check - --fail-on warn", fixed).succeeds();
    }
}

#[test]
fn the_post_renderer_passes_on_what_it_cannot_fix_but_never_drops_it() {
    for input in ["", "a: [\n", crate::OFFENDER] {
        assert_eq!(keelhold("post-render", input).exits_with(0).stdout, input);
    }
    assert_has(
        &keelhold("post-render", b"a: \xff").exits_with(2).stderr,
        &["not UTF-8"],
    );
}

#[test]
fn an_edit_that_was_saved_meanwhile_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("app.yaml");
    std::fs::write(&path, "saved meanwhile").unwrap();
    let rewrite = Rewrite {
        name: "app.yaml".into(),
        path: path.clone(),
        encoding: Default::default(),
        before: "as it was read".into(),
        after: "fixed".into(),
        summary: String::new(),
    };
    assert!(matches!(rewrite.write(), Err(WriteError::ChangedMeanwhile)));
    assert_eq!(std::fs::read_to_string(path).unwrap(), "saved meanwhile");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}
