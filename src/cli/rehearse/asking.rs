//! Asks the API server about the pods that would replace the running ones.

use crate::cli::output;
use crate::cluster::{Api, Arrival, Asker};
use crate::kubernetes::dry_run::Maker;
use crate::model::Source;
use crate::store::{Cluster, MakerKey, Reply};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// The controllers that a cluster has, gathered while it is read.
#[derive(Default)]
pub struct Makers(BTreeMap<MakerKey, Maker>);

impl Makers {
    pub fn observe(&mut self, source: Source, arrival: &Arrival) {
        if !Maker::TYPES.contains(&source) {
            return;
        }
        let Arrival::Object(raw) = arrival else {
            return self.0.retain(|key, _| key.kind != source.kind());
        };
        let key = MakerKey {
            namespace: raw.namespace().into(),
            kind: source.kind().into(),
            name: raw.name().into(),
        };
        let maker = Maker::parse(source, raw.json()).filter(|maker| !maker.wants_no_pod());
        self.0.extend(maker.map(|maker| (key, maker)));
    }

    pub async fn ask_into(self, cluster: &mut Cluster, api: &Api, wanted: &BTreeSet<MakerKey>) {
        let take = |key, reply: Reply<Value>| drop(cluster.answers.insert(key, reply.summarize()));
        self.ask(api, wanted, take).await;
    }

    /// Hands over an answer for each of the `wanted`.
    pub async fn ask(
        self,
        api: &Api,
        wanted: &BTreeSet<MakerKey>,
        mut take: impl FnMut(MakerKey, Reply<Value>),
    ) {
        let bar = output::progress_bar(
            wanted.len() as u64,
            "asking  {bar:30} {pos} of {len} dry runs",
        );
        let questions = wanted
            .iter()
            .map(|key| (key.clone(), key.namespace.clone()));
        let build = |key: &MakerKey| self.0.get(key)?.next_pod(None);
        let take = |key, reply| {
            bar.inc(1);
            take(key, reply);
        };
        let asker = Asker::new(api, wanted.len());
        asker.about_pods(questions.collect(), build, take).await;
    }
}
