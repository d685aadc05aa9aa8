//! A rehearsal for a terminal: the plan on two screens, or with every workload.

use super::plan::{self, Detail, Entry, Part};
use super::{cause, closing, label, listed_workloads, standing, upgraders, verdict};
use crate::model::counted;
use crate::report::printable;
use crate::simulation::{Outcome, Rehearsal, WorkloadOutcome};
use annotate_snippets::renderer::{AnsiColor, Style};
use std::fmt::Display;

/// Two screens.
const ROWS: usize = 50;
const COLUMNS: usize = 100;
/// A longer sentence is cut, but never a command.
const LONGEST_SENTENCE: usize = 3 * COLUMNS - 10;
/// The first that fits is taken. Each also gives how many lines about upgraders and assumptions are shown.
const SHORTENINGS: [(Detail, usize); 9] = [
    (Detail::new(12, 6, 8), 11),
    (Detail::new(12, 3, 6), 8),
    (Detail::new(12, 2, 4), 8),
    (Detail::new(12, 1, 4), 6),
    (Detail::new(12, 0, 2), 6),
    (Detail::new(8, 0, 1), 4),
    (Detail::new(8, 0, 0), 2),
    (Detail::new(5, 0, 0), 2),
    (Detail::new(2, 0, 0), 1),
];

fn style(outcome: Outcome) -> Style {
    let colour = match outcome {
        Outcome::Safe => AnsiColor::Green,
        Outcome::Gap => AnsiColor::Yellow,
        Outcome::Unknown => AnsiColor::BrightBlue,
        Outcome::Stuck => AnsiColor::BrightMagenta,
        Outcome::Down | Outcome::Refused => AnsiColor::BrightRed,
    };
    colour.on_default().bold()
}

fn labelled(outcome: Outcome, label: &str, subject: &str) -> String {
    let colour = style(outcome);
    format!("{colour}{label}{colour:#}: {subject}")
}

/// The lines of a report. What may come from the cluster goes in through [`Self::sentence`].
struct Screen {
    lines: Vec<String>,
    longest_sentence: usize,
}

impl Screen {
    fn sentence(&self, text: &str) -> String {
        let text = printable(text);
        match text.char_indices().nth(self.longest_sentence) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text.into(),
        }
    }

    fn add(&mut self, indent: usize, line: impl Display) {
        self.lines.push(format!("{:indent$}{line}", ""));
    }

    fn say(&mut self, indent: usize, text: &str) {
        self.add(indent, self.sentence(text));
    }

    fn say_some(&mut self, lines: &[String], most: usize) {
        for line in lines.iter().take(most) {
            self.say(0, line);
        }
        if lines.len() > most {
            self.add(
                0,
                format!("{}: see --all.", counted(lines.len() - most, "more line")),
            );
        }
    }

    fn rows(&self) -> usize {
        let rows_of = |line: &String| textwrap::core::display_width(line).div_ceil(COLUMNS).max(1);
        self.lines.iter().map(rows_of).sum()
    }

    fn add_entry(&mut self, number: usize, entry: &Entry) {
        let (bold, title) = (Style::new().bold(), self.sentence(&entry.title));
        self.add(0, format!("{bold}{number}. {title}{bold:#}"));
        for workload in &entry.workloads {
            let subject = self.sentence(&format!("{}: {}", workload.name, workload.cause));
            self.add(3, labelled(workload.outcome, &workload.label, &subject));
            if let Some(help) = &workload.help {
                self.say(5, &format!("help, not tried: {help}"));
            }
        }
        if let Some(others) = &entry.others {
            self.say(3, others);
        }
        for part in &entry.parts {
            match part {
                Part::Sentence(sentence) => self.say(3, sentence),
                Part::Command(command) => self.add(5, command),
            }
        }
        self.add(0, "");
    }

    fn add_workload(&mut self, workload: &WorkloadOutcome) {
        let name = self.sentence(&workload.object.to_string());
        self.add(0, labelled(workload.outcome, &label(workload), &name));
        if workload.outcome != Outcome::Safe {
            self.say(2, &cause(workload));
        }
        for (number, link) in (1..).zip(workload.chain()) {
            self.say(4, &format!("{number}. {link}"));
        }
        for note in workload.notes_in_words() {
            self.say(2, &format!("note: {note}"));
        }
        if !workload.help().is_empty() {
            self.say(2, &format!("help: {}", workload.help()));
        }
        self.add(0, "");
    }
}

pub fn text(rehearsal: &Rehearsal, shows_all: bool) -> String {
    let screen = if shows_all {
        lay_out(rehearsal, None)
    } else {
        let mut screens = SHORTENINGS
            .iter()
            .map(|limits| lay_out(rehearsal, Some(*limits)));
        let shortest = || lay_out(rehearsal, SHORTENINGS.last().copied());
        screens
            .find(|screen| screen.rows() <= ROWS)
            .unwrap_or_else(shortest)
    };
    screen.lines.join("\n") + "\n"
}

fn lay_out(rehearsal: &Rehearsal, limits: Option<(Detail, usize)>) -> Screen {
    let (detail, most_lines) = limits.unwrap_or((Detail::ALL, usize::MAX));
    let mut screen = Screen {
        lines: Vec::new(),
        longest_sentence: limits.map_or(usize::MAX, |_| LONGEST_SENTENCE),
    };
    let (outcome, word) = standing(rehearsal);
    screen.add(
        0,
        labelled(outcome, word, &screen.sentence(&verdict(rehearsal))),
    );
    screen.say_some(&upgraders::opening(rehearsal), most_lines);
    screen.add(0, "");
    let wording = plan::wording(rehearsal, detail);
    for (number, entry) in (1..).zip(&wording.entries) {
        screen.add_entry(number, entry);
    }
    match limits {
        Some(_) => screen.say_some(&Vec::from_iter(super::notes_of_safe(rehearsal)), 1),
        None => listed_workloads(rehearsal).for_each(|one| screen.add_workload(one)),
    }
    screen.say_some(&wording.remarks, usize::MAX);
    screen.say_some(&closing(rehearsal), most_lines);
    if let Some(ending) = wording.ending {
        let verdict = labelled(
            ending.outcome,
            ending.label,
            &screen.sentence(&ending.verdict),
        );
        screen.add(0, "");
        screen.add(0, format!("{}: {verdict}", ending.introduction));
    }
    screen
}
