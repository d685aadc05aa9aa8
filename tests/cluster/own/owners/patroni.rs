//! A real Patroni and PostgreSQL, with Kubernetes as Patroni's store.

use super::Database;
use crate::harness::*;

const IMAGE: &str = "lab.invalid/patroni:1";

pub fn load(lab: &Lab) {
    let files = std::env::var("PATRONI_FILES").expect("tests/cluster/run should run the tests");
    lab.control(&["folder", IMAGE, &files]);
}

/// Each instance has its data in an `emptyDir`, so a row outlasts an eviction only on a replica.
pub fn database<'a>(ns: &'a Namespace, name: &str) -> Database<'a> {
    let field = |name, path| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
    let container = json!({
        "image": IMAGE,
        "command": ["patroni"],
        "args": null,
        "env": [
            {"name": "DATABASE", "value": name},
            field("POD", "metadata.name"),
            field("ADDRESS", "status.podIP"),
            {"name": "PATRONI_CONFIGURATION", "value": include_str!("../../fixtures/patroni.yaml")},
        ],
        "readinessProbe": {"tcpSocket": null, "httpGet": {"path": "/readiness", "port": 8008}, "timeoutSeconds": 10},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    });
    let pods = deployment(name)
        .container(container)
        .pod(json!({"volumes": [{"name": "data", "emptyDir": {}}]}));
    Database::new(ns, pods, true)
}

fn ask_primary(database: &Database, sql: &str) -> Outcome {
    let psql = format!(
        "exec {} -- psql -h 127.0.0.1 -qAt -c \"{sql}\"",
        database.primary()
    );
    database.ns.kubectl(&psql)
}

pub fn write(database: &Database, word: &str) {
    // The label can come a moment before the promotion has ended.
    wait_until("the primary has left recovery", || {
        ask_primary(database, "select pg_is_in_recovery()").stdout == "f\n"
    });
    let sql = format!(
        "create table if not exists words (id serial, word text); insert into words (word) values ('{word}')"
    );
    ask_primary(database, &sql).succeeds();
}

pub fn read(database: &Database) -> String {
    ask_primary(
        database,
        "select string_agg(word, ' ' order by id) from words",
    )
    .succeeds()
}
