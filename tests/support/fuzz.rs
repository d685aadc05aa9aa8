//! The fuzz targets: each takes any bytes down the path that such input takes in the product, and must not panic.

use keelhold::internals::engine::{self, Context, Options, Request};
use keelhold::internals::expr::Expression;
use keelhold::internals::manifests::{Input, Manifests, ReadOptions, read_into};
use keelhold::internals::model::{self, Image, PodTemplate, Selector};
use keelhold::internals::policy::{PolicyFile, PolicySet, load_alone};
use keelhold::internals::report;
use keelhold::internals::simulation::{self, UpgraderChoice};
use keelhold::internals::store::{Cluster, Fetched, History, Inventory, View};
use keelhold::internals::webhook::{Review, encode};
use serde_json::json;
use std::sync::{Arc, LazyLock};

static BUILT_IN: LazyLock<Arc<PolicySet>> =
    LazyLock::new(|| Arc::new(PolicySet::load(&[], &[]).unwrap_or_default()));

pub fn fuzz(target: &str, input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    match target {
        "review" => review(input),
        "policy" => drop(PolicyFile::decode("fuzz".into(), input).map(load_alone)),
        "manifest" => manifest(input),
        "snapshot" => snapshot(input),
        "selector" => drop(Selector::from_query(&text)),
        "image" => {
            Image::parse(text.trim_end()).version();
            let template =
                json!({"spec": {"containers": [{"image": text.trim_end()}]}}).to_string();
            for container in model::parse::<PodTemplate>(&template)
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

fn in_context<T>(inventory: &Inventory, decide: impl FnOnce(Context) -> T) -> T {
    let (history, present) = (History::loaded(), Fetched::nothing(Default::default()));
    decide(Context {
        policies: &BUILT_IN,
        options: &Options::default(),
        view: &View::new(inventory, &history, &present),
    })
}

fn review(body: &[u8]) {
    let Ok(review) = Review::parse(body) else {
        return;
    };
    let request = Request::parse(review.envelope());
    let inventory = Inventory::new(Default::default());
    for decide in [engine::mutate, engine::validate] {
        let decision = in_context(&inventory, |context| decide(context, &request));
        encode(&review.uid, &decision);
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
    if read_into(&mut cluster, bytes).is_err() || cluster.defect().is_some() {
        return;
    }
    let rehearsal = in_context(&cluster.inventory, |context| {
        simulation::upgrade(
            &cluster,
            context,
            &Selector::default(),
            &UpgraderChoice::default(),
        )
    });
    if let Ok(rehearsal) = rehearsal {
        report::html(&rehearsal, true);
    }
}
