//! The pod that a controller would ask for next.

use crate::model::{self, Kind, Name, Owner, Source, generated_name_start, json_structs};
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// Stands for the hash of a template that the cluster has not seen yet.
pub const NEW_REVISION: &str = "rehearsed";
/// What the DaemonSet controller has its pods tolerate, under `node.kubernetes.io/`.
const DAEMON_TOLERATIONS: [(&str, &str); 6] = [
    ("not-ready", "NoExecute"),
    ("unreachable", "NoExecute"),
    ("disk-pressure", "NoSchedule"),
    ("memory-pressure", "NoSchedule"),
    ("pid-pressure", "NoSchedule"),
    ("unschedulable", "NoSchedule"),
];
/// The API server takes no owner reference without a UID, and looks none up.
const UID_OF_NEW_OWNER: &str = "00000000-0000-4000-8000-000000000000";

/// An object that makes pods from a template.
pub struct Maker {
    source: Source,
    json: MakerJson,
}

json_structs! {
    MakerJson { metadata: MetaJson, spec: SpecJson, status: StatusJson }
    MetaJson { name: Name, uid: Name, generation: i64 }
    SpecJson {
        replicas: Option<u32>,
        template: Option<Box<RawValue>>,
        service_name: Name,
        ordinals: OrdinalsJson,
        volume_claim_templates: Vec<ClaimJson>,
        completion_mode: Name
    }
    OrdinalsJson { start: u32 }
    ClaimJson { metadata: MetaJson }
    StatusJson { replicas: u32, update_revision: Name }
}

impl Maker {
    /// The types whose objects own pods.
    pub const TYPES: [Source; 5] = [
        Source::ReplicaSets,
        Source::ReplicationControllers,
        Source::Jobs,
        Source::Workloads(Kind::StatefulSet),
        Source::Workloads(Kind::DaemonSet),
    ];

    pub fn parse(source: Source, json: &str) -> Option<Self> {
        let json = model::parse(json).ok()?;
        Some(Self { source, json })
    }

    /// As most of a cluster's ReplicaSets do.
    pub fn wants_no_pod(&self) -> bool {
        self.json.spec.replicas == Some(0)
    }

    /// A new Deployment's pods belong to a ReplicaSet that does not exist yet. For a webhook that looks the owner up,
    /// that of its running pods is the best there is.
    pub fn next_pod(&self, running_owner: Option<&Owner>) -> Option<Value> {
        let MakerJson {
            metadata,
            spec,
            status,
        } = &self.json;
        let revision = match status.update_revision.as_str() {
            "" => NEW_REVISION,
            known => known,
        };
        let template: Value = serde_json::from_str(spec.template.as_ref()?.get()).ok()?;
        let (api_version, kind, _) = self.source.names();
        let (kind, name, uid) = match (self.source, running_owner) {
            (_, Some(owner)) => (&*owner.kind, owner.name.to_string(), &*owner.uid),
            (Source::Workloads(Kind::Deployment), None) => {
                ("ReplicaSet", format!("{}-{revision}", metadata.name), "")
            }
            _ => (kind, metadata.name.to_string(), &*metadata.uid),
        };
        let uid = if uid.is_empty() {
            UID_OF_NEW_OWNER
        } else {
            uid
        };
        let map = |field: &str| {
            template["metadata"][field]
                .as_object()
                .cloned()
                .unwrap_or_default()
        };
        // Without `blockOwnerDeletion`, which takes a permission of its own.
        let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true});
        let mut pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "generateName": generated_name_start(&name),
                "labels": map("labels"),
                "annotations": map("annotations"),
                "finalizers": template["metadata"]["finalizers"],
                "ownerReferences": [owner],
            },
            "spec": template["spec"].as_object()?,
        });
        if let Source::Workloads(kind) = self.source {
            pod["metadata"]["labels"][crate::kubernetes::revision_label(kind)] = revision.into();
        }
        match self.source {
            Source::Workloads(Kind::StatefulSet) => self.number(&mut pod),
            Source::Workloads(Kind::DaemonSet) => self.make_daemon(&mut pod),
            Source::Jobs if spec.completion_mode == "Indexed" => {
                for map in ["labels", "annotations"] {
                    pod["metadata"][map]["batch.kubernetes.io/job-completion-index"] = "0".into();
                }
            }
            _ => {}
        }
        Some(pod)
    }

    /// The first number that no pod has, since the API server shows no pod whose name is taken.
    fn number(&self, pod: &mut Value) {
        let MakerJson {
            metadata,
            spec,
            status,
        } = &self.json;
        let pods = spec.replicas.unwrap_or(1).max(status.replicas);
        let ordinal = u64::from(spec.ordinals.start) + u64::from(pods);
        let name = format!("{}-{ordinal}", metadata.name);
        pod["metadata"]["name"] = json!(name);
        pod["metadata"]["labels"]["statefulset.kubernetes.io/pod-name"] = json!(name);
        pod["metadata"]["labels"]["apps.kubernetes.io/pod-index"] = json!(ordinal.to_string());
        pod["spec"]["hostname"] = json!(name);
        pod["spec"]["subdomain"] = json!(spec.service_name);
        let mut volumes = pod["spec"]["volumes"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        for claim in &spec.volume_claim_templates {
            let volume = claim.metadata.name.as_str();
            volumes.retain(|stated| stated["name"] != volume);
            let claim = json!({"claimName": format!("{volume}-{name}")});
            volumes.push(json!({"name": volume, "persistentVolumeClaim": claim}));
        }
        pod["spec"]["volumes"] = volumes.into();
    }

    fn make_daemon(&self, pod: &mut Value) {
        let generation = self.json.metadata.generation.max(1).to_string();
        pod["metadata"]["labels"]["pod-template-generation"] = generation.into();
        let spec = &mut pod["spec"];
        let on_host_network =
            (spec["hostNetwork"] == true).then_some(("network-unavailable", "NoSchedule"));
        let mut tolerations = spec["tolerations"].as_array().cloned().unwrap_or_default();
        for (key, effect) in DAEMON_TOLERATIONS.into_iter().chain(on_host_network) {
            let key = format!("node.kubernetes.io/{key}");
            tolerations.push(json!({"key": key, "operator": "Exists", "effect": effect}));
        }
        spec["tolerations"] = tolerations.into();
    }
}
