//! `keelhold snapshot`

use super::connection::ConnectionOptions;
use super::rehearse::reading;
use super::{Status, output};
use crate::rehearsal::{self, Contents, ObjectType};
use anyhow::Context;
use serde_json::json;
use std::fmt::Write;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    cluster: ConnectionOptions,
}

/// Prints a `List` in JSON, which is YAML too, with one object to a line.
pub async fn run(Arguments { cluster }: Arguments) -> anyhow::Result<Status> {
    let api = cluster.connect()?;
    let mut text = String::from("{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n");
    let mut failure = None;
    let add = |object_type, json: &str| match serde_json::from_str(json) {
        Ok(object) => {
            writeln!(text, "{},", rehearsal::scrub(object, object_type)).ok();
        }
        Err(error) => failure = Some(error),
    };
    let contents = reading::list(&api, ObjectType::all().collect(), "", add).await?;
    if let Some(error) = failure {
        return Err(error).context("the API server's answer cannot be read");
    }
    for (plural, why) in &contents.unread {
        output::note(&format!("warning: the snapshot lacks {plural}: {why}"));
    }
    let last = json!({
        "apiVersion": "keelhold.dev/v1",
        "kind": Contents::KIND,
        "metadata": {"name": "contents"},
        "read": contents.read,
        "unread": contents.unread,
    });
    writeln!(text, "{last}\n]}}")?;
    output::print_plain(&text)?;
    Ok(Status::Fine)
}
