//! What the API server answered about an apply, and how that goes together with what the model finds.

use super::admission::Refusal;
use super::difference::Rolls;
use crate::kubernetes::Obstacle;
use crate::simulation::cause::Blocker;
use crate::store::{Admitted, Answers, Reply};
use serde_json::Value;

impl Answers {
    fn admitted(&self) -> Option<&Admitted> {
        match &self.object {
            Some(Reply::Admitted(admitted)) => admitted.as_ref(),
            _ => None,
        }
    }

    /// The object that the real apply would store.
    pub fn stored(&self) -> Option<&Value> {
        let admitted = self.admitted().filter(|admitted| admitted.is_whole)?;
        Some(&admitted.object)
    }

    /// The surer of the server's refusal and the model's. The model's comes with better advice.
    pub(super) fn surest(&self, modelled: Option<Refusal>) -> Option<Refusal> {
        let Some(Reply::Refused(refusal)) = &self.object else {
            return modelled;
        };
        let blocker = Blocker::Obstacle(Obstacle {
            cause: refusal.cause("it"),
            help: refusal.help.clone(),
        });
        match modelled {
            Some(Refusal::Certain(_)) => modelled,
            _ if refusal.is_certain => Some(Refusal::Certain(blocker)),
            _ => Some(Refusal::Possible(blocker)),
        }
    }

    /// `template` is the one to be stored, and `modelled` what a comparison of the manifest gives.
    pub(super) fn rolls(&self, template: &Value, live: &Value, modelled: Rolls) -> Rolls {
        let is_new = |template: &Value| *template != live["spec"]["template"];
        match self.admitted() {
            Some(Admitted { is_whole: true, .. }) if is_new(template) => Rolls::Yes,
            Some(Admitted { is_whole: true, .. }) => Rolls::No,
            Some(Admitted { object, .. }) if is_new(&object["spec"]["template"]) => Rolls::Yes,
            _ => modelled,
        }
    }
}
