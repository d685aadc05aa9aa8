//! What rules about a budget are given: whose pods it covers, and whose it is to edit.

use super::Subject;
use crate::model::Budget;
use crate::store::View;

pub struct Coverage<'a> {
    pub budget: &'a Budget,
    /// Those whose templates it selects.
    pub workloads: Vec<Subject<'a>>,
    pub upkeep: Option<Upkeep>,
    pub view: &'a View<'a>,
}

/// An owner or an operator writes the budget, and would undo an edit.
#[derive(Clone, Debug, PartialEq)]
pub struct Upkeep {
    /// Such as "Database orders" or "the Zalando operator".
    pub by: String,
    /// What to change instead, if that is known.
    pub help: Option<String>,
}

/// What the policies know of budgets' owners.
pub trait Keepers {
    /// `None` for a budget that is the user's to edit.
    fn upkeep_of(&self, budget: &Budget, view: &View) -> Option<Upkeep>;
}

impl Upkeep {
    /// In place of advice to edit the budget.
    pub fn advice(&self) -> String {
        let help = self.help.as_deref();
        let help = help.unwrap_or("Look there for the setting that it is made from");
        format!(
            "The budget is kept by {}, which would undo an edit. {help}",
            self.by
        )
    }
}
