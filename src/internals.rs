//! What the tests under `tests/` reach into. It is no part of the library's interface, and may change in any release.
//!
//! The compiler takes the public methods and fields of an exported type for used. So export only what a test needs.
//! `.ci/run` also lints the library without this module.

pub use crate::cli::run_with;

pub mod cluster {
    pub use crate::cluster::probes::{http::read as read_probe, login::Login};
    pub use crate::cluster::{Api, client::proxy::is_direct};
}

pub mod engine {
    pub use crate::engine::{
        BudgetChange, Context, Decision, DetachedFate, DrainFate, Effect, EndedPod, Envelope,
        EvictionOutcome, Finding, InstallationId, LeaseSearch, LeaseVerdict, ListedPod, Marker,
        Mode, Operation, Options, PeerSearch, PodChange, RecordWrite, Request, Survey, Verdict,
        detached_fate, drain_fate, lease_search, lease_verdicts, mutate, mutate_without_judging,
        observe, peer_searches, plan_budgets, stranded_fate, survey, validate,
        validate_without_judging,
    };
}

pub mod expr {
    pub use crate::expr::{
        EvalError, Expression, MatchCondition, UNKNOWN, any_text_but, partly_known,
    };
}

pub mod kubernetes {
    pub use crate::kubernetes::{
        Interception, PodOutline, PodRequest, Write, intercepts_pod, intercepts_write,
    };
}

pub mod manifests {
    pub use crate::manifests::opening::{Limit, Limited};
    pub use crate::manifests::write::{Rewrite, WriteError};
    pub use crate::manifests::{Manifests, ReadOptions, dumps::read_into, files::Input};
}

pub mod model {
    pub use crate::model::{
        ApiRequest, CustomObject, Drain, Duration, Glob, Image, Kind, Labels, Lease, Object,
        ObjectRef, Pod, PodTemplate, Quantity, ReplicaSet, ResourceType, Selector, Source, Strings,
        Webhook, WebhookConfiguration, Workload, lift, parse, stable_hash,
    };
}

pub mod pki {
    pub use crate::pki::{Credentials, Profile, expiry, next_bundle, trusts};
}

pub mod policy {
    pub use crate::policy::{PolicyFile, PolicySet, load_alone};
}

pub mod report {
    pub use crate::report::{diagnostic, problem_text, rehearsal::html};
}

pub mod restart {
    pub use crate::engine::restart::{Job, Phase, RestartPlan, Schedule};
}

pub mod rules {
    pub use crate::rules::{Check, RuleId, Setting, Settings};
}

pub mod runtime {
    pub use crate::runtime::{
        Cache, Health, Next, NoCluster, Pace, Queue, Reconciler, State, run_reconciler,
    };
}

pub mod scrub {
    pub use crate::scrub::Scrubber;
}

pub mod simulation {
    pub use crate::simulation::{UpgraderChoice, clock::Backoff, upgrade};
}

pub mod store {
    pub use crate::store::{
        Answer, Cluster, Fact, Fetched, History, Inventory, Lookup, Observation, Origin,
        POD_FIELDS, Revision, View,
    };
}

pub mod webhook {
    pub use crate::webhook::admit::{Admission, Endpoint, VALIDATE};
    pub use crate::webhook::connections::{Activity, Connections};
    pub use crate::webhook::{AdmissionThreads, Grant, RegisteredPaths, ServingCertificate};
    pub use crate::webhook::{Shutdown, serve};
    pub use crate::webhook::{response::encode, review::Review};
}

pub mod yaml {
    pub use crate::yaml::{
        Editor, Error, Lines, newline_of, parse_document, replace_all, split_documents,
    };
}
