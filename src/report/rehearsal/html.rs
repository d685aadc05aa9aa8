//! One page with no outside resource: the verdict, the plan, a timeline of what is hit, and the details.
//!
//! Safe workloads are only counted, so its size follows what is hit. It is complete without its script, which only filters.

mod axis;
mod bars;
mod details;
mod drains;
mod filter;
mod markup;
mod timeline;

use super::{closing, upgraders, verdict};
use crate::simulation::Rehearsal;
use markup::{badge, escape, fold, list};

const STYLE: &str = include_str!("html/page.css");
const SCRIPT: &str = include_str!("html/filter.js");

pub fn html(rehearsal: &Rehearsal) -> String {
    let (outcome, verdict) = (rehearsal.outcome.name(), escape(&verdict(rehearsal)));
    let badge = badge(rehearsal.outcome, outcome);
    let opening = escape(&upgraders::opening(rehearsal).join(" "));
    let sections = [
        timeline::section(rehearsal),
        details::section(rehearsal),
        fold("Assumptions", &list("ul", &closing(rehearsal))),
        drains::node_list(rehearsal),
    ]
    .concat();
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{outcome}: {verdict}</title>
<style>
{STYLE}</style>
</head>
<body>
<main>
<h1>{badge} {verdict}</h1>
<p class="aside">{opening}</p>
{sections}</main>
<script>
{SCRIPT}</script>
</body>
</html>
"#
    )
}
