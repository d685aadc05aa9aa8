//! The sentences that the screen, the lines and the JSON share.

use super::remedies::Offer;
use crate::model::{Duration, Source, counted, joined, listed};
use crate::policy::upgrader::AtLimit;
use crate::progress::{
    Beginning, Deadline, Forecast, Gap, Hold, NodeProgress, Outage, Outlook, Progress, Remark,
    State,
};
use crate::report::command::Kubectl;
use crate::report::rehearsal::label;
use crate::simulation::{Outcome, WorkloadName, WorkloadOutcome};
use itertools::Itertools;
use jiff::Timestamp;

/// The holds of one node that have the same cause and the same commands.
pub struct Group<'a> {
    pub holds: Vec<&'a Hold>,
    pub chain: Vec<String>,
    pub outlook: Outlook,
    pub help: Option<String>,
    pub offers: Vec<Offer>,
}

/// Those that need someone come first.
pub fn groups<'a>(node: &'a NodeProgress, kubectl: &Kubectl) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = Vec::new();
    for hold in &node.holds {
        let (chain, offers) = (hold.cause.chain(), kubectl.offers(&hold.remedies));
        let is_alike = |group: &&mut Group| {
            let mut others = group.holds.iter();
            (&group.chain, &group.offers, group.outlook) == (&chain, &offers, hold.outlook)
                && others.all(|other| other.subject.namespace == hold.subject.namespace)
        };
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.holds.push(hold),
            None => groups.push(Group {
                holds: vec![hold],
                chain,
                outlook: hold.outlook,
                help: hold.cause.help(),
                offers,
            }),
        }
    }
    groups.sort_by_key(|group| group.outlook.clears());
    groups
}

impl Group<'_> {
    pub fn subjects(&self) -> String {
        let name = |hold: &&Hold| match hold.subject.kind == Source::Pods.kind() {
            true => path(&hold.subject),
            false => hold.subject.to_string(),
        };
        listed(self.holds.iter().map(name))
    }
}

pub fn path(object: &WorkloadName) -> String {
    format!("{}/{}", object.namespace, object.name)
}

pub fn clock(time: Timestamp) -> String {
    time.strftime("%H:%M:%SZ").to_string()
}

/// Seconds matter only in the last minutes, and a screen that changes less is easier to copy from.
pub fn span(from: Timestamp, to: Timestamp) -> Duration {
    let seconds = Duration::between(from, to).as_seconds();
    match seconds >= 600 {
        true => Duration::minutes(seconds / 60),
        false => Duration::seconds(seconds.max(1)),
    }
}

pub fn outlook(outlook: Outlook, deadline: Option<&Deadline>, now: Timestamp) -> String {
    let words = match outlook {
        Outlook::ClearsAround(time) => format!("clears by itself in about {}", span(now, time)),
        Outlook::ClearsBy(time) => format!("clears by itself within {}", span(now, time)),
        Outlook::Clears => "should clear by itself".into(),
        Outlook::Stays => "will not clear by itself".into(),
    };
    match deadline.filter(|deadline| outlook.time() > Some(deadline.at)) {
        Some(deadline) => format!("{words}, which may be too late for {}", deadline.upgrader),
        None => words,
    }
}

fn deadline(deadline: &Deadline, now: Timestamp) -> String {
    let upgrader = &deadline.upgrader;
    let (does, has_done) = match deadline.then {
        AtLimit::Fail => ("fails", "failed"),
        AtLimit::Force => ("forces", "forced"),
    };
    match deadline.is_at_most {
        _ if deadline.at <= now => format!("past the limit, so {upgrader} may have {has_done}"),
        true => format!("{upgrader} {does} within {}", span(now, deadline.at)),
        false => format!("{upgrader} {does} in {}", span(now, deadline.at)),
    }
}

pub fn remark(remark: &Remark) -> &'static str {
    match remark {
        Remark::Emptied { is_ready: true } => "drained, and still closed",
        Remark::Emptied { is_ready: false } => "drained, and not Ready",
        Remark::Gone => "removed",
        Remark::Idle(_) => {
            "nothing is seen to hold its pods or to evict them, so its drain may have stopped or not begun"
        }
    }
}

/// What follows a node's name and state.
pub fn details(node: &NodeProgress, now: Timestamp) -> String {
    let pods = (node.pods_left > 0).then(|| format!("{} left", counted(node.pods_left, "pod")));
    let limit = node.deadline.as_ref().map(|one| deadline(one, now));
    let remark = node.remark.as_ref().map(|one| remark(one).to_string());
    [pods, limit, remark].into_iter().flatten().join("; ")
}

pub fn idle_offers(node: &NodeProgress, kubectl: &Kubectl) -> Vec<Offer> {
    match &node.remark {
        Some(Remark::Idle(remedy)) => kubectl.offers([remedy]),
        _ => Vec::new(),
    }
}

pub fn headline(progress: &Progress) -> String {
    let nodes = counted(progress.nodes.len(), "node");
    let upgraders = listed(&progress.upgraders);
    if progress.count(State::Waiting) == progress.nodes.len() {
        return format!("None of {nodes} is being drained. Upgrader: {upgraders}");
    }
    let counts = [State::Done, State::Draining, State::Held, State::Waiting]
        .map(|state| format!("{} {}", progress.count(state), <&str>::from(state)));
    format!("{nodes}: {}. Upgrader: {upgraders}", counts.join(", "))
}

pub fn stale(why: &str) -> String {
    format!("the API server cannot be reached, so this may be out of date: {why}")
}

fn place(began: &Beginning) -> String {
    match &began.node {
        _ if began.is_before_upgrade => ", before the upgrade".into(),
        Some(node) => format!(", in the drain of {node}"),
        None => String::new(),
    }
}

pub fn outage(outage: &Outage, now: Timestamp) -> String {
    let (workload, began) = (&outage.workload, &outage.began);
    match began.is_dated {
        true => format!(
            "{workload}, since {} ago{}",
            span(began.at, now),
            place(began)
        ),
        false => format!("{workload}, since before this watch began"),
    }
}

pub fn gap(gap: &Gap) -> String {
    let (workload, lasted, began) = (&gap.workload, gap.lasted, &gap.began);
    let at_least = if began.is_dated { "" } else { "at least " };
    let (from, place) = (clock(began.at), place(began));
    format!("{workload} had no Ready pod for {at_least}{lasted} from {from}{place}")
}

pub fn forecast(forecast: &Forecast) -> String {
    let count = |outcome: Outcome| {
        let workloads = forecast.workloads.iter();
        let count = workloads.filter(|one| one.outcome == outcome).count();
        let word = match outcome {
            Outcome::Gap => "with a gap",
            outcome => outcome.name(),
        };
        (count > 0).then(|| format!("{} {word}", counted(count, "workload")))
    };
    let problems = Outcome::WORST_FIRST.into_iter().flat_map(count).join(", ");
    let expected = match forecast.unknown.is_empty() {
        true if problems.is_empty() => "no trouble".into(),
        false if problems.is_empty() => "no trouble, as far as the cluster could be read".into(),
        _ => problems,
    };
    let remaining = counted(forecast.remaining, "remaining node");
    match forecast.nodes {
        part if part < forecast.remaining => {
            format!("a rehearsal of {part} of the {remaining} expects {expected}")
        }
        _ => format!("a rehearsal of the {remaining} expects {expected}"),
    }
}

pub fn expectation(workload: &WorkloadOutcome) -> String {
    let (object, cause) = (&workload.object, workload.cause_in_words());
    format!("{}: {object}: {cause}", label(workload))
}

pub fn unread_types(progress: &Progress) -> Option<String> {
    let types = progress.unread.iter().map(|(feed, _)| feed.plural());
    Some(joined(&types.unique().collect_vec())).filter(|types| !types.is_empty())
}

/// One sentence for all that could not be read.
pub fn unread(progress: &Progress) -> Option<String> {
    let (types, (_, why)) = unread_types(progress).zip(progress.unread.first())?;
    Some(format!(
        "{types} cannot be read, so what they hold or explain is unknown: {why}"
    ))
}
