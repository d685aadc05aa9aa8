//! Lists a collection one object at a time.

use super::collection::Collection;
use super::error::{ApiError, ApiResult, timed};
use super::items::ItemSplitter;
use super::raw::Raw;
use futures::{AsyncBufRead, AsyncBufReadExt};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use kube::api::ListParams;
use serde::Deserialize;
use std::pin::Pin;

/// Pages spare the API server's memory. Keelhold never holds a whole one.
const PAGE_SIZE: u32 = 250;

pub enum Arrival {
    Object(Raw),
    /// What has arrived is void: the list begins again, or cannot be finished.
    StartOver,
}

pub struct Listing<'a> {
    collection: &'a Collection,
    params: ListParams,
    page: Option<Page>,
    /// Known once the list has ended.
    pub resource_version: String,
}

struct Page {
    body: Pin<Box<dyn AsyncBufRead + Send>>,
    splitter: ItemSplitter,
}

#[derive(Deserialize)]
struct Envelope {
    metadata: ListMeta,
}

impl Page {
    async fn next_item(&mut self) -> ApiResult<Option<Raw>> {
        loop {
            let bytes = timed(self.body.fill_buf()).await?;
            if bytes.is_empty() {
                return Ok(None);
            }
            let (length, item) = self.splitter.read(bytes);
            self.body.consume_unpin(length);
            if let Some(item) = item {
                let json =
                    String::from_utf8(item).map_err(|error| ApiError::Transport(error.into()))?;
                return Ok(Some(Raw::new(json)?));
            }
        }
    }
}

impl<'a> Listing<'a> {
    pub fn new(collection: &'a Collection) -> Self {
        let params = ListParams::default()
            .labels(&collection.labels)
            .fields(&collection.fields)
            .limit(PAGE_SIZE);
        Self {
            collection,
            params,
            page: None,
            resource_version: String::new(),
        }
    }

    /// `None` at the end of the list.
    pub async fn next(&mut self) -> ApiResult<Option<Arrival>> {
        loop {
            let mut page = match self.page.take() {
                Some(page) => page,
                None => match self.open_page().await {
                    Ok(page) => page,
                    Err(error) if error.is_expired() && self.params.continue_token.is_some() => {
                        // Without pages, nothing can expire again.
                        self.params.continue_token = None;
                        self.params.limit = None;
                        return Ok(Some(Arrival::StartOver));
                    }
                    Err(error) => return Err(error),
                },
            };
            if let Some(object) = page.next_item().await? {
                self.page = Some(page);
                return Ok(Some(Arrival::Object(object)));
            }
            let Envelope { metadata } = serde_json::from_slice(&page.splitter.envelope)?;
            self.params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
            if self.params.continue_token.is_none() {
                self.resource_version = metadata.resource_version.unwrap_or_default();
                return Ok(None);
            }
        }
    }

    async fn open_page(&mut self) -> ApiResult<Page> {
        let request = self.collection.requests().list(&self.params)?;
        let body = timed(self.collection.client.request_stream(request)).await?;
        Ok(Page {
            body: Box::pin(body),
            splitter: ItemSplitter::default(),
        })
    }
}

impl Collection {
    /// Lists the objects as summaries, leaving out those that `summarize` turns down.
    pub async fn list<T>(&self, mut summarize: impl FnMut(&Raw) -> Option<T>) -> ApiResult<Vec<T>> {
        let mut listing = Listing::new(self);
        let mut summaries = Vec::new();
        while let Some(arrival) = listing.next().await? {
            match arrival {
                Arrival::Object(object) => summaries.extend(summarize(&object)),
                Arrival::StartOver => summaries.clear(),
            }
        }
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
