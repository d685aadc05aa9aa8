//! Which Leases are freed when a pod ends. Each case that is left alone could have made two leaders.

use super::*;
use crate::engine::{EndedPod, LeaseSearch, Mode, abandoned_leases, lease_search};
use crate::model::ObjectRef;
use k8s_openapi::api::coordination::v1::Lease;

const POD: &str = "a-7d4b9-0";

struct Case {
    world: World,
    pod: Object,
    lease: Object,
}

impl Case {
    /// The workload's first pod led, and has just ended.
    fn of(workload: &Object) -> Self {
        let mut world = World::with(std::slice::from_ref(workload));
        world.options.lease_release = true;
        let name = &workload.0["spec"]["template"]["spec"]["containers"][0]["name"];
        let terminated = json!({"reason": "Completed", "finishedAt": "2030-01-01T10:00:00Z"});
        let pod = pod_of(workload, 0).with(json!({"status": {
            "phase": "Succeeded",
            "startTime": "2030-01-01T09:00:00Z",
            "conditions": [{"type": "ContainersReady", "status": "False", "reason": "PodCompleted"}],
            "containerStatuses": [{"name": name, "state": {"terminated": terminated}}],
        }}));
        let lease = stored(&object("coordination.k8s.io/v1", "Lease", "lock")).spec(json!({
            "holderIdentity": pod.name(),
            "acquireTime": "2030-01-01T09:00:05.000000Z",
            "renewTime": "2030-01-01T10:00:00.400000Z",
        }));
        Self { world, pod, lease }
    }

    fn new() -> Self {
        Self::of(&deployment("a"))
    }

    fn of_stateful_set() -> Self {
        Self::of(&workload("StatefulSet", "a"))
    }

    fn lease(mut self, patch: Value) -> Self {
        self.lease = self.lease.with(patch);
        self
    }

    fn holder(self, holder: &str) -> Self {
        self.lease(json!({"spec": {"holderIdentity": holder}}))
    }

    fn status(mut self, patch: Value) -> Self {
        self.pod = self.pod.with(json!({"status": patch}));
        self
    }

    /// The patch that frees the Lease, and what is said of it.
    fn freed(&self) -> Option<(Lease, String)> {
        let pod = EndedPod::parse(&self.pod.to_string())?;
        let leases = [serde_json::from_value(self.lease.0.clone()).unwrap()];
        self.world.decide(|context| {
            lease_search(context, &pod)?;
            let abandoned = abandoned_leases(context, &pod, &leases).pop()?;
            Some((abandoned.patch, abandoned.message))
        })
    }

    fn is_freed(&self) -> bool {
        self.freed().is_some()
    }
}

pub(super) fn is_freed_after_first_pod(workload: &Object, lease: &Object) -> bool {
    Case::of(workload).lease(lease.0.clone()).is_freed()
}

#[test]
fn only_the_holder_changes() {
    let case = Case::new().lease(json!({"metadata": {"resourceVersion": "7"}}));
    let (freed, message) = case.freed().unwrap();
    assert_eq!(json!(freed.metadata), json!({"resourceVersion": "7"}));
    assert_eq!(json!(freed.spec), json!({"holderIdentity": ""}));
    insta::assert_snapshot!(message, @"[abandoned-lease] pod a-7d4b9-0 ended without giving up Lease team/lock. Keelhold freed it, so that a follower need not wait for it to expire.");
}

#[test]
fn the_holder_must_name_this_very_pod() {
    assert!(Case::new().holder(&format!("{POD}_5f1c-77")).is_freed());
    for holder in [
        "a-7d4b9-01",
        "a-7d4b9-0-x",
        "x_a-7d4b9-0",
        "a-7d4b9",
        "node1_5f1c",
        "",
    ] {
        assert!(!Case::new().holder(holder).is_freed(), "{holder}");
    }
}

#[test]
fn a_name_that_is_also_a_nodes_is_left_alone() {
    let mut case = Case::new();
    case.world.put(&[object("v1", "Node", POD)]);
    assert!(!case.is_freed());
}

#[test]
fn only_the_kubelets_final_report_counts() {
    let state = |state| json!({"containerStatuses": [{"name": "main", "state": state}]});
    let lost = json!({"reason": "ContainerStatusUnknown", "finishedAt": "2030-01-01T10:00:00Z"});
    let running = json!([{"name": "other", "state": {"running": {}}}]);
    for status in [
        json!({"phase": "Running"}),
        state(json!({"running": {}})),
        state(json!({"terminated": lost})),
        state(json!({"terminated": {"reason": "Error"}})),
        json!({"containerStatuses": []}),
        json!({"initContainerStatuses": running}),
        json!({"ephemeralContainerStatuses": running}),
        // The control plane failed it between two restarts of its container.
        json!({"phase": "Failed", "conditions": [{"type": "ContainersReady", "reason": "ContainersNotReady"}]}),
        json!({"conditions": [{"type": "ContainersReady", "reason": "PodFailed"}, {"type": "DisruptionTarget", "reason": "DeletionByPodGC"}]}),
    ] {
        assert!(!Case::new().status(status.clone()).is_freed(), "{status}");
    }
}

#[test]
fn a_lease_that_was_renewed_after_the_pod_ended_is_anothers() {
    for renewed in [json!("2030-01-01T10:00:01.000000Z"), Value::Null] {
        let case = Case::new().lease(json!({"spec": {"renewTime": renewed}}));
        assert!(!case.is_freed());
    }
}

#[test]
fn a_stateful_sets_pod_is_not_mistaken_for_the_next_or_the_last_of_its_name() {
    assert!(Case::of_stateful_set().is_freed());

    let mut succeeded = Case::of_stateful_set();
    let pod = ObjectRef::new(ResourceType::new("v1", "Pod"), NAMESPACE, "a-0");
    let next = succeeded.pod.clone().metadata(json!({"uid": "next"}));
    let answers = &mut succeeded.world.answers;
    answers.insert(Lookup::Object(pod), whole(&next));
    assert!(!succeeded.is_freed());

    let earlier = json!({"spec": {"acquireTime": "2030-01-01T08:00:00.000000Z"}});
    assert!(!Case::of_stateful_set().lease(earlier).is_freed());
}

#[test]
fn a_stateful_sets_leases_are_looked_for_in_its_own_namespace_only() {
    let case = Case::of_stateful_set();
    let pod = EndedPod::parse(&case.pod.to_string()).unwrap();
    assert_eq!(
        case.world.decide(|context| lease_search(context, &pod)),
        Some(LeaseSearch::Namespace(NAMESPACE.into()))
    );
}

/// The pod's account may write every Lease in the cluster.
fn with_every_right() -> Case {
    let mut case = Case::new();
    let [role, binding] = lease_access("default", &["get", "create", "update"]);
    let account = json!({"kind": "ServiceAccount", "name": "default", "namespace": NAMESPACE});
    let binding = binding.with(
        json!({"kind": "ClusterRoleBinding", "roleRef": {"kind": "ClusterRole"}, "subjects": [account]}),
    );
    for granting in [role.with(json!({"kind": "ClusterRole"})), binding] {
        let source = Source::ALL
            .into_iter()
            .find(|source| granting.0["kind"] == source.names().1)
            .unwrap();
        let summary = source.parse(&granting.to_string()).unwrap();
        case.world
            .inventory
            .set(source, "", granting.name(), Some(summary));
    }
    case
}

#[test]
fn a_lease_in_another_namespace_is_freed_only_if_the_pod_could_write_it() {
    let elsewhere = json!({"metadata": {"namespace": "other"}});
    assert!(with_every_right().lease(elsewhere.clone()).is_freed());
    assert!(!Case::new().lease(elsewhere).is_freed());
}

#[test]
fn the_leases_of_nodes_and_of_the_control_plane_are_never_touched() {
    for patch in [
        json!({"metadata": {"namespace": "kube-node-lease"}}),
        json!({"metadata": {"namespace": "kube-system", "name": "kube-scheduler"}}),
        json!({"metadata": {"namespace": "kube-system", "name": "apiserver-5f1c"}}),
        json!({"spec": {"strategy": "OldestEmulationVersion"}}),
    ] {
        assert!(
            !with_every_right().lease(patch.clone()).is_freed(),
            "{patch}"
        );
    }
}

#[test]
fn the_setting_the_mode_and_the_policy_each_turn_it_off() {
    let mut disabled = Case::new();
    disabled.world.options.lease_release = false;
    let mut warning = Case::new();
    warning.world.options.mode = Mode::Warn;
    let mut excluded = Case::new();
    excluded.world.options.excluded_namespaces = vec![NAMESPACE.into()];
    let mut long_ago = Case::new();
    long_ago.world.wait("5m");
    for case in [
        disabled,
        warning,
        excluded,
        long_ago,
        Case::of(&deployment("a").exempt("abandoned-lease")),
        Case::of(&deployment("a").label("keelhold.dev/controller", "false")),
    ] {
        assert!(!case.is_freed());
    }
}

#[test]
fn the_pod_of_a_deleted_controller_is_judged_by_what_it_shows() {
    let controller = deployment("a").args(&["--leader-elect"]);
    let mut case = Case::of(&controller);
    case.world.remove(&controller);
    assert!(case.is_freed());
}

#[test]
fn the_event_names_the_programs_own_way_to_give_up_its_lease() {
    let provisioner = |tag| {
        let image = format!("registry.k8s.io/sig-storage/csi-provisioner:{tag}");
        Case::of(&deployment("a").image(&image)).freed().unwrap().1
    };
    assert_has(
        &provisioner("v6.0.0"),
        "--feature-gates=ReleaseLeaderElectionOnExit=true",
    );
    assert!(!provisioner("v5.3.0").contains("--feature-gates"));
}
