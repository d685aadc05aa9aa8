use super::{ARCHITECTURES, IMAGE, TAG, VERSION, archive_name, release, small_repository};
use crate::OFFENDER;
use crate::folder::Folder;
use crate::process::{assert_has, keelhold_path, run};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The release's image, unpacked into `image`.
struct Image<'a>(&'a Folder);

impl<'a> Image<'a> {
    fn unpack(folder: &'a Folder) -> Self {
        let unpack = format!("mkdir image && tar -xf dist/keelhold-{VERSION}-image.tar -C image");
        folder.bash(&unpack).succeeds();
        Self(folder)
    }

    fn path(descriptor: &Value) -> String {
        let digest = descriptor["digest"].as_str().unwrap();
        format!("image/blobs/{}", digest.replace(':', "/"))
    }

    fn read(&self, descriptor: &Value) -> Value {
        serde_json::from_str(&self.0.read(&Self::path(descriptor))).unwrap()
    }

    /// Unpacks one architecture's files into a folder of that name, and returns its configuration.
    fn extract(&self, architecture: &str) -> Value {
        let index: Value = serde_json::from_str(&self.0.read("image/index.json")).unwrap();
        let list = &index["manifests"][0];
        let name = &list["annotations"]["org.opencontainers.image.ref.name"];
        assert_eq!(*name, format!("{IMAGE}:{VERSION}"));
        let list = self.read(list);
        let mut entries = list["manifests"].as_array().unwrap().iter();
        let entry = entries.find(|entry| entry["platform"]["architecture"] == architecture);
        let manifest = self.read(entry.unwrap());
        let layer = Self::path(&manifest["layers"][0]);
        let extract = format!("mkdir {architecture} && tar -xf {layer} -C {architecture}");
        self.0.bash(&extract).succeeds();
        self.read(&manifest["config"])
    }
}

fn assert_checksums_cover_every_file(folder: &Folder) {
    let files = folder.bash("cd dist && ls -p | grep -v -e / -e SHA256SUMS");
    let verified = folder.bash("cd dist && sha256sum --check --strict SHA256SUMS");
    assert_eq!(verified.succeeds().replace(": OK", ""), files.succeeds());
}

fn assert_the_archive_holds_a_working_program(folder: &Folder) {
    let name = archive_name();
    let listing = folder.bash(&format!(
        "tar -xzf dist/{name}.tar.gz && tar -tzf dist/{name}.tar.gz | grep -v '/$' | LC_ALL=C sort"
    ));
    assert_eq!(
        listing.succeeds(),
        format!("{name}/LICENSE\n{name}/integrations/helm-plugin/plugin.yaml\n{name}/keelhold")
    );
    let denial = folder
        .bash(&format!("{name}/keelhold check app.yaml"))
        .exits_with(1);
    assert_has(&denial.stdout, &["deny[single-replica-recreate]"]);
}

fn assert_the_image_runs_that_program(folder: &Folder) {
    let root = ARCHITECTURES[0];
    let config = &Image::unpack(folder).extract(root)["config"];
    assert_eq!(config["User"], "65532:65532");
    assert_eq!(config["Entrypoint"], json!(["/usr/local/bin/keelhold"]));
    folder
        .run(&format!("cmp keelhold {root}/usr/local/bin/keelhold"))
        .succeeds();
    let trusted = folder.read(&format!("{root}/etc/ssl/certs/ca-certificates.crt"));
    assert_has(&trusted, &["BEGIN CERTIFICATE"]);
    let version = folder.run(&format!(
        "chroot --userspec 65532:65532 {root} /usr/local/bin/keelhold --version"
    ));
    assert_eq!(version.succeeds(), format!("keelhold {VERSION}"));
}

fn assert_the_chart_installs_that_image(folder: &Folder) {
    for helm in ["helm", "helm3"] {
        let template = format!(
            "{helm} template keelhold dist/keelhold-{VERSION}.tgz -n keelhold --kube-version 1.34.0"
        );
        let manifests = folder.run(&template).succeeds();
        let images = manifests
            .lines()
            .filter_map(|line| line.trim().strip_prefix("image: "));
        let released = format!("\"{IMAGE}:{VERSION}\"");
        assert_eq!(BTreeSet::from_iter(images), BTreeSet::from([&*released]));
    }
}

/// It takes the binary under test, which `cargo build` would compile again, without the tests' features.
#[test]
fn a_release_holds_the_binary_the_image_and_the_chart() {
    let folder = Folder::with(&[("app.yaml", OFFENDER)]);
    run(
        folder
            .command("strip")
            .args([keelhold_path(), "-o", "keelhold"]),
        b"",
    )
    .succeeds();
    let script = std::fs::canonicalize("scripts/release").unwrap();
    let line = format!("umask 077 && \"$0\" {TAG} --image {IMAGE} --binary keelhold --out dist");
    run(folder.command("bash").args(["-c", &line]).arg(script), b"").succeeds();

    assert_checksums_cover_every_file(&folder);
    assert_the_archive_holds_a_working_program(&folder);
    assert_the_image_runs_that_program(&folder);
    assert_the_chart_installs_that_image(&folder);
}

/// As in the workflow. A copy of this machine's files with a mark stands for the other architecture's.
#[test]
fn builds_from_several_machines_become_one_release() {
    let source = small_repository("source");
    release(
        &source,
        &format!("{TAG} --only binary --profile dev --out dist"),
    )
    .succeeds();
    assert!(source.path("target/debug/keelhold").exists());
    let [own, other] = ARCHITECTURES;
    source.write("rootfs/mark", "");
    source.write(&format!("dist/keelhold-{VERSION}-darwin-arm64.tar.gz"), "");
    let parts = format!("dist/rootfs-{VERSION}");
    let copy = format!(
        "cp {parts}/linux-{{{own},{other}}}.tar && tar -rf {parts}/linux-{other}.tar rootfs/mark"
    );
    source.bash(&copy).succeeds();
    release(
        &source,
        &format!("{TAG} --only bundle --image {IMAGE} --out dist"),
    )
    .succeeds();

    assert_checksums_cover_every_file(&source);
    let image = Image::unpack(&source);
    for architecture in ARCHITECTURES {
        assert_eq!(image.extract(architecture)["architecture"], architecture);
        assert_eq!(
            source.path(architecture).join("mark").exists(),
            architecture == other
        );
    }
}

#[test]
fn a_version_that_differs_from_the_tag_is_refused() {
    let source = small_repository("source");
    let assert_refused = |options: &str, place: &str| {
        let outcome = release(&source, &format!("{TAG} --only binary --out dist{options}"));
        assert_has(
            &outcome.exits_with(2).stderr,
            &[TAG, &format!("{place} is 99.0.0")],
        );
        assert_eq!(source.run("find . -name *.tar*").succeeds(), "");
    };
    for (file, field) in [
        ("Cargo.toml", "version"),
        ("charts/keelhold/Chart.yaml", "version"),
        ("charts/keelhold/Chart.yaml", "appVersion"),
        ("integrations/helm-plugin/plugin.yaml", "version"),
    ] {
        source
            .run(&format!("sed -i /^{field}/s/{VERSION}/99.0.0/ {file}"))
            .succeeds();
        assert_refused(
            "",
            &format!("{field} in {}", file.rsplit('/').next().unwrap()),
        );
        source.run("git checkout -q .").succeeds();
    }
    source.write("other", "#!/bin/sh\necho keelhold 99.0.0\n");
    assert_refused(" --binary other", "the binary's version");
}

#[test]
fn what_another_version_left_in_the_folder_is_not_bundled() {
    let source = small_repository("source");
    release(&source, &format!("{TAG} --only binary --out dist")).succeeds();
    let files = "Cargo.toml charts/keelhold/Chart.yaml integrations/helm-plugin/plugin.yaml";
    source
        .run(&format!("sed -i s/{VERSION}/99.0.0/ {files}"))
        .succeeds();
    let outcome = release(
        &source,
        &format!("v99.0.0 --only bundle --image {IMAGE} --out dist"),
    );
    assert_has(
        &outcome.exits_with(2).stderr,
        &["holds no Linux build of 99.0.0"],
    );
}

#[test]
fn a_mistaken_option_is_refused_before_anything_is_compiled() {
    let source = small_repository("source");
    for (options, message) in [
        ("--profile dev", "--image needs REGISTRY/NAME"),
        ("--image registry.invalid/Team/keelhold", "in lower case"),
        ("--image registry.invalid/keelhold:1", "without a tag"),
        ("--image", "--image needs a value"),
        ("--only chart", "--only takes binary or bundle"),
        ("--push", "unknown option --push"),
    ] {
        let outcome = release(&source, &format!("{TAG} {options}"));
        assert_has(&outcome.exits_with(2).stderr, &[message]);
        assert!(!source.path("target").exists());
    }
}
