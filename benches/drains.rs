//! How long a controller's work pauses in a rollout and a drain, and what Keelhold adds to an eviction.
//!
//! Arguments choose tables: `pause` and `eviction`. Default: both. `TRIALS` overrides the trials for each cell.

use test_support::bench::floor::{self, FLOOR_PORT, Servers, while_in_force};
use test_support::bench::tables::is_wanted;
use test_support::harness::*;

/// client-go's default.
const LEASE_SECONDS: u32 = 15;
const ROUNDS: usize = 10;
/// For each cell, in each round.
const EVICTIONS: usize = 100;
const KEELHOLD_PORT: u16 = 8443;

fn main() {
    floor::serve_if_asked();
    if is_wanted("pause") {
        pauses();
    }
    if is_wanted("eviction") {
        eviction_cost();
    }
}

fn trials() -> usize {
    std::env::var("TRIALS").map_or(3, |trials| trials.parse().expect("TRIALS is not a number"))
}

fn pauses() {
    let lab = Lab::start("bench-pause");
    lab.load_elector();
    let ns = lab.namespace("pause");
    ns.kubectl("create clusterrolebinding elector --clusterrole cluster-admin --serviceaccount pause:default")
        .succeeds();
    let electing = elector(&ns, true, LEASE_SECONDS);
    println!("\n| longest pause in the controller's work | rollout | drain |\n|---|---|---|");
    let recreated = elector(&ns, false, LEASE_SECONDS).recreate();
    print_pauses(&ns, "one replica, Recreate, no election", &recreated);
    print_pauses(&ns, "one replica that elects", &electing);
    lab.install("--set drains.enabled=true");
    print_pauses(&ns, "the same, with Keelhold", &electing);
    print_pauses(&ns, "two replicas, with Keelhold", &electing.replicas(2));
}

fn print_pauses(ns: &Namespace, row: &str, controller: &Object) {
    ns.run(std::slice::from_ref(controller));
    let rollout = pause_range(ns, || {
        ns.kubectl("rollout restart deployment/elector").succeeds();
    });
    let drain = pause_range(ns, || {
        let pods = ns.items("pods");
        let holder = ns.holder_of("lock");
        let leads = |pod: &&Value| holder.starts_with(pod["metadata"]["name"].as_str().unwrap());
        let working = pods.iter().find(leads).unwrap_or(&pods[0]);
        let node = working["spec"]["nodeName"].as_str().unwrap();
        let drain = format!("kubectl drain {node} --pod-selector app=elector --timeout 4m");
        ns.lab
            .sh(&format!("{drain} && kubectl uncordon {node}"))
            .succeeds();
    });
    println!("| {row} | {rollout} | {drain} |");
    ns.kubectl("delete deployment/elector --cascade=foreground")
        .succeeds();
    ns.kubectl("delete lease lock --ignore-not-found")
        .succeeds();
}

/// A script that gives the controller one piece of work, and prints the milliseconds until it is done.
fn piece_of_work(lab: &Lab) -> String {
    let system = Namespace {
        lab,
        name: "kube-system".into(),
    };
    let token = object("v1", "Secret", "bootstrap-token-paused").with(json!({
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {"expiration": "2020-01-01T00:00:00Z"},
    }));
    let (curl, secrets) = (lab.curl("json"), system.url("secrets"));
    format!(
        "start=$(date +%s%3N); {curl} -f -o /dev/null -d '{token}' {secrets} || exit
         for _ in $(seq 2000); do
           {curl} -f -o /dev/null {secrets}/{} || {{ echo $(($(date +%s%3N) - start)); exit; }}
           sleep 0.05
         done; exit 1",
        token.name()
    )
}

/// The least and the greatest, over the trials, of the longest wait for a piece of work.
fn pause_range(ns: &Namespace, disrupt: impl Fn()) -> String {
    let work = piece_of_work(ns.lab);
    let mut pauses = Vec::new();
    for _ in 0..trials() {
        ns.lab.sh(&work).succeeds();
        let client = Repeater::start(ns.lab, &work);
        disrupt();
        wait_until("only the new pods are left", || {
            let deployment = ns.get("deployment/elector");
            Namespace::has_settled(&deployment)
                && deployment["spec"]["replicas"] == ns.names("pods").len()
        });
        let waits = client.finish().into_iter();
        let waits = waits.map(|wait| wait.succeeds().parse::<u32>().unwrap());
        pauses.push(f64::from(waits.max().unwrap()) / 1000.0);
    }
    pauses.sort_by(f64::total_cmp);
    format!("{:.1}–{:.1} s", pauses[0], pauses[pauses.len() - 1])
}

/// The times of many dry-run evictions over one connection, in milliseconds. They take the path of a real one.
fn eviction_times(ns: &Namespace, workload: &Object) -> Vec<f64> {
    let pod = ns
        .names(&format!("pods -l app={}", workload.name()))
        .remove(1);
    let url = ns.url(&format!("pods/{pod}/eviction?dryRun=All"));
    let times = ns.lab.sh(&format!(
        "{} -f -d '{}' -w '%{{time_total}}\\n' {}",
        ns.lab.curl("json"),
        object("policy/v1", "Eviction", &pod),
        format!("-o /dev/null '{url}' ").repeat(EVICTIONS)
    ));
    let milliseconds = |seconds: &str| seconds.parse::<f64>().unwrap() * 1000.0;
    times.succeeds().lines().map(milliseconds).collect()
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn on_evictions_too(mut configuration: Object) -> Object {
    let rules = configuration.0["webhooks"][0]["rules"]
        .as_array_mut()
        .unwrap();
    rules.push(json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/eviction"], "operations": ["CREATE"]}));
    configuration
}

/// Both webhooks run beside the control plane, so that the API server reaches them the same way.
fn eviction_cost() {
    let lab = Lab::start("bench-eviction");
    let ns = lab.namespace("eviction");
    let application = deployment("application").label("keelhold.dev/controller", "false");
    let bare = deployment("bare").exempt("missing-disruption-budget");
    let columns = [
        ("not a controller", application.replicas(2)),
        (
            "a controller with a budget",
            deployment("budgeted").replicas(2),
        ),
        ("a controller without one", bare.replicas(2)),
    ];
    ns.apply(&budget(
        "budgeted",
        "budgeted",
        json!({"maxUnavailable": 1}),
    ))
    .succeeds();
    ns.run(&columns.clone().map(|(_, workload)| workload));

    let servers = Servers::new(&lab);
    let _floor = servers.start_floor(&lab);
    let _keelhold = lab.spawn(&format!(
        "env MALLOC_ARENA_MAX=2 keelhold serve --drains --kubeconfig $KUBECONFIG --listen {GATEWAY}:{KEELHOLD_PORT} --cert-dir {} 2>/dev/null",
        servers.folder
    ));
    let admin = |path: &str| {
        lab.sh(&format!("curl -s http://127.0.0.1:9090{path}"))
            .stdout
    };
    wait_until("Keelhold is ready", || admin("/readyz") == "ok\n");
    let webhook = |port, path| vec![on_evictions_too(servers.webhook("Validating", port, path))];
    let rows = [
        ("no webhook", Vec::new()),
        ("a webhook that does nothing", webhook(FLOOR_PORT, "/allow")),
        ("Keelhold", webhook(KEELHOLD_PORT, "/validate")),
    ];

    // The rows take turns, so that a slow minute of the machine falls on all.
    let mut samples: [[Vec<f64>; 3]; 3] = Default::default();
    for _ in 0..ROUNDS {
        for ((_, admission), cells) in rows.iter().zip(&mut samples) {
            while_in_force(&ns, admission, || {
                for ((_, workload), cell) in columns.iter().zip(cells) {
                    cell.extend(eviction_times(&ns, workload));
                }
            });
        }
    }
    let judged = metric(&admin("/metrics"), "keelhold_evictions_total", &[]);
    assert_eq!(judged, (ROUNDS * columns.len() * EVICTIONS) as f64);

    let headings = columns.map(|(heading, _)| heading).join(" | ");
    println!("\n| median eviction that passes | {headings} |\n|---|---|---|---|");
    let print_row = |row: &str, cells: [f64; 3]| {
        let cells = cells.map(|time| format!("{time:.2} ms"));
        println!("| {row} | {} |", cells.join(" | "));
    };
    let medians = samples.map(|cells| cells.map(median));
    for ((row, _), cells) in rows.iter().zip(medians) {
        print_row(row, cells);
    }
    let [_, idle, keelhold] = medians;
    let more = std::array::from_fn(|column| keelhold[column] - idle[column]);
    print_row("Keelhold over the webhook that does nothing", more);
}
