//! Names so long that Kubernetes cuts those of their ReplicaSets. Kubernetes 1.30 makes no
//! ReplicaSet for such a name, so these are not among the scenarios that also run there.

use crate::harness::*;

#[test]
fn a_deployment_with_the_longest_name_gets_its_budget() {
    let ns = Lab::shared().namespace("long-name");
    let pair = deployment("pair")
        .replicas(2)
        .metadata(json!({"name": "x".repeat(253)}));
    ns.run(&[pair]);
    wait_until("it has a budget", || ns.generated_budgets().len() == 1);
}
