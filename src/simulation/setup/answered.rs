//! What the API server's answer to a dry run changes about a kind of pod.

use super::Builder;
use super::classes::Draft;
use crate::kubernetes::{self, Obstacle, Shape};
use crate::model::PodTemplate;
use crate::store::{PodAnswer, PodRecord, Refusal, Reply};

/// The template with the placement of the admitted pod, if the answer shows one.
pub(super) fn as_answered(
    template: &PodTemplate,
    answer: Option<&PodAnswer>,
) -> Option<PodTemplate> {
    let Some(Reply::Admitted(Some(placement))) = answer else {
        return None;
    };
    Some(PodTemplate {
        placement: placement.clone(),
        ..template.clone()
    })
}

impl Draft<'_> {
    fn refusal(&self) -> Option<&Refusal> {
        match self.answer {
            Some(Reply::Refused(refusal)) => Some(refusal),
            _ => None,
        }
    }

    /// The API server's own checks come before Pod Security, and end the request.
    pub(super) fn was_put_to_pod_security(&self) -> bool {
        self.answer.is_some() && !self.refusal().is_some_and(Refusal::is_by_the_server)
    }

    /// The answer's refusal, if it is this certain. `modelled` has the server's own reasons, with better advice.
    pub(super) fn answered_obstacle(
        &self,
        is_certain: bool,
        modelled: &[Obstacle],
    ) -> Option<Obstacle> {
        let refusal = self.refusal().filter(|one| one.is_certain == is_certain)?;
        let is_said = refusal.is_by_the_server() && !modelled.is_empty();
        (!is_said).then(|| Obstacle {
            cause: refusal.cause("its new pod"),
            help: refusal.help.clone(),
        })
    }
}

impl<'a> Builder<'a> {
    /// Makes the replacement of a running pod what the dry run came back as.
    pub(super) fn take_answer(&self, next: &mut Draft<'a>, pod: &'a PodRecord) {
        next.answer = self.cluster.answer_for(pod);
        let running = &pod.spec.template;
        let Some(answered) = as_answered(running, next.answer) else {
            return;
        };
        let template = match answered.placement == running.placement {
            true => running,
            false => pod.spec.answered.get_or_init(|| Box::new(answered)),
        };
        let inventory = &self.cluster.inventory;
        let ranges = inventory.limit_ranges_in(&pod.namespace);
        next.demand = kubernetes::with_defaults(&template.placement.demand, &ranges);
        next.shape = Shape::new(&pod.namespace, template, &next.demand, inventory);
    }
}
