//! ResourceQuotas and LimitRanges: what a namespace lets its pods ask for.

use super::json_structs;
use super::selector::Requirement;
use super::{Meta, Name, Resources, Strings};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "QuotaJson")]
pub struct Quota {
    pub name: Name,
    pub hard: Resources,
    pub used: Resources,
    pub scopes: Vec<QuotaScope>,
}

/// A condition that a pod must meet to count toward a quota.
#[derive(Clone, Debug, PartialEq)]
pub struct QuotaScope {
    pub name: Name,
    /// For the scope `PriorityClass`: the classes that it takes in. `None` is every class.
    pub classes: Option<Requirement>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "LimitRangeJson")]
pub struct LimitRange {
    pub name: Name,
    pub limits: Vec<Limit>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct Limit {
    /// `Container`, `Pod` or `PersistentVolumeClaim`.
    pub r#type: Name,
    pub min: Resources,
    pub max: Resources,
    pub default: Resources,
    pub default_request: Resources,
    pub max_limit_request_ratio: Resources,
}

json_structs! {
    QuotaJson { metadata: Meta, spec: QuotaSpec, status: QuotaStatus }
    QuotaSpec { hard: Resources, scopes: Strings, scope_selector: ScopeSelector }
    ScopeSelector { match_expressions: Vec<ScopeExpression> }
    ScopeExpression { scope_name: Name, operator: Option<super::selector::Operator>, values: Strings }
    QuotaStatus { used: Resources }
    LimitRangeJson { metadata: Meta, spec: LimitRangeSpec }
    LimitRangeSpec { limits: Vec<Limit> }
}

impl From<QuotaJson> for Quota {
    fn from(json: QuotaJson) -> Self {
        let plain = json.spec.scopes.iter().map(|name| QuotaScope {
            name: name.into(),
            classes: None,
        });
        let expressions = json.spec.scope_selector.match_expressions.into_iter();
        let selected = expressions.map(|expression| QuotaScope {
            classes: expression.operator.map(|operator| Requirement {
                key: Name::default(),
                operator,
                values: expression.values,
            }),
            name: expression.scope_name,
        });
        Self {
            name: json.metadata.name,
            scopes: plain.chain(selected).collect(),
            hard: json.spec.hard,
            used: json.status.used,
        }
    }
}

impl From<LimitRangeJson> for LimitRange {
    fn from(json: LimitRangeJson) -> Self {
        let mut limits = json.spec.limits;
        // The API server fills these in, so a manifest may lack them.
        for limit in limits
            .iter_mut()
            .filter(|limit| limit.r#type == "Container")
        {
            limit.default.fill_from(&limit.max);
            limit.default_request.fill_from(&limit.default);
            limit.default_request.fill_from(&limit.min);
        }
        Self {
            name: json.metadata.name,
            limits,
        }
    }
}
