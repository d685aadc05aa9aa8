//! The Keelhold in a rehearsal is the one that is installed.

use super::*;

const REPLACED_FIRST: [&str; 1] = ["Keelhold starts a replacement"];

fn guarding(flags: &[&str], workload: Object) -> Saved {
    registered(Saved::with_nodes(2))
        .run(keelhold_server(&[&["--drains"], flags].concat()), &["n2"])
        .run(workload, &["n1"])
}

#[test]
fn its_mode_counts_however_the_flag_is_written() {
    let drain = |flags| guarding(flags, web()).rehearse_as_saved("drain n1");
    drain(&["--mode", "enforce"]).shows("web", "safe", &REPLACED_FIRST);
    drain(&["--mode", "audit"]).shows("web", "gap", &["in enforce mode"]);
    drain(&["--exclude-namespace", "default"]).shows("web", "gap", &[]);
    drain(&["--mode=$(MODE)"]).shows("web", "unknown", &["settings from variables"]);
    drain(&["--policy=/etc/keelhold"]).shows("web", "unknown", &["files of its own"]);
}

#[test]
fn it_is_asked_only_where_its_entry_covers_the_eviction() {
    let mut saved = guarding(&[], web());
    let entries = saved
        .0
        .iter_mut()
        .find(|object| object.name() == "keelhold-entries");
    let only_shop = json!({"matchLabels": {"kubernetes.io/metadata.name": "shop"}});
    entries.unwrap().0["webhooks"][0]["namespaceSelector"] = only_shop;
    saved
        .rehearse("drain n1")
        .shows("web", "gap", &["no webhook entry"]);
}

#[test]
fn it_is_not_reached_through_a_service_that_selects_other_pods() {
    let selector = json!({"spec": {"selector": {"app.kubernetes.io/name": "renamed"}}});
    let saved = guarding(&[], web()).patch("keelhold-webhook", selector);
    saved.rehearse("drain n1").shows("web", "gap", &[]);
}

#[test]
fn with_two_replicas_and_a_budget_it_outlasts_the_drain_of_one() {
    let saved = |nodes| {
        let own_budget = one_at_a_time("keelhold").metadata(json!({"namespace": "keelhold"}));
        registered(Saved::with_nodes(2))
            .run(keelhold_server(&["--drains"]), nodes)
            .with(own_budget)
            .run(web().ready_after(60), &["n1"])
    };
    saved(&["n1", "n1"])
        .rehearse("drain n1")
        .shows("web", "safe", &REPLACED_FIRST);
    saved(&["n1"])
        .rehearse("drain n1")
        .shows("web", "may gap", &["Keelhold has no Ready pod"]);
}

#[test]
fn that_it_answers_in_time_is_an_assumption() {
    let report = guarding(&[], web()).rehearse("drain n1");
    assert_has(
        &report.0["assumptions"].to_string(),
        &["answers each eviction in time"],
    );
}

#[test]
fn a_hold_expires() {
    let drain = |seconds| guarding(&[], web().ready_after(seconds)).rehearse("drain n1");
    drain(200).shows("web", "safe", &REPLACED_FIRST);
    // The replacement has had the 225 s of the hold.
    drain(400).shows(
        "web",
        "gap",
        &[r#""leastGapSeconds":175"#, "before the hold expired"],
    );
}

#[test]
fn a_denial_by_policies_that_were_not_read_is_unknown() {
    let files = folder(&[(
        "new.json",
        web().recreate().image(NEXT_APP).0.to_string().as_bytes(),
    )]);
    guarding(&["--policy-config-map=policies"], web())
        .rehearse_as_saved(&format!("apply {}", files.path().display()))
        .shows("web", "unknown", &["ConfigMap keelhold/policies"]);
}

#[test]
fn what_a_gate_decides_is_unknown() {
    let gate = "
apiVersion: keelhold.dev/v1
kind: Gate
metadata: {name: one-by-one}
spec: {match: {kinds: [StatefulSet]}, minMembers: 1}
";
    let saved = Saved::with_nodes(2).run(workload("StatefulSet", "db"), &["n1", "n2"]);
    saving::with_policies(saved, gate)
        .rehearse("drain n1")
        .shows("db", "unknown", &["gate one-by-one"]);
}
