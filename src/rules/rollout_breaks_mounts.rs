//! `rollout-breaks-mounts`: a FUSE node plugin is replaced under the pods that use its mounts.

use super::{Check, Example, Rule, Settings, Violation};
use crate::analysis::Subject;
use crate::model::{Kind, Strategy};

pub static RULE: Rule = Rule {
    summary: "A DaemonSet serves FUSE mounts to other pods, and has a rolling update.",
    documentation: "\
A FUSE mount lives only as long as the process that serves it. When that process runs in a node plugin's pod, replacing the
pod leaves every application on the node with \"Transport endpoint is not connected\" until it is restarted.

The rule knows such a plugin by a `hostPath` volume of `/dev/fuse` together with a `Bidirectional` mount. Use the `OnDelete`
strategy, and replace each pod while its node is drained. If the driver runs its FUSE processes elsewhere, exempt it.",
    what_to_do: "Use the `OnDelete` strategy, and replace each pod while its node is drained.",
    example: Example {
        bad: &["
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: csi-node}
spec:
  selector: {matchLabels: {app: csi-node}}
  template:
    metadata: {labels: {app: csi-node}}
    spec:
      containers:
        - name: plugin
          image: example.com/csi-bucket:1.0
          volumeMounts:
            - {name: fuse, mountPath: /dev/fuse}
            - {name: pods, mountPath: /var/lib/kubelet/pods, mountPropagation: Bidirectional}
      volumes:
        - {name: fuse, hostPath: {path: /dev/fuse}}
        - {name: pods, hostPath: {path: /var/lib/kubelet/pods}}
"],
        good: "
spec:
  updateStrategy: {type: OnDelete}
",
    },
    settings: &[],
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let workload = subject.workload;
    if workload.kind != Kind::DaemonSet
        || !workload.pod.serves_fuse_mounts
        || workload.strategy == Strategy::OnDelete
    {
        return Vec::new();
    }
    let violation = Violation::new(
        "spec.updateStrategy",
        "it serves FUSE mounts, which end with its pod, so a rolling update breaks the volumes of running pods",
        "Use the strategy OnDelete, and delete each pod while its node is drained",
    );
    vec![violation.offering_exemption()]
}
