//! The one place where policies turn a rule's violations into findings.

use super::{Context, Finding, Identity, Verdict, kubectl_target};
use crate::model::{Budget, Meta, ResourceType, Workload, keys};
use crate::policy::{Action, Policy, RuleConfig, Target};
use crate::rules::{Check, Coverage, Remedy, RuleId, Settings, Subject, Violation, WorkloadCheck};
use std::sync::Arc;

/// The policies that apply to one object.
pub(super) struct Judge<'a> {
    context: Context<'a>,
    pub target: Target<'a>,
    pub object: Arc<Identity>,
    policies: Vec<&'a Policy>,
}

impl<'a> Judge<'a> {
    fn new(context: Context<'a>, target: Target<'a>) -> Self {
        let policies = context.policies.policies.values().filter(|policy| policy.scope.holds_for(&target)).collect();
        Self { context, object: Identity::of(&target), target, policies }
    }

    pub fn of_workload(context: Context<'a>, subject: &Subject<'a>) -> Self {
        Self::new(context, workload_target(context, subject))
    }

    pub fn of_object(context: Context<'a>, (api_version, kind): (&'a str, &'a str), meta: &'a Meta, is_controller: bool) -> Self {
        let namespace = context.view.namespace(&meta.namespace).known();
        Self::new(context, Target { api_version, kind, meta, is_controller, containers: &[], namespace })
    }

    pub fn config(&self, rule: RuleId) -> RuleConfig {
        let configs = self.policies.iter().filter_map(|policy| policy.rules.get(&rule));
        configs.fold(RuleConfig::default(), |merged, config| RuleConfig {
            action: merged.action.max(config.action),
            settings: merged.settings.merged(config.settings),
        })
    }

    fn honours_annotation(&self, rule: RuleId) -> bool {
        // Every hold has an exit, whatever the policy says.
        rule == RuleId::DeleteDuringRollout || self.policies.iter().all(|policy| policy.allow_annotation_exemptions)
    }

    fn is_annotated(&self, rule: RuleId) -> bool {
        self.target.meta.annotation_list(keys::EXEMPT).any(|name| name == rule.name())
    }

    /// Why the object is exempt from a rule, if it is.
    pub fn exemption(&self, rule: RuleId) -> Option<&'a str> {
        let by_policy = self.policies.iter().find_map(|policy| policy.exemption(&self.target, rule, self.context.view.now));
        let reason = self.target.meta.annotations.get(keys::EXEMPT_REASON).unwrap_or("by annotation, with no reason given");
        by_policy.or_else(|| (self.is_annotated(rule) && self.honours_annotation(rule)).then_some(reason))
    }

    /// Runs a rule, unless it is off.
    pub fn run(&self, rule: RuleId, check: impl FnOnce(&Settings) -> Vec<Violation>) -> Vec<Finding> {
        let config = self.config(rule);
        if config.action == Action::Off {
            return Vec::new();
        }
        let (violations, unknown) = self.context.view.noting_unknown(|| check(&config.settings));
        let mut findings: Vec<_> = violations.into_iter().map(|violation| self.finding(rule, &config, violation)).collect();
        if let Some(unknown) = unknown {
            findings.iter_mut().for_each(|finding| finding.excuse(&format!("Keelhold could not read {unknown}")));
        }
        findings
    }

    /// Runs the rules that `select` picks a check for.
    pub fn run_all(&self, subject: &Subject, select: fn(Check) -> Option<WorkloadCheck>) -> Vec<Finding> {
        let checks = RuleId::ALL.iter().filter_map(|rule| Some((*rule, select(rule.rule().check)?)));
        checks.flat_map(|(rule, check)| self.run(rule, |settings| check(subject, settings))).collect()
    }

    pub fn finding(&self, rule: RuleId, config: &RuleConfig, violation: Violation) -> Finding {
        let Violation { path, message, help, remedy, offers_exemption } = violation;
        let object = self.object.clone();
        let mut finding = Finding {
            rule,
            verdict: Verdict::Warn,
            object,
            path,
            message,
            help,
            fix: None,
            is_fallback_denial: false,
            is_new: true,
        };
        if let Some(reason) = self.exemption(rule) {
            return Finding { verdict: Verdict::Exempt, help: format!("Exempt: {reason}"), ..finding };
        }
        match (config.action, remedy) {
            (Action::Off | Action::Audit, _) => finding.verdict = Verdict::Audit,
            (Action::Deny, _) => finding.verdict = Verdict::Deny,
            (Action::Warn, _) | (Action::Fix, Remedy::None) => {}
            (Action::Fix, Remedy::Fix(fix)) => (finding.verdict, finding.fix) = (Verdict::Fix, Some(fix)),
            (Action::Fix, Remedy::Unsafe { why, may_deny }) => {
                finding.withhold_fix(&why);
                if may_deny && config.settings.deny_otherwise == Some(true) {
                    (finding.verdict, finding.is_fallback_denial) = (Verdict::Deny, true);
                }
            }
        }
        if rule != RuleId::Gate && (finding.verdict == Verdict::Deny || (offers_exemption && finding.verdict == Verdict::Warn)) {
            finding.help = format!("{}. {}", finding.help, self.way_to_exempt(rule));
        }
        finding
    }

    /// The object's annotation list with `rule` added, since the new value replaces the old.
    fn exempt_list(&self, rule: RuleId) -> String {
        let known = self
            .target
            .meta
            .annotation_list(keys::EXEMPT)
            .filter(|name| RuleId::from_name(name).is_some_and(|other| other != rule));
        known.chain([rule.name()]).collect::<Vec<_>>().join(",")
    }

    pub fn annotate_command(&self, annotation: &str) -> String {
        let resource = ResourceType::new(self.target.api_version, self.target.kind).kubectl_name();
        format!("kubectl annotate --overwrite {} {annotation}", kubectl_target(&resource, self.target.meta))
    }

    fn way_to_exempt(&self, rule: RuleId) -> String {
        let meta = self.target.meta;
        if matches!(rule.rule().check, Check::Deletion(_)) && self.honours_annotation(rule) {
            let reason = if meta.annotations.get(keys::EXEMPT_REASON).is_some() {
                String::new()
            } else {
                format!(" {}=override", keys::EXEMPT_REASON)
            };
            return format!(
                "To delete it now, first run: {}",
                self.annotate_command(&format!("{}={}{reason}", keys::EXEMPT, self.exempt_list(rule)))
            );
        }
        let pack = self
            .context
            .policies
            .known_singletons
            .as_ref()
            .and_then(|pack| pack.exemption(&self.target, rule, self.context.view.now));
        let pack = if pack.is_some() { "turn on the known-singletons pack (chart value packs, or --pack), or " } else { "" };
        if !self.honours_annotation(rule) {
            format!(
                "To accept it, {pack}add an exemption to a policy file; a policy forbids the {} annotation here",
                keys::EXEMPT
            )
        } else if let Some(owner) = meta.operator() {
            format!("{} {} manages it. To accept it, {pack}add an exemption for {rule} to a policy file", owner.kind, owner.name)
        } else {
            format!(
                "To accept it, {pack}annotate it with {}: {} and a {}",
                keys::EXEMPT,
                self.exempt_list(rule),
                keys::EXEMPT_REASON
            )
        }
    }
}

pub(super) fn workload_target<'a>(context: Context<'a>, subject: &Subject<'a>) -> Target<'a> {
    let workload = subject.workload;
    Target {
        api_version: "apps/v1",
        kind: workload.kind.name(),
        meta: &workload.meta,
        is_controller: subject.is_controller(),
        containers: &workload.pod.containers,
        namespace: context.view.namespace(&workload.meta.namespace).known(),
    }
}

impl<'a> Context<'a> {
    pub(super) fn subject(self, workload: &'a Workload) -> Subject<'a> {
        Subject::new(workload, &self.policies.profiles, self.view)
    }

    /// A budget's findings. `incoming` stands in for the stored workload of its name.
    pub(super) fn judge_budget(self, budget: &'a Budget, incoming: Option<&'a Workload>) -> Vec<Finding> {
        let Some(selector) =
            budget.selector.as_ref().filter(|_| !budget.meta.is_made_by_keelhold() && !budget.meta.is_terminating())
        else {
            return Vec::new();
        };
        let mut covered = self.view.inventory.workloads_selected_by(&budget.meta.namespace, selector);
        if let Some(incoming) = incoming {
            covered.retain(|stored| !stored.is(incoming));
            covered.extend(Some(incoming).filter(|incoming| budget.covers(&incoming.pod.labels)));
            covered.sort_by_key(|workload| (workload.kind, &workload.meta.name));
        }
        let workloads: Vec<_> = covered.into_iter().map(|workload| self.subject(workload)).collect();
        let judge =
            Judge::of_object(self, ("policy/v1", Budget::KIND), &budget.meta, workloads.iter().any(Subject::is_controller));
        let coverage = Coverage { budget, workloads: &workloads };
        let run = |rule: &RuleId| match rule.rule().check {
            Check::Budget(check) => judge.run(*rule, |_| {
                let is_complete =
                    crate::model::Kind::ALL.iter().all(|kind| self.view.read(crate::model::Source::Workloads(*kind)).is_some());
                if is_complete { check(&coverage) } else { Vec::new() }
            }),
            _ => Vec::new(),
        };
        RuleId::ALL.iter().flat_map(run).collect()
    }
}

/// Picks the rules that read only a workload's spec.
pub(super) fn spec_rules(check: Check) -> Option<WorkloadCheck> {
    if let Check::Workload(check) = check { Some(check) } else { None }
}
