//! What the page says and draws. tests/tools/page.rs has it in a browser.

use super::*;
use regex::Regex;

struct Page(String);

fn page(saved: &Saved, action: &str) -> Page {
    let command = format!("rehearse {action} --from - -o html");
    let outcome = keelhold(&command, saved.to_json());
    assert!(outcome.code <= 1, "{outcome:#?}");
    Page(outcome.stdout)
}

fn page_of_apply(saved: &Saved, objects: &[Object]) -> Page {
    let files = folder(&[("new.json", list(objects).to_string().as_bytes())]);
    page(saved, &format!("apply {}", files.path().display()))
}

/// What the pattern's group holds, each time that it is found.
fn found(pattern: &str, html: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    let each = pattern.captures_iter(html);
    each.map(|groups| groups[1].into()).collect()
}

impl Page {
    fn rows(&self) -> Vec<String> {
        found(
            r#"<div class="row" [^>]*data-name="[^"]*/([^"]*)""#,
            &self.0,
        )
    }

    fn row(&self, name: &str) -> &str {
        let (start, link) = (r#"<div class="row" "#, format!("/{name}</a>"));
        let mut rows = self.0.lines().filter(|line| line.starts_with(start));
        let row = rows.find(|line| line.contains(&link));
        row.unwrap_or_else(|| panic!("{name} has no row in {}", self.0))
    }

    /// Their titles.
    fn bars(&self, name: &str) -> Vec<String> {
        found(r#"<i [^>]*title="([^"]*)""#, self.row(name))
    }

    /// The charts, one for each run that is shown.
    fn charts(&self) -> Vec<Page> {
        let figures = found("(?s)<figure(.*?)</figure>", &self.0);
        figures.into_iter().map(Page).collect()
    }

    fn stairs(&self) -> Vec<String> {
        found(r#"<b class[^>]*title="([^"]*)""#, &self.0)
    }

    fn ticks(&self) -> Vec<String> {
        found(r#"<span style="left:[^>]*>([^<]*)"#, &self.0)
    }
}

fn closed_budget(app: &str) -> Object {
    budget(app, app, json!({"minAvailable": 1}))
}

#[test]
fn the_verdict_and_the_plan_come_first() {
    let saved = Saved::with_nodes(2).run(web(), &["n1", "n2"]).with(budget(
        "web",
        "web",
        json!({"maxUnavailable": 0}),
    ));
    let html = page(&saved, "drain n1").0;
    assert_eq!(
        found("<h2>(.*?)</h2>", &html),
        ["Plan", "Timeline", "Details"]
    );
    assert_has(
        &found("<h1>(.*)</h1>", &html)[0],
        &["stuck", "would not finish"],
    );
    assert_has(
        &found(r#"id="after">(.*)"#, &html)[0],
        &["After step 1", ">safe<"],
    );

    // What is pasted from the page is what is pasted from a terminal.
    let command = found("<pre><code>(kubectl.*)</code>", &html).remove(0);
    let pasted = command.replace("&quot;", "\"").replace("&#39;", "'");
    let text = keelhold("rehearse drain n1 --from -", saved.to_json()).stdout;
    assert_ne!(pasted, command);
    assert!(text.lines().any(|line| line.trim() == pasted), "{text}");
}

#[test]
fn a_long_plan_is_whole_with_all() {
    let mut saved = Saved::with_nodes(2);
    for name in (0..10).map(|number| format!("app-{number}")) {
        saved = saved
            .run(workload("StatefulSet", &name), &["n1", "n2"])
            .with(budget(&name, &name, json!({"maxUnavailable": 0})));
    }
    let (short, whole) = (page(&saved, "drain n1"), page(&saved, "drain n1 --all"));
    assert_has(&short.0, &["2 more edits: see --all."]);
    assert_eq!(whole.0.matches("<pre>").count(), 10);
}

#[test]
fn a_gap_is_drawn_from_the_loss_of_its_pod_to_the_start_of_the_next() {
    let saved = Saved::with_nodes(2)
        .run(web().ready_after(40), &["n1"])
        .run(deployment("safe"), &["n1", "n2"]);
    let page = page(&saved, "drain n1");
    assert_eq!(page.rows(), ["web"]);
    assert_eq!(page.bars("web"), ["gap: 40s, at 0s (n1)"]);
    assert_eq!(page.ticks(), ["0s", "10s", "20s", "30s", "40s"]);
    // The axis is a tenth longer than the gap.
    assert_has(page.row("web"), &["left:0.00%;width:90.91%"]);
    assert_eq!(page.stairs(), ["n1: 0s to 0.4s"]);
    assert_has(&page.0, &["1 workload is safe."]);
}

#[test]
fn a_hold_begins_with_its_drain_and_never_ends() {
    let saved = Saved::with_nodes(3)
        .run(deployment("slow").ready_after(60), &["n2"])
        .run(web(), &["n2"])
        .with(closed_budget("web"));
    let page = page(&saved, "upgrade");
    assert_eq!(page.bars("web"), ["stuck: from 1s on (n2)"]);
    assert_has(page.row("web"), &["stuck endless"]);
    // The run learns only a minute later that the budget will not open.
    assert_has(&page.stairs()[1], &["n2: 1s to 1m", "held at n2"]);
}

#[test]
fn a_workload_is_down_from_its_loss_and_not_from_the_end_of_the_run() {
    let saved = Saved::with_nodes(2)
        .run(deployment("slow").ready_after(60), &["n1"])
        .run(web().on_node("n1"), &["n1"]);
    let page = page(&saved, "drain n1");
    assert_eq!(page.rows(), ["web", "slow"]);
    assert_eq!(page.bars("web"), ["down: from 0s on (n1)"]);
}

#[test]
fn an_unknown_workload_is_in_doubt_from_when_it_is_touched() {
    let owner = object("example.com/v1", "Database", "db");
    let saved = with_pods_of(Saved::with_nodes(2), owner, &["n2"]);
    let page = page(&saved, "upgrade");
    assert_eq!(page.bars("db").last().unwrap(), "unknown: from 1s on");
    assert_has(page.row("db"), &[r#"data-steps="1""#]);
}

#[test]
fn a_workload_is_drawn_with_the_drains_of_the_run_that_hits_it() {
    let saved = Saved::with_nodes(6).run(web().ready_after(3), &["n1", "n6"]);
    saved.rehearse("upgrade").shows("web", "may gap", &[]);
    let charts = page(&saved, "upgrade").charts();
    assert_eq!(charts.len(), 2);
    assert!(charts[0].rows().is_empty());
    let bar = &charts[1].bars("web")[0];
    let (time, node) = (&found(r"at (\S+)", bar)[0], &found(r"\((.*)\)", bar)[0]);
    assert_has(
        &charts[1].stairs().join("\n"),
        &[&format!("{node}: {time} to")],
    );
}

#[test]
fn an_apply_has_bars_and_no_drains_and_a_refusal_has_no_time() {
    let database = workload("StatefulSet", "db");
    let saved = Saved::with_nodes(2)
        .run(web().recreate(), &["n1"])
        .run(database.clone(), &["n1"]);
    let new = [
        web().recreate().image("new").ready_after(30),
        database.spec(json!({"serviceName": "other"})),
    ];
    let page = page_of_apply(&saved, &new);
    assert_eq!(page.bars("web"), ["gap: 30s, at 0s (n1)"]);
    assert!(page.stairs().is_empty() && page.bars("db").is_empty());
    assert_has(page.row("db"), &["refused", "serviceName"]);
}

#[test]
fn a_rollout_is_stuck_from_its_last_progress() {
    let large = web().container(requests("3"));
    let saved = Saved::with_nodes(1)
        .run(large.clone(), &["n1"])
        .run(deployment("slow"), &["n1"]);
    let new = [large, deployment("slow").ready_after(60)].map(|one| one.image("new"));
    let page = page_of_apply(&saved, &new);
    assert_eq!(page.bars("web"), ["stuck: from 0s on"]);
}

#[test]
fn gaps_that_the_axis_cannot_tell_apart_share_a_bar() {
    // The pod can only move on to the node that is drained next, or back.
    let saved = Saved::with_nodes(300);
    let mut pair = saved.run(
        web().pod(json!({"nodeSelector": {"pair": "yes"}})),
        &["n100"],
    );
    for node in ["n100", "n101"] {
        pair = pair.patch(node, json!({"metadata": {"labels": {"pair": "yes"}}}));
    }
    assert_eq!(
        page(&pair, "upgrade --trials never").bars("web"),
        ["gap: 2 times, up to 0.5s (n100 and n101)"]
    );
}

#[test]
fn where_all_is_safe_there_is_no_plan_row_or_filter() {
    let saved = Saved::with_nodes(2).run(web(), &["n1", "n2"]);
    for page in [
        page(&saved, "drain n1"),
        page_of_apply(&saved, &[web().replicas(2).image("new")]),
    ] {
        assert!(page.rows().is_empty() && !page.0.contains("<form"));
        assert_eq!(found("<h2>(.*?)</h2>", &page.0), ["Timeline"]);
        assert_has(
            &page.0,
            &["Nothing was found to be hit. 1 workload is safe."],
        );
    }
}

#[test]
fn many_drains_share_a_stair_and_only_the_worst_workloads_get_a_row() {
    let many_nodes = Saved::with_nodes(500).run(web(), &["n1"]);
    let long = page(
        &many_nodes,
        "upgrade --upgrader kured --at-once 2 --trials never",
    );
    assert_eq!(long.stairs().len(), 50);
    assert_has(&long.0, &["Drain of 500 nodes, 2 at a time"]);

    let mut crowded = Saved::with_nodes(2).run(web(), &["n1"]);
    for number in 0..1000 {
        let bare_pod = object("v1", "Pod", &format!("bare-{number}"));
        crowded = crowded.with(bare_pod.spec(json!({"nodeName": "n1"})));
    }
    let tall = page(&crowded, "drain n1 --trials never");
    assert_eq!(tall.rows().len(), 1000);
    assert!(!tall.rows().contains(&"web".into()));
    assert_has(&tall.0, &["Of the 1001 that are hit, the worst 1000"]);
    assert_eq!(tall.0.matches("<article").count(), 1001);
}
