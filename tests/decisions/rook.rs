//! The Rook pack, against the objects and the requests that Rook's source describes.

use super::examples::documents;
use super::gates::ask;
use super::*;
use crate::model::ObjectRef;

const ROOK: &str = "system:serviceaccount:rook-operator:rook-ceph-system";

fn with_pack() -> World {
    World {
        policies: Arc::new(PolicySet::load(&[], &["rook".into()]).unwrap()),
        ..World::new()
    }
}

/// Three mons, and six OSDs on three hosts, half-way through an upgrade and in `HEALTH_ERR`.
struct Ceph {
    world: World,
    cluster: Object,
    daemons: Vec<Object>,
}

impl Ceph {
    fn new(user: &'static str, status: Value) -> Self {
        let objects = documents(include_str!("../fixtures/rook-upgrade-in-health-err.yaml"));
        let of_kind = |kind: &'static str| {
            objects
                .iter()
                .filter(move |object| object.0["kind"] == kind)
                .cloned()
        };
        let cluster = of_kind("CephCluster")
            .next()
            .unwrap()
            .with(json!({"status": status}));
        let daemons: Vec<Object> = of_kind("Deployment").collect();
        let mut world = World {
            user,
            ..with_pack()
        };
        world.put(&daemons);
        let resource = ResourceType::new("ceph.rook.io/v1", "CephCluster");
        let owner = ObjectRef::new(resource, NAMESPACE, cluster.name());
        world
            .answers
            .insert(Lookup::Object(owner), whole(&stored(&cluster)));
        Self {
            world,
            cluster,
            daemons,
        }
    }

    fn update(&mut self, daemon: &str) -> Decision {
        let name = format!("rook-ceph-{daemon}");
        let daemon = self.daemons.iter().find(|daemon| daemon.name() == name);
        ask(&mut self.world, daemon.unwrap())
    }

    /// Updates all six OSDs at once, and returns those that passed.
    fn update_every_osd(&mut self) -> Vec<usize> {
        let passes = |id: &usize| !self.update(&format!("osd-{id}")).is_denied();
        (0..6).filter(passes).collect()
    }
}

#[test]
fn rooks_own_updates_pass_in_health_err() {
    for phase in ["Progressing", "Ready"] {
        let mut ceph = Ceph::new(ROOK, json!({"phase": phase}));
        for daemon in ["mon-a", "osd-0"] {
            let decision = ceph.update(daemon);
            let is_gate = |finding: &Finding| finding.rule.name() == "gate";
            assert!(!decision.findings.iter().any(is_gate), "{decision:#?}");
        }
    }
}

#[test]
fn a_hand_edit_is_held_in_health_err() {
    let mut ceph = Ceph::new("someone", json!({"phase": "Ready"}));
    for daemon in ["mon-a", "osd-0"] {
        assert_has(
            &ceph.update(daemon).says(Verdict::Deny, "gate"),
            "Ceph is not in HEALTH_ERR",
        );
    }
}

#[test]
fn osds_stop_one_host_at_a_time_unless_rook_asks_and_never_all() {
    let healthy = || json!({"ceph": {"health": "HEALTH_OK"}});
    assert_eq!(Ceph::new("someone", healthy()).update_every_osd(), [0, 3]);
    assert_eq!(
        Ceph::new(ROOK, healthy()).update_every_osd(),
        [0, 1, 2, 3, 4]
    );
}

#[test]
fn a_cluster_is_rolling_out_while_its_daemons_run_two_versions() {
    let denials = |versions: Value| {
        let ceph = Ceph::new(
            "someone",
            json!({"ceph": {"versions": {"overall": versions}}}),
        );
        ceph.world.delete(&ceph.cluster).denials()
    };
    let mixed = json!({"ceph version 20.2.3": 6, "ceph version 20.2.4": 3});
    assert_eq!(denials(mixed), ["delete-during-rollout"]);
    assert!(denials(json!({"ceph version 20.2.4": 9})).is_empty());
}

#[test]
fn the_csi_plugin_may_run_on_one_node() {
    let plugin = &documents(include_str!("../fixtures/rook-csi-on-one-node.yaml"))[0];
    let decision = with_pack().create(plugin);
    assert!(!decision.is_denied());
    decision.says(Verdict::Exempt, "single-replica-recreate");
}
