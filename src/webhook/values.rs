//! Bounds the memory that large reviews take once they are parsed. A JSON value can then take a few
//! hundred bytes, however short its text.

use super::body::ORDINARY_BYTES;
use super::review::Review;
use super::unjudged::Unjudged;
use crate::model;
use tokio::sync::{Semaphore, SemaphorePermit};

const MOST_IN_ONE_OBJECT: usize = 100_000;
/// For all large reviews together. A review holds two objects.
pub const POOL: usize = 3 * MOST_IN_ONE_OBJECT;
/// Policy files are one JSON value, but are parsed further: into about a value for this many bytes.
const YAML_BYTES_IN_A_VALUE: usize = 16;

/// Takes a review's share of the pool. An ordinary review needs none.
pub fn reserve<'a>(
    review: &Review,
    pool: &'a Semaphore,
) -> Result<Option<SemaphorePermit<'a>>, Unjudged> {
    let mut values = 0;
    for object in review
        .objects()
        .filter(|object| object.len() > ORDINARY_BYTES / 2)
    {
        // The API server writes these, and no rule reads them.
        let (rest, _) = model::lift(object, [&["metadata", "managedFields"]]);
        let in_object = count_values(&rest);
        if in_object > MOST_IN_ONE_OBJECT {
            return Err(Unjudged::TooLarge);
        }
        values += in_object;
        if review.kind() == "ConfigMap" {
            values += (object.len() / YAML_BYTES_IN_A_VALUE).min(MOST_IN_ONE_OBJECT);
        }
    }
    if values == 0 {
        return Ok(None);
    }
    let share = pool.try_acquire_many(values.min(POOL) as u32);
    share.map(Some).map_err(|_| Unjudged::Busy)
}

fn count_values(json: &str) -> usize {
    let mut values = 0;
    let mut is_in_string = false;
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => {
                bytes.next();
            }
            b'"' => is_in_string = !is_in_string,
            b',' | b'[' | b'{' if !is_in_string => values += 1,
            _ => {}
        }
    }
    values
}
