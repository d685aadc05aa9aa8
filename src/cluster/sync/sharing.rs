//! Lets cached objects share the parts that they have in common. A very large cluster mostly runs
//! the same few charts in many namespaces, and containers and placement are half of a summary.

use crate::model::{Pod, PodTemplate, Toleration, Workload, stable_hash};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

const MOST_REMEMBERED: usize = 1_024;

#[derive(Default)]
pub struct SharedParts {
    /// The last one that was seen for each list of images.
    templates: HashMap<u64, PodTemplate>,
    tolerations: HashSet<Arc<[Toleration]>>,
}

impl SharedParts {
    /// Nearly all pods have the same two, which the API server gives them.
    pub fn share_tolerations(&mut self, pod: &mut Pod) {
        if let Some(known) = self.tolerations.get(&pod.tolerations) {
            pod.tolerations = known.clone();
        } else if self.tolerations.len() < MOST_REMEMBERED {
            self.tolerations.insert(pod.tolerations.clone());
        }
    }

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
        if let Some(known) = self.templates.get(&key) {
            if known.containers == template.containers {
                template.containers = known.containers.clone();
            }
            if known.placement == template.placement {
                template.placement = known.placement.clone();
            }
        } else if self.templates.len() == MOST_REMEMBERED {
            self.templates.clear();
        }
        self.templates.insert(key, template.clone());
    }
}
