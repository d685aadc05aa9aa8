//! Lets cached workloads share the parts that they have in common. A very large cluster mostly runs
//! the same few charts in many namespaces, and containers and placement are half of a summary.

use crate::model::{PodTemplate, Workload, stable_hash};
use std::collections::HashMap;

const MOST_REMEMBERED: usize = 1_024;

/// The last template that was seen for each list of images.
#[derive(Default)]
pub struct SharedParts(HashMap<u64, PodTemplate>);

impl SharedParts {
    pub fn share(&mut self, workload: &mut Workload) {
        let template = &mut workload.pod;
        // Charts mostly repeat one set of labels.
        for labels in [
            &mut workload.meta.labels,
            &mut workload.selector.match_labels,
        ] {
            if *labels == template.labels {
                *labels = template.labels.clone();
            }
        }

        let images: Vec<&str> = template
            .containers
            .iter()
            .map(|container| container.image.as_str())
            .collect();
        let key = stable_hash(&images);
        if let Some(known) = self.0.get(&key) {
            if known.containers == template.containers {
                template.containers = known.containers.clone();
            }
            if known.placement == template.placement {
                template.placement = known.placement.clone();
            }
        } else if self.0.len() == MOST_REMEMBERED {
            self.0.clear();
        }
        self.0.insert(key, template.clone());
    }
}
