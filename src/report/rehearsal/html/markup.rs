//! The small pieces of HTML that every section uses. A `text` is escaped here, and `html` has been.

use crate::report::printable;
use crate::simulation::Outcome;

pub fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

pub fn paragraphs(lines: &[String]) -> String {
    let paragraph = |text: &String| format!("<p>{}</p>\n", escape(text));
    lines.iter().map(paragraph).collect()
}

/// No lines give no list.
pub fn numbered(lines: &[String]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let item = |text: &String| format!("<li>{}</li>", escape(text));
    let items: String = lines.iter().map(item).collect();
    format!("<ol>{items}</ol>")
}

pub fn badge(outcome: Outcome, text: &str) -> String {
    let (class, text) = (outcome.name(), escape(text));
    format!(r#"<span class="badge {class}">{text}</span>"#)
}

/// What is shown once its title is clicked. Nothing to show gives no title.
pub fn fold(title: &str, html: &str) -> String {
    if html.is_empty() {
        return String::new();
    }
    let title = escape(title);
    format!("<details><summary>{title}</summary>\n{html}</details>\n")
}

/// The first `most` of the parts, and the rest in a fold. `title` is given their number.
pub fn first_and_folded(parts: &[String], most: usize, title: impl Fn(usize) -> String) -> String {
    let (first, rest) = parts.split_at(most.min(parts.len()));
    first.concat() + &fold(&title(rest.len()), &rest.concat())
}
