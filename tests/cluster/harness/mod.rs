//! The clusters that scenarios run in, and the few ways in which they act on them.

mod lab;
mod namespace;
mod watchers;

pub use crate::objects::*;
pub use crate::process::*;
pub use lab::{GATEWAY, Lab};
pub use namespace::Namespace;
pub use serde_json::{Value, json};
pub use watchers::{PodWatch, Repeater, Writer};

/// Runs the `kubectl annotate` command that a denial offers, exactly as it is written.
pub fn run_override(lab: &Lab, denial: &str) {
    let command = &denial[denial.find("kubectl annotate").unwrap_or_else(|| panic!("no override in: {denial}"))..];
    lab.sh(command.lines().next().unwrap()).succeeds();
}
