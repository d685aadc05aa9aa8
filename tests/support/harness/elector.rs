//! A real program that elects through client-go, and keeps its Lease when it stops.

use super::{Lab, Namespace, Object, deployment, json, wait_for};

impl Lab {
    pub fn load_elector(&self) {
        self.load_program("elector", "kube-controller-manager");
    }
}

/// kube-controller-manager with only the controller that removes expired bootstrap tokens, which
/// the cluster's own does not run. A follower looks at the Lease `lock` every second.
pub fn elector(ns: &Namespace, elects: bool, lease_seconds: u32) -> Object {
    let args = [
        "--controllers=tokencleaner".into(),
        "--authentication-skip-lookup".into(),
        format!("--leader-elect={elects}"),
        format!("--leader-elect-resource-namespace={}", ns.name),
        "--leader-elect-resource-name=lock".into(),
        "--leader-elect-retry-period=1s".into(),
        format!("--leader-elect-lease-duration={lease_seconds}s"),
        format!("--leader-elect-renew-deadline={}s", lease_seconds * 2 / 3),
    ];
    let probe = json!({"tcpSocket": {"port": 10257}});
    deployment("elector")
        .container(json!({"image": "lab.invalid/elector:1", "args": args, "readinessProbe": probe}))
}

impl Namespace<'_> {
    pub fn holder_of(&self, lease: &str) -> String {
        let field = "-o jsonpath={.spec.holderIdentity}";
        self.kubectl(&format!("get lease {lease} --ignore-not-found {field}"))
            .succeeds()
    }

    /// The pod that holds the Lease `lock`, once an existing one does.
    pub fn wait_for_leader(&self) -> String {
        wait_for("a pod leads", || {
            let holder = self.holder_of("lock");
            let mut pods = self.names("pods").into_iter();
            pods.find(|pod| holder.starts_with(&format!("{pod}_")))
        })
    }
}
