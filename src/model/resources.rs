//! Amounts of CPU, memory and other resources, as requests, limits, quotas and Nodes state them.

use super::Name;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;
use std::fmt;

/// An amount in thousandths of its unit, so that `100m` of CPU is a whole number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(pub i64);

const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

impl Quantity {
    pub const ONE: Self = Self(1000);

    /// Reads Kubernetes' notation: `2`, `0.5`, `500m`, `1Gi`, `1e3`. A finer amount rounds up.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim().trim_start_matches('+');
        let end = text
            .find(|character: char| !character.is_ascii_digit() && character != '.')
            .unwrap_or(text.len());
        let (number, suffix) = text.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let mut digits: u128 = Name::from_iter([whole, fraction]).parse().ok()?;
        let mut power_of_ten = 3 - i32::try_from(fraction.len()).ok()?;
        match BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
            Some(index) => digits = digits.saturating_mul(1 << (10 * (index + 1))),
            None => power_of_ten += decimal_exponent(suffix)?,
        }
        let scale = 10_u128.saturating_pow(power_of_ten.unsigned_abs());
        let thousandths = if power_of_ten >= 0 {
            digits.saturating_mul(scale)
        } else {
            digits.div_ceil(scale)
        };
        Some(Self(i64::try_from(thousandths).unwrap_or(i64::MAX)))
    }

    /// YAML lets a quantity be written as a number too.
    pub fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }

    pub fn times(self, count: i64) -> Self {
        Self(self.0.saturating_mul(count))
    }

    /// As a person would write this amount of `resource`.
    pub fn text(self, resource: &str) -> String {
        if self.0 % 1000 != 0 {
            return format!("{}m", self.0);
        }
        let units = self.0 / 1000;
        let is_bytes = ["memory", "storage", "hugepages"]
            .iter()
            .any(|word| resource.contains(word));
        if !is_bytes || units == 0 {
            return units.to_string();
        }
        for (index, suffix) in BINARY_SUFFIXES.iter().enumerate().rev() {
            let size = 1_i64 << (10 * (index + 1));
            if units % size == 0 {
                return format!("{}{suffix}", units / size);
            }
        }
        units.to_string()
    }
}

fn decimal_exponent(suffix: &str) -> Option<i32> {
    Some(match suffix {
        "n" => -9,
        "u" => -6,
        "m" => -3,
        "" => 0,
        "k" => 3,
        "M" => 6,
        "G" => 9,
        "T" => 12,
        "P" => 15,
        "E" => 18,
        _ => suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into(),
    })
}

/// Quantities by resource name. The two that nearly every pod has need no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resources {
    cpu: Option<Quantity>,
    memory: Option<Quantity>,
    /// Sorted by name.
    others: Vec<(Name, Quantity)>,
    /// A value was no quantity, as a `${VARIABLE}` in a manifest is not, and was left out.
    pub is_incomplete: bool,
}

impl Resources {
    pub fn get(&self, resource: &str) -> Option<Quantity> {
        match resource {
            "cpu" => self.cpu,
            "memory" => self.memory,
            _ => Some(self.others[self.position(resource).ok()?].1),
        }
    }

    /// Where one of the other resources is, or else where it belongs.
    fn position(&self, resource: &str) -> Result<usize, usize> {
        self.others
            .binary_search_by(|(name, _)| name.as_str().cmp(resource))
    }

    /// Zero for a resource that is not stated.
    pub fn amount(&self, resource: &str) -> Quantity {
        self.get(resource).unwrap_or_default()
    }

    pub fn set(&mut self, resource: &str, quantity: Quantity) {
        match resource {
            "cpu" => self.cpu = Some(quantity),
            "memory" => self.memory = Some(quantity),
            _ => match self.position(resource) {
                Ok(index) => self.others[index].1 = quantity,
                Err(index) => self.others.insert(index, (resource.into(), quantity)),
            },
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Quantity)> {
        let cpu = self.cpu.map(|quantity| ("cpu", quantity));
        let memory = self.memory.map(|quantity| ("memory", quantity));
        let others = self.others.iter();
        cpu.into_iter()
            .chain(memory)
            .chain(others.map(|(name, quantity)| (name.as_str(), *quantity)))
    }

    pub fn is_zero(&self) -> bool {
        self.iter().all(|(_, quantity)| quantity.0 == 0)
    }

    /// Adds `other`, `count` times. A negative count takes it away.
    pub fn add(&mut self, other: &Self, count: i64) {
        for (resource, quantity) in other.iter() {
            self.set(resource, self.amount(resource).plus(quantity.times(count)));
        }
        self.is_incomplete |= other.is_incomplete;
    }

    pub fn raise_to(&mut self, other: &Self) {
        for (resource, quantity) in other.iter() {
            self.set(resource, self.amount(resource).max(quantity));
        }
        self.is_incomplete |= other.is_incomplete;
    }

    /// Takes from `defaults` each resource that is not stated.
    pub fn fill_from(&mut self, defaults: &Self) {
        for (resource, quantity) in defaults.iter() {
            if self.get(resource).is_none() {
                self.set(resource, quantity);
            }
        }
        self.is_incomplete |= defaults.is_incomplete;
    }
}

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Map;
        impl<'de> Visitor<'de> for Map {
            type Value = Resources;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map of resource names to quantities")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Resources, A::Error> {
                let mut resources = Resources::default();
                while let Some((name, value)) = entries.next_entry::<Name, Value>()? {
                    match Quantity::from_json(&value) {
                        Some(quantity) => resources.set(&name, quantity),
                        None => resources.is_incomplete |= !value.is_null(),
                    }
                }
                Ok(resources)
            }
        }
        deserializer.deserialize_map(Map)
    }
}
