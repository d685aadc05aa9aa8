//! What a request costs Keelhold, beside OPA and the floor, in a real control plane. `benches/run` runs it.
//!
//! - `cpu`: h2load sends one review, captured from the API server, over 16 HTTPS connections with HTTP/1.1 and
//!   keep-alive. The figure is the server's user and system time for a request, as the median of three rounds in which
//!   the servers take turns. OPA has only the single-replica Recreate rule. The floor is Keelhold's server stack,
//!   answering without parsing. "Code" is the resident part of the program's files, which replicas on a node share.
//! - `latency`: CREATEs of an allowed Deployment, one after another, as dry runs so that etcd's disk is left out.
//!   Each kind of admission has a namespace, and all are in force at once.
//! - `reactions`: the slowest of five changes, with two replicas.
//! - `scale`: the load of `cpu` again, with many workloads in one namespace.
//!
//! Arguments choose tables: `cpu`, `latency`, `reactions` and `scale`. Default: all.

mod load;

use load::{Target, cpu_per_request, percentile, write_latencies};
use test_support::bench::floor::{self, FLOOR_PORT, Servers, put_in_force};
use test_support::bench::manifests::{csi_controller, numbered_controller};
use test_support::bench::tables::is_wanted;
use test_support::bench::usage::peak_memory;
use test_support::harness::*;

const OPA_PORT: u16 = 8442;
const KEELHOLD_PORT: u16 = 8443;

struct Bench<'a> {
    lab: &'a Lab,
    ns: Namespace<'a>,
    /// Their folder also holds the captured reviews.
    servers: Servers,
}

fn main() {
    floor::serve_if_asked();
    let lab = Lab::without_nodes("bench");
    let bench = Bench {
        lab: &lab,
        ns: lab.namespace("storage"),
        servers: Servers::new(&lab),
    };
    let floor = bench.servers.start_floor(&lab);
    bench.capture_reviews();
    let tables: [(&str, &dyn Fn()); 4] = [
        ("cpu", &|| bench.side_by_side(&floor)),
        ("latency", &|| bench.through_the_api_server()),
        ("reactions", &|| bench.reactions()),
        ("scale", &|| bench.in_large_clusters(&floor)),
    ];
    tables
        .iter()
        .filter(|(name, _)| is_wanted(name))
        .for_each(|(_, print)| print());
}

/// A webhook configuration, a policy or its binding, for one namespace and named after that.
fn confined_to(namespace: &str, admission: Object) -> Object {
    let only_here =
        json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}}});
    let mut admission = admission.metadata(json!({"name": namespace}));
    match admission.0["kind"].as_str().unwrap() {
        "ValidatingAdmissionPolicy" => admission.spec(json!({"matchConstraints": only_here})),
        "ValidatingAdmissionPolicyBinding" => admission.spec(json!({"policyName": namespace})),
        _ => {
            for entry in admission.0["webhooks"].as_array_mut().unwrap() {
                json_patch::merge(entry, &only_here);
            }
            admission
        }
    }
}

impl Bench<'_> {
    fn reviews(&self) -> [String; 2] {
        ["CREATE", "UPDATE"].map(|operation| format!("{}/{operation}.json", self.servers.folder))
    }

    /// Has the API server send a CREATE that the policy denies, and the UPDATE of a restart, which it allows.
    fn capture_reviews(&self) {
        let running = csi_controller("running-controller", 4).replicas(2);
        self.ns
            .apply(&list(
                &[
                    &lease_access("default", &["*"])[..],
                    &[
                        budget("running", running.name(), json!({"maxUnavailable": 1})),
                        running,
                    ],
                ]
                .concat(),
            ))
            .succeeds();
        let capture = self.servers.webhook("Validating", FLOOR_PORT, "/capture");
        self.lab.apply(&capture);
        wait_until("both reviews are captured", || {
            let created = self.ns.send(
                "create --dry-run=server",
                &csi_controller("new-controller", 3).recreate(),
            );
            created.is_ok()
                && self
                    .ns
                    .kubectl("rollout restart deployment/running-controller")
                    .is_ok()
                && self
                    .reviews()
                    .iter()
                    .all(|path| std::path::Path::new(path).exists())
        });
        self.ns.send("delete", &capture).succeeds();
        // The CREATE was a dry run only so that it is not stored.
        let [create, _] = self.reviews();
        std::fs::write(
            &create,
            std::fs::read_to_string(&create)
                .unwrap()
                .replace("\"dryRun\":true", "\"dryRun\":false"),
        )
        .unwrap();
    }

    /// With its whole default policy, its default logging, its watches and reconcilers, and the chart's two heaps.
    fn start_keelhold(&self) -> Background {
        let (program, folder) = (keelhold_path(), &self.servers.folder);
        let keelhold = self.lab.spawn(&format!("env MALLOC_ARENA_MAX=2 {program} serve --kubeconfig $KUBECONFIG --listen {GATEWAY}:{KEELHOLD_PORT} --cert-dir {folder} 2>{folder}/keelhold.log"));
        wait_until("Keelhold leads and has audited", || {
            !self.findings().is_nan()
        });
        self.assert_verdicts(&format!("https://{GATEWAY}:{KEELHOLD_PORT}/validate"));
        keelhold
    }

    /// NaN until the first audit.
    fn findings(&self) -> f64 {
        let page = self.lab.sh("curl -s http://127.0.0.1:9090/metrics").stdout;
        metric(&page, "keelhold_findings", &[])
    }

    fn assert_verdicts(&self, url: &str) {
        let ask = |review: String| {
            wait_for("it answers", || {
                Some(self.lab.sh(&format!(
                    "curl -sfk -H 'content-type: application/json' -d @{review} {url}"
                )))
                .filter(Outcome::is_ok)
            })
        };
        assert_eq!(
            self.reviews()
                .map(|review| ask(review).json()["response"]["allowed"].clone()),
            [false, true]
        );
    }

    fn side_by_side(&self, floor: &Background) {
        let (keelhold, folder) = (self.start_keelhold(), &self.servers.folder);
        let tls =
            format!("--tls-cert-file {folder}/tls.crt --tls-private-key-file {folder}/tls.key");
        let opa = self.lab.spawn(&format!("opa run --server --skip-version-check --log-level error --addr {GATEWAY}:{OPA_PORT} {tls} benches/webhook/recreate.rego"));
        self.assert_verdicts(&format!("https://{GATEWAY}:{OPA_PORT}/"));
        let targets = [
            Target::new(&opa, OPA_PORT, "/", 4_000),
            Target::new(&keelhold, KEELHOLD_PORT, "/validate", 30_000),
            Target::new(&keelhold, KEELHOLD_PORT, "/mutate", 30_000),
            Target::new(floor, FLOOR_PORT, "/", 50_000),
        ];
        let [create, update] = self
            .reviews()
            .map(|review| cpu_per_request(self.lab, &targets, &review));
        let [create_size, update_size] = self
            .reviews()
            .map(|review| std::fs::metadata(review).unwrap().len() as f64 / 1000.0);
        println!(
            "\n| server CPU for a request | denied CREATE, {create_size:.1} KB | allowed UPDATE, {update_size:.1} KB | peak memory |\n|---|---|---|---|"
        );
        for (index, name) in [
            "OPA, one rule",
            "Keelhold /validate",
            "Keelhold /mutate",
            "the floor",
        ]
        .into_iter()
        .enumerate()
        {
            println!(
                "| {name} | {:.0} µs | {:.0} µs | {} |",
                create[index],
                update[index],
                peak_memory(targets[index].process)
            );
        }
        println!(
            "| /validate as a share of OPA | 1/{:.1} | 1/{:.1} | |",
            create[0] / create[1],
            update[0] / update[1]
        );
        println!(
            "| /validate over the floor | {:.1}x | {:.1}x | |",
            create[1] / create[3],
            update[1] / update[3]
        );
    }

    /// The configurations with the chart's own entries, selectors and match conditions.
    fn with_chart_entries(&self, configurations: &[Object], failure_policy: &str) -> Vec<Object> {
        let render = format!(
            "helm template keelhold charts/keelhold -n keelhold -s templates/webhooks.yaml --set failurePolicy={failure_policy}"
        );
        let rendered: Vec<Value> =
            serde_saphyr::from_multiple(&self.lab.sh(&render).succeeds()).unwrap();
        let with_entries = |configuration: &Object| {
            let same_kind = rendered
                .iter()
                .find(|chart| chart["kind"] == configuration.0["kind"]);
            let mut entries = same_kind.unwrap()["webhooks"].clone();
            for entry in entries.as_array_mut().unwrap() {
                entry["clientConfig"] = configuration.0["webhooks"][0]["clientConfig"].clone();
            }
            configuration.clone().with(json!({"webhooks": entries}))
        };
        configurations.iter().map(with_entries).collect()
    }

    fn through_the_api_server(&self) {
        let _keelhold = self.start_keelhold();
        self.lab.sh("kubectl create clusterrolebinding writer --clusterrole edit --serviceaccount default:default").succeeds();
        let token = self.lab.sh("kubectl create token default").succeeds();
        let manifest = self.lab.file(
            "allowed.json",
            &csi_controller("new-controller", 4).0.to_string(),
        );
        let admission = |kind| object("admissionregistration.k8s.io/v1", kind, "bench");
        let validating = self
            .servers
            .webhook("Validating", KEELHOLD_PORT, "/validate");
        let rule = json!({"expression": "object.spec.strategy.type != 'Recreate' || object.spec.replicas != 1"});
        let built_in = vec![
            admission("ValidatingAdmissionPolicy").spec(
                json!({"matchConstraints": {"resourceRules": validating.0["webhooks"][0]["rules"]}, "validations": [rule]}),
            ),
            admission("ValidatingAdmissionPolicyBinding").spec(json!({"validationActions": ["Deny"]})),
        ];
        println!("\n| a write through the API server | median | 99th percentile |\n|---|---|---|");
        let both = vec![
            validating,
            self.servers.webhook("Mutating", KEELHOLD_PORT, "/mutate"),
        ];
        // These deny only what the check below sends, and read nothing else.
        let idle =
            ["Validating", "Mutating"].map(|kind| self.servers.webhook(kind, FLOOR_PORT, "/allow"));
        let idle_failing_closed = self.with_chart_entries(&idle, "Fail");
        let failing_closed = self.with_chart_entries(&both, "Fail");
        let failing_open = self.with_chart_entries(&both, "Ignore");
        let setups = [
            ("no admission", vec![]),
            ("a ValidatingAdmissionPolicy, one rule", built_in),
            ("two webhooks that do nothing", idle.into()),
            ("Keelhold, `failurePolicy: Ignore`", failing_open),
            (
                "two that do nothing, with `Fail`'s match conditions",
                idle_failing_closed,
            ),
            ("Keelhold, `failurePolicy: Fail`", failing_closed),
        ];
        let namespaces = Vec::from_iter((0..setups.len()).map(|index| format!("setup-{index}")));
        for ((_, admission), namespace) in setups.iter().zip(&namespaces) {
            let ns = self.lab.namespace(namespace);
            ns.apply(&list(&lease_access("default", &["*"]))).succeeds();
            let confined = admission
                .iter()
                .map(|one| confined_to(namespace, one.clone()));
            put_in_force(&ns, &Vec::from_iter(confined));
        }
        let samples = write_latencies(self.lab, &token, &manifest, &namespaces);
        let remove = "validatingwebhookconfigurations,mutatingwebhookconfigurations,validatingadmissionpolicybindings";
        self.lab
            .sh(&format!("kubectl delete {remove} --all"))
            .succeeds();
        for ((name, _), samples) in setups.iter().zip(samples) {
            let [median, tail] = [50, 99].map(|percent| percentile(samples.clone(), percent));
            println!("| {name} | {median:.2} ms | {tail:.2} ms |");
        }
    }

    /// From before the kubectl command to a poll that sees its effect, so each figure is an upper bound.
    fn reactions(&self) {
        self.lab.add_crds("openreports-crd.yaml");
        self.lab.sh("kubectl create configmap policies").succeeds();
        let folder = &self.servers.folder;
        let (keelhold, admin_ports) = (keelhold_path(), [9090, 9091]);
        let _replicas = admin_ports.map(|port| {
            let addresses = format!("--listen 127.0.0.1:0 --admin-listen 127.0.0.1:{port}");
            self.lab.spawn(&format!(
                "{keelhold} serve --kubeconfig $KUBECONFIG --policy-config-map policies --cert-dir {folder} {addresses} 2>/dev/null"
            ))
        });
        let admin = |path: &str| {
            admin_ports.map(|port| {
                self.lab
                    .sh(&format!("curl -s http://127.0.0.1:{port}{path}"))
                    .stdout
            })
        };
        let policy_hashes = || admin("/metrics | grep ^keelhold_policy_info").to_vec();
        let reports = || vec![self.ns.kubectl("get reports -o yaml").stdout];
        wait_until("both are ready, and there is a report", || {
            admin("/readyz") == ["ok\n"; 2] && reports()[0].contains("running-controller")
        });
        let slowest = |change: &dyn Fn(usize), observe: &dyn Fn() -> Vec<String>| {
            let time = |round| {
                let (before, started) = (observe(), std::time::Instant::now());
                change(round);
                wait_until("the change shows everywhere", || {
                    observe()
                        .iter()
                        .zip(&before)
                        .all(|(now, before)| now != before)
                });
                started.elapsed().as_secs_f64()
            };
            (0..5).map(time).fold(0.0, f64::max)
        };
        let edit = |round| {
            self.lab.apply(
                &object("v1", "ConfigMap", "policies")
                    .with(json!({"data": {"a.yaml": format!("# {round}")}})),
            )
        };
        let offend = |round| {
            drop(
                self.ns
                    .apply(
                        &deployment(&format!("late-{round}"))
                            .recreate()
                            .spec(json!({"paused": true})),
                    )
                    .succeeds(),
            )
        };
        println!("\n| change | shows after, at most |\n|---|---|");
        println!(
            "| a policy edit is in force on both | {:.1} s |",
            slowest(&edit, &policy_hashes)
        );
        println!(
            "| a new finding is in its report | {:.1} s |",
            slowest(&offend, &reports)
        );
        self.lab
            .sh("kubectl delete -f tests/cluster/fixtures/openreports-crd.yaml")
            .succeeds();
    }

    /// Paused, so that the controller manager makes no pods. All are in the namespace of the requests.
    fn add_workloads(&self, range: std::ops::Range<usize>) {
        let paused = |workload: Object| workload.spec(json!({"paused": true}));
        let objects: Vec<Object> = range
            .flat_map(|number| numbered_controller(number, paused))
            .collect();
        std::thread::scope(|scope| {
            for part in objects.chunks(objects.len().div_ceil(4).max(1)) {
                scope.spawn(|| {
                    self.ns
                        .send("create --validate=false", &list(part))
                        .succeeds()
                });
            }
        });
        let unseen = "kubectl get --raw /metrics | grep -E '^apiserver_request_total.*subresource=\"status\"'";
        let mut last = (String::new(), std::time::Instant::now());
        wait_until("the controller manager has gone quiet", || {
            let now = self.lab.sh(unseen).stdout;
            if now != last.0 {
                last = (now, std::time::Instant::now());
            }
            last.1.elapsed().as_secs() >= 3
        });
    }

    /// The floor takes turns with Keelhold. Its work is the same in every row, so it shows how the machine's speed moved.
    fn in_large_clusters(&self, floor: &Background) {
        println!(
            "\n| workloads, budgets | findings | denied CREATE | allowed UPDATE | the floor, on each | peak memory, from start through load |\n|---|---|---|---|---|---|"
        );
        for (from, count) in [(0, 0), (0, 1_000), (1_000, 10_000)] {
            self.add_workloads(from..count);
            let keelhold = self.start_keelhold();
            let targets = [
                Target::new(&keelhold, KEELHOLD_PORT, "/validate", 60_000),
                Target::new(floor, FLOOR_PORT, "/", 50_000),
            ];
            let [create, update] = self
                .reviews()
                .map(|review| cpu_per_request(self.lab, &targets, &review));
            let times = format!(
                "{:.0} µs | {:.0} µs | {:.0} and {:.0} µs",
                create[0], update[0], create[1], update[1]
            );
            println!(
                "| {count}, {} | {} | {times} | {} |",
                count / 2,
                self.findings(),
                peak_memory(&keelhold)
            );
        }
    }
}
