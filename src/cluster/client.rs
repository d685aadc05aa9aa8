//! A thin layer over the Kubernetes client.
//!
//! An [`Api`] hands out a [`Collection`] for each type of object. What Keelhold lists and watches
//! stays [`Raw`] JSON until the caller summarizes it, and is read one object at a time,
//! so memory does not grow with the size of a list.

mod api;
mod collection;
mod connect;
mod dry_run;
mod error;
mod items;
mod list;
mod login;
mod mirror;
pub mod proxy;
mod raw;
mod tls;
mod watch;

pub use api::Api;
pub use collection::Collection;
pub use connect::connect;
pub use error::{ApiError, ApiResult};
pub use list::Arrival;
pub use mirror::{Mirror, ObjectKey};
pub use raw::Raw;
pub use watch::Change;
