//! What Argo CD makes of an Application and of an ApplicationSet.

mod application;
mod chart;
mod generators;
mod templates;

pub use application::{destination_of, folders_of, render as render_application};
pub use generators::generate_applications;
