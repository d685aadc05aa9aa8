//! Loads the policy ConfigMap whenever it changes, and keeps a copy of the last one that loaded.

use super::POLICIES;
use super::watched::{Seen, Watched};
use crate::cluster::client::ApiResult;
use crate::cluster::{ApiError, Cluster, record_metadata};
use crate::engine::Identity;
use crate::policy::{PolicyFile, PolicySet};
use crate::runtime::{Next, Queue, Reconciler, run_reconciler};
use k8s_openapi::api::core::v1::ConfigMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;

pub async fn run(cluster: Arc<Cluster>) {
    let Some(name) = &cluster.installation.policy_config_map else {
        return;
    };
    let policies = Policies {
        cluster: &cluster,
        copy_name: format!("{}-last-good-policies", cluster.installation.name),
        config_map: Watched::new(cluster.own::<ConfigMap>(), name),
        loaded: Mutex::default(),
    };
    run_reconciler(policies, &cluster.state).await;
}

struct Policies<'a> {
    cluster: &'a Cluster,
    copy_name: String,
    config_map: Watched<ConfigMap>,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    /// The files that are in force.
    good: Option<Vec<PolicyFile>>,
    /// The last files that did not load, and why.
    broken: Option<(Vec<PolicyFile>, String)>,
}

/// Each step backs off by itself, so a copy that cannot be written delays no edit.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Load,
    Copy,
}

impl Reconciler for Policies<'_> {
    type Key = Step;
    type Error = ApiError;
    const NAME: &'static str = "policies";
    const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

    async fn watch(&self, queue: &Queue<Step>) {
        let changes = self.cluster.state.writer.subscribe();
        let copy_each_new_set = async {
            loop {
                changes.wait_for(|changes| changes.policies).await;
                queue.add(Step::Copy);
            }
        };
        tokio::join!(
            self.config_map.follow(),
            self.config_map.on_change(|| queue.add(Step::Load)),
            copy_each_new_set,
        );
    }

    async fn reconcile(&self, step: &Step) -> ApiResult<Next> {
        let loaded = &mut *self.loaded.lock().await;
        match step {
            Step::Load => self.load(loaded).await?,
            Step::Copy => {
                let copied = self.copy(loaded).await;
                let failure = copied.as_ref().err().filter(|error| !error.is_conflict());
                let problem = failure
                    .map(|error| format!("Keelhold cannot keep a copy of its policies: {error}"));
                self.cluster.state.problems.set("policies copy", problem);
                copied?;
            }
        }
        Ok(Next::on_change())
    }
}

impl Policies<'_> {
    async fn load(&self, loaded: &mut Loaded) -> ApiResult<()> {
        let state = &self.cluster.state;
        let (name, seen) = (&self.config_map.name, self.config_map.get());
        let fault = match &seen {
            Seen::NotYet => return Ok(()),
            Seen::Present(config_map) => {
                self.show_problems_on(config_map);
                self.put_in_force(files_of(config_map), loaded).await
            }
            Seen::Missing => Some(format!("the ConfigMap {name} does not exist")),
            Seen::Unreadable(error) => Some(error.to_string()),
        };
        let restored = if fault.is_some() && loaded.good.is_none() {
            self.restore(loaded).await
        } else {
            Ok(())
        };
        // Without a ConfigMap or a copy of one, there are no exemptions to miss.
        let has_none = matches!(seen, Seen::Missing) && restored.is_ok();
        let is_known = loaded.good.is_some() || has_none;
        state
            .writer
            .publish(move |batch| batch.set_knows_policies(is_known))
            .await;
        state.metrics.policy_valid.set(fault.is_none().into());

        let consequence = if is_known {
            "the last good ones stay in force"
        } else {
            "nothing is enforced"
        };
        let problem =
            fault.map(|why| format!("The policies cannot be loaded, so {consequence}: {why}"));
        state.problems.set(POLICIES, problem);
        state.health.has_loaded(POLICIES);
        restored
    }

    /// Returns why the files do not load, if they do not.
    async fn put_in_force(&self, files: Vec<PolicyFile>, loaded: &mut Loaded) -> Option<String> {
        let state = &self.cluster.state;
        if loaded.good.as_ref() == Some(&files) {
            return None;
        }
        if let Some((broken, why)) = &loaded.broken
            && *broken == files
        {
            return Some(why.clone());
        }
        match tokio::task::block_in_place(|| PolicySet::load(&files, &state.options.packs)) {
            Ok(policies) => {
                state.put_policies_in_force(policies).await;
                loaded.good = Some(files);
                None
            }
            Err(errors) => {
                state.report_broken_policies(&errors);
                let why = errors.to_string();
                loaded.broken = Some((files, why.clone()));
                Some(why)
            }
        }
    }

    async fn restore(&self, loaded: &mut Loaded) -> ApiResult<()> {
        if let Some(copy) = self.config_map.collection.get(&self.copy_name).await? {
            self.put_in_force(files_of(&copy), loaded).await;
        }
        Ok(())
    }

    /// Any replica may write the copy, since one that waited to be leader could restart first.
    async fn copy(&self, loaded: &Loaded) -> ApiResult<()> {
        let Some(files) = &loaded.good else {
            return Ok(());
        };
        let config_maps = &self.config_map.collection;
        let stored: ConfigMap = config_maps.get(&self.copy_name).await?.unwrap_or_default();
        // The copy is written even when it is empty: it shows that there were no exemptions.
        if stored.metadata.name.is_some() && files_of(&stored) == *files {
            return Ok(());
        }
        let data = files
            .iter()
            .map(|file| (file.name.clone(), file.text.clone()));
        let copy = ConfigMap {
            metadata: record_metadata(
                &self.copy_name,
                "policies",
                stored.metadata.resource_version,
            ),
            data: Some(data.collect()),
            ..ConfigMap::default()
        };
        config_maps.swap(&copy).await?;
        Ok(())
    }

    fn show_problems_on(&self, config_map: &ConfigMap) {
        let namespace = &self.cluster.installation.namespace;
        let uid = config_map.metadata.uid.as_deref().unwrap_or_default();
        *self.cluster.problems_shown_on.lock() =
            Identity::new("v1", "ConfigMap", namespace, &self.config_map.name, uid);
    }
}

fn files_of(config_map: &ConfigMap) -> Vec<PolicyFile> {
    PolicyFile::of_config_map(&serde_json::json!(config_map))
}
