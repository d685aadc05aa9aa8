//! Findings for a terminal. The colours are stripped on the way to anything else.

use super::{Location, Problem, Results, Row, printable};
use crate::engine::{Drain, Verdict};
use crate::model::counted;
use annotate_snippets::renderer::{AnsiColor, Style};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::fmt::Write;

const BOLD: Style = Style::new().bold();
const GOOD: Style = AnsiColor::Green.on_default();

fn level(verdict: Verdict) -> (Level<'static>, Style) {
    let (level, colour) = match verdict {
        Verdict::Deny => (Level::ERROR, AnsiColor::BrightRed),
        Verdict::Fix => (Level::INFO, AnsiColor::BrightBlue),
        Verdict::Warn => (Level::WARNING, AnsiColor::Yellow),
        Verdict::Audit | Verdict::Exempt => (Level::NOTE, AnsiColor::BrightGreen),
    };
    (level.with_name(verdict.name()), colour.on_default().bold())
}

fn render(level: Level, id: Option<&str>, title: &str, location: &Location, help: Option<&str>) -> String {
    let (title, file) = (printable(title), printable(&location.file));
    let before = printable(&location.excerpt[..location.offset].replace('\t', " ")).into_owned();
    let source = format!("{before}{}", printable(&location.excerpt[location.offset..].replace('\t', " ")));
    let title = level.primary_title(&*title);
    let mut group = Group::with_title(if let Some(id) = id { title.id(id) } else { title });
    if location.line > 0 {
        let span = before.len()..source.trim_end().len().max(before.len());
        group = group.element(
            Snippet::source(&source).path(&*file).line_start(location.line).annotation(AnnotationKind::Primary.span(span)),
        );
    } else if !file.is_empty() {
        group = group.element(annotate_snippets::Origin::path(&*file));
    }
    let help = help.map(printable);
    Renderer::styled().render(&[group.elements(help.as_deref().map(|help| Level::HELP.message(help)))])
}

/// A finding as a compiler would show it.
pub fn diagnostic(Row { finding, location }: &Row) -> String {
    let title = format!("{}: {}", finding.object, finding.message);
    render(
        level(finding.verdict).0,
        Some(finding.rule.name()),
        &title,
        &location.clone().unwrap_or_default(),
        Some(&finding.help),
    )
}

pub fn problem_text(problem: &Problem) -> String {
    render(Level::ERROR, None, &problem.message, &problem.location, None)
}

pub fn by_namespace<'a>(rows: impl Iterator<Item = &'a Row>) -> String {
    let (mut text, mut previous) = (String::new(), None::<&crate::engine::Identity>);
    for Row { finding, .. } in rows {
        let object = &*finding.object;
        if previous.is_none_or(|previous| previous.namespace != object.namespace) {
            let heading = if object.namespace.is_empty() {
                "Cluster-wide".into()
            } else {
                format!("Namespace {}", printable(&object.namespace))
            };
            let _ = writeln!(text, "{}{BOLD}{heading}{BOLD:#}", if previous.is_some() { "\n" } else { "" });
        }
        if previous != Some(object) {
            let _ = writeln!(text, "  {} {}", printable(&object.kind), printable(&object.name));
        }
        let style = level(finding.verdict).1;
        let _ = writeln!(
            text,
            "    {style}{}[{}]{style:#}: {}\n      {}",
            finding.verdict.name(),
            finding.rule,
            printable(&finding.message),
            printable(&finding.help)
        );
        previous = Some(object);
    }
    text
}

pub fn drains(drains: &[Drain]) -> String {
    let (mut text, bad) = (format!("{BOLD}Nodes{BOLD:#}\n"), level(Verdict::Deny).1);
    for drain in drains {
        let (style, outcome) =
            if drain.holds.is_empty() { (GOOD, "a drain would finish") } else { (bad, "a drain would not finish") };
        let _ = writeln!(text, "  {}: {style}{outcome}{style:#}", printable(&drain.node));
        for hold in &drain.holds {
            let _ = writeln!(text, "    {}", printable(&format!("pod {}/{}: {}", hold.namespace, hold.pod, hold.reason)));
        }
    }
    text
}

pub fn summary_line(results: &Results, scope: &str, lists_all: bool) -> String {
    let words = ["denied", "to fix", "warned", "audit only", "exempt"];
    let counts =
        Verdict::ALL.into_iter().zip(words).map(|(verdict, word)| (results.count(verdict), word)).filter(|(count, _)| *count > 0);
    let mut parts: Vec<String> = counts.map(|(count, word)| format!("{count} {word}")).collect();
    if parts.is_empty() {
        parts.push("no findings".into());
    }
    if !results.problems.is_empty() {
        parts.push(counted(results.problems.len() as i64, "input error"));
    }
    let hint = if results.listed(lists_all).count() < results.rows.len() { " (--all lists every finding)" } else { "" };
    format!("{BOLD}{}{scope}: {}{BOLD:#}{hint}", counted(results.workloads as i64, "workload"), parts.join(", "))
}
