//! The state of an upgrade as lines of a given width, the most urgent first.

use super::remedies::Offer;
use super::sentences::{self, Group};
use crate::model::{counted, listed};
use crate::progress::{NodeProgress, Outage, Progress, Remark, State};
use crate::report::command::Kubectl;
use crate::report::printable;
use annotate_snippets::renderer::{AnsiColor, Style};
use itertools::Itertools;
use std::cmp::Reverse;

const BAR: usize = 40;
const MOST_EXPECTATIONS: usize = 5;
/// Of a screen that is too short, what is down keeps up to this many lines.
const LINES_KEPT_FOR_OUTAGES: usize = 4;

const BOLD: Style = Style::new().bold();
const GOOD: Style = AnsiColor::Green.on_default().bold();
const BUSY: Style = AnsiColor::Cyan.on_default().bold();
const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
const BAD: Style = AnsiColor::BrightRed.on_default().bold();

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

/// Lines that belong together, such as those of a command, which are shown whole or not at all.
type Block = Vec<String>;

#[derive(Clone, Copy)]
struct Page<'a> {
    progress: &'a Progress,
    kubectl: &'a Kubectl,
    columns: usize,
    /// Each hold has only its first command.
    is_brief: bool,
}

/// All of it, however long.
pub fn page(progress: &Progress, kubectl: &Kubectl, columns: usize) -> Vec<String> {
    let page = Page::new(progress, kubectl, columns);
    page.heading()
        .into_iter()
        .chain(page.body().flatten())
        .collect()
}

/// As much as fits. What does not is first told more briefly, and then left out from the end.
pub fn screen(progress: &Progress, kubectl: &Kubectl, size: Size) -> Vec<String> {
    let full = Page::new(progress, kubectl, size.columns);
    let mut heading = full.heading();
    if let Some(types) = sentences::unread_types(progress) {
        heading.extend(full.labelled(0, CAUTION, "cannot be read", &types));
    }
    let mut lines = heading.clone();
    if fill(&mut lines, full.body(), size.rows) {
        return lines;
    }
    let holds: usize = progress.nodes.iter().map(|node| node.holds.len()).sum();
    let (holds, down) = (counted(holds, "hold"), progress.down.len());
    let footer = full.text(
        0,
        &format!("{holds} and {down} down in all. `keelhold watch --once` prints everything."),
    );
    let rows = size.rows.saturating_sub(footer.len());
    let urgent = full.nodes().chain(full.outages(progress.down.iter()));
    let is_brief = !fill(&mut heading.clone(), urgent, rows);
    let (page, mut lines) = (Page { is_brief, ..full }, heading);
    let outages = page.outages(progress.down.iter()).flatten();
    let kept = outages.take(LINES_KEPT_FOR_OUTAGES).count();
    fill(&mut lines, page.nodes(), rows.saturating_sub(kept));
    fill(&mut lines, page.outages(progress.down.iter()), rows);
    fill(&mut lines, page.closing().into_iter(), rows);
    lines.extend(footer);
    lines.truncate(size.rows);
    lines
}

/// Each gap, and what is left down.
pub fn summary(
    progress: &Progress,
    kubectl: &Kubectl,
    columns: usize,
    has_ended: bool,
) -> Vec<String> {
    let page = Page::new(progress, kubectl, columns);
    let (done, all) = (progress.count(State::Done), progress.nodes.len());
    let ending = match has_ended {
        true if done == all => "The upgrade has ended",
        true => "No node has been worked on for a while, so the upgrade seems to have ended",
        false => "Stopped watching",
    };
    let mut lines = page.text(
        0,
        &format!("{ending}: {done} of {} done.", counted(all, "node")),
    );
    for gap in &progress.gaps {
        lines.extend(page.labelled(0, CAUTION, "gap", &sentences::gap(gap)));
    }
    let outages = page.outages(progress.down.iter()).flatten();
    lines.extend(outages.filter(|line| !line.is_empty()));
    let down = match progress.left_down().count() {
        0 => "nothing is left down".into(),
        count => format!("{} left down", counted(count, "workload")),
    };
    let gaps = counted(progress.gaps.len(), "gap");
    lines.extend(page.text(0, &format!("{gaps}, and {down}.")));
    lines
}

/// Returns whether all of the blocks had room.
fn fill(lines: &mut Vec<String>, blocks: impl Iterator<Item = Block>, rows: usize) -> bool {
    for block in blocks {
        if lines.len() + block.len() > rows {
            return false;
        }
        lines.extend(block);
    }
    true
}

impl<'a> Page<'a> {
    fn new(progress: &'a Progress, kubectl: &'a Kubectl, columns: usize) -> Self {
        Self {
            progress,
            kubectl,
            columns,
            is_brief: false,
        }
    }

    fn body(&self) -> impl Iterator<Item = Block> {
        let outages = self.outages(self.progress.down.iter());
        self.nodes().chain(outages).chain(self.closing())
    }

    fn wrap(&self, first: &str, indent: usize, text: &str) -> Block {
        let later = " ".repeat(indent);
        let options = textwrap::Options::new(self.columns)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .initial_indent(first)
            .subsequent_indent(&later);
        let text = printable(text);
        textwrap::wrap(&text, options)
            .into_iter()
            .map_into()
            .collect()
    }

    fn text(&self, indent: usize, text: &str) -> Block {
        self.wrap(&" ".repeat(indent), indent, text)
    }

    fn labelled(&self, indent: usize, style: Style, label: &str, text: &str) -> Block {
        let first = format!("{:indent$}{style}{label}{style:#}: ", "");
        self.wrap(&first, indent + 2, text)
    }

    fn chain(&self, indent: usize, links: &[String]) -> Block {
        let arrow = format!("{:indent$}-> ", "");
        let links = links.iter();
        links
            .flat_map(|link| self.wrap(&arrow, indent + 3, link))
            .collect()
    }

    fn heading(&self) -> Block {
        let progress = self.progress;
        let mut lines = self.text(0, &sentences::headline(progress));
        let length = BAR.min(self.columns.saturating_sub(2));
        let done = length * progress.count(State::Done) / progress.nodes.len().max(1);
        if progress.has_begun {
            let (done, rest) = ("=".repeat(done), " ".repeat(length - done));
            lines.push(format!("[{GOOD}{done}{GOOD:#}{rest}]"));
        }
        if let Some(why) = &progress.stale {
            lines.extend(self.labelled(0, CAUTION, "warning", &sentences::stale(why)));
        }
        lines
    }

    /// The nodes that need someone, the nearest to its deadline first, and then the others that are being drained.
    fn nodes(&self) -> impl Iterator<Item = Block> {
        let urgency = |node: &&NodeProgress| {
            let needs_someone = node.holds.iter().any(|hold| !hold.outlook.clears());
            let deadline = node.deadline.as_ref().map(|deadline| deadline.at);
            (
                Reverse(needs_someone),
                node.state,
                deadline.is_none(),
                deadline,
            )
        };
        let nodes = self.progress.nodes.iter();
        let busy = nodes.filter(|node| node.state <= State::Draining);
        busy.sorted_by_key(urgency).flat_map(|node| self.node(node))
    }

    fn node(&self, node: &NodeProgress) -> Vec<Block> {
        let style = if node.state == State::Held {
            CAUTION
        } else {
            BUSY
        };
        let details = sentences::details(node, self.progress.now);
        let title = [&*node.name, &details]
            .into_iter()
            .filter(|part| !part.is_empty())
            .join(", ");
        let title = self.labelled(0, style, node.state.into(), &title);
        let mut blocks = vec![[vec![String::new()], title].concat()];
        for group in sentences::groups(node, self.kubectl) {
            blocks.extend(self.hold(&group, node));
            blocks.extend(self.offers(&group.offers));
        }
        blocks.extend(self.offers(&sentences::idle_offers(node, self.kubectl)));
        blocks
    }

    fn hold(&self, group: &Group, node: &NodeProgress) -> Vec<Block> {
        let outlook = sentences::outlook(group.outlook, node.deadline.as_ref(), self.progress.now);
        let (style, label) = match group.outlook.clears() {
            true => (GOOD, "wait"),
            false => (BAD, "stuck"),
        };
        let title = self.labelled(2, style, label, &format!("{} {outlook}", group.subjects()));
        let help = group
            .help
            .iter()
            .map(|help| self.labelled(4, BOLD, "to mend it", help));
        [title, self.chain(4, &group.chain)]
            .into_iter()
            .chain(help)
            .collect()
    }

    /// Each cost is a shell comment, so that it does no harm if it is pasted too.
    fn offers(&self, offers: &[Offer]) -> Vec<Block> {
        let offer = |(position, offer): (usize, &Offer)| {
            let lead = if position == 0 {
                "To free it now"
            } else {
                "Or"
            };
            let options = textwrap::Options::new(self.columns)
                .word_splitter(textwrap::WordSplitter::NoHyphenation)
                .initial_indent("    # ")
                .subsequent_indent("    # ");
            let cost = printable(&format!("{lead}. Cost: {}.", offer.cost)).into_owned();
            let comment = textwrap::wrap(&cost, options).into_iter().map_into();
            let command = offer.command.lines(4, self.columns).into_iter();
            comment
                .chain(command.map(|line| format!("{BOLD}{line}{BOLD:#}")))
                .collect()
        };
        let most = if self.is_brief { 1 } else { offers.len() };
        offers.iter().take(most).enumerate().map(offer).collect()
    }

    fn outages<'o>(
        &self,
        outages: impl Iterator<Item = &'o Outage>,
    ) -> impl Iterator<Item = Block> {
        let now = self.progress.now;
        outages.enumerate().flat_map(move |(position, outage)| {
            let mut title = Vec::from_iter((position == 0).then(String::new));
            let mut words = sentences::outage(outage, now);
            let mut chain = Vec::new();
            if let Some(lack) = &outage.lack {
                words += &format!("; {}", sentences::outlook(lack.outlook, None, now));
                chain = self.chain(4, &lack.chain());
            }
            title.extend(self.labelled(0, BAD, "down", &words));
            [title, chain]
        })
    }

    /// The nodes that need no attention, and what is expected of those that remain.
    fn closing(&self) -> Vec<Block> {
        let progress = self.progress;
        let mut quiet = vec![String::new()];
        let is_closed = |node: &NodeProgress| matches!(node.remark, Some(Remark::Emptied { .. }));
        let lists = [
            (GOOD, "done", State::Done, false),
            (GOOD, "done, and still closed", State::Done, true),
            (BOLD, "waiting", State::Waiting, false),
        ];
        for (style, label, state, closed) in lists {
            let nodes = progress.nodes.iter();
            let nodes = nodes.filter(|node| node.state == state && is_closed(node) == closed);
            let names = listed(nodes.map(|node| node.name.as_str()));
            if !names.is_empty() {
                quiet.extend(self.labelled(0, style, label, &names));
            }
        }
        if !progress.gaps.is_empty() {
            let names = progress.gaps.iter().map(|gap| &gap.workload).unique();
            let names = listed(names.map(ToString::to_string));
            quiet.extend(self.labelled(0, CAUTION, "gaps so far", &names));
        }
        let mut blocks = vec![quiet];
        if let Some(forecast) = &progress.forecast {
            let mut words = sentences::forecast(forecast);
            if forecast.made < progress.now {
                words += &format!(" (as of {})", sentences::clock(forecast.made));
            }
            blocks.push(self.labelled(0, BOLD, "ahead", &words));

            let shown = forecast.workloads.iter().take(MOST_EXPECTATIONS);
            blocks.extend(shown.map(|one| self.wrap("  ", 4, &sentences::expectation(one))));
            if let more @ 1.. = forecast.workloads.len().saturating_sub(MOST_EXPECTATIONS) {
                blocks.push(self.text(2, &format!("and {more} more, which -o json lists")));
            }
        }
        blocks
    }
}
