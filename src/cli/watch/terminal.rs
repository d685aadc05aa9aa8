//! Redraws a screen in place. Only the lines that differ are written, so that a command can be selected meanwhile.

use crate::report::watch::Size;
use console::Term;
use std::io;
use std::time::{Duration, Instant};

/// Keys that are pressed echo onto the screen, so every line is written again this often.
const REPAINT_EVERY: Duration = Duration::from_secs(15);

pub struct Terminal {
    term: Term,
    /// From the top row on.
    shown: Vec<String>,
    /// When every line was last written, and for which size.
    painted: Option<(Instant, Size)>,
}

fn size_of(term: &Term) -> Size {
    let (rows, columns) = term.size();
    Size {
        columns: columns.into(),
        // One is the cursor's.
        rows: usize::from(rows).saturating_sub(1),
    }
}

impl Terminal {
    /// `None` unless standard output is one that can move its cursor.
    pub fn of_output() -> Option<Self> {
        let term = Term::buffered_stdout();
        let is_dumb = std::env::var("TERM").is_ok_and(|name| name == "dumb");
        (term.is_term() && !is_dumb).then(|| Self {
            painted: None,
            shown: Vec::new(),
            term,
        })
    }

    pub fn size(&self) -> Size {
        size_of(&self.term)
    }

    pub fn draw(&mut self, lines: Vec<String>) -> io::Result<()> {
        let size = self.size();
        if self.painted.is_none() {
            // What the terminal showed is scrolled away, and so is not lost.
            self.term.write_str(&"\n".repeat(size.rows))?;
        }
        let is_fresh = |(time, at): (Instant, Size)| at == size && time.elapsed() < REPAINT_EVERY;
        if !self.painted.is_some_and(is_fresh) {
            self.painted = Some((Instant::now(), size));
            self.shown.clear();
        }
        for (row, line) in lines.iter().enumerate() {
            if self.shown.get(row) != Some(line) {
                self.term.move_cursor_to(0, row)?;
                self.term.clear_line()?;
                match console::colors_enabled() {
                    true => self.term.write_str(line)?,
                    false => self.term.write_str(&console::strip_ansi_codes(line))?,
                }
            }
        }
        self.term.move_cursor_to(0, lines.len())?;
        self.term.clear_to_end_of_screen()?;
        self.shown = lines;
        self.term.flush()
    }
}
