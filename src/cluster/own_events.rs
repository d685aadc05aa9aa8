//! Reads back the Events that Keelhold wrote.

use super::client::{Api, ApiResult, Raw};
use k8s_openapi::api::core::v1::Event;

const MOST_EVENTS: usize = 10;

/// The latest Events that Keelhold wrote about an object, as sentences, the oldest first.
pub async fn own_events(
    api: &Api,
    kind: &str,
    namespace: &str,
    name: &str,
) -> ApiResult<Vec<String>> {
    let sentence = |raw: &Raw| {
        let event: Event = raw.parse().ok()?;
        let object = event.involved_object;
        if event.source?.component? != "keelhold" || object.kind? != kind || object.name? != name {
            return None;
        }
        Some(format!(
            "{} {}: {}",
            event.last_timestamp?.0, event.reason?, event.message?
        ))
    };
    let events = api
        .objects::<Event>(namespace)
        .with_fields("source=keelhold");
    let mut sentences = events.list(sentence).await?;
    sentences.sort();
    Ok(sentences.split_off(sentences.len().saturating_sub(MOST_EVENTS)))
}
