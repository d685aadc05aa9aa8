//! The table of a pod's fields has each that `k8s-openapi` knows.

use k8s_openapi::api::core::v1::{Container, PodSpec, Volume, VolumeProjection};
use keelhold::internals::store::POD_FIELDS;
use serde::de::value::Error;
use serde::de::{DeserializeOwned, Deserializer, Error as _, Visitor};

/// Notes the fields that a struct asks for, and gives it none.
struct FieldNames<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldNames<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("only the names of fields are wanted"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

fn fields_of<T: DeserializeOwned>() -> &'static [&'static str] {
    let mut fields: &[&str] = &[];
    assert!(T::deserialize(FieldNames(&mut fields)).is_err());
    assert!(!fields.is_empty());
    fields
}

#[test]
fn each_field_of_a_pod_is_decided_in_the_table() {
    for (fields, table) in [
        (fields_of::<PodSpec>(), &POD_FIELDS.spec),
        (fields_of::<Container>(), &POD_FIELDS.container),
        (fields_of::<Volume>(), &POD_FIELDS.volume),
        (fields_of::<VolumeProjection>(), &POD_FIELDS.projection),
    ] {
        let mut lacking = fields.to_vec();
        lacking.retain(|field| !table.contains_key(*field));
        assert_eq!(
            lacking, [""; 0],
            "add them to src/store/cluster/pod_fields.yaml"
        );
    }
}
