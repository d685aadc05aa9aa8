//! The history outlives every replica, and a large one is cheap to keep.

use crate::mock_api::MockApi;
use crate::objects::*;
use crate::process::*;
use crate::replica::*;

fn stored_in(mock: &MockApi, config_map: &str) -> String {
    let stored = mock
        .get("configmaps", "keelhold", config_map)
        .unwrap_or_default();
    stored["data"]["v1.json"]
        .as_str()
        .unwrap_or_default()
        .into()
}

#[test]
fn in_a_large_history_a_change_goes_to_the_journal_and_survives_a_restart() {
    let mock = MockApi::start();
    for number in 0..600 {
        mock.put(
            "team",
            &available(deployment(&format!("old-{number}")).recreate()),
        );
    }
    let first = Replica::ready(&mock, &[]);
    wait_until("the shards are written", || {
        !stored_in(&mock, "keelhold-history-f").is_empty()
    });

    let writes_before = mock.calls().len();
    let brief = deployment("brief").recreate();
    mock.put("team", &brief);
    mock.delete("deployments", "team", "brief");
    wait_until("the journal has the deletion", || {
        stored_in(&mock, "keelhold-history-journal").contains("deleted")
    });
    let mut writes = mock.calls().split_off(writes_before);
    writes.retain(|call| call.plural == "configmaps");
    assert!(
        writes.iter().all(|write| write.body_bytes < 1_000),
        "{writes:#?}"
    );

    drop(first);
    let second = Replica::ready(&mock, &[]);
    let warnings = second.create(&brief)["warnings"].to_string();
    assert_has(
        &warnings,
        &["the workload that it replaces had the same finding"],
    );
}

#[test]
fn a_shard_that_someone_deletes_is_written_again() {
    let mock = MockApi::start();
    mock.put("team", &available(deployment("old").recreate()));
    let _replica = Replica::ready(&mock, &[]);
    let shard = wait_for("the record is stored", || mock.items("configmaps").pop());
    let name = shard["metadata"]["name"].as_str().unwrap();
    mock.delete("configmaps", "keelhold", name);
    wait_until("it is back", || {
        stored_in(&mock, name).contains("Deployment/old")
    });
}
