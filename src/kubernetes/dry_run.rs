//! What to send to the API server as a dry run, and what its answer means.

mod manager;
mod next_pod;
mod refusal;

pub use manager::applier_of;
pub use next_pod::{Maker, NEW_REVISION};
pub use refusal::{Denial, Judge, changes_pods_by_user, reads_the_user};
