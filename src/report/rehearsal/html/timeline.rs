//! A row for each workload that is hit, in a chart of the first run in which it fares worst.

use super::axis::Axis;
use super::bars::Bars;
use super::markup::{badge, escape, first_and_folded, paragraphs};
use super::{details, drains, filter};
use crate::model::counted;
use crate::report::rehearsal::{conclusions, count_of_safe, label};
use crate::simulation::cause::Cause;
use crate::simulation::times::RunTimes;
use crate::simulation::{Action, Outcome, Rehearsal, WorkloadOutcome};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The worst get a row.
const MOST_ROWS: usize = 1000;
/// Further rows of a chart, and further charts, are folded away.
const MOST_OPEN_ROWS: usize = 15;
const MOST_OPEN_CHARTS: usize = 3;

struct Row<'a> {
    /// Among the rehearsal's workloads.
    position: usize,
    workload: &'a WorkloadOutcome,
    bars: Bars,
}

pub fn section(rehearsal: &Rehearsal) -> String {
    let mut rows = worst_first(rehearsal);
    let mut html = String::from("<h2>Timeline</h2>\n");
    if !rows.is_empty() {
        html += &filter::form(rehearsal);
    }
    rows.truncate(MOST_ROWS);
    let (untimed, timed): (Vec<Row>, Vec<Row>) =
        rows.into_iter().partition(|row| row.bars.is_empty());
    html += &charts(rehearsal, timed);
    html += &without_times(&untimed);
    let summary = [vec![without_a_row(rehearsal)], conclusions(rehearsal)]
        .concat()
        .join(" ");
    html + &paragraphs(&[summary])
}

/// Of those with one outcome, the certain come first, then the longest hit, and then the earliest.
fn worst_first(rehearsal: &Rehearsal) -> Vec<Row<'_>> {
    // Each row links to its details.
    let workloads = rehearsal
        .workloads
        .iter()
        .take(details::MOST_DETAILS)
        .enumerate();
    let hit = workloads.filter(|(_, workload)| workload.outcome != Outcome::Safe);
    let rows = hit.map(|(position, workload)| Row {
        position,
        workload,
        bars: Bars::of(workload),
    });
    let rank = |row: &Row| {
        let badness = (row.workload.outcome, !row.workload.may, row.bars.longest());
        (Reverse(badness), row.bars.first_moment())
    };
    rows.sorted_by_cached_key(rank).collect()
}

fn without_a_row(rehearsal: &Rehearsal) -> String {
    let hit = rehearsal.workloads.len() - rehearsal.count(Outcome::Safe);
    let safe = count_of_safe(rehearsal);
    match hit {
        0 => format!("Nothing was found to be hit. {safe}"),
        1..=MOST_ROWS => safe,
        _ => format!("Of the {hit} that are hit, the worst {MOST_ROWS} have a row. {safe}"),
    }
}

/// The likely run leads, and then come those with the worst in them.
fn charts(rehearsal: &Rehearsal, rows: Vec<Row>) -> String {
    let mut by_run: BTreeMap<usize, Vec<Row>> = BTreeMap::new();
    if !matches!(rehearsal.action, Action::Apply { .. }) {
        by_run.insert(0, Vec::new());
    }
    for row in rows {
        by_run.entry(row.bars.run).or_default().push(row);
    }
    let rank = |(number, rows): &(usize, Vec<Row>)| {
        let worst = rows.first().map(|row| row.workload.outcome);
        (*number != 0, Reverse((worst, rows.len())))
    };
    let in_order = by_run.into_iter().sorted_by_key(rank);
    let charts = in_order.map(|(number, rows)| chart(rehearsal, number, &rows));
    let title = |count| counted(count, "more run");
    first_and_folded(&charts.collect_vec(), MOST_OPEN_CHARTS, title)
}

fn chart(rehearsal: &Rehearsal, number: usize, rows: &[Row]) -> String {
    let run = &rehearsal.runs[number];
    let drain_ends = run.drains.iter().map(|drain| drain.until);
    let moments = drain_ends.chain(rows.iter().map(|row| row.bars.last_moment()));
    let axis = Axis::reaching(moments.max().unwrap_or(0));
    let with_bars = |row: &Row| {
        let (track, when) = (row.bars.draw(&axis), row.bars.in_words());
        row.with_cells(&format!(
            r#"<div class="track">{track}</div><span class="when">{when}</span>"#
        ))
    };
    format!(
        "<figure style=\"{}\"><figcaption>{}</figcaption>\n{}\n{}\n{}</figure>\n",
        axis.grid(),
        caption(rehearsal, number, run),
        axis.row(),
        drains::row(&run.drains, &axis),
        first_rows(rows.iter().map(with_bars))
    )
}

fn caption(rehearsal: &Rehearsal, number: usize, run: &RunTimes) -> String {
    let is_upgrade = rehearsal.upgrade.is_some();
    let pace = match (run.has_slow_pods, run.has_slow_nodes && is_upgrade) {
        (true, true) => "Pods and nodes are slow",
        (true, false) => "Pods are slow",
        (false, true) => "Nodes are slow",
        (false, false) => "Everything is as quick as it can be, so real times are longer",
    };
    let mut caption = match number {
        0 => format!("<b>The likely run.</b> {pace}."),
        _ => format!("<b>Worse in another run,</b> with another order or placement. {pace}."),
    };
    let earlier_drains = run.drains.split_last().map_or(&[][..], |(_, rest)| rest);
    if earlier_drains.iter().any(|drain| drain.is_held) {
        caption += " It goes on past a held drain (✕), to show what would follow.";
    }
    let halts = |workload: &WorkloadOutcome| matches!(workload.cause, Cause::Halts(_));
    if is_upgrade && rehearsal.workloads.iter().any(halts) {
        caption += " It goes on in spite of what halts the upgrader.";
    }
    caption
}

fn without_times(rows: &[Row]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let with_reason = |row: &Row| {
        let reason = match row.workload.cause {
            Cause::UnluckyOrder(_) => "only in an order of nodes that no run took".into(),
            _ => escape(&row.workload.cause_in_words()),
        };
        row.with_cells(&format!(r#"<span class="reason">{reason}</span>"#))
    };
    format!(
        "<figure><figcaption><b>Without a time,</b> since these were not found by a run.</figcaption>\n{}</figure>\n",
        first_rows(rows.iter().map(with_reason))
    )
}

fn first_rows(rows: impl Iterator<Item = String>) -> String {
    let title = |count| counted(count, "more workload");
    first_and_folded(&rows.collect_vec(), MOST_OPEN_ROWS, title)
}

impl Row<'_> {
    /// They follow the workload's name.
    fn with_cells(&self, cells: &str) -> String {
        let (keys, anchor) = (filter::keys(self.workload), details::anchor(self.position));
        let mut badge = badge(self.workload.outcome, &label(self.workload));
        if self.workload.accepted.is_some() {
            badge += r#" <span class="aside">accepted:</span>"#;
        }
        let name = escape(&self.workload.object.to_string());
        let link = format!(r##"<a href="#{anchor}" title="{name}">{name}</a>"##);
        format!(
            "<div class=\"row\" {keys}><span class=\"name\">{badge} {link}</span>{cells}</div>\n"
        )
    }
}
