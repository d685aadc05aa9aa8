//! A toolchain for the real rustup to download. It runs the installed one, and marks what it compiles.

use super::file_server::FileServer;

pub fn publish(server: &FileServer) {
    let files = &server.files;
    let sysroot = files.run("rustc --print sysroot").succeeds();
    let host = files.run("rustc --print host-tuple").succeeds();
    let rust = env!("CARGO_PKG_RUST_VERSION");

    files.write("dist/rustc/rust-installer-version", "3\n");
    files.write("dist/rustc/components", "rustc\n");
    files.write(
        "dist/rustc/rustc/manifest.in",
        "file:bin/cargo\nfile:bin/rustc\n",
    );
    for (program, mark) in [("cargo", ""), ("rustc", "TOOLCHAIN=downloaded")] {
        let script = format!("#!/bin/sh\n{mark} exec '{sysroot}/bin/{program}' \"$@\"\n");
        files.write(&format!("dist/rustc/rustc/bin/{program}"), &script);
    }
    let pack = "cd dist && chmod +x rustc/rustc/bin/* && tar -czf rustc.tar.gz rustc && sha256sum rustc.tar.gz";
    let hash = &files.bash(pack).succeeds()[..64];

    let url = &server.url;
    let package = |name: &str| {
        format!(
            "[pkg.{name}]\nversion = '{rust}.0'\n[pkg.{name}.target.{host}]\n\
             available = true\nurl = '{url}/dist/rustc.tar.gz'\nhash = '{hash}'\n"
        )
    };
    let channel = format!("channel-rust-{rust}.toml");
    let manifest = format!(
        "manifest-version = '2'\ndate = '2026-01-01'\n[profiles]\nminimal = ['rustc']\n\
         {}{}components = [{{pkg = 'rustc', target = '{host}'}}]\n",
        package("rustc"),
        package("rust"),
    );
    files.write(&format!("dist/{channel}"), &manifest);
    let sign = format!("cd dist && sha256sum {channel} >{channel}.sha256");
    files.bash(&sign).succeeds();
}
