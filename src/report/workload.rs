//! What `keelhold explain` says about one workload.

use super::printable;
use super::text::{BOLD, finding_lines};
use crate::analysis::Election;
use crate::engine::{Explanation, Mode};
use crate::model::keys;
use std::collections::BTreeMap;

/// `file` is the input that holds it, and `events` are Keelhold's own Events about it, as sentences.
pub fn workload_explanation(
    explanation: &Explanation,
    file: Option<&str>,
    events: &[String],
) -> String {
    let object = &explanation.object;
    let title = match file {
        Some(file) => format!("{object} in {file}"),
        None => object.to_string(),
    };
    let mut text = format!("{BOLD}{}{BOLD:#}\n", printable(&title));
    let (role, reasons) = role(explanation);
    text += &section(role, reasons);
    text += &section("Policies", policies(explanation));
    text += &section("Containers", containers(explanation));
    text += &section("Exemptions", exemptions(explanation));
    text += &section("What Keelhold has done to it", deeds(explanation, events));
    if explanation.findings.is_empty() {
        return text + &section("Findings", Vec::new());
    }
    text += &format!("\n{BOLD}Findings{BOLD:#}\n");
    for finding in &explanation.findings {
        text += &finding_lines(finding, "  ");
    }
    text
}

fn section(heading: &str, lines: Vec<String>) -> String {
    if lines.is_empty() {
        return format!("\n{BOLD}{heading}{BOLD:#}: none\n");
    }
    let mut text = format!("\n{BOLD}{heading}{BOLD:#}\n");
    for line in lines {
        text += &format!("  {}\n", printable(&line));
    }
    text
}

/// A heading, and the lines under it.
fn role(explanation: &Explanation) -> (&'static str, Vec<String>) {
    const IS_NOT: &str = "It is not a controller, because";
    let label = keys::CONTROLLER;
    if explanation.is_opted_out {
        return (IS_NOT, vec![format!("it has the label {label}=false")]);
    }
    if explanation.controller_reasons.is_empty() {
        let why =
            "nothing in its name, labels, images, arguments, owner or Services marks it as one";
        return (
            IS_NOT,
            vec![why.into(), format!("If it is one, label it {label}=true")],
        );
    }
    let reasons = explanation.controller_reasons.iter();
    let mut lines: Vec<String> = reasons.map(|reason| reason.to_string()).collect();
    lines.push(format!("If it is not one, label it {label}=false"));
    ("It is a controller, because", lines)
}

fn policies(explanation: &Explanation) -> Vec<String> {
    let mut lines = Vec::new();
    if explanation.is_excluded {
        lines.push("The webhook leaves its namespace alone: it is only audited".into());
    } else if explanation.mode != Mode::Enforce {
        let mode = explanation.mode.name();
        lines.push(format!(
            "Its namespace is in {mode} mode: nothing is denied or changed"
        ));
    }
    for (name, policy) in &explanation.policies {
        lines.push(name.to_string());
        let mut by_action: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        for (rule, config) in &policy.rules {
            by_action
                .entry(config.action)
                .or_default()
                .push(rule.name());
        }
        for (action, rules) in by_action.into_iter().rev() {
            lines.push(format!("  {}: {}", action.name(), rules.join(", ")));
        }
    }
    for gate in &explanation.gates {
        lines.push(format!("gate {gate} decides when it may be updated"));
    }
    lines
}

fn containers(explanation: &Explanation) -> Vec<String> {
    let mut lines = Vec::new();
    for container in &explanation.containers {
        let profile = match &container.profile {
            Some(profile) => format!("profile {profile}"),
            None => "no profile".into(),
        };
        let election = match &container.election {
            Election::On => "leader election is on".into(),
            Election::Off(setting) => format!("leader election is turned off by {setting}"),
            Election::Unset => "its leader-election flag is not set".into(),
            Election::Unknown => "leader election is set outside the object".into(),
            Election::NoSwitch => "no leader-election flag is known".into(),
        };
        lines.push(format!(
            "{} ({}): {profile}; {election}",
            container.name, container.image
        ));
    }
    lines
}

fn exemptions(explanation: &Explanation) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(distribution) = &explanation.distribution {
        lines.push(format!(
            "as a component of {distribution}, from the rules that no policy asks for on it"
        ));
    }
    for exemption in &explanation.exemptions {
        let source = match &exemption.policy {
            Some(policy) => format!("policy \"{policy}\""),
            None if exemption.is_left_to_operator => "a ManagedResource".into(),
            None => format!("the annotation {}", keys::EXEMPT),
        };
        lines.push(format!(
            "{}, by {source}: {}",
            exemption.rule, exemption.reason
        ));
    }
    for fault in &explanation.annotation_faults {
        lines.push(format!("warning: {fault}"));
    }
    lines
}

fn deeds(explanation: &Explanation, events: &[String]) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(flags) = &explanation.injected {
        lines.push(format!("added the flags {flags}"));
    }
    for budget in &explanation.made_budgets {
        lines.push(format!("made the budget {budget}"));
    }
    lines.extend_from_slice(events);
    lines
}
