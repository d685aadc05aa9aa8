//! A line for each change, for a pipe or a log.

use super::remedies::Offer;
use super::sentences;
use crate::model::Name;
use crate::progress::{NodeProgress, Progress, State};
use crate::report::command::Kubectl;
use crate::report::printable;
use crate::simulation::WorkloadName;
use std::collections::{HashMap, HashSet};

/// What has been said so far.
#[derive(Default)]
pub struct Changes {
    has_started: bool,
    is_stale: bool,
    nodes: HashMap<Name, NodeSaid>,
    down: HashMap<WorkloadName, Vec<String>>,
    gaps: HashSet<String>,
    forecast: String,
}

#[derive(PartialEq)]
struct NodeSaid {
    state: State,
    remark: Option<&'static str>,
    /// What was said of each group of holds, without the times.
    holds: Vec<HoldSaid>,
}

#[derive(PartialEq)]
struct HoldSaid {
    subjects: String,
    chain: Vec<String>,
    clears: bool,
    offers: Vec<Offer>,
}

fn offer_lines(node: &str, offers: &[Offer]) -> impl Iterator<Item = String> {
    offers.iter().enumerate().map(move |(position, offer)| {
        let lead = if position == 0 {
            "to free it now"
        } else {
            "or"
        };
        format!("{node}: {lead} (cost: {}): {}", offer.cost, offer.command)
    })
}

impl Changes {
    /// The first call gives the whole state, except for the nodes that wait.
    pub fn since_last(&mut self, progress: &Progress, kubectl: &Kubectl) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.has_started {
            lines.push(sentences::headline(progress));
        }
        match (&progress.stale, self.is_stale) {
            (Some(why), false) => lines.push(sentences::stale(why)),
            (None, true) => lines.push("the API server answers again".into()),
            _ => {}
        }
        for node in &progress.nodes {
            self.add_node(node, progress, kubectl, &mut lines);
        }
        self.add_outages(progress, &mut lines);
        if let Some(forecast) = &progress.forecast {
            let words = sentences::forecast(forecast);
            if self.forecast != words {
                lines.push(words.clone());
            }
            self.forecast = words;
        }
        (self.has_started, self.is_stale) = (true, progress.stale.is_some());
        let time = sentences::clock(progress.now);
        let dated = |line: &String| format!("{time} {}", printable(line));
        lines.iter().map(dated).collect()
    }

    fn add_node(
        &mut self,
        node: &NodeProgress,
        progress: &Progress,
        kubectl: &Kubectl,
        lines: &mut Vec<String>,
    ) {
        let (name, now) = (&node.name, progress.now);
        let said = self.nodes.entry(name.clone()).or_insert(NodeSaid {
            state: State::Waiting,
            remark: None,
            holds: Vec::new(),
        });
        let remark = node.remark.as_ref().map(sentences::remark);
        if (said.state, said.remark) != (node.state, remark) {
            let state: &str = node.state.into();
            lines.push(match sentences::details(node, now) {
                details if details.is_empty() => format!("{name}: {state}"),
                details => format!("{name}: {state}; {details}"),
            });
            lines.extend(offer_lines(name, &sentences::idle_offers(node, kubectl)));
            (said.state, said.remark) = (node.state, remark);
        }
        let before = std::mem::take(&mut said.holds);
        for group in sentences::groups(node, kubectl) {
            let hold = HoldSaid {
                subjects: group.subjects(),
                clears: group.outlook.clears(),
                chain: group.chain,
                offers: group.offers,
            };
            if !before.contains(&hold) {
                let outlook = sentences::outlook(group.outlook, node.deadline.as_ref(), now);
                let (subjects, chain) = (&hold.subjects, hold.chain.join(" -> "));
                lines.push(format!("{name}: {subjects} {outlook}: {chain}"));
                lines.extend(group.help.map(|help| format!("{name}: to mend it: {help}")));
                lines.extend(offer_lines(name, &hold.offers));
            }
            said.holds.push(hold);
        }
        let is_over =
            |old: &&HoldSaid| !said.holds.iter().any(|hold| hold.subjects == old.subjects);
        for old in before.iter().filter(is_over) {
            lines.push(format!("{name}: the hold on {} has ended", old.subjects));
        }
    }

    fn add_outages(&mut self, progress: &Progress, lines: &mut Vec<String>) {
        let before = std::mem::take(&mut self.down);
        for outage in &progress.down {
            let chain = outage
                .lack
                .as_ref()
                .map(|lack| lack.chain())
                .unwrap_or_default();
            if before.get(&outage.workload) != Some(&chain) {
                let start = format!("down: {}", sentences::outage(outage, progress.now));
                lines.push([&[start], &chain[..]].concat().join(" -> "));
            }
            self.down.insert(outage.workload.clone(), chain);
        }
        for gap in progress.gaps.iter().map(sentences::gap) {
            if self.gaps.insert(gap.clone()) {
                lines.push(format!("back: {gap}"));
            }
        }
    }
}
