//! Redraws a screen in place. Only the lines that differ are written, so that a command can be selected meanwhile.

use crate::report::watch::Size;
use console::Term;
use std::io;

pub struct Terminal {
    term: Term,
    /// The cursor is at the start of the row below these.
    shown: Vec<String>,
    drawn_at: Size,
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
            drawn_at: size_of(&term),
            shown: Vec::new(),
            term,
        })
    }

    pub fn size(&self) -> Size {
        size_of(&self.term)
    }

    pub fn draw(&mut self, lines: Vec<String>) -> io::Result<()> {
        // A terminal wraps its lines anew when it is resized, so nothing says where they are.
        if std::mem::replace(&mut self.drawn_at, size_of(&self.term)) != self.drawn_at {
            self.term.clear_screen()?;
            self.shown.clear();
        }
        if lines == self.shown {
            return Ok(());
        }
        self.term.move_cursor_up(self.shown.len())?;
        for (row, line) in lines.iter().enumerate() {
            if self.shown.get(row) == Some(line) {
                self.term.move_cursor_down(1)?;
                continue;
            }
            self.term.clear_line()?;
            match console::colors_enabled() {
                true => self.term.write_line(line)?,
                false => self.term.write_line(&console::strip_ansi_codes(line))?,
            }
        }
        self.term.clear_to_end_of_screen()?;
        self.shown = lines;
        self.term.flush()
    }
}
