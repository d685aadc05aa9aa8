//! A pack's watch, where the cluster does not serve the version that the pack names.

use crate::mock_api::MockApi;
use crate::objects::*;
use crate::process::wait_until;
use crate::replica::*;
use serde_json::{Value, json};

#[test]
fn a_crd_may_come_late_and_at_another_version_and_the_hold_still_expires() {
    let mock = MockApi::start();
    let short_hold =
        json!({"rules": {"delete-during-rollout": {"action": "deny", "expiresAfter": "3s"}}});
    mock.put("keelhold", &policies(&[("Policy", short_hold)]));
    let replica = Replica::ready(&mock, &[WITH_POLICIES, "--pack=strimzi"]);

    let kafka = object("kafka.strimzi.io/v1beta2", "Kafka", "events")
        .spec(json!({"kafka": {"version": "4.1.0"}}))
        .with(json!({"status": {"kafkaVersion": "4.0.0"}}))
        .metadata(json!({"namespace": "team", "uid": "events", "generation": 1}));
    let mut delete = review("DELETE", &Value::Null, &kafka.0);
    delete["request"]["kind"] =
        json!({"group": "kafka.strimzi.io", "version": "v1beta2", "kind": "Kafka"});
    let denying_rules = || denials(&replica.0.review("/validate", delete.clone()));
    assert_eq!(denying_rules(), ["delete-during-rollout"]);

    // Only the watch tells since when it has been rolling out.
    mock.put("team", &kafka);
    wait_until("the hold has expired", || denying_rules().is_empty());
    assert_eq!(events(&mock, "Degraded"), [] as [Value; 0]);
}
