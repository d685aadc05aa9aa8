//! One cluster, and the Keelhold in it.

use super::{Background, Namespace, Object, Outcome, Value, metric, run, wait_for, wait_until};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Mutex, OnceLock};

/// The address at which pods reach programs that `lab run` starts.
pub const GATEWAY: &str = "172.30.0.1";
const SCRIPT: &str = "tests/lab/lab";
const WEBHOOK_PODS: &str = "-n keelhold -l app.kubernetes.io/component=webhook";

pub struct Lab {
    name: String,
    environment: OnceLock<Vec<(String, String)>>,
}

impl Lab {
    fn named(name: &str) -> Self {
        let prefix = std::env::var("LAB_PREFIX").unwrap_or_else(|_| "keelhold".into());
        Self {
            name: format!("{prefix}-{name}"),
            environment: OnceLock::new(),
        }
    }

    /// A cluster of two nodes for one scenario, without Keelhold.
    pub fn start(name: &str) -> Self {
        Self::with_nodes(name, 2)
    }

    pub fn with_nodes(name: &str, nodes: u8) -> Self {
        let lab = Self::bare(name, nodes);
        lab.load_keelhold(1);
        lab.add_crds("crds.yaml");
        lab
    }

    /// Without Keelhold's image and the tests' custom types.
    pub fn bare(name: &str, nodes: u8) -> Self {
        // Clusters that start at once starve each other of CPU.
        static STARTING: Mutex<()> = Mutex::new(());
        let _turn = STARTING
            .lock()
            .unwrap_or_else(|poisoned| poisoned.into_inner());
        let lab = Self::named(name);
        lab.control(&["up", &nodes.to_string()]);
        lab
    }

    /// A control plane alone.
    pub fn without_nodes(name: &str) -> Self {
        let lab = Self::named(name);
        lab.control(&["down"]);
        lab.control(&["up", "0"]);
        lab
    }

    /// The cluster of the scenarios that keep to their own namespaces. Its Keelhold enforces, and fails closed.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Lab> = OnceLock::new();
        SHARED.get_or_init(|| {
            let lab = Self::start("shared");
            lab.load_program("scheduler", "kube-scheduler");
            lab.install("-f tests/cluster/fixtures/shared-values.yaml --set-file policies.tests=tests/cluster/fixtures/shared-policies.yaml");
            lab
        })
    }

    fn script(&self) -> Command {
        let mut command = Command::new(SCRIPT);
        command.env("LAB_NAME", &self.name).env_remove("LAB_DIR");
        command
    }

    /// Runs one of the lab's own commands.
    pub fn control(&self, arguments: &[&str]) {
        run(self.script().args(arguments), b"").succeeds();
    }

    /// Loads the program under test as `lab.invalid/keelhold:TAG`.
    pub fn load_keelhold(&self, tag: u8) {
        let image = format!("lab.invalid/keelhold:{tag}");
        self.control(&["image", &image, super::keelhold_path()]);
    }

    /// Loads one of the lab's programs as the image `lab.invalid/NAME:1`.
    pub fn load_program(&self, name: &str, program: &str) {
        self.control(&[
            "image",
            &format!("lab.invalid/{name}:1"),
            &self.folder().join("bin").join(program).to_string_lossy(),
        ]);
    }

    pub fn folder(&self) -> PathBuf {
        Path::new("/var/tmp").join(format!("k8s-{}", self.name))
    }

    /// Writes a file that goes with the cluster, and returns its path.
    pub fn file(&self, name: &str, text: &str) -> String {
        let path = self.folder().join("files").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, text).unwrap();
        path.display().to_string()
    }

    /// A shell command inside the cluster's network, with kubectl, helm and keelhold on its path.
    pub fn command(&self, script: &str) -> Command {
        // `lab run` costs more than most commands do, so it runs only once, to show its environment.
        let environment = self.environment.get_or_init(|| {
            let path = format!(
                "{}:{}",
                Path::new(super::keelhold_path())
                    .parent()
                    .unwrap()
                    .display(),
                std::env::var("PATH").unwrap()
            );
            let variables = run(
                self.script().env("PATH", path).args(["run", "env", "-0"]),
                b"",
            )
            .stdout;
            variables
                .split('\0')
                .filter_map(|line| line.split_once('='))
                .map(|(name, value)| (name.into(), value.into()))
                .collect()
        });
        let mut command = Command::new("nsenter");
        command
            .arg(format!("--net=/run/netns/{}-cp", self.name))
            .args(["sh", "-c", script]);
        command.env_clear().envs(environment.iter().cloned());
        command
    }

    /// Starts a program that runs until the result is dropped.
    pub fn spawn(&self, script: &str) -> Background {
        Background(
            self.command(&format!("exec {script}"))
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    }

    pub fn sh(&self, script: &str) -> Outcome {
        self.pipe("", script)
    }

    pub fn pipe(&self, input: &str, script: &str) -> Outcome {
        run(&mut self.command(script), input.as_bytes())
    }

    /// Runs the script again when an object changed between its read and its write, as under `kubectl replace`.
    pub fn pipe_until_no_conflict(&self, input: &str, script: &str) -> Outcome {
        wait_for("no other write comes between", || {
            Some(self.pipe(input, script))
                .filter(|outcome| !outcome.stderr.contains("the object has been modified"))
        })
    }

    pub fn apply(&self, object: &Object) {
        self.pipe(&object.to_string(), "kubectl apply -f -")
            .succeeds();
    }

    /// Applies one of the fixtures, and waits until its types are served.
    pub fn add_crds(&self, fixture: &str) {
        self.sh(&format!(
            "kubectl apply -f tests/cluster/fixtures/{fixture}"
        ))
        .succeeds();
        // `kubectl wait` fails on a definition that has no conditions yet.
        let established = r#"all(.items[]; any(.status.conditions[]?; .type == "Established" and .status == "True"))"#;
        wait_until("the types are served", || {
            self.sh(&format!("kubectl get crd -o json | jq '{established}'"))
                .stdout
                == "true\n"
        });
    }

    pub fn namespace(&self, name: &str) -> Namespace<'_> {
        self.sh(&format!("kubectl create namespace {name}"))
            .succeeds();
        let namespace = Namespace {
            lab: self,
            name: name.into(),
        };
        wait_until("the namespace has its service account", || {
            namespace.exists("serviceaccount/default")
        });
        namespace
    }

    pub fn own_namespace(&self) -> Namespace<'_> {
        Namespace {
            lab: self,
            name: "keelhold".into(),
        }
    }

    /// Installs or upgrades Keelhold, and returns the chart's notes.
    pub fn install(&self, values: &str) -> String {
        self.install_with("helm", "charts/keelhold", values)
            .succeeds()
    }

    pub fn install_with(&self, helm: &str, chart: &str, values: &str) -> Outcome {
        let image = "--set image.repository=lab.invalid/keelhold,image.tag=1";
        self.sh(&format!("{helm} upgrade --install keelhold {chart} -n keelhold --create-namespace --wait {image} {values}"))
    }

    /// The webhook's pods that are not being deleted.
    pub fn keelhold_pods(&self) -> Vec<Value> {
        let pods = self
            .sh(&format!("kubectl get pods {WEBHOOK_PODS} -o json"))
            .exits_with(0)
            .json();
        pods["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null())
            .cloned()
            .collect()
    }

    pub fn keelhold_log(&self) -> String {
        self.sh(&format!("kubectl logs {WEBHOOK_PODS} --tail -1"))
            .succeeds()
    }

    /// A path of the admin port, from each replica. One that does not answer gives "".
    pub fn admin(&self, path: &str) -> Vec<String> {
        let get = |pod: &Value| {
            self.sh(&format!(
                "curl -s -m 5 http://{}:9090{path}",
                pod["status"]["podIP"].as_str().unwrap_or("127.0.0.1")
            ))
            .stdout
        };
        self.keelhold_pods().iter().map(get).collect()
    }

    /// A metric, summed over the replicas. It is NaN if one does not answer, or if none has it.
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let pages = self.admin("/metrics");
        if pages.iter().any(String::is_empty) {
            return f64::NAN;
        }
        metric(&pages.concat(), name, labels)
    }

    pub fn leader(&self) -> Value {
        wait_for("a replica leads", || {
            let holder = self
                .sh("kubectl get lease keelhold -n keelhold -o jsonpath={.spec.holderIdentity}")
                .stdout;
            self.keelhold_pods()
                .into_iter()
                .find(|pod| holder.split('_').next() == pod["metadata"]["name"].as_str())
        })
    }

    /// Sends SIGKILL to a pod's container.
    pub fn kill(&self, pod: &Value) {
        let container = pod["status"]["containerStatuses"][0]["containerID"]
            .as_str()
            .unwrap()
            .trim_start_matches("containerd://");
        let socket = self
            .folder()
            .join(pod["spec"]["nodeName"].as_str().unwrap())
            .join("containerd.sock");
        self.sh(&format!(
            "ctr --address {} --namespace k8s.io tasks kill --signal SIGKILL {container}",
            socket.display()
        ))
        .succeeds();
    }

    pub fn stop_keelhold(&self) {
        self.sh("kubectl scale deployment keelhold -n keelhold --replicas 0")
            .succeeds();
        wait_until("Keelhold's pods are gone", || {
            self.sh(&format!("kubectl get pods {WEBHOOK_PODS} -o name"))
                .succeeds()
                .is_empty()
        });
    }

    pub fn start_keelhold(&self) {
        self.sh("kubectl scale deployment keelhold -n keelhold --replicas 2")
            .succeeds();
        let own = self.own_namespace();
        own.wait_for_rollout("deployment/keelhold");
        // Another controller tells the API server where the pods are.
        wait_until("the Service has a ready endpoint", || {
            own.kubectl("get endpointslices -l kubernetes.io/service-name=keelhold -o jsonpath={..conditions.ready}")
                .succeeds()
                .contains("true")
        });
    }

    /// Waits until the API server's requests are judged, and the cause of a denial is the rule.
    pub fn wait_until_judging(&self) {
        let offender = super::deployment("canary").recreate().to_string();
        wait_until("requests are judged", || {
            self.pipe(&offender, "kubectl create --dry-run=server -f -")
                .stderr
                .contains("[single-replica-recreate]")
        });
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let state = self.sh(&format!(
                "kubectl get pods -A -o wide; kubectl logs {WEBHOOK_PODS} --tail 25"
            ));
            eprintln!("{}", state.stdout);
        }
        self.script().arg("down").status().ok();
    }
}
