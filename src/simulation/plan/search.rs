//! Tries one kind of change after another, and keeps those that help.
//!
//! All the proposals of a kind are tried at once, since each trial is a whole rehearsal. They are kept if they break no
//! rule, and beside the changes so far mend what they are meant to and harm nothing. Each kind is then tried alone.

use super::change::{Change, Proposal, Remedy};
use super::proposals::Case;
use super::switches::{self, Switch};
use super::trial::Trial;
use super::variant::Variant;
use super::{Advice, Entry, Installation, Planner, Replay, Tried};
use crate::model::Budget;
use crate::policy::PolicySet;
use crate::simulation::cause::Blocker;
use crate::simulation::{Action, Outcome, Rehearsal, WorkloadName, WorkloadOutcome};
use itertools::Itertools;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

/// The search ends here. Each entry of the plan then takes one more.
const MOST_TRIALS: usize = 24;
/// A change can uncover what another has to mend.
const MOST_ROUNDS: usize = 3;
/// From the surest to the one that gives most away.
const ORDER: [Remedy; 11] = [
    Remedy::WebhookExclusion,
    Remedy::SecondInstance,
    Remedy::SingleBudget,
    Remedy::SecondReplica,
    Remedy::NewBudget,
    Remedy::LooserBudget,
    Remedy::SurgeFirst,
    Remedy::OldPodFirst,
    Remedy::Keelhold,
    Remedy::SpareNodes,
    Remedy::YieldingBudget,
];

pub(super) struct Found {
    pub entries: Vec<Entry>,
    pub after: Option<Rehearsal>,
    /// Keelhold's switches, tried alone, and the workloads that they make safe.
    pub switches: Vec<Switch>,
    pub safe_by_switches: BTreeSet<WorkloadName>,
}

/// The proposals that have been kept, and what comes of them.
#[derive(Clone)]
struct State<'a> {
    kept: Vec<Proposal>,
    variant: Rc<Variant<'a>>,
    trial: Rc<Trial>,
}

pub(super) struct Search<'a> {
    planner: &'a Planner<'a>,
    replay: &'a Replay<'a>,
    before: Rc<Trial>,
    /// No switch adds more than the one pack.
    policies_with_pack: OnceCell<Option<PolicySet>>,
    trials: RefCell<Vec<(Vec<Change>, Rc<Trial>)>>,
}

fn changes_of<'p>(proposals: impl IntoIterator<Item = &'p Proposal>) -> Vec<Change> {
    let by_remedy = proposals.into_iter().sorted_by_key(|one| one.remedy);
    let mut changes: Vec<Change> = by_remedy.flat_map(|one| one.changes.clone()).collect();
    // Several workloads can share a budget.
    let mut edited = BTreeSet::new();
    changes.retain(|change| match change {
        Change::Edit(edit) if edit.object.kind == Budget::KIND => {
            edited.insert(edit.object.clone())
        }
        _ => true,
    });
    changes
}

impl<'a> Search<'a> {
    pub fn new(planner: &'a Planner<'a>, replay: &'a Replay<'a>, before: &Rehearsal) -> Self {
        Self {
            planner,
            replay,
            before: Trial::new(before.clone()),
            policies_with_pack: OnceCell::new(),
            trials: RefCell::default(),
        }
    }

    pub fn run(&self) -> Found {
        let start = State {
            kept: Vec::new(),
            variant: self.planner.unchanged().into(),
            trial: self.before.clone(),
        };
        let switches = self.propose(Remedy::Keelhold, &start);
        let by_switches = self.extend(&start, switches).unwrap_or(start.clone());
        let is_worth_first_place = self.is_installed()
            || by_switches.trial.mended_since(&self.before).count() >= switches::MANY;
        let mut order = ORDER.to_vec();
        if is_worth_first_place {
            // Keelhold fails open, so a webhook that can lock the cluster is mended all the same.
            order.retain(|remedy| *remedy != Remedy::Keelhold);
            order.insert(1, Remedy::Keelhold);
        }
        let (end, mended) = self.take_in_order(&order, start);
        let safe = by_switches.trial.mended_since(&self.before);
        let safe = safe.filter(|one| by_switches.trial.outcome(&one.object) == Outcome::Safe);
        let remedies = end.kept.iter().map(|one| one.remedy).unique();
        Found {
            entries: remedies
                .filter_map(|remedy| self.entry(remedy, &end, &mended))
                .collect(),
            after: (!end.kept.is_empty()).then(|| end.trial.rehearsal.clone()),
            switches: self.values_of(&changes_of(&by_switches.kept)),
            safe_by_switches: safe.map(|one| one.object.clone()).collect(),
        }
    }

    /// Also gives the findings that each remedy has mended on the way.
    fn take_in_order<'s>(
        &'s self,
        order: &[Remedy],
        mut state: State<'s>,
    ) -> (State<'s>, Vec<(Remedy, WorkloadOutcome)>) {
        let (mut mended, mut asked) = (Vec::new(), BTreeSet::new());
        for _ in 0..MOST_ROUNDS {
            for remedy in order.iter().copied() {
                let mut proposals = self.propose(remedy, &state);
                let is_new = |one: &WorkloadName| !asked.contains(&(remedy, one.clone()));
                proposals.retain(|proposal| proposal.subjects.iter().any(is_new));
                let subjects = proposals.iter().flat_map(|proposal| &proposal.subjects);
                asked.extend(subjects.map(|one| (remedy, one.clone())));
                let Some(next) = self.extend(&state, proposals) else {
                    continue;
                };
                let better = next.trial.mended_since(&state.trial);
                mended.extend(better.map(|one| (remedy, one.clone())));
                state = next;
            }
        }
        (state, mended)
    }

    fn is_installed(&self) -> bool {
        self.planner.installation() != Installation::Absent
    }

    fn variant_with(&self, changes: &[Change]) -> Option<Variant<'_>> {
        let load = |packs: &[String]| {
            let load = || PolicySet::load(self.planner.files, packs).ok();
            self.policies_with_pack.get_or_init(load).as_ref()
        };
        self.planner.unchanged().with(changes, load)
    }

    /// No changes are played twice.
    fn trial(
        &self,
        changes: &[Change],
        play: impl FnOnce() -> Option<Rehearsal>,
    ) -> Option<Rc<Trial>> {
        let mut trials = self.trials.borrow_mut();
        if let Some((_, known)) = trials.iter().find(|(tried, _)| tried == changes) {
            return Some(known.clone());
        }
        let trial = Trial::new(play()?);
        trials.push((changes.to_vec(), trial.clone()));
        Some(trial)
    }

    fn play(&self, variant: &Variant) -> Option<Rehearsal> {
        variant.decide(|context| {
            let mut rehearsal = (self.replay)(&variant.cluster, context, variant.spare)?;
            rehearsal.mark_accepted(context);
            Some(rehearsal)
        })
    }

    fn trial_of(&self, changes: &[Change]) -> Option<Rc<Trial>> {
        self.trial(changes, || self.play(&self.variant_with(changes)?))
    }

    fn may_advise(&self, remedy: Remedy) -> bool {
        let Rehearsal {
            action, unknown, ..
        } = &self.before.rehearsal;
        let is_apply = matches!(action, Action::Apply { .. });
        match remedy {
            Remedy::SurgeFirst | Remedy::OldPodFirst => is_apply,
            _ if is_apply => false,
            // What was not read may be a budget over the same pods, or a Keelhold.
            Remedy::SecondReplica | Remedy::NewBudget => unknown.is_empty(),
            Remedy::Keelhold => {
                let has_none =
                    unknown.is_empty() && self.planner.cluster.installations().is_empty();
                self.is_installed() || has_none
            }
            _ => true,
        }
    }

    fn propose(&self, remedy: Remedy, state: &State) -> Vec<Proposal> {
        let findings = state.trial.rehearsal.findings();
        let findings: Vec<_> = findings
            .filter(|one| one.is_listed_despite(self.planner.is_wanted))
            .collect();
        let variant = &state.variant;
        match remedy {
            _ if !self.may_advise(remedy) => Vec::new(),
            Remedy::Keelhold => switches::propose(&findings, &variant.options, self.is_installed()),
            Remedy::SpareNodes => Vec::from_iter(self.spare_nodes(&findings)),
            _ => variant.decide(|context| {
                let cluster = &variant.cluster;
                let propose = |finding| {
                    Case {
                        cluster,
                        context,
                        finding,
                    }
                    .propose(remedy)
                };
                findings.into_iter().filter_map(propose).collect()
            }),
        }
    }

    /// As many as let the upgrade finish, if that is known, and otherwise one more.
    fn spare_nodes(&self, findings: &[&WorkloadOutcome]) -> Option<Proposal> {
        let upgrade = self.before.rehearsal.upgrade.as_ref()?;
        let count = upgrade.fewest_spare.unwrap_or(0).max(upgrade.spare + 1);
        let may_lack_room = |one: &&&WorkloadOutcome| {
            let mut blockers = one.cause.blockers().iter();
            blockers.any(|blocker| matches!(blocker, Blocker::Obstacle(_)))
        };
        let subjects: Vec<_> = findings
            .iter()
            .filter(may_lack_room)
            .map(|one| one.object.clone())
            .collect();
        (!subjects.is_empty()).then(|| Proposal {
            remedy: Remedy::SpareNodes,
            changes: vec![Change::SpareNodes(count)],
            subjects,
        })
    }

    /// Adds as many of the proposals, which are of one remedy, as stand up to their trials.
    fn extend(&self, state: &State, mut proposals: Vec<Proposal>) -> Option<State<'_>> {
        loop {
            let (remedy, count) = (proposals.first()?.remedy, proposals.len());
            if self.trials.borrow().len() >= MOST_TRIALS {
                return None;
            }
            let kept = [&state.kept[..], &proposals].concat();
            let changes = changes_of(&kept);
            let variant = self.variant_with(&changes)?;
            if !matches!(remedy, Remedy::Keelhold | Remedy::SpareNodes) {
                proposals.retain(|proposal| is_sound(proposal, &state.variant, &variant));
            }
            if proposals.len() < count {
                continue;
            }
            let trial = self.trial(&changes, || self.play(&variant))?;
            let is_mended = |one: &WorkloadName| trial.severity(one) < state.trial.severity(one);
            proposals.retain(|proposal| proposal.subjects.iter().any(is_mended));
            if proposals.len() < count {
                continue;
            }
            if trial.harmed_since(&state.trial).is_empty() {
                let variant = variant.into();
                return Some(State {
                    kept,
                    variant,
                    trial,
                });
            }
            // Which of them does the harm is not known, and the most urgent come first.
            proposals.truncate(count / 2);
        }
    }

    /// The chart's values that make these changes.
    fn values_of(&self, changes: &[Change]) -> Vec<Switch> {
        let switches = changes.iter().filter_map(|change| match change {
            Change::TurnOn(switch) => Some(*switch),
            _ => None,
        });
        if self.is_installed() {
            return switches.sorted().collect();
        }
        let mut options = self.planner.options.clone();
        switches.for_each(|switch| switch.turn_on(&mut options));
        Switch::to_install(&options)
    }

    fn entry<'s>(
        &'s self,
        remedy: Remedy,
        end: &State,
        mended: &'s [(Remedy, WorkloadOutcome)],
    ) -> Option<Entry> {
        let mut changes = changes_of(end.kept.iter().filter(|one| one.remedy == remedy));
        let alone = self.trial_of(&changes)?;
        if remedy == Remedy::Keelhold {
            changes = self
                .values_of(&changes)
                .into_iter()
                .map(Change::TurnOn)
                .collect();
        }
        let on_the_way = mended
            .iter()
            .filter(|(by, _)| *by == remedy)
            .map(|(_, one)| one);
        // The report is of the cluster as it is, so that is how a workload is shown unless only a change troubles it.
        let as_it_is = |one: &'s WorkloadOutcome| {
            self.before
                .of(&one.object)
                .filter(|own| own.is_finding())
                .unwrap_or(one)
        };
        let mut workloads: Vec<&WorkloadOutcome> = (alone.mended_since(&self.before))
            .chain(on_the_way.map(as_it_is))
            .filter(|one| one.is_listed_despite(self.planner.is_wanted))
            .unique_by(|one| &one.object)
            .collect();
        workloads.sort_by_key(|one| super::urgency(one));
        let outcomes_in = |trial: &Trial| {
            workloads
                .iter()
                .map(|one| trial.outcome(&one.object))
                .collect()
        };
        let tried = Tried {
            remedy,
            changes,
            alone: outcomes_in(&alone),
            together: outcomes_in(&end.trial),
            harmed_alone: alone
                .harmed_since(&self.before)
                .into_iter()
                .cloned()
                .collect(),
        };
        Some(Entry::new(Advice::Tried(tried), workloads))
    }
}

/// Its new pod has a node, and no rule reports its workload that did not before.
fn is_sound(proposal: &Proposal, before: &Variant, after: &Variant) -> bool {
    proposal.subjects.iter().all(|workload| {
        !after.without_room.contains(workload)
            && after
                .broken_rules(workload)
                .is_subset(&before.broken_rules(workload))
    })
}
