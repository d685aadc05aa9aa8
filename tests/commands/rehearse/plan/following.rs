//! A user who does what the plan says, step by step, comes to an end and is never worse off.

use super::*;
use proptest::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

const NODES: [&str; 4] = ["n1", "n2", "n3", "n4"];
const BEST_FIRST: [&str; 5] = ["safe", "gap", "unknown", "stuck", "down"];
const MOST_PLANS: usize = 3;

#[derive(Clone, Debug)]
struct Shape {
    program: usize,
    replicas: usize,
    first_node: usize,
    budgets: usize,
    is_slow: bool,
    is_spread: bool,
}

prop_compose! {
    fn shape()(
        program in 0..9usize,
        replicas in prop::sample::select(&[1, 1, 1, 2, 2, 3][..]),
        first_node in 0..NODES.len(),
        budgets in 0..7usize,
        is_slow: bool,
        is_spread in prop::bool::weighted(0.2),
    ) -> Shape {
        Shape { program, replicas, first_node, budgets, is_slow, is_spread }
    }
}

/// The cluster, as a user who follows the advice changes it.
#[derive(Clone)]
struct Site {
    workloads: Vec<(Object, Vec<&'static str>)>,
    others: Vec<Object>,
    keelhold_values: BTreeSet<String>,
    flags: String,
}

impl Site {
    fn new(shapes: &[Shape], has_webhook: bool, upgrader: &str) -> Self {
        let mut site = Self {
            workloads: Vec::new(),
            others: Vec::new(),
            keelhold_values: BTreeSet::new(),
            flags: format!("--upgrader {upgrader}"),
        };
        for (index, shape) in shapes.iter().enumerate() {
            site.add(&format!("w{index}"), shape);
        }
        if has_webhook {
            site.others
                .extend(guarded_by(Saved(Vec::new()), "w0", json!({})).0);
        }
        site
    }

    fn add(&mut self, name: &str, shape: &Shape) {
        let mut workload = match shape.program {
            0 | 1 => application(name),
            2 => deployment(name),
            3 => deployment(name)
                .electable()
                .args(&["--leader-elect"])
                .recreate(),
            4 => deployment(name).electable(),
            5 => deployment(name).image(SEALED_SECRETS),
            6 => deployment(name).image(VELERO).recreate(),
            7 => workload("StatefulSet", name),
            _ => application(name).recreate(),
        };
        workload = workload.ready_after(if shape.is_slow { 45 } else { 0 });
        if shape.is_spread {
            workload = workload.anti_affinity(json!({}));
        }
        let nodes = NODES.into_iter().cycle().skip(shape.first_node);
        self.workloads
            .push((workload, nodes.take(shape.replicas).collect()));
        let second = budget(&format!("{name}-second"), name, json!({"minAvailable": 1}));
        self.others.extend(match shape.budgets {
            0 => vec![one_at_a_time(name)],
            1 | 2 => vec![all_of(name, shape.replicas)],
            3 => vec![one_at_a_time(name), second],
            _ => Vec::new(),
        });
    }

    fn saved(&self) -> Saved {
        let mut saved = Saved::with_nodes(NODES.len());
        for (workload, nodes) in &self.workloads {
            saved = saved.run(workload.clone(), nodes);
        }
        saved.0.extend(self.others.iter().cloned());
        if self.keelhold_values.is_empty() {
            return saved;
        }
        let flag = |value: &String| match value.as_str() {
            "drains.enabled=true" => "--drains",
            "drains.allWorkloads=true" => "--pack=replace-first",
            other => panic!("nothing here needs {other}"),
        };
        let flags: Vec<&str> = self
            .keelhold_values
            .iter()
            .map(flag)
            .chain(["--lease-release"])
            .collect();
        let selector =
            json!({"selector": {"matchLabels": {"app": "keelhold"}}, "maxUnavailable": 1});
        let own_budget =
            budget("keelhold", "keelhold", selector).metadata(json!({"namespace": "keelhold"}));
        registered(saved)
            .run(keelhold_server(&flags), &["n1", "n3"])
            .with(own_budget)
    }

    fn plan(&self, more_flags: &str) -> Report {
        self.saved()
            .plan(&format!("upgrade {} {more_flags}", self.flags))
    }

    fn broken_rules(&self) -> BTreeSet<String> {
        let drains = if self.keelhold_values.is_empty() {
            ""
        } else {
            " --drains"
        };
        let report = keelhold(&format!("check - -o json{drains}"), self.saved().to_json()).json();
        let findings = report["findings"].as_array().unwrap().iter();
        let broken =
            findings.filter(|one| one["action"] != "audit" && one["namespace"] != "keelhold");
        broken
            .map(|one| format!("{} {}", one["rule"], one["name"]))
            .collect()
    }

    fn follow(&mut self, step: &Value) {
        let values = step["values"].as_array().into_iter().flatten();
        self.keelhold_values
            .extend(values.map(|value| value.as_str().unwrap().into()));
        if let Some(spare) = step["spare"].as_u64() {
            let upgrader = self.flags.split(" --spare").next().unwrap();
            self.flags = format!("{upgrader} --spare {spare}");
        }
        for edit in step["edits"].as_array().into_iter().flatten() {
            self.edit(edit);
        }
    }

    fn edit(&mut self, edit: &Value) {
        let is_meant = |one: &Object| one.0["kind"] == edit["kind"] && one.name() == edit["name"];
        let body = edit["body"].clone();
        if let Some((_, nodes)) = self.workloads.iter_mut().find(|(one, _)| is_meant(one)) {
            assert_eq!(body, json!({"spec": {"replicas": 2}}));
            let free = NODES.into_iter().find(|node| !nodes.contains(node));
            return nodes.extend(free);
        }
        match edit["action"].as_str().unwrap() {
            "create" => self.others.push(Object(body)),
            "delete" => self.others.retain(|one| !is_meant(one)),
            _ => {
                let stored = self.others.iter_mut().find(|one| is_meant(one)).unwrap();
                match body.get("webhooks") {
                    Some(named) => json_patch::merge(&mut stored.0["webhooks"][0], &named[0]),
                    None => json_patch::merge(&mut stored.0, &body),
                }
            }
        }
    }
}

fn outcomes(report: &Report) -> BTreeMap<String, usize> {
    let workloads = report.0["workloads"].as_array().unwrap().iter();
    let own = workloads.filter(|one| one["namespace"] != "keelhold");
    own.map(|one| (one["name"].to_string(), badness(&one["outcome"])))
        .collect()
}

fn badness(outcome: &Value) -> usize {
    BEST_FIRST.iter().position(|name| outcome == name).unwrap()
}

fn tried_steps(report: &Report) -> Vec<&Value> {
    let is_tried = |step: &&Value| step["remedy"] != "by-hand" && step["remedy"] != "accept";
    report.steps().iter().filter(is_tried).collect()
}

#[track_caller]
fn assert_no_worse(before: &Report, after: &Report) {
    let earlier = outcomes(before);
    for (name, outcome) in outcomes(after) {
        assert!(
            outcome <= earlier[&name],
            "{name} is worse: {:#}\nafter {:#}",
            after.0["workloads"],
            before.0["plan"]
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..crate::seeded::config(4) })]

    #[test]
    fn following_the_plan_ends_with_nothing_worse(
        shapes in prop::collection::vec(shape(), 2..6),
        has_webhook in prop::bool::weighted(0.3),
        upgrader in prop::sample::select(&["kubectl", "kubectl", "eks", "talos", "ansible"][..]),
    ) {
        let mut site = Site::new(&shapes, has_webhook, upgrader);
        let (mut report, rules) = (site.plan("-A"), site.broken_rules());
        for _ in 0..MOST_PLANS {
            let steps = tried_steps(&report);
            if steps.is_empty() {
                break;
            }
            for step in steps.iter().filter(|step| steps.len() > 1 && step["needsEarlierSteps"] == false) {
                let mut alone = site.clone();
                alone.follow(step);
                assert_no_worse(&report, &alone.plan("--trials never"));
            }
            steps.iter().for_each(|step| site.follow(step));
            let next = site.plan("-A");
            assert_no_worse(&report, &next);
            let promised = &report.0["plan"]["after"]["outcome"];
            assert!(badness(&next.0["outcome"]) <= badness(promised), "{:#}\nafter {:#}", next.0["workloads"], report.0["plan"]);
            report = next;
        }
        assert_eq!(tried_steps(&report), [&Value::Null; 0], "it does not end");
        assert_eq!(&site.broken_rules() - &rules, BTreeSet::new());
    }
}
