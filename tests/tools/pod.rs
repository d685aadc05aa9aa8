//! Inside a pod, as a CI runner is. A private mount namespace holds the service account's files.

use crate::folder::Folder;
use crate::process::{Outcome, assert_has, keelhold_path, run};
use std::net::TcpListener;

const ENTER: &str = r#"mount -t tmpfs none /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
    cp -R account /var/run/secrets/kubernetes.io/serviceaccount && exec "$@""#;

/// The pod's own cluster is a listener that hangs up.
fn restart_in_pod(files: &[(&str, &str)], kubeconfig: &str) -> Outcome {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().count());
    let authority = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let folder = Folder::with(files);
    folder.write("account/ca.crt", &authority.cert.pem());
    folder.write("account/token", "test");
    folder.write("account/namespace", "runners");
    let mut command = folder.command("unshare");
    command
        .args([
            "--mount",
            "sh",
            "-c",
            ENTER,
            "sh",
            keelhold_path(),
            "restart",
            "-A",
        ])
        .env("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        .env("KUBERNETES_SERVICE_PORT", port.to_string())
        .env("HOME", folder.path(""))
        .env("KUBECONFIG", kubeconfig);
    run(&mut command, b"").exits_with(2)
}

#[test]
fn the_pods_own_cluster_is_used_only_where_there_is_no_kubeconfig() {
    const OWN: &str = "this pod's own cluster";
    assert_has(&restart_in_pod(&[], "").stderr, &[OWN]);
    for (files, kubeconfig, cause) in [
        (&[][..], "mistyped", "no file in KUBECONFIG exists"),
        (&[("config", "")], "config", "no current context"),
        (
            &[(".kube/config", "clusters: [")],
            "",
            "cannot read the kubeconfig",
        ),
    ] {
        let error = restart_in_pod(files, kubeconfig).stderr;
        assert!(error.contains(cause) && !error.contains(OWN), "{error}");
    }
}
