//! A cordon affects every namespace, so this has a cluster to itself.

use crate::harness::*;

#[test]
fn a_pod_that_tolerates_the_cordon_returns_to_the_drained_node() {
    let lab = Lab::bare("cordon", 1);
    let ns = lab.namespace("tolerations");
    let tolerating = |name, toleration| deployment(name).pod(json!({"tolerations": [toleration]}));
    ns.run(&[
        tolerating("everything", json!({"operator": "Exists"})),
        tolerating(
            "one-key",
            json!({"key": "CriticalAddonsOnly", "operator": "Exists"}),
        ),
    ]);
    assert!(ns.finding("everything", "tolerates-cordon").is_some());
    assert_eq!(ns.finding("one-key", "tolerates-cordon"), None);

    lab.sh("kubectl drain node1").succeeds();
    wait_until(
        "one is back on the node, and the other is kept off it",
        || {
            let reason = |pod: &Value| pod["status"]["conditions"][0]["reason"] == "Unschedulable";
            ns.names("pods -l app=everything --field-selector spec.nodeName=node1")
                .len()
                == 1
                && ns.items("pods -l app=one-key").iter().any(reason)
        },
    );
}
