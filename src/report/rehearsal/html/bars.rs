//! The times for which one workload is hit, as bars and in words.

use super::axis::{Axis, time_in_words};
use super::markup::escape;
use crate::model::{Name, counted, listed};
use crate::simulation::clock::Millis;
use crate::simulation::times::{End, Hit};
use crate::simulation::{Outcome, WorkloadOutcome};
use itertools::Itertools;

/// Hits that begin within this share of the axis after another are drawn as one bar, which bounds a row.
const FINEST_SHARE: Millis = 100;

#[derive(Default)]
pub struct Bars {
    /// A position in the rehearsal's runs.
    pub run: usize,
    /// By outcome, the worst last, and then by time.
    hits: Vec<Hit>,
}

impl Bars {
    pub fn of(workload: &WorkloadOutcome) -> Self {
        let Some(times) = &workload.times else {
            return Self::default();
        };
        let mut hits = times.hits.clone();
        let shows_doubt = hits.iter().any(|hit| hit.outcome == Outcome::Unknown);
        if workload.outcome == Outcome::Unknown && !shows_doubt {
            hits.push(Hit {
                outcome: Outcome::Unknown,
                from: times.first_touched,
                end: End::Never,
                node: None,
            });
        }
        // A run goes on past a drain that hangs. What it does then would not bring the workload back.
        let downs = hits.iter().filter(|hit| hit.outcome == Outcome::Down);
        let down_from = downs.map(|hit| hit.from).min().unwrap_or(Millis::MAX);
        hits.retain(|hit| hit.outcome == Outcome::Down || hit.from < down_from);
        hits.sort_by_key(|hit| (hit.outcome, hit.from));
        Self {
            run: times.run,
            hits,
        }
    }

    /// No run has hit the workload, and its outcome was worked out in another way.
    pub fn is_empty(&self) -> bool {
        self.hits.is_empty()
    }

    /// Of the hits that were timed.
    pub fn longest(&self) -> Option<Millis> {
        self.worst().iter().filter_map(Hit::length).max()
    }

    pub fn first_moment(&self) -> Option<Millis> {
        self.worst().first().map(|hit| hit.from)
    }

    pub fn last_moment(&self) -> Millis {
        let last = |hit: &Hit| hit.from + hit.length().unwrap_or(0);
        self.hits.iter().map(last).max().unwrap_or(0)
    }

    pub fn draw(&self, axis: &Axis) -> String {
        let finest = axis.length() / FINEST_SHARE;
        let mut bars: Vec<Vec<&Hit>> = Vec::new();
        for hit in &self.hits {
            let covers = |first: &Hit| {
                first.outcome == hit.outcome
                    && (first.end == End::Never || hit.from - first.from < finest)
            };
            match bars.last_mut().filter(|bar| covers(bar[0])) {
                Some(bar) => bar.push(hit),
                None => bars.push(vec![hit]),
            }
        }
        bars.iter().map(|hits| bar(hits, axis)).collect()
    }

    /// What its worst bars show, for those who cannot measure them or do not see them.
    pub fn in_words(&self) -> String {
        in_words(&self.worst().iter().collect_vec())
    }

    fn worst(&self) -> &[Hit] {
        let mut by_outcome = self.hits.chunk_by(|a, b| a.outcome == b.outcome);
        by_outcome.next_back().unwrap_or_default()
    }
}

/// The hits have one outcome, and are in order.
fn bar(hits: &[&Hit], axis: &Axis) -> String {
    let (class, from) = (hits[0].outcome.name(), hits[0].from);
    let (shape, until) = match hits.iter().map(|hit| hit.end).max() {
        Some(End::At(time)) => ("", time),
        Some(End::Never) => (" endless", axis.length()),
        Some(End::Untimed) | None => (" untimed", from),
    };
    let mut title = format!("{class}: {}", in_words(hits));
    let nodes = hits.iter().flat_map(|hit| &hit.node).map(Name::as_str);
    let nodes = listed(nodes.unique());
    if !nodes.is_empty() {
        title += &format!(" ({nodes})");
    }
    let (place, title) = (axis.place(from, until), escape(&title));
    format!(r#"<i class="{class}{shape}" style="{place}" title="{title}"></i>"#)
}

fn in_words(hits: &[&Hit]) -> String {
    if let Some(endless) = hits.iter().find(|hit| hit.end == End::Never) {
        return format!("from {} on", time_in_words(endless.from));
    }
    let lengths: Option<Vec<Millis>> = hits.iter().map(|hit| hit.length()).collect();
    let longest = lengths.and_then(|lengths| lengths.into_iter().max());
    let times = counted(hits.len(), "time");
    match (hits, longest.map(time_in_words)) {
        ([only], Some(length)) => format!("{length}, at {}", time_in_words(only.from)),
        ([only], None) => format!("at {}, not timed", time_in_words(only.from)),
        (_, Some(length)) => format!("{times}, up to {length}"),
        (_, None) => format!("{times}, not timed"),
    }
}
