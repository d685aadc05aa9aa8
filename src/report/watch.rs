//! An upgrade in progress: as a screen, as a line for each change, as JSON, and as a summary at its end.

mod causes;
mod changes;
mod json;
mod remedies;
mod screen;
mod sentences;

pub use changes::Changes;
pub use json::json;
pub use screen::{Size, page, screen, summary};
pub use sentences::unread;
