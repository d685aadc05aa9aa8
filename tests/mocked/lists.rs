//! A list is read one object at a time, while it arrives.

use axum::Router;
use axum::body::Body;
use axum::http::Uri;
use k8s_openapi::api::core::v1::Pod;
use keelhold::internals::cluster::Api;
use serde_json::{Value, json};
use std::convert::Infallible;

/// Answers in this process: with `first_page` in chunks, and with a last page for its token.
fn serving(first_page: &str, chunk_size: usize) -> Api {
    let chunks: Vec<Vec<u8>> = first_page
        .as_bytes()
        .chunks(chunk_size)
        .map(Vec::from)
        .collect();
    let answer = async move |uri: Uri| {
        if uri.to_string().contains("continue=%5B%7B%22") {
            return Body::from(r#"{"metadata": {}, "items": [{"last": true}]}"#);
        }
        Body::from_stream(futures::stream::iter(
            chunks.into_iter().map(Ok::<_, Infallible>),
        ))
    };
    let client = kube::Client::new(Router::new().fallback(answer), "team");
    Api::new(client, "a test".into())
}

#[tokio::test]
async fn items_come_out_whole_however_the_bytes_arrive() {
    let items = [json!({"a": "\\\"}],[{", "b": [{"é": "\\"}]}), json!({})];
    let metadata = json!({"continue": "[{\"", "shard": {"of": [1, 2]}});
    let list = json!({"apiVersion": "v1", "items": items, "metadata": metadata});
    let expected = [&items[..], &[json!({"last": true})]].concat();
    for text in [list.to_string(), format!("{list:#}")] {
        for chunk_size in 1..=text.len() {
            let pods = serving(&text, chunk_size).objects::<Pod>("");
            let found = pods.list(|raw| raw.parse::<Value>().ok()).await;
            assert_eq!(found.unwrap(), expected, "in chunks of {chunk_size}");
        }
    }
}
