//! Keeps what is cached of an object small, however large the object is.

use std::fmt::{Debug, Write};

/// Several times what the largest real controller needs. Only a huge list of arguments, variables
/// or labels reaches it, since annotations and long values are not kept.
pub const MOST_SUMMARY_BYTES: usize = 64 << 10;
/// A custom resource is kept whole.
pub const MOST_CUSTOM_BYTES: usize = 512 << 10;

pub fn within<T: Debug>(
    limit: usize,
    json: &str,
    parse: impl FnOnce(&str) -> serde_json::Result<T>,
) -> anyhow::Result<T> {
    let summary = parse(json)?;
    // The debug form shows all that a summary holds, so its length is a measure that no new field
    // can escape.
    if json.len() > limit && write!(Allowance(limit), "{summary:?}").is_err() {
        anyhow::bail!("it is too large to keep in memory");
    }
    Ok(summary)
}

/// Takes this many more bytes, and then fails.
struct Allowance(usize);

impl Write for Allowance {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0 = self.0.checked_sub(text.len()).ok_or(std::fmt::Error)?;
        Ok(())
    }
}
