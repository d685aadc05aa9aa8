//! Finds another workload that would compete for a program's Lease.
//!
//! Two workloads with one Lease elect one leader between them, and the other does nothing.

use super::{Election, Program, Subject};
use crate::model::{Image, LeaseQuery, Source, Workload, stable_hash};

/// Bounds the cost where a namespace runs one image many times over, each with a Lease of its own.
const MOST_COMPARED: usize = 64;

/// What tells one CSI driver from another: the images beside the sidecars, and any name given to them.
fn driver_of(subject: &Subject) -> Option<u64> {
    *subject.driver.get_or_init(|| {
        let marks = driver_marks(subject);
        (!marks.is_empty()).then(|| stable_hash(&marks))
    })
}

fn driver_marks<'a>(subject: &Subject<'a>) -> Vec<&'a str> {
    let is_about_name = |text: &str| {
        let text = text.to_ascii_lowercase();
        text.contains("name") && (text.contains("driver") || text.contains("plugin"))
    };
    let mut marks = Vec::new();
    for program in &subject.programs {
        if program.election != Election::NoSwitch {
            continue;
        }
        let container = program.container;
        marks.push(Image::parse(&container.image).repository);
        let mut words = container.words().peekable();
        while let Some(word) = words.next() {
            if is_about_name(word) {
                marks.push(word);
                if !word.contains('=') {
                    marks.extend(words.peek());
                }
            }
        }
        let variables = container.env_names().filter(|name| is_about_name(name));
        marks.extend(variables.filter_map(|name| container.env(name, "")?));
    }
    marks.sort_unstable();
    marks
}

impl<'a> Subject<'a> {
    /// Another workload of the same image that uses `lease`, or would once it had the flag.
    pub fn lease_rival(&self, program: &Program, lease: &LeaseQuery) -> Option<&'a Workload> {
        let driver = if lease.name.is_none() && program.names_lease_after_driver() {
            driver_of(self)
        } else {
            None
        };
        if lease.name.is_none() && driver.is_none() {
            return None;
        }
        let image = Image::parse(&program.container.image).name();
        let is_same_lease =
            |other: LeaseQuery| other.namespace == lease.namespace && other.name == lease.name;
        let competes = |other: &Program| {
            Image::parse(&other.container.image).name() == image
                && !matches!(other.election, Election::Off(_) | Election::NoSwitch)
                && other.lease().is_some_and(is_same_lease)
        };
        let is_rival = |workload: &&Workload| {
            let other = self.about(workload);
            other.programs.iter().any(competes)
                && (lease.name.is_some() || driver_of(&other) == driver)
        };
        let candidates = self
            .view
            .read_or_last_seen(Source::WORKLOADS)
            .workloads_running(image, &lease.namespace);
        // A Lease outside the pod's namespace is shared by the image's workloads everywhere.
        let is_foreign = lease.namespace != self.workload.meta.namespace;
        let elsewhere = is_foreign.then(|| {
            self.view
                .read_or_last_seen(Source::WORKLOADS)
                .workloads_running_anywhere(image)
        });
        candidates
            .chain(elsewhere.into_iter().flatten())
            .filter(|other| !other.is(self.workload) && !other.meta.is_terminating())
            .take(MOST_COMPARED)
            .find(is_rival)
    }
}
