//! How long a controller's work pauses in a rollout and a drain, and what Keelhold adds to an eviction.
//!
//! - `pause`: the longest wait for one piece of work while the pod is replaced. The controller is
//!   kube-controller-manager, which elects through client-go and keeps its Lease when it stops.
//! - `eviction`: the median of evictions that Keelhold lets pass, beside no webhook and one that does nothing.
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

/// An eviction that Keelhold lets pass.
struct Eviction {
    heading: &'static str,
    pod: String,
    /// The node to cordon meanwhile.
    drained: Option<String>,
    /// A real one would use up a budget. Any other names a version that its pod is past, so it fails after admission.
    is_dry_run: bool,
}

impl Eviction {
    /// In milliseconds, over one connection.
    fn times(&self, ns: &Namespace) -> Vec<f64> {
        let (options, status) = match self.is_dry_run {
            true => (json!({"dryRun": ["All"]}), "201"),
            false => (json!({"preconditions": {"resourceVersion": "1"}}), "409"),
        };
        let url = ns.url(&format!("pods/{}/eviction", self.pod));
        let on_node = |verb: &str| {
            if let Some(node) = &self.drained {
                ns.kubectl(&format!("{verb} {node}")).succeeds();
            }
        };
        on_node("cordon");
        let answers = ns.lab.sh(&format!(
            "{} -d '{}' -w '%{{http_code}} %{{time_total}}\\n' {}",
            ns.lab.curl("json"),
            object("policy/v1", "Eviction", &self.pod).with(json!({"deleteOptions": options})),
            format!("-o /dev/null '{url}' ").repeat(EVICTIONS)
        ));
        on_node("uncordon");
        // The pod has not really gone, and the next cell's drain would have to allow for it.
        ns.lab
            .sh("kubectl delete leases -A -l keelhold.dev/record")
            .succeeds();
        let milliseconds = |answer: &str| {
            let seconds = answer.strip_prefix(status).expect(answer).trim();
            seconds.parse::<f64>().unwrap() * 1000.0
        };
        answers.succeeds().lines().map(milliseconds).collect()
    }
}

/// Starts three workloads with a pod on each node, and one with both on the first.
fn passing_evictions(ns: &Namespace) -> [Eviction; 6] {
    let together = deployment("together").label("keelhold.dev/controller", "false");
    ns.run(&[together.replicas(2).on_node("node1")]);
    let workloads = [
        deployment("application").label("keelhold.dev/controller", "false"),
        deployment("budgeted"),
        deployment("bare").exempt("missing-disruption-budget"),
    ];
    let one_at_a_time = budget("budgeted", "budgeted", json!({"maxUnavailable": 1}));
    ns.apply(&one_at_a_time).succeeds();
    ns.run(&workloads.map(|workload| workload.replicas(2).anti_affinity(json!({}))));
    let eviction = |heading, workload: &str, index: usize, is_drained: bool| {
        let pod = ns.items(&format!("pods -l app={workload}")).remove(index);
        let text = |value: &Value| value.as_str().unwrap().to_string();
        Eviction {
            heading,
            pod: text(&pod["metadata"]["name"]),
            drained: is_drained.then(|| text(&pod["spec"]["nodeName"])),
            is_dry_run: workload == "budgeted",
        }
    };
    [
        eviction("not a controller", "application", 1, true),
        eviction(
            "the same, if its pods have to take turns",
            "together",
            0,
            true,
        ),
        eviction("a controller with a budget", "budgeted", 1, true),
        eviction("one without: its first pod, in a drain", "bare", 0, true),
        eviction("its last pod, in a drain", "bare", 1, true),
        eviction("either pod, outside a drain", "bare", 1, false),
    ]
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
    let evictions = passing_evictions(&ns);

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
    let admissions = [
        Vec::new(),
        webhook(FLOOR_PORT, "/allow"),
        webhook(KEELHOLD_PORT, "/validate"),
    ];

    // They take turns, so that a slow minute of the machine falls on all.
    let mut samples: [[Vec<f64>; 3]; 6] = Default::default();
    for _ in 0..ROUNDS {
        for (column, admission) in admissions.iter().enumerate() {
            while_in_force(&ns, admission, || {
                for (eviction, row) in evictions.iter().zip(&mut samples) {
                    row[column].extend(eviction.times(&ns));
                }
            });
        }
    }
    let passed = metric(
        &admin("/metrics"),
        "keelhold_evictions_total",
        &["outcome=\"passed\""],
    );
    assert_eq!(passed, (ROUNDS * evictions.len() * EVICTIONS) as f64);

    println!(
        "\n| median eviction that passes | no webhook | one that does nothing | Keelhold | Keelhold adds |\n|---|---|---|---|---|"
    );
    for (Eviction { heading, .. }, row) in evictions.iter().zip(samples) {
        let [none, idle, keelhold] = row.map(median);
        let cells = [none, idle, keelhold, keelhold - idle].map(|time| format!("{time:.2} ms"));
        println!("| {heading} | {} |", cells.join(" | "));
    }
}
