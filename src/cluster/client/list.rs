//! Lists a collection one object at a time.

use super::collection::Collection;
use super::error::{ApiError, ApiResult, timed};
use super::items::ItemSplitter;
use super::raw::Raw;
use futures::{AsyncBufRead, AsyncBufReadExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::ListParams;
use serde::Deserialize;
use std::future::ready;

/// Pages spare the API server's memory. Keelhold never holds a whole one.
const PAGE_SIZE: u32 = 250;

pub enum Arrival {
    Object(Raw),
    /// What has arrived is void: the list begins again, or cannot be finished.
    StartOver,
}

#[derive(Deserialize)]
struct Envelope {
    metadata: ListMeta,
}

async fn next_item(
    body: &mut (impl AsyncBufRead + Unpin),
    splitter: &mut ItemSplitter,
) -> ApiResult<Option<Raw>> {
    loop {
        let bytes = timed(body.fill_buf()).await?;
        if bytes.is_empty() {
            return Ok(None);
        }
        let (length, item) = splitter.read(bytes);
        body.consume_unpin(length);
        if let Some(item) = item {
            let json =
                String::from_utf8(item).map_err(|error| ApiError::Transport(error.into()))?;
            return Ok(Some(Raw::new(json)?));
        }
    }
}

impl Collection {
    /// Hands over each object, and waits for `take` before it reads the next. Returns the list's resource version.
    pub async fn list_each<F: Future<Output = ()>>(
        &self,
        mut take: impl FnMut(Arrival) -> F,
    ) -> ApiResult<String> {
        let mut params = ListParams::default()
            .labels(&self.labels)
            .fields(&self.fields)
            .limit(PAGE_SIZE);
        loop {
            let request = match self.is_metadata_only {
                true => self.requests().list_metadata(&params)?,
                false => self.requests().list(&params)?,
            };
            let mut page = match timed(self.client.request_stream(request)).await {
                Err(error) if error.is_expired() && params.continue_token.is_some() => {
                    // Without pages, nothing can expire again.
                    params.continue_token = None;
                    params.limit = None;
                    take(Arrival::StartOver).await;
                    continue;
                }
                opened => Box::pin(opened?),
            };
            let mut splitter = ItemSplitter::default();
            while let Some(object) = next_item(&mut page, &mut splitter).await? {
                take(Arrival::Object(object)).await;
            }
            let Envelope { metadata } = serde_json::from_slice(&splitter.envelope)?;
            params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(metadata.resource_version.unwrap_or_default());
            }
        }
    }

    /// Lists the objects as summaries, leaving out those that `summarize` turns down.
    pub async fn list<T>(&self, mut summarize: impl FnMut(&Raw) -> Option<T>) -> ApiResult<Vec<T>> {
        let mut summaries = Vec::new();
        let collect = |arrival| {
            match arrival {
                Arrival::Object(object) => summaries.extend(summarize(&object)),
                Arrival::StartOver => summaries.clear(),
            }
            ready(())
        };
        self.list_each(collect).await?;
        Ok(summaries)
    }

    /// Fails if any object cannot be read.
    pub async fn list_every<T>(
        &self,
        parse: fn(&str) -> serde_json::Result<T>,
    ) -> ApiResult<Vec<T>> {
        let parsed = self.list(|raw| Some(parse(raw.json()))).await?;
        Ok(parsed.into_iter().collect::<Result<_, _>>()?)
    }
}
