//! `keelhold snapshot`

use super::connection::ConnectionOptions;
use super::options::PolicyOptions;
use super::rehearse::asking::Makers;
use super::rehearse::reading;
use super::{Status, output};
use crate::cluster::{Arrival, Reading, list_configs, list_described};
use crate::model::{Meta, Source};
use crate::policy::PolicySet;
use crate::scrub::Scrubber;
use crate::store::{Contents, MakerKey, Reply, SavedAnswer, configs_referred_by_key_in};
use anyhow::anyhow;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    cluster: ConnectionOptions,
    /// Also keep what the profiles and the descriptions of operators in this policy file or folder read. May be repeated.
    #[arg(long = "policy", value_name = "PATH")]
    policies: Vec<PathBuf>,
    /// Send no dry runs to the API server.
    #[arg(long)]
    read_only: bool,
}

/// Prints a `List` in JSON, which is YAML too, with one object to a line.
pub async fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let Arguments {
        cluster,
        policies,
        read_only,
    } = arguments;
    let policy = PolicyOptions {
        paths: policies,
        packs: PolicySet::all_packs(),
        drains: false,
    };
    let mut scrubber = Scrubber::new(policy.load()?);
    let api = cluster.connect()?;
    let mut lines: BTreeMap<Source, String> = BTreeMap::new();
    let mut unreadable = BTreeMap::new();
    let mut referred_by_key = BTreeSet::new();
    let (mut makers, mut running) = (Makers::default(), BTreeSet::new());
    let add = |source, arrival: &Arrival| {
        makers.observe(source, arrival);
        match arrival {
            Arrival::Object(raw) => match scrubber.scrub(raw.json(), source) {
                Ok(object) => {
                    running.extend(maker_of_running_pod(&object));
                    referred_by_key.extend(configs_referred_by_key_in(&object));
                    *lines.entry(source).or_default() += &format!("{object},\n");
                }
                Err(error) => {
                    unreadable.insert(source, error);
                }
            },
            Arrival::StartOver => {
                lines.remove(&source);
                unreadable.remove(&source);
            }
        }
    };
    let mut contents = reading::list(&api, &Reading::for_rehearsal(Scrubber::types()), add).await?;
    if let Some((source, error)) = unreadable.pop_first() {
        let plural = source.plural();
        return Err(anyhow!("the API server's {plural} cannot be read: {error}"));
    }
    let configs = list_configs(&api, &referred_by_key, &mut contents).await;
    let described = list_described(&api, &scrubber.policies, &mut contents).await;
    let mut answers = BTreeMap::new();
    if !read_only {
        let take = |key: MakerKey, reply| {
            let saved = saved_answer(&key, reply, &mut scrubber);
            answers.insert(key, saved);
        };
        makers.ask(&api, &running, take).await;
    }
    for (plural, why) in &contents.unread {
        output::note(&format!("warning: the snapshot lacks {plural}: {why}"));
    }
    contents.kept_words = Some(scrubber.kept_words);
    let mut last = json!(contents);
    last["apiVersion"] = "keelhold.dev/v1".into();
    last["kind"] = Contents::KIND.into();
    last["metadata"] = json!({"name": "contents"});
    output::print_plain("{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n")?;
    for text in lines.values() {
        output::print_plain(text)?;
    }
    let configs = configs.iter().map(|(id, keys)| keys.saved(id));
    for object in configs.chain(described) {
        output::print_plain(&format!("{object},\n"))?;
    }
    for answer in answers.values() {
        output::print_plain(answer)?;
    }
    output::print_plain(&format!("{last}\n]}}\n"))?;
    Ok(Status::Fine)
}

fn maker_of_running_pod(object: &Value) -> Option<MakerKey> {
    let has_ended = matches!(
        object["status"]["phase"].as_str(),
        Some("Succeeded" | "Failed")
    );
    if object["kind"] != "Pod" || has_ended {
        return None;
    }
    let meta = Meta::deserialize(&object["metadata"]).ok()?;
    MakerKey::of(&meta.namespace, meta.controller())
}

/// One line of the snapshot. An admitted pod keeps what any pod does of its spec, but for its volumes.
fn saved_answer(maker: &MakerKey, reply: Reply<Value>, scrubber: &mut Scrubber) -> String {
    let answer = reply.convert(|pod| {
        let mut saved = scrubber.scrub(&pod.to_string(), Source::Pods).ok()?;
        saved["spec"].as_object_mut()?.remove("volumes");
        Some(json!({"spec": saved["spec"]}))
    });
    let mut saved = json!(SavedAnswer { answer });
    saved["apiVersion"] = "keelhold.dev/v1".into();
    saved["kind"] = MakerKey::SAVED_KIND.into();
    saved["metadata"] = json!({"namespace": maker.namespace, "name": maker.saved_name()});
    format!("{saved},\n")
}
