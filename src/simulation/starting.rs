//! What keeps a pod that has a node from starting, and what else lies on the way of one that is held up.

use super::cause::Blocker;
use super::runs::Choice;
use super::setup::GroupId;
use super::state::{Phase, Pod, PodId, Simulation};
use crate::kubernetes::{Mount, NodeId, Obstacle};

impl Simulation<'_> {
    /// Each reason why the kubelet does not start the pod now.
    pub(super) fn blockers_of_start(&self, id: PodId) -> impl Iterator<Item = Blocker> {
        let lacking = self.class(id).needs.start.iter().cloned();
        let on_node = self.pods[id].node.into_iter().flat_map(move |node| {
            let drivers = self.drivers_of(id);
            let drivers = drivers.filter_map(move |driver| self.without_driver(node, driver));
            drivers.chain(self.without_network(id, node))
        });
        let mounts = self.shape_of(id).mounts.iter();
        let disks = mounts.filter(|mount| mount.is_single_node);
        let attached = disks.filter_map(move |disk| self.attached_elsewhere(id, disk));
        lacking
            .chain(on_node)
            .map(Blocker::Obstacle)
            .chain(attached)
    }

    /// Adds to what holds a pod up now all that would hold it up next, so that one rehearsal shows all there is to mend.
    pub(super) fn with_later_blockers(&self, id: PodId, first: Blocker) -> Blocker {
        let (phase, needs) = (self.pods[id].phase, &self.class(id).needs);
        let mut later = Vec::new();
        if phase == Phase::Wanted {
            later.extend(self.refusals(id));
        }
        if phase <= Phase::Pending {
            let obstacles = needs.scheduling.iter().cloned();
            later.extend(
                obstacles
                    .chain(self.lack_of_room(id))
                    .map(Blocker::Obstacle),
            );
        }
        match phase {
            Phase::Bound => later.extend(self.blockers_of_start(id)),
            Phase::Wanted | Phase::Pending | Phase::Unready => {
                later.extend(needs.start.iter().cloned().map(Blocker::Obstacle));
            }
            _ => {}
        }
        let mut all = first.each().to_vec();
        for blocker in later {
            if !all.contains(&blocker) {
                all.push(blocker);
            }
        }
        match all.len() {
            1 => first,
            _ => Blocker::Several(all),
        }
    }

    /// Whether the pod would start if it had the room and the quota of another.
    pub(super) fn lacks_only_room(&self, id: PodId, blocker: &Blocker) -> bool {
        let mut each = blocker.each().iter();
        self.pods[id].phase <= Phase::Pending
            && self.class(id).needs.are_met()
            && each.all(|blocker| matches!(blocker, Blocker::Obstacle(_)))
    }

    /// `None` also where room is yet to be made: by a pod that it waits for, by preemption or by an uncordon.
    fn lack_of_room(&self, id: PodId) -> Option<Obstacle> {
        let pod = &self.pods[id];
        let is_waiting = pod.phase == Phase::Wanted
            && (self.predecessor(id).is_some() || self.blocker_of_remaking(id).is_some());
        let fits = match pod.only_node {
            Some(node) => self.scheduler.filter(pod.shape).check(node).is_ok(),
            None => self.scheduler.feasible(pod.shape, 0).next().is_some(),
        };
        (!fits && !is_waiting && !self.has_pods_to_preempt(id))
            .then(|| self.scheduler.explain(pod.shape, pod.only_node))
    }

    fn drivers_of(&self, id: PodId) -> impl Iterator<Item = &str> {
        let inline = self.class(id).traits.inline_drivers.iter();
        let mounts = self.shape_of(id).mounts.iter();
        let of_claims = mounts.filter_map(|mount| mount.driver);
        inline.map(|driver| driver.as_str()).chain(of_claims)
    }

    fn without_driver(&self, node: NodeId, driver: &str) -> Option<Obstacle> {
        let name = self.node_name(node);
        let registered = self.scheduler.csi_node(node);
        if registered.is_some_and(|registered| !registered.has_driver(driver)) {
            return Some(Obstacle {
                cause: format!("a new pod lands on {name}, which lacks the CSI driver {driver}"),
                help: format!(
                    "Run the node plugin of {driver} on {name}, or keep the pod off that node"
                ),
            });
        }
        // Nothing says which plugin is the driver's, so one that is Ready is taken to be it.
        let is_plugin =
            |id: PodId| self.shape_of(id).template.registers_csi_driver && self.is_daemon(id);
        let plugins = self.on_node[node].iter().filter(|id| is_plugin(**id));
        let best = plugins.max_by_key(|id| self.pods[**id].phase == Phase::Ready)?;
        let is_out = self.pods[*best].phase != Phase::Ready && self.assumes_the_worst();
        is_out.then(|| self.unready_daemon(node, self.class(*best).group, "CSI node plugin"))
    }

    fn without_network(&self, id: PodId, node: NodeId) -> Option<Obstacle> {
        let supplies = &self.setup.supplies;
        let agents = &supplies.network_agents;
        if self.shape_of(id).template.host_network
            || agents.contains(&self.class(id).group)
            || !self.assumes_the_worst()
        {
            return None;
        }
        let is_out = |agent: &&GroupId| {
            let pods = self.on_node[node].iter();
            let own = pods.filter(|other| self.class(**other).group == **agent);
            let is_ready = own
                .map(|other| self.pods[*other].phase == Phase::Ready)
                .max();
            is_ready.map_or(
                supplies.agent_of_node.get(&node) == Some(agent),
                |is_ready| !is_ready,
            )
        };
        Some(self.unready_daemon(node, *agents.iter().find(is_out)?, "network agent"))
    }

    /// A daemon that is not Ready may do its work all the same, as Calico does when a peer is down. The runs try both.
    fn assumes_the_worst(&self) -> bool {
        self.run.choice != Choice::Likely
    }

    fn unready_daemon(&self, node: NodeId, daemon: GroupId, part: &str) -> Obstacle {
        let (node, daemon) = (self.node_name(node), self.setup.groups[daemon].full_name());
        Obstacle {
            cause: format!(
                "a new pod lands on {node}, where the {part}, {daemon}, has no Ready pod"
            ),
            help: format!("Get a pod of {daemon} Ready on {node} first, or cordon that node"),
        }
    }

    /// The scheduler does not ask where a disk is attached, so a pod that lands elsewhere waits for it.
    fn attached_elsewhere(&self, id: PodId, disk: &Mount) -> Option<Blocker> {
        let (node, own) = (self.pods[id].node, self.class(id).group);
        let holds_it = |other: &Pod| {
            let mut mounts = self.scheduler.shape(other.shape).mounts.iter();
            (Phase::Starting..Phase::Exited).contains(&other.phase)
                && other.node.is_some()
                && other.node != node
                && mounts.any(|theirs| theirs.claim == disk.claim)
        };
        let has_it = |group: GroupId| {
            let mut pods = self.members(group).chain(self.leaving(group));
            pods.any(|other| holds_it(&self.pods[other]))
        };
        let claim = &disk.claim;
        let sharers = &self.setup.supplies.sharers;
        let sharers = sharers.get(&(self.shape_of(id).namespace, claim.clone()));
        let mut others = sharers.into_iter().flatten().filter(|group| **group != own);
        let Some(other) = others.find(|group| has_it(**group)) else {
            return has_it(own).then(|| Blocker::Attached(claim.clone()));
        };
        let other = self.setup.groups[*other].full_name();
        Some(Blocker::Obstacle(Obstacle {
            cause: format!(
                "a new pod cannot attach the ReadWriteOnce claim {claim}, which {other} has on another node"
            ),
            help: format!(
                "Give each a claim of its own, or make {claim} ReadWriteMany; or else keep it beside {other} with a pod affinity, and room for both on another node"
            ),
        }))
    }
}
