//! The drains of a run as a flight of stairs, which goes down as the nodes are done, and as a list.

use super::axis::{Axis, time_in_words};
use super::markup::{escape, fold};
use crate::model::{Name, counted, listed};
use crate::simulation::Rehearsal;
use crate::simulation::clock::Millis;
use crate::simulation::times::DrainTimes;
use itertools::Itertools;

/// With more drains than this, a stair is too low for its name.
const MOST_NAMED_STAIRS: usize = 6;
/// With more than this, a stair stands for several in a row.
const MOST_STAIRS: usize = 60;

pub fn row(drains: &[DrainTimes], axis: &Axis) -> String {
    let Some(at_once) = drains.iter().map(|drain| drain.nodes.len()).max() else {
        return String::new();
    };
    let nodes: usize = drains.iter().map(|drain| drain.nodes.len()).sum();
    let mut name = format!("Drain of {}", counted(nodes, "node"));
    if drains.len() > 1 {
        name += &format!(", {at_once} at a time");
    }
    let held = match drains.iter().filter(|drain| drain.is_held).count() {
        0 => String::new(),
        count => format!("{count} held"),
    };
    let stairs = drains.chunks(drains.len().div_ceil(MOST_STAIRS));
    let count = stairs.len();
    let density = if count <= MOST_NAMED_STAIRS {
        "few"
    } else {
        "many"
    };
    let draw = |(number, drains)| stair(number, drains, axis);
    let stairs: String = stairs.enumerate().map(draw).collect();
    format!(
        r#"<div class="row drains {density}" style="--stairs:{count}"><span class="name">{name}</span><div class="track">{stairs}</div><span class="when">{held}</span></div>"#
    )
}

fn stair(number: usize, drains: &[DrainTimes], axis: &Axis) -> String {
    let from = drains.first().map_or(0, |drain| drain.from);
    let until = drains.last().map_or(0, |drain| drain.until);
    let nodes = || drains.iter().flat_map(|drain| &drain.nodes);
    let names = listed(nodes().map(Name::as_str));
    let mut title = format!(
        "{names}: {} to {}",
        time_in_words(from),
        time_in_words(until)
    );
    let mut class = String::from(place_of_name(from, until, axis));
    let held = drains.iter().filter(|drain| drain.is_held);
    let held = listed(held.flat_map(|drain| &drain.nodes).map(Name::as_str));
    if !held.is_empty() {
        title += &format!("; held at {held}");
        class += " held";
    }
    let (place, title) = (axis.place(from, until), escape(&title));
    let name = match nodes().count() {
        1 => escape(&names),
        count => counted(count, "node"),
    };
    let nodes = escape(&nodes().join(" "));
    format!(
        r#"<b class="{class}" style="--stair:{number};{place}" title="{title}" data-nodes="{nodes}"><span>{name}</span></b>"#
    )
}

/// Where a stair's name has the most room.
fn place_of_name(from: Millis, until: Millis, axis: &Axis) -> &'static str {
    let (before, inside, after) = (from, until - from, axis.length() - until);
    if inside > before.max(after) {
        "inside"
    } else if before > after {
        "before"
    } else {
        "after"
    }
}

/// One item for each step. The filter finds a node's step by it.
pub fn node_list(rehearsal: &Rehearsal) -> String {
    let mut items = String::new();
    for step in rehearsal.steps.iter().filter(|step| !step.nodes.is_empty()) {
        let nodes = escape(&step.nodes.join(" "));
        let remark = if step.finishes { "" } else { " <b>(held)</b>" };
        items += &format!("<li><span>{nodes}</span>{remark}</li>\n");
    }
    if items.is_empty() {
        return items;
    }
    let count: usize = rehearsal.steps.iter().map(|step| step.nodes.len()).sum();
    let title = format!("{}, by drain", counted(count, "node"));
    fold(&title, &format!(r#"<ol id="steps">{items}</ol>"#))
}
