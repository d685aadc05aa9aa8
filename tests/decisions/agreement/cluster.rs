//! The choices that make a generated cluster. A failure shrinks toward the first of each list.

use crate::engine::Mode;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

/// Every pod in it is Ready, and every node has CPU to spare.
#[derive(Clone, Debug)]
pub struct Cluster {
    pub nodes: usize,
    /// The workload `a`, which the agreements are about. Its first pod is on n1.
    pub subject: Workload,
    /// The workload `b`, and the index of its first pod's node.
    pub neighbour: Option<(Workload, usize)>,
    pub budgets: Vec<Budget>,
    pub quota: Option<Quota>,
    pub webhook: Option<Webhook>,
    pub keelhold: Option<Keelhold>,
    /// The apply also makes a Deployment one replica with Recreate. Otherwise it changes only the image.
    pub applies_recreate: bool,
}

#[derive(Clone, Debug)]
pub struct Workload {
    pub kind: &'static str,
    pub replicas: usize,
    pub rollout: Rollout,
    pub apart: Option<Apart>,
    pub is_controller: bool,
    /// A Deployment's ReplicaSet is not named after it.
    pub is_adopted: bool,
    /// Its first pod holds a Lease.
    pub elects: bool,
}

/// Each kind spells these in its own way.
#[derive(Clone, Copy, Debug)]
pub enum Rollout {
    Default,
    SurgeFirst,
    OneAtATime,
    AllAtOnce,
    RecreateOrOnDelete,
}

/// What keeps a workload's pods off one node.
#[derive(Clone, Copy, Debug)]
pub enum Apart {
    HostPort,
    AntiAffinity,
}

#[derive(Clone, Debug)]
pub struct Budget {
    pub field: &'static str,
    pub amount: Value,
    /// It covers both workloads, and not only the subject.
    pub is_shared: bool,
}

#[derive(Clone, Debug)]
pub struct Quota {
    pub is_on_cpu: bool,
    pub spare_pods: usize,
}

/// It fails closed, and the subject serves it.
#[derive(Clone, Debug)]
pub struct Webhook {
    /// An operation, an API group and a resource.
    pub covers: [&'static str; 3],
    /// Its selectors or conditions.
    pub narrowed_by: Value,
}

#[derive(Clone, Debug)]
pub struct Keelhold {
    pub mode: Mode,
    pub has_eviction_entry: bool,
}

/// The share of clusters that have each part.
pub struct Odds {
    pub budget: f64,
    pub quota: f64,
    pub webhook: f64,
    pub keelhold: f64,
}

/// A change that makes a rare agreement likely to apply.
pub type Leaning = fn(&mut Cluster);

/// Each cluster has one of the leanings, or none.
pub fn clusters(odds: Odds, leanings: &'static [Leaning]) -> impl Strategy<Value = Cluster> {
    let leaning = weighted(0.6, select(leanings));
    (any_clusters(odds), leaning).prop_map(|(mut cluster, leaning)| {
        if let Some(lean) = leaning {
            lean(&mut cluster);
        }
        cluster
    })
}

impl Cluster {
    pub fn make_lone_controller(&mut self, rollout: Rollout) {
        self.subject.kind = "Deployment";
        self.subject.replicas = 1;
        self.subject.is_controller = true;
        self.subject.rollout = rollout;
    }
}

fn any_clusters(odds: Odds) -> impl Strategy<Value = Cluster> {
    let budgets = (weighted(odds.budget, budgets()), weighted(0.05, budgets()));
    (
        select(vec![2, 3, 2, 3, 1]),
        workloads(),
        weighted(0.5, (workloads(), select(vec![1, 1, 0]))),
        budgets.prop_map(|(first, second)| first.into_iter().chain(second).collect()),
        weighted(odds.quota, quotas()),
        weighted(odds.webhook, webhooks()),
        weighted(odds.keelhold, keelholds()),
        prop::bool::weighted(0.3),
    )
        .prop_map(
            |(nodes, subject, neighbour, budgets, quota, webhook, keelhold, applies_recreate)| {
                Cluster {
                    nodes,
                    subject,
                    neighbour,
                    budgets,
                    quota,
                    webhook,
                    keelhold,
                    applies_recreate,
                }
            },
        )
}

fn workloads() -> impl Strategy<Value = Workload> {
    let kinds =
        prop_oneof![4 => Just("Deployment"), 1 => Just("StatefulSet"), 1 => Just("DaemonSet")];
    let rollouts = vec![
        Rollout::Default,
        Rollout::SurgeFirst,
        Rollout::OneAtATime,
        Rollout::AllAtOnce,
        Rollout::RecreateOrOnDelete,
    ];
    (
        kinds,
        select(vec![1, 1, 1, 2, 3, 4]),
        select(rollouts),
        weighted(0.25, select(vec![Apart::HostPort, Apart::AntiAffinity])),
        prop::bool::weighted(0.85),
        prop::bool::weighted(0.3),
        prop::bool::weighted(0.25),
    )
        .prop_map(
            |(kind, replicas, rollout, apart, is_controller, is_adopted, elects)| Workload {
                kind,
                replicas,
                rollout,
                apart,
                is_controller,
                is_adopted,
                elects,
            },
        )
}

fn budgets() -> impl Strategy<Value = Budget> {
    let forms = vec![
        ("minAvailable", json!(1)),
        ("minAvailable", json!(2)),
        ("minAvailable", json!("50%")),
        ("minAvailable", json!("100%")),
        ("maxUnavailable", json!(0)),
        ("maxUnavailable", json!(1)),
        ("maxUnavailable", json!("0%")),
        ("maxUnavailable", json!("30%")),
    ];
    (select(forms), any::<bool>()).prop_map(|((field, amount), is_shared)| Budget {
        field,
        amount,
        is_shared,
    })
}

fn quotas() -> impl Strategy<Value = Quota> {
    (any::<bool>(), select(vec![0, 0, 1, 4])).prop_map(|(is_on_cpu, spare_pods)| Quota {
        is_on_cpu,
        spare_pods,
    })
}

fn webhooks() -> impl Strategy<Value = Webhook> {
    let requests = vec![
        ["CREATE", "", "pods"],
        ["CREATE", "", "pods/binding"],
        ["UPDATE", "", "pods/status"],
        ["DELETE", "", "pods"],
        ["CREATE", "", "pods/eviction"],
        ["*", "*", "*/*"],
        ["CREATE", "apps", "replicasets"],
        ["UPDATE", "apps", "deployments"],
    ];
    let namespaces = |operator| {
        let name = "kubernetes.io/metadata.name";
        let requirement = json!({"key": name, "operator": operator, "values": ["team"]});
        json!({"namespaceSelector": {"matchExpressions": [requirement]}})
    };
    let objects = |app| json!({"objectSelector": {"matchLabels": {"app": app}}});
    let condition = |text| json!({"matchConditions": [{"name": "only", "expression": text}]});
    let narrowings = vec![
        json!({}),
        json!({}),
        namespaces("In"),
        namespaces("NotIn"),
        objects("a"),
        objects("b"),
        condition("request.namespace == 'team'"),
        condition("request.namespace != 'team'"),
        condition("!request.userInfo.username.startsWith('system:node:')"),
    ];
    (select(requests), select(narrowings)).prop_map(|(covers, narrowed_by)| Webhook {
        covers,
        narrowed_by,
    })
}

fn keelholds() -> impl Strategy<Value = Keelhold> {
    let modes =
        prop_oneof![4 => Just(Mode::Enforce), 1 => Just(Mode::Warn), 1 => Just(Mode::Audit)];
    (modes, prop::bool::weighted(0.8)).prop_map(|(mode, has_eviction_entry)| Keelhold {
        mode,
        has_eviction_entry,
    })
}
