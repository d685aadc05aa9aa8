//! The simulated time along the top of a chart, and where a moment falls on it.

use crate::model::Duration;
use crate::simulation::clock::{Millis, SECOND};

const MINUTE: Millis = 60 * SECOND;
const HOUR: Millis = 60 * MINUTE;
const DAY: Millis = 24 * HOUR;
const MOST_TICKS: Millis = 8;

pub struct Axis {
    length: Millis,
    tick: Millis,
}

impl Axis {
    /// It goes on a little, so that what begins at the last moment and never ends has room for a bar.
    pub fn reaching(last_moment: Millis) -> Self {
        let length = last_moment.saturating_add(last_moment / 10).max(2 * SECOND);
        let seconds = [1, 2, 5, 10, 15, 30].map(|count| count * SECOND);
        let minutes = [1, 2, 5, 10, 15, 30].map(|count| count * MINUTE);
        let hours = [1, 2, 3, 6, 12].map(|count| count * HOUR);
        let mut round = seconds.into_iter().chain(minutes).chain(hours);
        let least = length / MOST_TICKS;
        let tick = round.find(|tick| *tick > least);
        Self {
            length,
            tick: tick.unwrap_or((least / DAY + 1) * DAY),
        }
    }

    pub fn length(&self) -> Millis {
        self.length
    }

    fn percent(&self, time: Millis) -> String {
        format!("{:.2}%", 100.0 * time as f64 / self.length as f64)
    }

    /// The style that puts an element between two moments.
    pub fn place(&self, from: Millis, until: Millis) -> String {
        let (left, width) = (self.percent(from), self.percent(until - from));
        format!("left:{left};width:{width}")
    }

    /// The style from which a chart draws its grid.
    pub fn grid(&self) -> String {
        format!("--tick:{}", self.percent(self.tick))
    }

    pub fn row(&self) -> String {
        let tick = |number| {
            let time = number * self.tick;
            let (left, time) = (self.percent(time), time_in_words(time));
            format!(r#"<span style="left:{left}">{time}</span>"#)
        };
        // A label at the very end would have no room.
        let last = (self.length - self.tick / 3) / self.tick;
        let ticks: String = (0..=last).map(tick).collect();
        format!(
            r#"<div class="row axis"><span class="name">Simulated time</span><div class="track">{ticks}</div></div>"#
        )
    }
}

/// Such as "0.5s", "20s" or "1h30m".
pub fn time_in_words(time: Millis) -> String {
    match (time / SECOND, time % SECOND / 100) {
        (seconds @ 0..10, tenths @ 1..) => format!("{seconds}.{tenths}s"),
        (seconds, _) => Duration::seconds(seconds).to_string(),
    }
}
