use super::{Check, Rule};

pub static RULE: Rule = Rule {
    name: "gate",
    summary: "A member of a gated group would replace its pods while the gate is shut.",
    documentation: "\
A `Gate` document lets the members of a group, such as the parts of a quorum, replace their pods only so many at a time,
and only while its conditions hold. The denial says which condition failed, what it saw and when the hold expires, and
gives a `kubectl annotate` command that skips the gate for an hour.

This rule takes no action in a policy: it applies wherever a `Gate` matches. It can be named in an exemption.",
    settings: &[],
    can_fix: false,
    check: Check::Gate,
};
