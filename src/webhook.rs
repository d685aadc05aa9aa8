//! The HTTPS and HTTP endpoints.
//!
//! ```text
//! listener ──> body ──> paths ──> review ──> admit ──> response
//!                                              ├──> the runtime decides
//!                                              ├──> commit: the writes that the answer depends on
//!                                              └──> record: metrics, log and Events
//! ```
//!
//! A body that is no AdmissionReview gets an HTTP error, and so does a caller that is not the API
//! server. Every other gets an answer, and passes when it cannot be judged. Nothing here knows how a cluster is reached.

mod admin;
pub mod admit;
mod body;
mod clients;
mod commit;
pub(crate) mod connections;
mod first_evictions;
mod lasting_writes;
mod listener;
mod paths;
mod record;
pub mod response;
pub mod review;
mod threads;
mod tls;
mod unjudged;
mod values;

pub use admin::admin_router;
pub use admit::admission_router;
pub use clients::TrustedClients;
pub use listener::{Shutdown, serve};
pub use paths::{Grant, RegisteredPaths};
pub use threads::AdmissionThreads;
pub use tls::ServingCertificate;
