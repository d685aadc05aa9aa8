//! `keelhold audit` as text: what is down, what a drain would do and what would be denied, then the rest.

use super::text::{BOLD, finding_lines, style, summary_line};
use super::{Results, Row, StuckNode, printable};
use crate::engine::{Context, Identity, Verdict};
use crate::model::{Workload, counted};
use crate::rules::RuleId;
use crate::simulation::{NodeDrain, WorkloadName};

impl StuckNode {
    pub fn of(drain: &NodeDrain, context: Context) -> Option<Self> {
        let holds = drain.holds.iter();
        let distributions: Option<Vec<_>> = holds
            .map(|held| context.distribution_of_budgets(&held.namespace, &held.budgets))
            .collect();
        drain.is_held_for_certain().then(|| Self {
            name: drain.name.to_string(),
            reasons: hold_reasons(drain),
            distribution: distributions.and_then(|mut names| names.pop()),
        })
    }
}

/// A cause that holds for only some of the scheduler's choices says so.
fn with_caveat(cause: String, may: bool) -> String {
    if may {
        return cause + " (this may happen, as the scheduler chooses)";
    }
    cause
}

fn hold_reasons(drain: &NodeDrain) -> Vec<String> {
    let reasons = drain.holds.iter().map(|held| {
        let reason = format!("pod {}/{}: {}", held.namespace, held.pod, held.reason);
        match &held.unknown {
            Some(doubt) => format!("{reason}; {doubt}"),
            None => with_caveat(reason, held.may),
        }
    });
    reasons.collect()
}

fn is_harmless(drain: &NodeDrain) -> bool {
    drain.drainable && drain.outages.is_empty()
}

/// A workload, and the flags that the webhook added to it.
pub struct Injected<'a> {
    pub workload: &'a Workload,
    pub flags: &'a str,
}

pub struct Audit<'a> {
    pub results: &'a Results,
    pub drains: &'a [NodeDrain],
    pub injected: &'a [Injected<'a>],
    /// Empty for all namespaces.
    pub namespace: &'a str,
    pub lists_all: bool,
}

impl Audit<'_> {
    pub fn text(&self) -> String {
        let mut down = Vec::new();
        let mut denied = Vec::new();
        let mut rest = Vec::new();
        for row in self.results.listed(self.lists_all) {
            match (row.finding.rule, row.finding.verdict) {
                (RuleId::ControllerDown, verdict) if verdict != Verdict::Exempt => down.push(row),
                (_, Verdict::Deny) => denied.push(row),
                _ => rest.push(row),
            }
        }
        let mut sections = vec![
            findings("Down now", &down, true),
            self.harmful_drains(),
            findings("Would be denied", &denied, true),
        ];
        for rows in rest.chunk_by(|a, b| a.finding.object.namespace == b.finding.object.namespace) {
            let heading = match rows[0].finding.object.namespace.as_str() {
                "" => "Cluster-wide".into(),
                namespace => format!("Namespace {namespace}"),
            };
            sections.push(findings(&heading, rows, false));
        }
        sections.extend([
            self.distributions(),
            self.injected_flags(),
            self.harmless_drains(),
            self.summary(),
        ]);
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }

    fn distributions(&self) -> String {
        let rows = self.results.of_distributions().filter(|_| self.lists_all);
        findings("Components of distributions", &Vec::from_iter(rows), true)
    }

    fn harmful_drains(&self) -> String {
        let mut lines = String::new();
        for drain in self.drains.iter().filter(|drain| !is_harmless(drain)) {
            let (style, outcome) = if drain.holds.is_empty() {
                (style(Verdict::Warn), "a drain would finish, with an outage")
            } else if !drain.is_held_for_certain() {
                (style(Verdict::Warn), "a drain may not finish")
            } else {
                (style(Verdict::Deny), "a drain would not finish")
            };
            let mut stuck = self.results.stuck_nodes.iter();
            let stuck = stuck.find(|node| node.name == drain.name);
            let whose = stuck.map(StuckNode::whose).unwrap_or_default();
            let (node, whose) = (printable(&drain.name), printable(&whose));
            lines += &format!("  {node}: {style}{outcome}{style:#}{whose}\n");
            let outages = drain.outages.iter().map(|down| {
                let cause = format!("{} goes down: {}", down.object, down.cause_in_words());
                with_caveat(cause, down.may)
            });
            for reason in hold_reasons(drain).into_iter().chain(outages) {
                lines += &format!("    {}\n", printable(&reason));
            }
        }
        section("Drains that would hang or take something down", &lines)
    }

    fn harmless_drains(&self) -> String {
        let mut lines = String::new();
        for drain in self.drains.iter().filter(|drain| is_harmless(drain)) {
            lines += &format!("  {}: a drain would finish", printable(&drain.name));
            if drain.unknown > 0 {
                let workloads = counted(drain.unknown, "workload");
                lines += &format!(", but what becomes of {workloads} is unknown");
            }
            lines += "\n";
        }
        if !lines.is_empty() && !self.namespace.is_empty() {
            lines += "  (from this namespace's pods only; -A covers all)\n";
        }
        section("Nodes", &lines)
    }

    fn injected_flags(&self) -> String {
        let mut lines = String::new();
        for Injected { workload, flags } in self.injected {
            let line = format!("{}: {flags}", WorkloadName::of(workload));
            lines += &format!("  {}\n", printable(&line));
        }
        section(
            "Injected flags, which an apply would drop while Keelhold is down (`keelhold fix` puts them in the manifest)",
            &lines,
        )
    }

    fn summary(&self) -> String {
        let scope = match self.namespace {
            "" => " in all namespaces".into(),
            namespace => format!(" in namespace {}", printable(namespace)),
        };
        summary_line(self.results, &scope, self.lists_all) + "\n"
    }
}

fn section(heading: &str, lines: &str) -> String {
    if lines.is_empty() {
        return String::new();
    }
    format!("{BOLD}{}{BOLD:#}\n{lines}", printable(heading))
}

fn findings(heading: &str, rows: &[&Row], names_namespace: bool) -> String {
    let mut lines = String::new();
    for rows in rows.chunk_by(|a, b| a.finding.object == b.finding.object) {
        let object: &Identity = &rows[0].finding.object;
        let name = if names_namespace {
            object.to_string()
        } else {
            format!("{} {}", object.kind, object.name)
        };
        lines += &format!("  {}\n", printable(&name));
        for row in rows {
            lines += &finding_lines(&row.finding, "    ");
        }
    }
    section(heading, &lines)
}
