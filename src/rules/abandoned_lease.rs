use super::{Check, Example, Rule, example};

pub static RULE: Rule = Rule {
    summary: "A leader's pod has ended, and its Lease still names it.",
    documentation: "\
Many controllers do not give up their Lease when they stop. The next pod is then Ready, but does no work until the Lease
expires, which takes 15 s or more at each rollout and drain.

The fix blanks the Lease's holder once the kubelet reports that all of the pod's containers have ended, if the holder
can be no other pod: it is the pod's random name, or a start time that fits this pod alone. It needs the chart's
`leaseRelease.enabled` and `enforce` mode. Other actions than `fix` and `deny` do nothing.

Without that proof the Lease is left to expire, and the pause stays: after a forced delete, on a lost node, for a
StatefulSet's pod name or a node's name, and for programs whose profile says so, such as cert-manager.

A program can also give up the Lease itself: with client-go's `ReleaseOnCancel`, or controller-runtime's
`LeaderElectionReleaseOnCancel`. Where a profile knows a switch for that, the Event names it.",
    what_to_do: "Let Keelhold [free the Lease](leases.md), or have the program give it up when it stops.",
    example: Example {
        bad: &[example::ELECTING_CONTROLLER, r#"
---
# After the pod widget-controller-7d4b9-0 has ended.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: widget}
spec: {holderIdentity: widget-controller-7d4b9-0_5f1c, renewTime: "2030-01-01T09:59:58.000000Z"}
"#],
        good: r#"
kind: Lease
metadata: {name: widget}
spec: {holderIdentity: ""}
"#,
    },
    settings: &[],
    check: Check::EndedPod,
};
