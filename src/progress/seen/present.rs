//! Answers a decision's lookups from what the watches have shown.

use super::{Seen, SeenPod};
use crate::model::Selector;
use crate::store::{Answer, Fact, History, Lookup, Present, View};
use jiff::Timestamp;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use typed_arena::Arena;

struct Memory<'a> {
    seen: &'a Seen,
    now: Timestamp,
    answers: &'a Arena<Answer>,
    /// Each pod of a node raises much the same questions.
    given: RefCell<HashMap<Lookup, Fact<&'a Answer>>>,
}

impl Seen {
    pub(in crate::progress) fn with_view<T>(
        &self,
        now: Timestamp,
        decide: impl FnOnce(&View) -> T,
    ) -> T {
        let (history, answers) = (History::loaded(), Arena::new());
        let memory = Memory {
            seen: self,
            now,
            answers: &answers,
            given: RefCell::default(),
        };
        decide(&View::new(&self.cluster.inventory, &history, &memory))
    }

    /// The objects that decisions have asked for since the last call. Only Keelhold itself can read a probe.
    pub fn take_questions(&mut self) -> Vec<Lookup> {
        let questions = self.questions.take().into_iter();
        questions
            .filter(|lookup| matches!(lookup, Lookup::Object(_)))
            .collect()
    }

    pub(in crate::progress) fn lacks_answers(&self) -> bool {
        let is_open =
            |lookup: &Lookup| matches!(self.answers.get(lookup), None | Some(Fact::Unknown));
        self.questions.borrow().iter().any(is_open)
    }

    fn look_up(&self, lookup: &Lookup) -> Fact<Answer> {
        let inventory = &self.cluster.inventory;
        let copy = |seen: &SeenPod| seen.pod.clone();
        let found = match lookup {
            Lookup::Pod { namespace, name } => {
                let pod = self.pods.get(namespace, name);
                pod.map(|seen| Answer::Pod(Arc::new(copy(seen))))
            }
            Lookup::Pods {
                namespace,
                selector,
            } => {
                let Ok(selector) = Selector::from_query(selector) else {
                    return Fact::Unknown;
                };
                let pods = self.pods.selected_by(namespace, &selector);
                Some(Answer::Pods(pods.into_iter().map(copy).collect()))
            }
            Lookup::Node(name) => inventory.node(name).cloned().map(Answer::Node),
            Lookup::Workload(key) => {
                let workload = inventory.workload(key.kind, &key.namespace, &key.name);
                workload.cloned().map(Answer::Workload)
            }
            Lookup::PodsOn { node, only_unready } => {
                let pods = self
                    .pods
                    .on_node(node)
                    .filter(|seen| !(*only_unready && seen.is_serving()));
                Some(Answer::Pods(pods.map(copy).collect()))
            }
            Lookup::Drains => Some(Answer::Drains(self.drains().cloned().collect())),
            Lookup::GateState(name) | Lookup::Turns(name) => {
                self.own_lease(name).cloned().map(Answer::Object)
            }
            Lookup::Object(_) | Lookup::Probe { .. } => {
                self.questions.borrow_mut().insert(lookup.clone());
                return self.answers.get(lookup).cloned().unwrap_or(Fact::Unknown);
            }
            _ => return Fact::Unknown,
        };
        found.map_or(Fact::Absent, Fact::Known)
    }
}

impl Present for Memory<'_> {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn answer(&self, lookup: &Lookup) -> Option<Fact<&Answer>> {
        let mut given = self.given.borrow_mut();
        let answer = given.entry(lookup.clone()).or_insert_with(|| {
            let found = self.seen.look_up(lookup);
            found.map(|answer| &*self.answers.alloc(answer))
        });
        Some(*answer)
    }
}
