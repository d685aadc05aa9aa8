//! One page with no outside resource: the verdict, the plan, a timeline of what is hit, and the details.
//!
//! Safe workloads are only counted, so its size follows what is hit. It is complete without its script, which only filters.

mod axis;
mod bars;
mod details;
mod drains;
mod filter;
mod markup;
mod plan;
mod timeline;

use super::{assumptions, standing, unknowns, upgraders, verdict};
use crate::simulation::Rehearsal;
pub use markup::escape;
use markup::{badge, fold, paragraphs};

const STYLE: &str = include_str!("html/page.css");
const SCRIPT: &str = include_str!("html/filter.js");

pub fn html(rehearsal: &Rehearsal, shows_all: bool) -> String {
    let (outcome, word) = standing(rehearsal);
    let (badge, verdict) = (badge(outcome, word), escape(&verdict(rehearsal)));
    let opening = escape(&upgraders::opening(rehearsal).join(" "));
    let sections = [
        paragraphs(&unknowns(rehearsal)),
        plan::section(rehearsal, shows_all),
        timeline::section(rehearsal),
        details::section(rehearsal),
        fold("Assumptions", &paragraphs(&assumptions(rehearsal))),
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
<title>{word}: {verdict}</title>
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
