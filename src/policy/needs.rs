//! The custom resources that a rehearsal has to read for these policies, and which of their fields.

use super::upgrader::Settings;
use super::{Description, PolicySet, Related};
use crate::expr::Fields;
use crate::model::ResourceType;
use crate::store::ResourceNeed;
use std::collections::BTreeMap;

impl<'a> Description<'a> {
    /// What its expressions about a pod read of a variable.
    fn fields_read(self, variable: &str) -> Fields {
        let mut fields = Fields::default();
        for (_, expression) in self.managed.pod_expressions() {
            fields.merge(&expression.fields().within(variable));
        }
        fields
    }

    pub fn own_need(self) -> ResourceNeed<'a> {
        let mut fields = self.fields_read("object");
        // Kubernetes asks for its scale only on behalf of the pods that it owns directly.
        if let Some(scale) = self
            .pods
            .scale
            .as_ref()
            .filter(|_| self.pods.remade.is_some())
        {
            fields.add(scale);
        }
        if let Some(instances) = self
            .pods
            .role
            .as_ref()
            .and_then(|role| role.instances.as_ref())
        {
            fields.add(instances);
        }
        ResourceNeed {
            resource: &self.managed.resource,
            names: None,
            fields,
        }
    }

    pub fn related_need(self, key: &str, related: &'a Related) -> ResourceNeed<'a> {
        let mut fields = self.fields_read("related").within(key);
        let links = [&related.name_field, &related.node_field, &related.group_by];
        links
            .into_iter()
            .flatten()
            .for_each(|path| fields.add(path));
        ResourceNeed {
            resource: &related.resource,
            names: related.names.as_deref(),
            fields,
        }
    }
}

impl<'a> ResourceNeed<'a> {
    /// Which objects of a type there are, and nothing else of them.
    pub fn for_existence(resource: &'a ResourceType) -> Self {
        let mut fields = Fields::default();
        fields.add("metadata.name");
        Self {
            resource,
            names: None,
            fields,
        }
    }
}

impl PolicySet {
    /// By `Kind.group`.
    pub fn resource_needs(&self) -> BTreeMap<String, Vec<ResourceNeed<'_>>> {
        let of_owners = self.owners.iter().flat_map(|description| {
            let related = description.managed.related.iter();
            let related = related.map(move |(key, related)| description.related_need(key, related));
            related.chain([description.own_need()])
        });
        let of_webhooks = self
            .harmless_webhooks()
            .filter_map(|one| one.unless.as_ref());
        let settings = self.upgraders.values().flat_map(|one| &one.settings);
        let needs = of_owners
            .chain(of_webhooks.map(ResourceNeed::for_existence))
            .chain(settings.filter_map(Settings::need));
        let mut by_kind: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for need in needs.filter(|need| !need.fields.is_empty()) {
            by_kind
                .entry(need.resource.group_kind())
                .or_default()
                .push(need);
        }
        by_kind
    }
}
