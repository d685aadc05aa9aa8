//! The clusters that scenarios run in, and the few ways in which they act on them.

mod clients;
mod elector;
mod etcd;
mod lab;
mod namespace;
mod pod_watch;
mod raw;

pub use crate::objects::*;
pub use crate::process::*;
pub use clients::{Repeater, Write, Writer};
pub use elector::elector;
pub use etcd::{ETCD_MEMBERS, etcd_member, etcd_service};
pub use lab::{GATEWAY, Lab};
pub use namespace::Namespace;
pub use pod_watch::{PodWatch, is_serving};
pub use serde_json::{Value, json};

/// Runs the `kubectl annotate` command that a denial offers, exactly as it is written.
pub fn run_override(lab: &Lab, denial: &str) {
    let command = &denial[denial
        .find("kubectl annotate")
        .unwrap_or_else(|| panic!("no override in: {denial}"))..];
    lab.sh(command.lines().next().unwrap()).succeeds();
}
