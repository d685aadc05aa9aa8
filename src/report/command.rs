//! A kubectl command, which a shell reads the same on one line and on several.

use crate::report::printable;
use std::borrow::Cow;
use std::fmt;

/// The flags and values that take kubectl to the cluster that was read.
pub struct Kubectl(pub Vec<(&'static str, String)>);

#[derive(Clone, PartialEq)]
enum Word {
    Literal(&'static str),
    /// It may come from the cluster, so it is quoted.
    Value(String),
}

#[derive(Clone, PartialEq)]
pub struct Command(Vec<Word>);

impl Kubectl {
    /// `words` are the verb and its fixed flags.
    pub(super) fn command(&self, words: &'static str) -> Command {
        let start = Command(Vec::new()).literal("kubectl");
        let flags = self.0.iter();
        flags
            .fold(start, |command, (flag, value)| command.flag(flag, value))
            .literal(words)
    }

    /// A helm command for the same cluster.
    pub(super) fn helm(&self, words: &'static str) -> Command {
        let start = Command(Vec::new()).literal("helm").literal(words);
        self.0
            .iter()
            .fold(start, |command, (flag, value)| match *flag {
                "--context" => command.flag("--kube-context", value),
                same => command.flag(same, value),
            })
    }
}

fn quoted(value: &str) -> Cow<'_, str> {
    // Only a NUL cannot be quoted, and such a command is not offered.
    shlex::try_quote(value).unwrap_or_default()
}

impl Command {
    pub(super) fn literal(mut self, words: &'static str) -> Self {
        self.0.extend(words.split_whitespace().map(Word::Literal));
        self
    }

    pub(super) fn value(mut self, value: impl ToString) -> Self {
        self.0.push(Word::Value(value.to_string()));
        self
    }

    pub(super) fn flag(self, flag: &'static str, value: impl ToString) -> Self {
        self.literal(flag).value(value)
    }

    /// As `TYPE/NAME`, so that no name can pass for a flag.
    pub(super) fn objects<T: AsRef<str>>(self, kind: &str, namespace: &str, names: &[T]) -> Self {
        let kind = kind.to_lowercase();
        let named = names.iter().fold(self, |command, name| {
            command.value(format!("{kind}/{}", name.as_ref()))
        });
        match namespace {
            "" => named,
            namespace => named.flag("-n", namespace),
        }
    }

    pub(super) fn then(self, next: Self) -> Self {
        let mut both = self.literal("&&");
        both.0.extend(next.0);
        both
    }

    /// A name with a control character in it cannot be both shown safely and pasted.
    pub(super) fn is_printable(&self) -> bool {
        self.0.iter().all(|word| match word {
            Word::Literal(_) => true,
            Word::Value(value) => printable(value) == *value,
        })
    }

    /// Each line but the last ends in a backslash.
    pub(super) fn lines(&self, indent: usize, width: usize) -> Vec<String> {
        const CONTINUATION: &str = " \\";
        let room = width.saturating_sub(CONTINUATION.len());
        let deeper = " ".repeat(indent + 2);
        let (mut lines, mut line) = (Vec::new(), " ".repeat(indent));
        for (position, word) in self.0.iter().enumerate() {
            let pieces = word.pieces(room.saturating_sub(deeper.len()));
            let first = pieces.first().map_or(0, |piece| width_of(piece));
            if position > 0 && width_of(&line) + 1 + first > room {
                lines.push(std::mem::replace(&mut line, deeper.clone()) + CONTINUATION);
            } else if position > 0 {
                line.push(' ');
            }
            for (number, piece) in pieces.iter().enumerate() {
                // Within a word, a space or an indent would end it.
                if number > 0 {
                    lines.push(std::mem::take(&mut line) + "\\");
                }
                line += piece;
            }
        }
        lines.push(line);
        lines
    }
}

fn width_of(text: &str) -> usize {
    textwrap::core::display_width(text)
}

impl Word {
    /// Quoted each by itself, and none wider than `room`.
    fn pieces(&self, room: usize) -> Vec<String> {
        let value = match self {
            Self::Literal(word) => return vec![word.to_string()],
            Self::Value(value) => value,
        };
        let (mut pieces, mut piece) = (Vec::new(), String::new());
        for character in value.chars() {
            if !piece.is_empty() && width_of(&quoted(&format!("{piece}{character}"))) > room {
                pieces.push(quoted(&std::mem::take(&mut piece)).into_owned());
            }
            piece.push(character);
        }
        pieces.push(quoted(&piece).into_owned());
        pieces
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = self.0.iter().map(|word| match word {
            Word::Literal(word) => Cow::Borrowed(*word),
            Word::Value(value) => quoted(value),
        });
        f.write_str(&words.collect::<Vec<_>>().join(" "))
    }
}
