//! The one place where policies turn a rule's violations into findings.
//!
//! A [`Judge`] holds the policies that match one object. For each rule it merges their actions and settings, runs the
//! rule, and gives each violation its verdict: exempt if any policy or the object's annotation says so, and otherwise
//! what the strictest action asks for. The mode plays no part here, so a dry run predicts enforcement.
//!
//! A distribution's component is exempt from every rule but those that a policy asks for on it.

mod way_out;

use super::described::{LEFT_TO_OPERATOR, WHY_LEFT_TO_OPERATOR};
use super::eviction::adjust_for_drains;
use super::leases::note_lasting_pause;
use super::{Context, Finding, Identity, Verdict};
use crate::analysis::Subject;
use crate::model::{Budget, Kind, Meta, Name, Object, ResourceType, Source, Workload, keys};
use crate::policy::{Action, Distribution, Gate, Policy, PolicyTarget, RuleConfig};
use crate::rules::{Check, Remedy, RuleId, Settings, Violation};
use std::sync::Arc;

/// One rule reports no more than this on one object, besides what it can fix, and counts the rest.
const MOST_FINDINGS: usize = 10;

/// The policies that apply to one object.
pub(super) struct Judge<'a> {
    context: Context<'a>,
    pub target: PolicyTarget<'a>,
    pub object: Arc<Identity>,
    pub policies: Vec<(&'a Name, &'a Policy)>,
    pub distribution: Option<&'a Distribution>,
    is_controller_by_name_alone: bool,
    is_protected_by_operator: bool,
}

impl<'a> Judge<'a> {
    fn new(context: Context<'a>, target: PolicyTarget<'a>) -> Self {
        let policies = context
            .policies
            .policies
            .iter()
            .filter(|(_, spec)| spec.scope.holds_for(&target))
            .collect();
        Self {
            context,
            object: Identity::of(target.api_version, target.kind, target.meta).into(),
            target,
            policies,
            distribution: context.policies.distribution_of(&target),
            is_controller_by_name_alone: false,
            is_protected_by_operator: false,
        }
    }

    pub fn of_workload(context: Context<'a>, subject: &Subject<'a>) -> Self {
        Self {
            is_controller_by_name_alone: subject.is_controller_by_name_alone(),
            is_protected_by_operator: context.policies.owners.protect(subject.workload),
            ..Self::new(context, workload_target(context, subject))
        }
    }

    pub fn of_object(
        context: Context<'a>,
        (api_version, kind): (&'a str, &'a str),
        meta: &'a Meta,
        is_controller: bool,
    ) -> Self {
        let namespace = context.view.namespace(&meta.namespace).known();
        Self::new(
            context,
            PolicyTarget {
                api_version,
                kind,
                meta,
                is_controller,
                containers: &[],
                namespace,
            },
        )
    }

    pub fn of_budget(context: Context<'a>, budget: &'a Budget, is_controller: bool) -> Self {
        let names = ("policy/v1", Budget::KIND);
        Self::of_object(context, names, &budget.meta, is_controller)
    }

    pub fn of_resource(context: Context<'a>, resource: &'a ResourceType, meta: &'a Meta) -> Self {
        Self::of_object(context, (&resource.api_version, &resource.kind), meta, true)
    }

    fn asks_for(&self, policy: &Policy, rule: RuleId) -> bool {
        policy.rules.contains_key(&rule) && policy.scope.asks_for_component(&self.target)
    }

    /// The distribution whose component it is, unless the rule applies to that as to any object.
    fn distribution_outside(&self, rule: RuleId) -> Option<&'a Distribution> {
        self.distribution
            .filter(|distribution| !distribution.kept_rules.contains(&rule))
    }

    /// Whether it is a component on which some policy asks for the rule.
    fn is_asked_for(&self, rule: RuleId) -> bool {
        let mut policies = self.policies.iter();
        self.distribution_outside(rule).is_some()
            && policies.any(|(_, policy)| self.asks_for(policy, rule))
    }

    /// The distribution that makes the object exempt from a rule. Only a gate that asks for it gets this far.
    pub fn exempting_distribution(&self, rule: RuleId) -> Option<&'a Distribution> {
        self.distribution_outside(rule)
            .filter(|_| rule != RuleId::Gate && !self.is_asked_for(rule))
    }

    /// What each policy says of a rule. Asking for a warning on a component must not bring the default's denial.
    fn configs(&self, rule: RuleId) -> impl Iterator<Item = (&'a Name, &'a RuleConfig)> {
        let is_asked_for = self.is_asked_for(rule);
        self.policies
            .iter()
            .filter(move |(_, policy)| !is_asked_for || self.asks_for(policy, rule))
            .filter_map(move |(name, policy)| Some((*name, policy.rules.get(&rule)?)))
    }

    /// The strictest action that any of the policies gives the rule, and all the settings that they state.
    pub fn config(&self, rule: RuleId) -> RuleConfig {
        let mut merged = RuleConfig::default();
        for (_, config) in self.configs(rule) {
            merged.action = merged.action.max(config.action);
            merged.settings.merge(&config.settings);
        }
        if self.is_left_to_operator(rule) {
            merged.action = Action::Off;
        }
        merged
    }

    pub fn is_left_to_operator(&self, rule: RuleId) -> bool {
        self.is_protected_by_operator && LEFT_TO_OPERATOR.contains(&rule)
    }

    /// The first policy that gives the rule this action.
    fn policy_with(&self, rule: RuleId, action: Action) -> Option<Name> {
        let (name, _) = self
            .configs(rule)
            .find(|(_, config)| config.action == action)?;
        Some(name.clone())
    }

    fn honours_annotation(&self, rule: RuleId) -> bool {
        // Every hold has an exit, whatever the policy says.
        matches!(
            rule,
            RuleId::DeleteDuringRollout | RuleId::ControllerTakedown
        ) || self
            .policies
            .iter()
            .all(|(_, policy)| policy.allow_annotation_exemptions)
    }

    fn is_annotated(&self, rule: RuleId) -> bool {
        self.target
            .meta
            .annotation_list(keys::EXEMPT)
            .any(|name| name == rule.name())
    }

    /// The first policy that exempts the object from a rule, and its reason.
    pub fn exempting_policy(&self, rule: RuleId) -> Option<(&'a Name, &'a str)> {
        let now = self.context.view.now;
        let mut policies = self.policies.iter();
        policies
            .find_map(|(name, policy)| Some((*name, policy.exemption(&self.target, rule, now)?)))
    }

    /// Why the object is exempt from a rule, if it is.
    pub fn exemption(&self, rule: RuleId) -> Option<&'a str> {
        if self.exempting_distribution(rule).is_some() {
            return Some("its distribution manages it, and would undo a change");
        }
        if let Some((_, reason)) = self.exempting_policy(rule) {
            return Some(reason);
        }
        if self.is_left_to_operator(rule) {
            return Some(WHY_LEFT_TO_OPERATOR);
        }
        self.reason_by_annotation(rule)
    }

    /// Whether a user has taken the object out of a rule, as its distribution or its operator may also do.
    pub fn is_exempted_by_user(&self, rule: RuleId) -> bool {
        self.exempting_policy(rule).is_some() || self.reason_by_annotation(rule).is_some()
    }

    pub fn reason_by_annotation(&self, rule: RuleId) -> Option<&'a str> {
        let reason = self.target.meta.annotations.get(keys::EXEMPT_REASON);
        let reason = reason.unwrap_or("by annotation, with no reason given");
        (self.is_annotated(rule) && self.honours_annotation(rule)).then_some(reason)
    }

    /// The gates that match the object.
    pub fn gates(&self) -> impl Iterator<Item = (&'a Name, &'a Gate)> {
        let gates = self.context.policies.gates.iter();
        let needs_asking = self.distribution_outside(RuleId::Gate).is_some();
        gates.filter(move |(_, gate)| {
            gate.scope.holds_for(&self.target)
                && (!needs_asking || gate.scope.asks_for_component(&self.target))
        })
    }

    /// Whether Keelhold acts on a rule that has nothing to refuse, so that `deny` is no weaker than `fix`.
    pub fn fixes(&self, rule: RuleId) -> bool {
        self.config(rule).action >= Action::Fix && self.exemption(rule).is_none()
    }

    /// Runs a rule, unless it is off.
    pub fn run(
        &self,
        rule: RuleId,
        check: impl FnOnce(&Settings) -> Vec<Violation>,
    ) -> Vec<Finding> {
        let config = self.config(rule);
        if config.action == Action::Off {
            return Vec::new();
        }
        let (violations, unknown) = self.context.view.noting_unknown(|| check(&config.settings));
        let mut findings: Vec<_> = capped(violations)
            .into_iter()
            .map(|violation| self.finding(rule, &config, violation))
            .collect();
        if let Some(unknown) = unknown {
            findings
                .iter_mut()
                .for_each(|finding| finding.excuse(&format!("Keelhold could not read {unknown}")));
        }
        findings
    }

    /// Runs a rule about a workload, unless it is off.
    pub fn check(&self, rule: RuleId, subject: &Subject) -> Vec<Finding> {
        let check = rule.rule().check;
        self.run(rule, |settings| check.violations(subject, settings))
    }

    /// Whether a workload's spec violates a rule, with the settings that it gets here, exempt or not.
    pub fn finds_violation(&self, rule: RuleId, subject: &Subject) -> bool {
        let (check, settings) = (rule.rule().check, self.config(rule).settings);
        check.is_of_spec() && !check.violations(subject, &settings).is_empty()
    }

    /// Runs the rules whose kind of check `is_wanted`.
    pub fn run_all(&self, subject: &Subject, is_wanted: fn(Check) -> bool) -> Vec<Finding> {
        let rules = RuleId::ALL
            .iter()
            .filter(|rule| is_wanted(rule.rule().check));
        let mut findings = rules.flat_map(|rule| self.check(*rule, subject)).collect();
        adjust_for_drains(self.context, &[subject], None, &mut findings);
        note_lasting_pause(self.context, subject, &mut findings);
        findings
    }

    pub fn finding(&self, rule: RuleId, config: &RuleConfig, violation: Violation) -> Finding {
        let mut finding = Finding {
            rule,
            verdict: Verdict::Warn,
            object: self.object.clone(),
            path: violation.path,
            message: violation.message,
            help: violation.help,
            ends_in_command: violation.ends_in_command,
            policy: self.policy_with(rule, config.action),
            fix: None,
            caveat: violation.caveat,
            withheld_fix: None,
            excuse: None,
            exemption: None,
            distribution: self
                .exempting_distribution(rule)
                .map(|one| one.name.clone()),
            is_fallback_denial: false,
            is_new: true,
        };
        if let Some(caveat) = violation.caveat {
            finding.message += &format!(" ({caveat})");
        }
        if let Some(reason) = self.exemption(rule) {
            finding.verdict = Verdict::Exempt;
            finding.help = format!("Exempt: {reason}");
            finding.ends_in_command = false;
            finding.exemption = Some(reason.into());
            return finding;
        }
        match (config.action, violation.remedy) {
            _ if violation.is_minor => finding.verdict = Verdict::Audit,
            (Action::Off | Action::Audit, _) => finding.verdict = Verdict::Audit,
            (Action::Deny, _) => finding.verdict = Verdict::Deny,
            (Action::Warn, _) | (Action::Fix, Remedy::None) => {}
            (Action::Fix, Remedy::Fix(fix)) => {
                finding.verdict = Verdict::Fix;
                finding.fix = Some(fix);
            }
            (Action::Fix, Remedy::Withheld(why)) => finding.withhold_fix(&why),
            (Action::Fix, Remedy::Unsafe(why)) => {
                finding.withhold_fix(&why);
                if config.settings.denies_otherwise() {
                    finding.verdict = Verdict::Deny;
                    finding.is_fallback_denial = true;
                }
            }
        }
        if finding.verdict == Verdict::Deny && self.is_denied_for_its_name(rule, config.action) {
            finding.help += &format!(
                ". Only its name makes it a controller; if it is not one, label it {}=false",
                keys::CONTROLLER
            );
        }
        let offers_exemption = finding.verdict == Verdict::Deny
            || (finding.verdict == Verdict::Warn && violation.offers_exemption);
        if offers_exemption && rule != RuleId::Gate {
            self.add_way_out(&mut finding);
        }
        finding
    }

    /// A finding that refuses nothing, though the policies may ask for less than a warning.
    pub fn warning_at_most(&self, rule: RuleId, violation: Violation) -> Finding {
        let config = self.config(rule);
        let config = RuleConfig {
            action: config.action.min(Action::Warn),
            ..config
        };
        self.finding(rule, &config, violation)
    }

    /// A finding of this gate, which takes no action from a policy.
    pub fn gate_finding(&self, gate: &str, action: Action, violation: Violation) -> Finding {
        let settings = Settings::default();
        Finding {
            policy: Some(gate.into()),
            ..self.finding(RuleId::Gate, &RuleConfig { action, settings }, violation)
        }
    }

    /// Whether only its name makes it a controller, and no policy would give the rule this action otherwise.
    fn is_denied_for_its_name(&self, rule: RuleId, action: Action) -> bool {
        let ordinary = PolicyTarget {
            is_controller: false,
            ..self.target
        };
        rule != RuleId::Gate
            && self.is_controller_by_name_alone
            && Judge::new(self.context, ordinary).config(rule).action < action
    }
}

/// Keeps every violation that has a fix, and the first few of the others. The last one kept counts those left out.
fn capped(mut violations: Vec<Violation>) -> Vec<Violation> {
    if violations.len() <= MOST_FINDINGS {
        return violations;
    }
    // What may be denied must not be hidden behind what is only warned about.
    violations.sort_by_key(|violation| match violation.remedy {
        Remedy::Fix(_) => 0,
        Remedy::Unsafe(_) => 1,
        Remedy::Withheld(_) | Remedy::None => 2,
    });
    let fixable =
        violations.partition_point(|violation| matches!(violation.remedy, Remedy::Fix(_)));
    let left_out = violations.len().saturating_sub(fixable + MOST_FINDINGS);
    violations.truncate(fixable + MOST_FINDINGS);
    if let Some(last) = violations.last_mut()
        && left_out > 0
    {
        last.message += &format!(" (and {left_out} more under this rule)");
    }
    violations
}

pub(super) fn workload_target<'a>(context: Context<'a>, subject: &Subject<'a>) -> PolicyTarget<'a> {
    let workload = subject.workload;
    let (api_version, kind) = workload.type_names();
    PolicyTarget {
        api_version,
        kind,
        meta: &workload.meta,
        is_controller: subject.is_controller(),
        containers: &workload.pod.containers,
        namespace: context.view.namespace(&workload.meta.namespace).known(),
    }
}

impl<'a> Context<'a> {
    pub fn subject(self, workload: &'a Workload) -> Subject<'a> {
        Subject::new(
            workload,
            &self.policies.profiles,
            &self.policies.owners,
            self.view,
        )
    }

    /// An object that is neither a workload nor a budget is known by its name alone.
    pub(super) fn judge_named<T>(
        self,
        (kind, namespace, name): (&str, &str, &str),
        ask: impl FnOnce(&Judge) -> T,
    ) -> T {
        let inventory = self.view.last_seen();
        let source = Kind::from_name(kind).map(Source::Workloads);
        let source = source.or((kind == Budget::KIND).then_some(Source::Budgets));
        let meta = Meta {
            namespace: namespace.into(),
            name: name.into(),
            ..Meta::default()
        };
        let judge = match source.and_then(|source| inventory.get(source, namespace, name)) {
            Some(Object::Workload(workload)) => self.judge_of(workload),
            Some(Object::Budget(budget)) => Judge::of_budget(self, budget, true),
            _ => Judge::of_object(self, ("", kind), &meta, false),
        };
        ask(&judge)
    }

    /// The distribution that an object is a component of.
    pub fn distribution_of_named(self, kind: &str, namespace: &str, name: &str) -> Option<Name> {
        self.judge_named((kind, namespace, name), |judge| {
            Some(judge.distribution?.name.clone())
        })
    }

    /// The distribution that all of these budgets are components of.
    pub fn distribution_of_budgets(self, namespace: &str, names: &[Name]) -> Option<Name> {
        let budgets = self.view.last_seen().budgets_in(namespace);
        let named = budgets.filter(|budget| names.contains(&budget.meta.name));
        let distributions: Option<Vec<&Distribution>> = named
            .map(|budget| Judge::of_budget(self, budget, true).distribution)
            .collect();
        Some(distributions?.first()?.name.clone())
    }

    pub(super) fn judge_of(self, workload: &'a Workload) -> Judge<'a> {
        Judge::of_workload(self, &self.subject(workload))
    }
}
