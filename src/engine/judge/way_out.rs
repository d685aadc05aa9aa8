//! Tells the user how to get past a finding: by an exemption, or for a deletion by one command.

use super::Judge;
use crate::engine::{Finding, kubectl_target};
use crate::model::{ResourceType, keys};
use crate::rules::{Check, RuleId};

impl Judge<'_> {
    /// Adds to the help how to get past the finding.
    pub(super) fn add_way_out(&self, finding: &mut Finding) {
        let rule = finding.rule;
        let is_deletion = matches!(rule.rule().check, Check::Deletion(_));
        finding.ends_in_command = is_deletion && self.honours_annotation(rule);
        let way_out = if finding.ends_in_command {
            self.way_to_override(rule)
        } else {
            self.way_to_exempt(rule)
        };
        finding.help += &format!(". {way_out}");
    }

    fn way_to_override(&self, rule: RuleId) -> String {
        let mut annotations = format!("{}={}", keys::EXEMPT, self.exempt_list(rule));
        let stated = &self.target.meta.annotations;
        if stated.get(keys::EXEMPT_REASON).is_none() {
            annotations += &format!(" {}=override", keys::EXEMPT_REASON);
        }
        let act = match rule {
            RuleId::ControllerTakedown => "stop",
            _ => "delete",
        };
        let command = self.annotate_command(&annotations);
        format!("To {act} it now, first run: {command}")
    }

    /// The object's annotation list with `rule` added, since the new value replaces the old.
    fn exempt_list(&self, rule: RuleId) -> String {
        let mut rules = Vec::new();
        let annotated = self.target.meta.annotation_list(keys::EXEMPT);
        for other in annotated.filter_map(RuleId::from_name) {
            if other != rule && !rules.contains(&other.name()) {
                rules.push(other.name());
            }
        }
        rules.push(rule.name());
        rules.join(",")
    }

    pub fn annotate_command(&self, annotation: &str) -> String {
        let resource = ResourceType::new(self.target.api_version, self.target.kind).kubectl_name();
        format!(
            "kubectl annotate --overwrite {} {annotation}",
            kubectl_target(&resource, self.target.meta)
        )
    }

    fn way_to_exempt(&self, rule: RuleId) -> String {
        let meta = self.target.meta;
        let pack = self
            .context
            .policies
            .known_singletons
            .as_ref()
            .and_then(|pack| pack.exemption(&self.target, rule, self.context.view.now));
        let pack = if pack.is_some() {
            "turn on the known-singletons pack (chart value packs, or --pack), or "
        } else {
            ""
        };
        if !self.honours_annotation(rule) {
            format!(
                "To accept it, {pack}add an exemption to a policy file; a policy forbids the {} annotation here",
                keys::EXEMPT
            )
        } else if let Some(owner) = meta.operator() {
            format!(
                "{} {} manages it. To accept it, {pack}add an exemption for {rule} to a policy file",
                owner.kind, owner.name
            )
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
