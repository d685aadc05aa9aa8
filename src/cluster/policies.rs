//! Loads the policy ConfigMap whenever it changes, and keeps a copy of the last one that loaded.

use super::api::{CONFIG_MAPS, Scope};
use super::{Change, Cluster, message_of, records, watch};
use crate::policy::{PolicyFile, PolicySet};
use serde_json::{Value, json};
use std::sync::atomic::Ordering;
use std::time::Duration;

pub(super) const PENDING: &str = "policies";

#[derive(Clone, PartialEq)]
enum Seen {
    Files(Vec<PolicyFile>),
    /// Why there are none.
    Missing(String),
    Unreadable(String),
}

pub(super) async fn run(cluster: &Cluster) {
    let Some(name) = &cluster.installation.policy_config_map else { return };
    let config_maps = cluster.api().scope(CONFIG_MAPS, &cluster.installation.namespace);
    let (sender, mut seen) = tokio::sync::watch::channel(None);
    let follow = watch(config_maps.clone().named(name), |change| {
        let now = match change {
            Change::Applied(raw) => {
                let config_map = raw.value();
                cluster.problems.show_on(cluster.own_object(
                    "v1",
                    "ConfigMap",
                    name,
                    config_map["metadata"]["uid"].as_str().unwrap_or_default(),
                ));
                Seen::Files(PolicyFile::of_config_map(&config_map))
            }
            Change::Listed(listed) if listed.holds(&cluster.installation.namespace, name) => return,
            Change::Listed(_) | Change::Deleted(_) => Seen::Missing(format!("the ConfigMap {name} does not exist")),
            Change::Unavailable(why) => Seen::Unreadable(why),
        };
        sender.send_if_modified(|before| before.replace(now.clone()) != Some(now));
    });
    let apply = async {
        let mut keeper = Keeper {
            cluster,
            config_maps,
            copy_name: format!("{}-last-good-policies", cluster.installation.name),
            good: None,
            is_copied: false,
        };
        loop {
            let has_changed = tokio::time::timeout(Duration::from_secs(1), seen.changed()).await.is_ok();
            let latest = seen.borrow_and_update().clone();
            if let Some(latest) = latest.filter(|_| has_changed || !cluster.state.knows_policies.load(Ordering::Relaxed)) {
                keeper.load(latest).await;
            }
            keeper.copy().await;
        }
    };
    tokio::join!(follow, apply);
}

struct Keeper<'a> {
    cluster: &'a Cluster,
    config_maps: Scope,
    copy_name: String,
    good: Option<Vec<PolicyFile>>,
    is_copied: bool,
}

impl Keeper<'_> {
    async fn load(&mut self, seen: Seen) {
        let state = &self.cluster.state;
        let is_unreadable = matches!(seen, Seen::Unreadable(_));
        let fault = match seen {
            Seen::Files(files) => state
                .reload(PolicySet::load(&files, &state.options.packs))
                .map(|()| (self.good, self.is_copied) = (Some(files), false))
                .err(),
            Seen::Missing(why) | Seen::Unreadable(why) => Some(why),
        };
        let mut is_known = true;
        if fault.is_some() {
            if self.good.is_none() {
                is_known = self.restore().await.is_ok() && (self.good.is_some() || !is_unreadable);
            }
            state.metrics.policy_valid.set(0);
        }
        state.knows_policies.store(is_known, Ordering::Relaxed);
        self.cluster
            .problems
            .set(PENDING, fault.map(|why| format!("The policies cannot be loaded, so the last good ones stay in force: {why}")));
        self.cluster.mark_dirty("");
        state.set_pending(PENDING, false);
    }

    async fn restore(&mut self) -> kube::Result<()> {
        let Some(copy) = self.config_maps.get(&self.copy_name).await? else { return Ok(()) };
        let (files, state) = (PolicyFile::of_config_map(&copy.value()), &self.cluster.state);
        if state.reload(PolicySet::load(&files, &state.options.packs)).is_ok() {
            (self.good, self.is_copied) = (Some(files), true);
        }
        Ok(())
    }

    /// Any replica may write the copy, since one that waited to be leader could restart before it was made.
    async fn copy(&mut self) {
        let Some(files) = self.good.as_ref().filter(|_| !self.is_copied) else { return };
        let write = async {
            let stored = self.config_maps.get(&self.copy_name).await?.map(|raw| raw.value()).unwrap_or_default();
            if PolicyFile::of_config_map(&stored) == *files {
                return Ok(());
            }
            let mut copy = records::own_object(CONFIG_MAPS, &self.copy_name, "policies");
            copy["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
            copy["data"] = files.iter().map(|file| (file.name.as_str(), json!(file.text))).collect::<Value>();
            self.config_maps.swap(&copy).await.map(drop)
        };
        let failure = write.await.err();
        self.is_copied = failure.is_none();
        let failure = failure.filter(|error| super::status_of(error) != Some(409));
        self.cluster.problems.set(
            "policies-copy",
            failure.map(|error| format!("Keelhold cannot keep a copy of its policies: {}", message_of(&error))),
        );
    }
}
