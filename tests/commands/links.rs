//! The links of the manual and the changelog lead to files and headings that exist.

use crate::folder;
use crate::generated::manual_pages;
use regex::Regex;
use std::path::Path;

/// The lines of a page that are outside its code blocks.
fn prose(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap();
    let outside_code = text.split("```").step_by(2);
    outside_code.flat_map(str::lines).map(Into::into).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &String| {
        let title = heading.trim_start_matches('#').trim().to_lowercase();
        let is_dropped = |c: char| !c.is_alphanumeric() && !" -_".contains(c);
        title.replace(is_dropped, "").replace(' ', "-")
    };
    let lines = prose(page);
    let headings = lines.iter().filter(|line| line.starts_with('#'));
    headings.map(anchor).collect()
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match file {
        "" => page.to_owned(),
        _ => page.with_file_name(file),
    };
    target.exists() && (anchor.is_empty() || anchors(&target).contains(&anchor.into()))
}

fn broken_links(page: &Path) -> Vec<String> {
    let text = prose(page).join("\n");
    Regex::new(r"\]\(([^)\s]+)\)")
        .unwrap()
        .captures_iter(&text)
        .map(|link| link[1].to_owned())
        .filter(|link| !link.contains("://") && !resolves(page, link))
        .collect()
}

#[test]
fn every_relative_link_resolves() {
    let mut broken = Vec::new();
    for page in manual_pages().chain(["CHANGELOG.md".into()]) {
        for link in broken_links(&page) {
            broken.push(format!("{}: {link}", page.display()));
        }
    }
    assert!(broken.is_empty(), "these lead nowhere: {broken:#?}");
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let links = b"# Top\n[a](#top) [b](b.md#what-fix---write-does) [c](c.md) [d](b.md#comment) [e](https://example.com)";
    let files = folder(&[
        ("a.md", links),
        ("b.md", b"## What `fix --write` does\n```\n# comment\n```\n"),
    ]);
    assert_eq!(
        broken_links(&files.path().join("a.md")),
        ["c.md", "b.md#comment"]
    );
}
