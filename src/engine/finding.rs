//! A rule's violation, with what the policies make of it.

use super::Mode;
use crate::model::{Name, Owner};
use crate::policy::Target;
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
    pub fn of(target: &Target) -> Arc<Self> {
        let meta = target.meta;
        Arc::new(Self {
            api_version: target.api_version.into(),
            kind: target.kind.into(),
            namespace: meta.namespace.clone(),
            name: meta.name.clone(),
            uid: meta.uid.clone(),
            operator: meta.operator().cloned(),
        })
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let separator = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{separator}{}", self.kind, self.namespace, self.name)
    }
}

/// What enforce mode does about a finding, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
        match self {
            Self::Exempt => "exempt",
            Self::Audit => "audit",
            Self::Warn => "warn",
            Self::Fix => "fix",
            Self::Deny => "deny",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub rule: RuleId,
    pub verdict: Verdict,
    pub object: Arc<Identity>,
    pub path: String,
    pub message: String,
    pub help: String,
    /// Present exactly when the verdict is `Fix`.
    pub fix: Option<Fix>,
    /// Denied only because its fix is unsafe, which holds only when pods are being made anyway.
    pub is_fallback_denial: bool,
    /// The client has not been told of it before.
    pub is_new: bool,
}

impl Finding {
    /// Turns a denial into a warning that says why it passed.
    pub(super) fn excuse(&mut self, why: &str) {
        if self.verdict == Verdict::Deny {
            self.verdict = Verdict::Warn;
            self.message = format!("{} (allowed because {why})", self.message);
        }
    }

    /// Turns a fix into a warning that says why it was not made.
    pub(super) fn withhold_fix(&mut self, why: &str) {
        (self.verdict, self.fix) = (Verdict::Warn, None);
        self.message = format!("{}; not fixed, because {why}", self.message);
    }

    /// One line for a client, a log or an Event.
    pub fn text(&self, mode: Mode) -> String {
        let tense = if mode == Mode::Enforce { "will" } else { "would" };
        let action = match (&self.fix, self.verdict) {
            (Some(Fix::InjectFlag { flag, .. }), _) if mode == Mode::Enforce => format!(" Keelhold added {flag}."),
            (Some(Fix::InjectFlag { flag, .. }), _) => format!(" Keelhold would add {flag}."),
            (Some(Fix::CreateBudget), _) => format!(" Keelhold {tense} create one unless another appears."),
            (Some(Fix::HandOver), _) => format!(" Keelhold {tense} hand its running pods over to its successor."),
            (None, Verdict::Deny) if mode != Mode::Enforce => " Enforce mode would deny this.".into(),
            (None, _) => String::new(),
        };
        let end = if self.help.ends_with('`') || self.help.contains("kubectl annotate") { "" } else { "." };
        format!("[{}] {}: {}.{action} {}{end}", self.rule, self.object, self.message, self.help)
    }
}
