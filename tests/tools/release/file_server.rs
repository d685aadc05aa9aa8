//! Serves a folder on loopback, as GitHub serves releases and the Rust project serves toolchains.

use crate::folder::Folder;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use std::path::Path;
use tokio::runtime::Runtime;

pub struct FileServer {
    pub url: String,
    pub files: Folder,
    _runtime: Runtime,
}

impl FileServer {
    pub fn start() -> Self {
        let (files, runtime) = (Folder::with(&[]), Runtime::new().unwrap());
        let root = files.path("");
        let routes = axum::Router::new().fallback(async move |uri: Uri| answer(&root, &uri));
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"));
        let listener = listener.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Self {
            url,
            files,
            _runtime: runtime,
        }
    }
}

/// Redirects first, as GitHub does. A folder in a file's place stands for a fault of the server.
fn answer(root: &Path, uri: &Uri) -> Response {
    if uri.query().is_none() {
        return Redirect::temporary(&format!("{}?redirected", uri.path())).into_response();
    }
    let path = root.join(uri.path().trim_start_matches('/'));
    match std::fs::read(&path) {
        Ok(content) => content.into_response(),
        Err(_) if path.is_dir() => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        Err(_) => StatusCode::NOT_FOUND.into_response(),
    }
}
