//! What can be wrong inside one policy document, and the words for it.

use crate::expr::Expression;

#[derive(Debug)]
pub(super) struct Fault {
    /// Where in the document, such as `rules.slow-rollout.budget`.
    pub path: String,
    pub message: String,
}

impl Fault {
    pub fn new(path: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            message: message.into(),
        }
    }
}

/// "; did you mean `x`?", for a valid word that is a slip of the hand away from `word`, or that holds it.
pub fn nearest<'a>(word: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    const SHORTEST_PART: usize = 4;
    let word = word.chars().take(100).collect::<String>().to_lowercase();
    let most_slips = (word.chars().count() / 3).clamp(1, 4);
    let slips_if_near = |candidate: &'a str| {
        let lower = candidate.to_lowercase();
        let slips = strsim::damerau_levenshtein(&word, &lower);
        let is_part = word.len() >= SHORTEST_PART && lower.contains(&word);
        (slips <= most_slips || is_part).then_some((slips, candidate))
    };
    match valid.into_iter().filter_map(slips_if_near).min() {
        Some((_, best)) => format!("; did you mean `{best}`?"),
        None => String::new(),
    }
}

/// The faults of one document's spec.
#[derive(Default)]
pub(super) struct Faults(pub Vec<Fault>);

impl Faults {
    pub fn add(&mut self, path: impl Into<String>, message: impl Into<String>) {
        self.0.push(Fault::new(path, message));
    }

    /// Adds one for each variable that an expression reads and that is not `known`.
    pub fn check_variables(&mut self, path: &str, expression: Option<&Expression>, known: &[&str]) {
        for name in expression.into_iter().flat_map(Expression::variables) {
            if !known.contains(&name) {
                let hint = nearest(name, known.iter().copied());
                self.add(path, format!("unknown variable `{name}`{hint}"));
            }
        }
    }
}
