//! The text fits two screens, whatever the size of the cluster and of its troubles.

use super::*;

fn text(saved: &Saved, flags: &str) -> String {
    keelhold(
        &format!("rehearse drain n1 --from - {flags}"),
        saved.to_json(),
    )
    .exits_with(1)
    .stdout
}

fn rows(text: &str) -> usize {
    text.lines()
        .map(|line| line.len().div_ceil(100).max(1))
        .sum()
}

/// Sixty workloads with long names, each kept from coming back or from going by one of many causes.
fn sprawling() -> Saved {
    (0..60).fold(Saved::with_nodes(2), |saved, index| {
        let name = format!("a-name-as-long-as-those-that-helm-makes-{index}");
        let app = application(&name).recreate();
        let behind_missing_pod = pod_webhook(
            &name,
            json!({"objectSelector": {"matchLabels": {"app": name}}}),
        );
        match index % 4 {
            0 => saved
                .run(app, &["n1"])
                .with(behind_missing_pod)
                .with(service(&name).metadata(json!({"namespace": "team"}))),
            1 => saved.run(app, &["n1", "n2"]).with(all_of(&name, 2)),
            2 => saved.run(app.pod(json!({"nodeSelector": {ZONE: "z1"}})), &["n1"]),
            _ => saved.run(app, &["n1"]),
        }
    })
}

#[test]
fn the_text_is_short_unless_all_is_asked_for() {
    let saved = sprawling();
    let short = text(&saved, "-o text");
    assert!(rows(&short) <= 50, "{short}");
    assert_has(&short, &["1. ", "see --all"]);
    assert!(
        short.lines().last().unwrap().starts_with("After step"),
        "{short}"
    );

    let all = text(&saved, "--all --trials never");
    assert_eq!(
        all.lines()
            .filter(|line| line.starts_with("  help: "))
            .count(),
        60
    );
    assert!(!all.contains("see --all"));
}
