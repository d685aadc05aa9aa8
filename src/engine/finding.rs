//! A rule's violation, with what the policies make of it.

use super::Mode;
use crate::model::{Meta, Name, Owner, listed};
use crate::rules::{Fix, RuleId};
use std::fmt;
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub api_version: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
    pub uid: Name,
    /// The custom resource that controls it.
    pub operator: Option<Owner>,
}

impl Identity {
    pub fn new(api_version: &str, kind: &str, namespace: &str, name: &str, uid: &str) -> Arc<Self> {
        Arc::new(Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
            uid: uid.into(),
            operator: None,
        })
    }

    pub fn of(api_version: &str, kind: &str, meta: &Meta) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: meta.namespace.clone(),
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            operator: meta.operator().cloned(),
        }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(
            f,
            "{} {}{separator}{}",
            self.kind, self.namespace, self.name
        )
    }
}

/// What enforce mode does about a finding, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    Exempt,
    Audit,
    Warn,
    Fix,
    Deny,
}

impl Verdict {
    pub const ALL: [Self; 5] = [Self::Deny, Self::Fix, Self::Warn, Self::Audit, Self::Exempt];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: RuleId,
    pub verdict: Verdict,
    pub object: Arc<Identity>,
    pub path: String,
    /// The whole sentence that a person reads. It includes the caveat, the withheld fix and the excuse,
    /// which code reads from their own fields.
    pub message: String,
    pub help: String,
    /// The help ends in a command to paste, so no full stop may follow it.
    pub ends_in_command: bool,
    /// The `Policy` that gave the rule its action, or the `Gate` that holds.
    pub policy: Option<Name>,
    /// Present exactly when the verdict is `Fix`.
    pub fix: Option<Fix>,
    /// What could not be checked about the fix.
    pub caveat: Option<&'static str>,
    /// Why the fix that the policy asks for was not made.
    pub withheld_fix: Option<String>,
    /// Why what the policy denies was only warned about.
    pub excuse: Option<String>,
    /// The reason that was given for it. Present exactly when the verdict is `Exempt`.
    pub exemption: Option<String>,
    /// The distribution whose component the object is, if that is why it is exempt.
    pub distribution: Option<Name>,
    /// Denied only because its fix is unsafe, which holds only when pods are being made anyway.
    pub is_fallback_denial: bool,
    /// The client has not been told of it before.
    pub is_new: bool,
}

impl Finding {
    /// Turns a denial into a warning that says why it passed.
    pub(super) fn excuse(&mut self, why: &str) {
        if self.verdict != Verdict::Deny {
            return;
        }
        self.verdict = Verdict::Warn;
        self.message += &format!(" (allowed because {why})");
        self.excuse = Some(why.into());
    }

    /// Turns a fix into a warning that says why it was not made.
    pub fn withhold_fix(&mut self, why: &str) {
        self.verdict = Verdict::Warn;
        self.fix = None;
        self.message += &format!("; not fixed, because {why}");
        self.withheld_fix = Some(why.into());
    }

    /// The policy to name in a denial. A gate's message names the gate already.
    pub fn denying_policy(&self) -> Option<&str> {
        if self.verdict != Verdict::Deny || self.rule == RuleId::Gate {
            return None;
        }
        self.policy.as_deref()
    }

    /// One line for a client, a log or an Event.
    pub fn text(&self, mode: Mode) -> String {
        let mut text = format!("[{}] {}: {}.", self.rule, self.object, self.message);
        if let Some(action) = self.action_sentence(mode) {
            text += " ";
            text += &action;
        }
        text += " ";
        text += match self.fix {
            // The help would ask for what has just been done.
            Some(Fix::InjectFlag { .. }) if mode == Mode::Enforce => {
                "Make the same change in its manifest, so that it does not depend on Keelhold"
            }
            _ => &self.help,
        };
        if !self.ends_in_command {
            text += ".";
        }
        text
    }

    /// What Keelhold does about it, or would do in enforce mode.
    fn action_sentence(&self, mode: Mode) -> Option<String> {
        let is_enforced = mode == Mode::Enforce;
        let will = if is_enforced { "will" } else { "would" };
        if let Some(fix) = &self.fix {
            return Some(match fix {
                Fix::InjectFlag {
                    flag, extra_flags, ..
                } => {
                    let added = if is_enforced { "added" } else { "would add" };
                    let flags = listed([flag].into_iter().chain(extra_flags));
                    format!("Keelhold {added} {flags}.")
                }
                Fix::CreateBudget => format!("Keelhold {will} create one unless another appears."),
                Fix::HandOver => {
                    format!("Keelhold {will} hand its running pods over to its successor.")
                }
            });
        }
        if self.verdict != Verdict::Deny {
            return None;
        }
        match self.denying_policy() {
            Some(policy) if is_enforced => Some(format!("Denied by policy \"{policy}\".")),
            Some(policy) => Some(format!(
                "Enforce mode would deny this, by policy \"{policy}\"."
            )),
            None if is_enforced => None,
            None => Some("Enforce mode would deny this.".into()),
        }
    }
}
