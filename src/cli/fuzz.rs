//! The fuzz targets: each takes any bytes down the path that such input takes in the product, and must not panic.

use super::rehearse::play_on;
use crate::engine::{self, Context, Options, Request};
use crate::expr::Expression;
use crate::manifests::files::Input;
use crate::manifests::{Manifests, ReadOptions, saved};
use crate::model::{Image, PodTemplate, Selector};
use crate::policy::{PolicyFile, PolicySet};
use crate::report;
use crate::simulation::{self, UpgradeOptions};
use crate::store::Cluster;
use crate::store::{Fetched, History, Inventory, View};
use crate::webhook::{Review, encode};
use serde_json::json;
use std::sync::{Arc, LazyLock};

static BUILT_IN: LazyLock<Arc<PolicySet>> =
    LazyLock::new(|| Arc::new(PolicySet::load(&[], &[]).unwrap_or_default()));

/// Runs one fuzz target. It is not part of the product's interface.
pub fn fuzz(target: &str, input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    match target {
        "review" => review(input),
        "policy" => drop(PolicyFile::decode("fuzz".into(), input).map(crate::policy::load_alone)),
        "manifest" => manifest(input),
        "snapshot" => snapshot(input),
        "selector" => drop(Selector::from_query(&text)),
        "image" => {
            Image::parse(text.trim_end()).version();
            let template =
                json!({"spec": {"containers": [{"image": text.trim_end()}]}}).to_string();
            for container in crate::model::parse::<PodTemplate>(&template)
                .unwrap_or_default()
                .containers
                .iter()
            {
                BUILT_IN.profiles.recognize(container);
            }
        }
        "expression" => {
            let object = json!({"metadata": {"name": "é"}, "spec": {"replicas": 2}, "items": [{"name": "A", "size": -4}, {"name": "b"}]});
            if let Ok(expression) = Expression::try_from(text.into_owned()) {
                expression.evaluate(&[("object", &object)]).ok();
                expression.saw(&[("object", &object)]);
            }
        }
        _ => panic!("there is no fuzz target named `{target}`"),
    }
}

fn review(body: &[u8]) {
    let Ok(review) = Review::parse(body) else {
        return;
    };
    let request = Request::parse(review.envelope());
    let (inventory, history, present) = (
        Inventory::new(Default::default()),
        History::loaded(),
        Fetched::nothing(jiff::Timestamp::UNIX_EPOCH),
    );
    let view = View::new(&inventory, &history, &present);
    for decide in [engine::mutate, engine::validate] {
        encode(
            &review.uid,
            &decide(
                Context {
                    policies: &BUILT_IN,
                    options: &Options::default(),
                    view: &view,
                },
                &request,
            ),
        );
    }
}

fn manifest(bytes: &[u8]) {
    let input = Input {
        name: "fuzz".into(),
        path: None,
        bytes: Ok(bytes.into()),
    };
    let mut manifests = Manifests::of_input(input, &ReadOptions::default(), BUILT_IN.clone());
    let results = manifests.check();
    for row in &results.rows {
        report::diagnostic(row);
    }
    for problem in &results.problems {
        report::problem_text(problem);
    }
    manifests.fix(false);
}

fn snapshot(bytes: &[u8]) {
    let mut cluster = Cluster::default();
    if saved::read_into(&mut cluster, bytes).is_err() || cluster.defect().is_some() {
        return;
    }
    let upgrade = UpgradeOptions {
        pool: Selector::default(),
        spare: 0,
        at_once: 1,
    };
    let rehearsal = play_on(&cluster, &BUILT_IN, &Options::default(), |context| {
        simulation::upgrade(&cluster, context, &upgrade)
    });
    if let Ok(rehearsal) = rehearsal {
        report::rehearsal::html(&rehearsal);
    }
}

#[cfg(test)]
mod tests {
    /// A file in `fuzz/seeds/` is for the target that starts its name. Inputs that once crashed are kept there too.
    #[test]
    fn no_seed_crashes_its_target() {
        let paths: Vec<_> = std::fs::read_dir("fuzz/seeds")
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        assert!(!paths.is_empty());
        for path in paths {
            let target = path
                .file_name()
                .unwrap()
                .to_str()
                .unwrap()
                .split('-')
                .next()
                .unwrap();
            super::fuzz(target, &std::fs::read(&path).unwrap());
        }
    }
}
