//! Probes that hang cost the others nothing.

use crate::mock_api::MockApi;
use crate::objects::*;
use crate::process::*;
use crate::replica::*;
use serde_json::json;
use std::net::TcpListener;

#[test]
fn five_hundred_probes_that_hang_starve_neither_the_last_one_nor_the_lease() {
    let mock = MockApi::start();
    // It accepts no connection, so each request waits for its whole timeout.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let widget = |name: &str, url: String| {
        object("example.com/v1", "Widget", name).spec(json!({"url": url}))
    };
    for number in 0..500 {
        mock.put(
            "team",
            &widget(
                &format!("hangs-{number}"),
                format!("http://{}/", silent.local_addr().unwrap()),
            ),
        );
    }
    mock.put(
        "team",
        &widget("works", format!("{}/api/v1/namespaces/team", mock.address)),
    );
    let probe = json!({
        "forEach": {"apiVersion": "example.com/v1", "kind": "Widget"},
        "urlExpression": "object.spec.url",
        "allowedHosts": ["127.0.0.1"],
        "interval": "1s",
        "timeout": "3s",
    });
    mock.put("keelhold", &policies(&[("Probe", probe)]));

    let replica = Replica::ready(&mock, &[WITH_POLICIES]);
    let readings = |result| replica.metric("keelhold_probe_readings_total", &[result]);
    replica.wait_for_metric("keelhold_problems", &[], 500.0);
    let (ok_before, failed_before) = (readings("ok").max(0.0), readings("failed"));
    wait_until("the one that works has been read three more times", || {
        readings("ok") >= ok_before + 3.0
    });
    assert!(
        readings("failed") < failed_before + 1_000.0,
        "it waited behind those that hang"
    );
    assert_eq!(replica.metric("keelhold_leader", &[]), 1.0);
}
