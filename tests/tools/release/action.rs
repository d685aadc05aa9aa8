use super::file_server::FileServer;
use super::{IMAGE, TAG, archive_name, release, small_repository, toolchain};
use crate::folder::Folder;
use crate::process::{Outcome, assert_has, run};
use crate::{OFFENDER, install, path_with_keelhold, which};
use serde_json::{Value, json};
use std::process::Command;

const REPOSITORY: &str = "team/keelhold";
const RELEASED: &str =
    "the release, installed toolchain: check --output github --fail-on deny -- .";
const BUILT: &str = "the action, downloaded toolchain: check --output github --fail-on deny -- .";

/// A runner, whose home holds the job's checkout in `work`.
struct Job {
    home: Folder,
    server: FileServer,
}

impl Job {
    fn new() -> Self {
        let home = Folder::with(&[("work/.keep", ""), ("temp/.keep", "")]);
        install(&home, &which("rustup"), "rustup");
        let action = small_repository("the action");
        let copy = format!("cp -R {} work/.action", action.path("").display());
        home.run(&copy).succeeds();
        let server = FileServer::start();
        toolchain::publish(&server);
        Self { home, server }
    }

    /// Returns the release's commit.
    fn publish_release(&self) -> String {
        let source = small_repository("the release");
        let out = self.server.files.path(&asset(""));
        let options = format!("--profile dev --image {IMAGE} --out {}", out.display());
        release(&source, &format!("{TAG} {options}")).succeeds();
        source.run("git rev-parse HEAD").succeeds()
    }

    /// The action's step as GitHub's runner starts it: bash, with the expressions' values in the environment.
    fn step(&self, given: Value) -> Command {
        let definition: Value =
            serde_saphyr::from_str(&self.home.read("work/.action/action.yml")).unwrap();
        let step = &definition["runs"]["steps"][0];
        let mut bash = self.home.command("bash");
        let path = format!("{}:/usr/bin:/bin", self.home.path("bin").display());
        bash.current_dir(self.home.path("work"))
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.home.path(""))
            .env("RUNNER_TEMP", self.home.path("temp"))
            .env("GITHUB_ACTION_PATH", self.home.path("work/.action"))
            .env("GITHUB_SERVER_URL", &self.server.url)
            .env("RUSTUP_DIST_SERVER", &self.server.url);
        for (variable, expression) in step["env"].as_object().unwrap() {
            let name = expression
                .as_str()
                .unwrap()
                .trim_matches(['$', '{', '}', ' ']);
            let default = &definition["inputs"][name.trim_start_matches("inputs.")]["default"];
            let value = given.get(name).unwrap_or(default);
            bash.env(variable, value.as_str().unwrap_or_default());
        }
        bash.args(["-ec", step["run"].as_str().unwrap()]);
        bash
    }

    fn uses(&self, reference: &str) -> Outcome {
        let given = json!({"github.action_repository": REPOSITORY, "github.action_ref": reference});
        run(&mut self.step(given), b"")
    }

    fn start_again(&self) {
        self.home.bash("rm -r temp/keelhold-*").succeeds();
    }

    fn in_release(&self, script: &str) {
        let script = format!("cd {} && {script}", asset(""));
        self.server.files.bash(&script).succeeds();
    }

    #[track_caller]
    fn assert_fails_without_running(&self, message: &str) {
        let outcome = self.uses(TAG).exits_with(2);
        assert_has(&outcome.stderr, &["::error", message]);
        assert_eq!(outcome.stdout, "");
        assert_eq!(self.home.run("find temp -name keelhold").succeeds(), "");
    }
}

fn asset(name: &str) -> String {
    format!("{REPOSITORY}/releases/download/{TAG}/{name}")
}

#[test]
fn it_annotates_the_line_at_fault_with_the_keelhold_on_the_path() {
    let job = Job::new();
    job.home.write("work/my apps/app.yaml", OFFENDER);
    job.home.write("work/my apps/old.yaml", OFFENDER);
    job.home
        .run("check-jsonschema --builtin-schema vendor.github-actions work/.action/action.yml")
        .succeeds();
    let given = json!({"inputs.paths": "my apps\n", "inputs.arguments": "--exclude=old.yaml"});
    let outcome = run(job.step(given).env("PATH", path_with_keelhold()), b"");
    let output = outcome.exits_with(1).stdout;
    assert_eq!(output.lines().count(), 1, "{output}");
    assert_has(
        &output,
        &["::error file=my apps/app.yaml,line=8,title=single-replica-recreate::"],
    );
}

#[test]
fn only_the_tag_and_the_commit_of_a_release_get_its_binary() {
    let job = Job::new();
    let commit = job.publish_release();
    let later = "a".repeat(40);
    for (reference, program) in [
        (TAG, RELEASED),
        (&commit, RELEASED),
        (&later, BUILT),
        ("main", BUILT),
    ] {
        assert_eq!(job.uses(reference).succeeds(), program, "{reference}");
        job.start_again();
    }
}

#[test]
fn a_later_step_reuses_the_binary_of_the_same_version_only() {
    let job = Job::new();
    job.publish_release();
    assert_eq!(job.uses(TAG).succeeds(), RELEASED);
    job.in_release("rm -r ./*");
    assert_eq!(job.uses(TAG).succeeds(), RELEASED);

    job.home.run("cp -R work/.action other").succeeds();
    let mut other = job.step(json!({}));
    other.env("GITHUB_ACTION_PATH", job.home.path("other"));
    assert_eq!(run(&mut other, b"").succeeds(), BUILT);
}

#[test]
fn a_download_that_is_changed_missing_or_failing_is_an_error() {
    let job = Job::new();
    job.publish_release();
    let archive = format!("{}.tar.gz", archive_name());
    // tar reads past zeros at the end, so only the checksum can notice them.
    job.in_release(&format!("head -c 512 /dev/zero >>{archive}"));
    job.assert_fails_without_running("is not what SHA256SUMS lists");
    job.in_release(&format!("rm {archive}"));
    job.assert_fails_without_running("the release does not hold it");
    job.in_release("rm SHA256SUMS && mkdir SHA256SUMS");
    job.assert_fails_without_running("HTTP 503");
}

#[test]
fn it_builds_where_no_released_binary_fits() {
    let job = Job::new();
    assert_eq!(job.uses(TAG).succeeds(), BUILT, "not yet published");

    job.start_again();
    job.server.files.write(
        &asset("SHA256SUMS"),
        "00  keelhold-for-another-platform.tar.gz\n",
    );
    assert_eq!(job.uses(TAG).succeeds(), BUILT, "for another platform");

    job.start_again();
    let name = archive_name();
    job.server
        .files
        .write(&asset(&format!("{name}/keelhold")), "#!/no/such/loader\n");
    job.in_release(&format!(
        "chmod +x {name}/keelhold && tar -czf {name}.tar.gz {name} && sha256sum {name}.tar.gz >SHA256SUMS"
    ));
    assert_eq!(job.uses(TAG).succeeds(), BUILT, "for another C library");
}

#[test]
fn a_build_neither_reads_nor_changes_the_users_rust() {
    let job = Job::new();
    let config = "[build]\nrustflags = ['--cfg', 'swayed']\n";
    for (name, text) in [
        (".cargo/config.toml", config),
        ("work/.cargo/config.toml", config),
        (
            "work/rust-toolchain.toml",
            "[toolchain]\nchannel = '1.60.0'\n",
        ),
        (
            ".rustup/settings.toml",
            "version = '12'\ndefault_toolchain = '1.60.0'\n",
        ),
    ] {
        job.home.write(name, text);
    }
    for program in ["cargo", "rustc"] {
        install(&job.home, &which("false"), program);
    }
    let users_files = || {
        let list = "find . -path ./temp -prune -o -printf '%p %s %T@\\n' | sort";
        job.home.bash(list).succeeds()
    };
    let before = users_files();

    let mut step = job.step(json!({}));
    step.env("CARGO_HOME", job.home.path(".cargo"))
        .env("RUSTUP_HOME", job.home.path(".rustup"))
        .envs([
            ("RUSTFLAGS", "--cfg swayed"),
            ("RUSTUP_TOOLCHAIN", "1.60.0"),
            ("RUSTC_WRAPPER", "false"),
            ("CARGO_BUILD_TARGET", "wasm32-unknown-unknown"),
            ("CARGO_TARGET_DIR", "target"),
        ]);
    assert_eq!(run(&mut step, b"").succeeds(), BUILT);
    assert_eq!(users_files(), before);
}
