use crate::objects::*;
use crate::process::*;
use crate::server::*;
use crate::{EXAMPLE, creation};
use serde_json::{Value, json};
use std::io::Write;

fn padded(bytes: usize) -> String {
    creation(&deployment("a").annotation("padding", &"x".repeat(bytes))).to_string()
}

#[test]
fn bad_requests_get_a_clear_error_and_the_server_carries_on() {
    let server = Server::start(&[], &[]);
    let example = || Object(serde_json::from_str(EXAMPLE).unwrap());
    for (body, status, cause) in [
        (String::from("not json"), 400, "not JSON"),
        (EXAMPLE[..200].into(), 400, "not JSON"),
        ("[".repeat(50_000), 400, "not"),
        (deployment("a").to_string(), 400, "not an AdmissionReview"),
        (
            example()
                .with(json!({"apiVersion": "admission.k8s.io/v1beta1"}))
                .to_string(),
            400,
            "admission.k8s.io/v1",
        ),
        (
            example().with(json!({"request": null})).to_string(),
            400,
            "no request",
        ),
        (
            example()
                .with(json!({"request": {"uid": null}}))
                .to_string(),
            400,
            "request.uid",
        ),
        (padded(8 << 20), 413, "8 MiB"),
    ] {
        let reply = server.post("/validate", &body);
        assert_eq!(reply.status, status, "{}", reply.body);
        assert_has(&reply.body, &[cause]);
    }
    assert_eq!(
        (
            server.post("/other", EXAMPLE).status,
            server.admin("/validate").status
        ),
        (404, 404)
    );
    let unreadable = creation(&deployment("a").spec(json!({"replicas": "two"})));
    let response = server.review("/validate", unreadable);
    assert_eq!(response["allowed"], true);
    assert_has(
        &response["warnings"].to_string(),
        &["cannot read this Deployment"],
    );
    let metrics = server.admin("/metrics").body;
    assert_eq!(
        metric(&metrics, "keelhold_unjudged_total", &["unreadable"]),
        1.0
    );
    assert_eq!(server.review("/validate", padded(7 << 20))["allowed"], true);
}

#[test]
fn an_object_that_is_too_dense_to_parse_passes_with_a_warning() {
    let server = Server::start(&[], &[]);
    let dense = deployment("a")
        .recreate()
        .pod(json!({"containers": vec![json!({}); 60_000]}));
    let response = server.review("/validate", creation(&dense));
    assert_eq!(response["allowed"], true);
    assert_has(&response["warnings"].to_string(), &["100,000 JSON values"]);
    let metrics = server.admin("/metrics").body;
    assert_eq!(
        metric(&metrics, "keelhold_unjudged_total", &["too_large"]),
        1.0
    );
}

#[test]
fn an_update_with_thousands_of_variables_is_judged() {
    let names = (0..6_500).map(|number| format!("VARIABLE_{number}"));
    let variables = names
        .clone()
        .map(|name| json!({"name": name, "value": "1"}));
    let owned = names.map(|name| {
        (
            format!("k:{name}"),
            json!({".": {}, "f:name": {}, "f:value": {}}),
        )
    });
    let old = deployment("a")
        .container(json!({"env": variables.collect::<Value>()}))
        .metadata(json!({"managedFields": [{"fieldsV1": owned.collect::<Value>()}]}));
    let update = creation(&old.clone().recreate())
        .with(json!({"request": {"operation": "UPDATE", "oldObject": old.0}}));
    let response = Server::start(&[], &[]).review("/validate", update);
    assert_eq!(
        response["status"]["details"]["causes"],
        json!([{"reason": "single-replica-recreate"}])
    );
}

#[test]
fn a_first_request_in_flight_outlasts_idle_connections() {
    let server = Server::start(&[], &[]);
    let mut in_flight = server.connect();
    let head = format!(
        "POST /validate HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        EXAMPLE.len()
    );
    // Opened first, but sent last, since a body has 10 s to arrive.
    in_flight.get_mut().flush().unwrap();
    let idle = |_| {
        let mut connection = server.connect();
        exchange(&mut connection, "POST /other", b"").unwrap();
        connection
    };
    let mut connections: Vec<_> = (0..250).map(idle).collect();
    in_flight.get_mut().write_all(head.as_bytes()).unwrap();
    assert_eq!(read_reply(&mut in_flight).unwrap().status, 100);
    connections.extend((0..10).map(idle));

    in_flight.get_mut().write_all(EXAMPLE.as_bytes()).unwrap();
    assert_eq!(read_reply(&mut in_flight).unwrap().status, 200);
    assert!(
        read_reply(&mut connections[0]).is_err(),
        "the connection that was idle longest makes room"
    );
}

#[test]
fn large_bodies_cannot_crowd_out_ordinary_requests() {
    let (server, large) = (Server::start(&[], &[]), padded(7 << 20));
    // Each stops one byte short, so together they fill the pool and stay in it.
    let hold = |_| {
        let mut connection = server.connect();
        write!(
            connection.get_mut(),
            "POST /validate HTTP/1.1\r\nContent-Length: {}\r\n\r\n{large}",
            large.len() + 1
        )
        .unwrap();
        connection
    };
    let mut holders: Vec<_> = (0..12).map(hold).collect();
    assert_eq!(server.review("/validate", EXAMPLE)["status"]["code"], 403);
    let finish = |connection: &mut Connection| {
        connection
            .get_mut()
            .write_all(b" ")
            .and_then(|()| read_reply(connection))
            .map(|reply| reply.status)
            .ok()
    };
    let statuses: Vec<_> = holders.iter_mut().filter_map(finish).collect();
    assert!(
        statuses.contains(&429)
            && statuses
                .iter()
                .all(|status| [200, 408, 429].contains(status)),
        "{statuses:?}"
    );
}

#[test]
fn idle_connections_cannot_lock_others_out() {
    let server = Server::start(&[], &[]);
    let mut useful = server.connect();
    assert_eq!(
        exchange(&mut useful, "POST /validate", EXAMPLE.as_bytes())
            .unwrap()
            .status,
        200
    );
    let slow = |_| {
        let mut connection = server.connect();
        connection
            .get_mut()
            .write_all(b"POST /validate HTTP/1.1\r\nHost: sl")
            .unwrap();
        connection
    };
    let mut idle: Vec<_> = (0..300).map(slow).collect();
    assert_eq!(server.post("/validate", EXAMPLE).status, 200);
    assert_eq!(
        exchange(&mut useful, "POST /validate", EXAMPLE.as_bytes())
            .unwrap()
            .status,
        200
    );
    assert!(
        read_reply(&mut idle[0]).is_err(),
        "the oldest idle connection makes room"
    );
}

#[test]
fn an_alias_bomb_in_a_policy_edit_is_refused() {
    let levels = (1..30).map(|level| {
        format!(
            "a{level}: &a{level} [{}]\n",
            vec![format!("*a{}", level - 1); 9].join(", ")
        )
    });
    let bomb: String = ["a0: &a0 x\n".to_string()]
        .into_iter()
        .chain(levels)
        .collect();
    let edit =
        object("v1", "ConfigMap", "keelhold-policies").with(json!({"data": {"bomb.yaml": bomb}}));
    let response = Server::start(&[], &[]).review("/validate", creation(&edit));
    assert_has(
        response["status"]["message"].as_str().unwrap(),
        &["bomb.yaml:", "aliases expand"],
    );
}

#[test]
fn a_log_that_nobody_reads_does_not_hold_up_requests() {
    let server = Server::start(&[], &[]);
    let mut connection = server.connect();
    // More than the pipe and the queue hold.
    let (review, denials) = (creation(&deployment("a").recreate()), 2_500);
    let stalled_reader = server.log.lock().unwrap();
    for _ in 0..denials {
        let reply = exchange(
            &mut connection,
            "POST /validate",
            review.to_string().as_bytes(),
        )
        .unwrap();
        assert_has(&reply.body, &["[single-replica-recreate]"]);
    }
    drop(stalled_reader);
    wait_until(
        "every denial is either logged or counted as dropped",
        || {
            let log = server.log.lock().unwrap();
            let lines: Vec<Value> = log
                .lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect();
            let dropped: u64 = lines
                .iter()
                .filter_map(|line| line["dropped"].as_u64())
                .sum();
            dropped > 0
                && dropped + lines.iter().filter(|line| line["action"] == "deny").count() as u64
                    == denials
        },
    );
}
