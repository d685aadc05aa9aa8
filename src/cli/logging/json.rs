//! Log lines as flat JSON objects. Every denial has one, and tracing-subscriber's own format costs more than the rules do.

use super::queue::Queue;
use serde::Serialize;
use std::fmt::Debug;
use std::io::Write;
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};

pub struct Lines(pub &'static Queue);

impl<S: Subscriber> Layer<S> for Lines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line(Vec::with_capacity(512));
        // Writing to a Vec cannot fail.
        let _ = write!(line.0, r#"{{"timestamp":"{:.6}","level":"{}""#, jiff::Timestamp::now(), event.metadata().level());
        event.record(&mut line);
        line.0.extend_from_slice(b"}\n");
        self.0.push(&line.0);
    }
}

struct Line(Vec<u8>);

impl Line {
    fn add(&mut self, field: &Field, value: impl Serialize) {
        self.0.push(b',');
        let _ = serde_json::to_writer(&mut self.0, field.name());
        self.0.push(b':');
        let _ = serde_json::to_writer(&mut self.0, &value);
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.add(field, value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.add(field, value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.add(field, value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.add(field, value);
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.add(field, format_args!("{value:?}"));
    }
}
