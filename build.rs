//! Packs the binary's relocations where the C library can load them. Unpacked, they stay resident as 1.3 MiB.

use std::env::var;
use std::process::Command;

const FIRST_GLIBC_WITH_PACKED_RELOCATIONS: (u32, u32) = (2, 36);

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Only a native build says which C library the binary will meet.
    let is_native =
        var("HOST") == var("TARGET") && var("CARGO_CFG_TARGET_ENV").is_ok_and(|env| env == "gnu");
    if is_native
        && glibc_version().is_some_and(|version| version >= FIRST_GLIBC_WITH_PACKED_RELOCATIONS)
    {
        println!("cargo::rustc-link-arg=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc_version() -> Option<(u32, u32)> {
    let output = Command::new("getconf")
        .arg("GNU_LIBC_VERSION")
        .output()
        .ok()?
        .stdout;
    let mut numbers = str::from_utf8(&output)
        .ok()?
        .trim()
        .strip_prefix("glibc ")?
        .split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
