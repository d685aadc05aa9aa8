//! Findings for a terminal. The colours are stripped on the way to anything else.

use super::{Location, Problem, Results, Row, printable};
use crate::engine::{Finding, Verdict};
use crate::model::counted;
use annotate_snippets::renderer::{AnsiColor, Style};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet, Title};

pub(super) const BOLD: Style = Style::new().bold();

fn level(verdict: Verdict) -> Level<'static> {
    let level = match verdict {
        Verdict::Deny => Level::ERROR,
        Verdict::Fix => Level::INFO,
        Verdict::Warn => Level::WARNING,
        Verdict::Audit | Verdict::Exempt => Level::NOTE,
    };
    level.with_name(verdict.name())
}

pub(super) fn style(verdict: Verdict) -> Style {
    let colour = match verdict {
        Verdict::Deny => AnsiColor::BrightRed,
        Verdict::Fix => AnsiColor::BrightBlue,
        Verdict::Warn => AnsiColor::Yellow,
        Verdict::Audit | Verdict::Exempt => AnsiColor::BrightGreen,
    };
    colour.on_default().bold()
}

/// A message with the line that it is about, and any note and help below.
fn render(title: Title, location: &Location, help: Option<&str>) -> String {
    let file = printable(&location.file);
    let excerpt = location.excerpt.replace('\t', " ");
    let (before, marked) = excerpt.split_at(location.offset);
    let before = printable(before);
    let source = format!("{before}{}", printable(marked));
    let mut group = Group::with_title(title);
    if location.line > 0 && excerpt.is_empty() {
        group = group.element(Origin::path(&*file).line(location.line));
    } else if location.line > 0 {
        let span = before.len()..source.trim_end().len().max(before.len());
        let snippet = Snippet::source(&source)
            .path(&*file)
            .line_start(location.line)
            .annotation(AnnotationKind::Primary.span(span));
        group = group.element(snippet);
    } else if !file.is_empty() {
        group = group.element(Origin::path(&*file));
    }
    if let Some(note) = location.rendering_note() {
        group = group.element(Level::NOTE.message(printable(&note).into_owned()));
    }
    if let Some(help) = help {
        group = group.element(Level::HELP.message(printable(help)));
    }
    Renderer::styled().render(&[group])
}

/// A finding as a compiler would show it.
pub fn diagnostic(row: &Row) -> String {
    let finding = &row.finding;
    let text = format!("{}: {}", finding.object, finding.message);
    let title = level(finding.verdict).primary_title(printable(&text));
    let location = row.location.clone().unwrap_or_default();
    let help = super::help(finding);
    render(title.id(finding.rule.name()), &location, Some(&help))
}

pub fn problem_text(Problem { location, message }: &Problem) -> String {
    let title = Level::ERROR.primary_title(printable(message));
    render(title, location, None)
}

/// A finding on one line, and its help on the next.
pub(super) fn finding_lines(finding: &Finding, indent: &str) -> String {
    let style = style(finding.verdict);
    format!(
        "{indent}{style}{}[{}]{style:#}: {}\n{indent}  {}\n",
        finding.verdict.name(),
        finding.rule,
        printable(&finding.message),
        printable(&super::help(finding))
    )
}

pub fn summary_line(results: &Results, scope: &str, lists_all: bool) -> String {
    let mut parts = Vec::new();
    for verdict in Verdict::ALL {
        let words = match verdict {
            Verdict::Deny => "denied",
            Verdict::Fix => "to fix",
            Verdict::Warn => "warned",
            Verdict::Audit => "audit only",
            Verdict::Exempt => "exempt",
        };
        let own = results.listed(true);
        match own.filter(|row| row.finding.verdict == verdict).count() {
            0 => {}
            count => parts.push(format!("{count} {words}")),
        }
    }
    if parts.is_empty() {
        parts.push("no findings".into());
    }
    if !results.stuck_nodes.is_empty() {
        parts.push(counted(results.stuck_nodes.len(), "undrainable node"));
    }
    if !results.problems.is_empty() {
        parts.push(counted(results.problems.len(), "input error"));
    }
    let hint = if results.listed_with_distributions(lists_all).count() < results.rows.len() {
        " (--all lists every finding)"
    } else {
        ""
    };
    let workloads = counted(results.workloads, "workload");
    let parts = parts.join(", ");
    let apart = results.distributions_sentence();
    let apart = apart.map_or(String::new(), |sentence| {
        format!("{}\n", printable(&sentence))
    });
    format!("{apart}{BOLD}{workloads}{scope}: {parts}{BOLD:#}{hint}")
}
