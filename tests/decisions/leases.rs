//! Which Leases are freed when a pod ends. Each case that is left alone could have made two leaders.

mod start_times;

use super::*;
use crate::engine::{
    self, EndedPod, LeaseSearch, LeaseVerdict, ListedPod, Mode, PeerSearch, lease_search,
};

const POD: &str = "a-7d4b9-0";

struct Case {
    world: World,
    pod: Object,
    lease: Object,
    other_leases: Vec<Object>,
    other_pods: Vec<Object>,
}

impl Case {
    /// The workload's first pod led, and has just ended.
    fn of(workload: &Object) -> Self {
        let mut world = World::with(std::slice::from_ref(workload));
        world.options.lease_release = true;
        let name = &workload.0["spec"]["template"]["spec"]["containers"][0]["name"];
        let terminated = json!({"reason": "Completed", "startedAt": "2030-01-01T09:00:02Z", "finishedAt": "2030-01-01T10:00:00Z"});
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
        Self {
            world,
            pod,
            lease,
            other_leases: Vec::new(),
            other_pods: Vec::new(),
        }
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

    /// Another pod, which is on a node.
    fn beside(mut self, pod: Object) -> Self {
        let pod = pod.metadata(json!({"uid": "other"}));
        self.other_pods.push(pod.spec(json!({"nodeName": "node1"})));
        self
    }

    fn leases(&self) -> Vec<model::Lease> {
        let leases = [&self.lease].into_iter().chain(&self.other_leases);
        leases
            .map(|lease| model::parse(&lease.to_string()).unwrap())
            .collect()
    }

    fn peer_searches(&self) -> Vec<PeerSearch> {
        let pod = EndedPod::parse(&self.pod.to_string()).unwrap();
        let searches = self
            .world
            .decide(|context| engine::peer_searches(context, &pod, &self.leases()));
        searches.into_iter().collect()
    }

    fn verdict(&self) -> Option<LeaseVerdict> {
        let pod = EndedPod::parse(&self.pod.to_string())?;
        let pods = [&self.pod].into_iter().chain(&self.other_pods);
        let pods: Vec<_> = pods
            .map(|pod| ListedPod::parse(&pod.to_string()).unwrap())
            .collect();
        self.world.decide(|context| {
            lease_search(context, &pod)?;
            engine::lease_verdicts(context, &pod, &self.leases(), &pods).pop()
        })
    }

    /// The patch that frees the Lease, and what is said of it.
    fn freed(&self) -> Option<(k8s_openapi::api::coordination::v1::Lease, String)> {
        let verdict = self.verdict()?;
        Some((verdict.release?.patch, verdict.message))
    }

    /// What is said of a Lease that is left to expire.
    #[track_caller]
    fn left(&self) -> String {
        let verdict = self.verdict().unwrap();
        assert!(verdict.release.is_none(), "{}", verdict.message);
        verdict.message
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
fn a_name_that_can_recur_proves_nothing() {
    insta::assert_snapshot!(Case::of_stateful_set().left(), @"[abandoned-lease] pod a-0 has ended, and may hold Lease team/lock. Keelhold cannot free the Lease since the pod's name can recur, as in a StatefulSet, so the pause at a change of leader stays.");
    assert_has(
        &Case::of_stateful_set().holder("a-0_5f1c").left(),
        "can recur",
    );

    let mut adopted = Case::new().holder("by-hand");
    adopted.pod = adopted.pod.metadata(json!({"name": "by-hand"}));
    assert_has(&adopted.left(), "can recur");

    assert!(Case::of(&workload("DaemonSet", "a")).is_freed());
}

#[test]
fn a_name_that_a_pod_in_another_namespace_has_too_proves_nothing() {
    let case = Case::new();
    assert_eq!(case.peer_searches(), [PeerSearch::Named(POD.into())]);
    let twin = pod_of(&deployment("a"), 0).metadata(json!({"namespace": "other"}));
    assert_has(&case.beside(twin).left(), "may have the pod's name");
}

#[test]
fn the_java_electors_lease_is_left_since_a_blank_holder_restarts_its_wait() {
    let written_by =
        |manager| Case::new().lease(json!({"metadata": {"managedFields": [{"manager": manager}]}}));
    assert_has(&written_by("Kubernetes Java Client").left(), "Java elector");
    assert!(written_by("fabric8-kubernetes-client").is_freed());
}

#[test]
fn a_profile_can_say_that_a_lease_is_never_freed() {
    let holders = json!([{"versions": ["<2.0.0"], "neverFreed": "it sulks"}]);
    let profile = json!({"images": ["example.com/widget"], "election": {"holders": holders}});
    let of_version = |tag| {
        let mut case = Case::of(&deployment("a").image(&format!("example.com/widget:{tag}")));
        case.world = case.world.policy("ControllerProfile", profile.clone());
        case
    };
    assert_has(&of_version("1.9.0").left(), "since it sulks");
    assert!(of_version("2.0.0").is_freed());
}

#[test]
fn advice_and_injections_say_where_the_pause_stays() {
    const STAYS: &str = "the pause at a change of leader stays";
    let mut world = World::new();
    world.options.excluded_namespaces = vec!["kube-system".into()];
    let injected = |workload: &Object| {
        let decision = world.admit(engine::mutate, Some(workload), None);
        assert!(!decision.patch.is_empty(), "{workload}");
        decision.notices.concat()
    };
    let electable = deployment("a").electable();
    for (workload, why) in [
        (
            workload("StatefulSet", "a").electable().replicas(2),
            "can recur",
        ),
        (
            electable.clone().pod(json!({"hostNetwork": true})),
            "a node's",
        ),
        (
            electable.clone().pod(json!({"hostname": "fixed"})),
            "not the pod's name",
        ),
        (
            deployment("a").image(PROVISIONER).replicas(2),
            "more than one pod",
        ),
    ] {
        assert_has(&injected(&workload), why);
        assert_has(
            &world
                .create(&workload)
                .says(Verdict::Warn, "missing-leader-election"),
            STAYS,
        );
    }
    assert_eq!(injected(&electable), "");
    assert_eq!(injected(&deployment("a").image(PROVISIONER)), "");

    for (image, why) in [
        (
            "quay.io/jetstack/cert-manager-controller:v1.21.1",
            "cert-manager adds words",
        ),
        (
            "quay.io/jetstack/cert-manager-cainjector:v1.21.1",
            "may not write",
        ),
    ] {
        let recreated = deployment("a").image(image).recreate();
        assert_has(
            &world
                .create(&recreated)
                .says(Verdict::Deny, "single-replica-recreate"),
            why,
        );
    }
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
fn the_pod_of_a_deleted_controller_is_judged_by_what_the_controller_was() {
    let controller = deployment("a").args(&["--leader-elect"]);
    let exemption = json!({"match": {"selector": {"matchLabels": {"lease": "keep"}}}, "rules": ["abandoned-lease"], "reason": "a test"});
    for (workload, is_freed) in [
        (controller.clone(), true),
        (controller.clone().exempt("abandoned-lease"), false),
        (controller.clone().label("lease", "keep"), false),
        (
            controller.clone().label("keelhold.dev/controller", "false"),
            false,
        ),
    ] {
        let mut case = Case::of(&workload);
        case.world = case
            .world
            .policy("Policy", json!({"exemptions": [exemption]}));
        case.world.remove(&workload);
        assert_eq!(case.is_freed(), is_freed, "{workload}");
        case.world.restart();
        assert!(!case.is_freed(), "{workload}");
    }
}

#[test]
fn a_workload_that_takes_an_exempt_ones_name_does_not_speak_for_its_pods() {
    let exempt = deployment("a").exempt("abandoned-lease");
    let mut case = Case::of(&exempt);
    case.world.remove(&exempt);
    let later = json!({"uid": "next", "creationTimestamp": "2030-01-01T09:59:59Z"});
    let source = Source::Workloads(Kind::Deployment);
    let successor = source.parse(&stored(&deployment("a")).metadata(later).to_string());
    case.world
        .inventory
        .set(source, NAMESPACE, "a", successor.ok());
    for left in [replica_set_of(Some("a")), Fact::Absent] {
        case.world.answers.insert(replica_set_lookup(), left);
        assert!(!case.is_freed());
    }
    case.world.restart();
    assert!(!case.is_freed());

    let adopted = replica_set("a-7d4b9", Some("a")).to_string();
    let mut adopted: model::ReplicaSet = model::parse(&adopted).unwrap();
    adopted.controller.as_mut().unwrap().uid = "next".into();
    let adopted = Fact::Known(Answer::ReplicaSet(adopted.into()));
    case.world.answers.insert(replica_set_lookup(), adopted);
    assert!(case.is_freed());
}

fn replica_set_lookup() -> Lookup {
    Lookup::ReplicaSet {
        namespace: NAMESPACE.into(),
        name: "a-7d4b9".into(),
    }
}

fn replica_set_of(deployment: Option<&str>) -> Fact<Answer> {
    let stored = replica_set("a-7d4b9", deployment).to_string();
    Fact::Known(Answer::ReplicaSet(model::parse(&stored).unwrap()))
}

#[test]
fn a_pod_is_the_controllers_only_if_its_replica_set_is() {
    for (replica_set, is_freed) in [
        (replica_set_of(Some("a")), true),
        (replica_set_of(Some("other")), false),
        (replica_set_of(None), false),
        (Fact::Unknown, false),
    ] {
        let mut case = Case::new();
        case.world.answers.insert(replica_set_lookup(), replica_set);
        assert_eq!(case.is_freed(), is_freed);
    }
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
