//! Shows each state in the way that suits the output: a terminal, a pipe or a program.

use super::Format;
use super::terminal::Terminal;
use crate::cli::output;
use crate::progress::Progress;
use crate::report::Kubectl;
use crate::report::watch::{self, Changes};
use anyhow::Context;
use std::io::{self, Write};

pub struct Display<'a> {
    out: &'a mut dyn Write,
    kubectl: Kubectl,
    format: Format,
    terminal: Option<Terminal>,
    changes: Changes,
    warning: Option<String>,
}

impl<'a> Display<'a> {
    pub fn new(out: &'a mut dyn Write, kubectl: Kubectl, format: Format) -> Self {
        Self {
            out,
            kubectl,
            format,
            terminal: Terminal::of_output().filter(|_| format == Format::Text),
            changes: Changes::default(),
            warning: None,
        }
    }

    pub fn show_once(&mut self, progress: &Progress) -> anyhow::Result<()> {
        self.warn(progress);
        if self.format == Format::Json {
            return output::write_json(self.out, &watch::json(progress, &self.kubectl));
        }
        self.write(&watch::page(progress, &self.kubectl, self.columns()))
    }

    /// Returns whether anyone still reads it.
    pub fn show(&mut self, progress: &Progress) -> anyhow::Result<bool> {
        let written = match &mut self.terminal {
            Some(terminal) => {
                terminal.draw(watch::screen(progress, &self.kubectl, terminal.size()))
            }
            None => self.write_changes(progress),
        };
        match written {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true).context("cannot write the output"),
        }
    }

    pub fn finish(&mut self, progress: &Progress, has_ended: bool) -> anyhow::Result<()> {
        match &mut self.terminal {
            Some(terminal) if has_ended => terminal.draw(Vec::new())?,
            // Whoever interrupts it may want to paste a command that it shows.
            Some(_) => self.write(&[String::new()])?,
            None => drop(self.show(progress)?),
        }
        if self.format == Format::Json {
            return Ok(());
        }
        let summary = watch::summary(progress, &self.kubectl, self.columns(), has_ended);
        self.write(&summary)
    }

    /// In a pipe nothing is wrapped.
    fn columns(&self) -> usize {
        let terminal = self.terminal.as_ref();
        terminal.map_or(usize::MAX, |terminal| terminal.size().columns)
    }

    fn write(&mut self, lines: &[String]) -> anyhow::Result<()> {
        output::write_styled(self.out, &(lines.join("\n") + "\n"))
    }

    fn write_changes(&mut self, progress: &Progress) -> io::Result<()> {
        self.warn(progress);
        let mut lines = self.changes.since_last(progress, &self.kubectl);
        if self.format == Format::Json && !lines.is_empty() {
            lines = vec![watch::json(progress, &self.kubectl).to_string()];
        }
        for line in lines {
            writeln!(self.out, "{line}")?;
        }
        self.out.flush()
    }

    /// Says what cannot be read, once.
    fn warn(&mut self, progress: &Progress) {
        if let Some(warning) = watch::unread(progress)
            && self.warning.as_ref() != Some(&warning)
        {
            output::note(&format!("warning: {warning}"));
            self.warning = Some(warning);
        }
    }
}
