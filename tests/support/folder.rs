//! A scratch folder that commands run in.

use crate::process::{Outcome, keelhold_path, run};
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        // The search for overlays ends at a repository's root, so tests do not see one another.
        std::fs::create_dir(folder.path(".git")).unwrap();
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    pub fn copy_of(original: impl AsRef<Path>) -> Self {
        let folder = Self::with(&[]);
        let mut copy = folder.command("cp");
        copy.arg("-R")
            .arg(original.as_ref().canonicalize().unwrap().join("."));
        run(copy.arg("."), b"").succeeds();
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.0.path())
            .env_remove("CLICOLOR_FORCE");
        command
    }

    /// Runs a line whose words are split at spaces.
    pub fn run(&self, line: &str) -> Outcome {
        let mut words = line.split(' ');
        run(self.command(words.next().unwrap()).args(words), b"")
    }

    pub fn keelhold(&self, arguments: &str) -> Outcome {
        run(
            self.command(keelhold_path()).args(arguments.split(' ')),
            b"",
        )
    }

    /// Runs a script in which `keelhold` is the program under test.
    pub fn bash(&self, script: &str) -> Outcome {
        let script = format!("keelhold() {{ \"$0\" \"$@\"; }}; {script}");
        run(
            self.command("bash").args(["-c", &script, keelhold_path()]),
            b"",
        )
    }

    /// Runs Keelhold where the only programs are those in `bin`.
    pub fn keelhold_with_own_bin(&self, arguments: &str) -> Outcome {
        let mut command = self.command(keelhold_path());
        command.env("PATH", self.path("bin"));
        run(command.args(arguments.split(' ')), b"")
    }
}

/// Two replicas of a known controller, with neither its leader-election flag nor a budget.
pub const UNGUARDED: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: snapshots
spec:
  replicas: 2
  selector:
    matchLabels: {app: snapshots}
  template:
    metadata:
      labels: {app: snapshots}
    spec:
      containers:
      - name: main
        image: registry.k8s.io/sig-storage/snapshot-controller:v8.5.0
        args:
        - --v=5
";

pub const ITS_BUDGET: &str = "\
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: own-budget
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: snapshots}
";

/// Lets the pods of [`UNGUARDED`] take their Lease.
pub const ITS_ACCESS: &str = "\
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: leases
rules:
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: leases
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leases}
subjects: [{kind: ServiceAccount, name: default}]
";
