//! Cuts JSON into its objects: those in lists, those in bare arrays, and those that stand alone.

use super::{ListHead, Loader, Piece, logs};
use crate::yaml::without_values;
use anyhow::{Result, anyhow, ensure};
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::io::{self, BufRead};

const INVALID: &str = "it is not valid JSON, or was cut short";

type Fields = BTreeMap<String, Box<RawValue>>;

/// Hands items to the loader as they come.
struct Items<'l, 'a> {
    loader: &'l mut Loader<'a>,
    /// Kept here while serde unwinds, since its errors can hold only text.
    failure: Option<anyhow::Error>,
}

struct Document<'i, 'l, 'a>(&'i mut Items<'l, 'a>);

/// What is left of a document once its items are taken out.
struct Rest {
    fields: Fields,
    is_list: bool,
}

pub fn read(loader: &mut Loader, mut input: impl BufRead) -> Result<()> {
    // The outputs of several commands may follow one another.
    while let Some(first) = skip_space(&mut input)? {
        if logs::may_start_with(first) {
            let mut lines = input.by_ref().split(b'\n');
            let line = lines.next().transpose()?.unwrap_or_default();
            let is_skipped = logs::skip(loader, &line, lines)?;
            ensure!(is_skipped, "{INVALID}: other text follows an object");
        } else {
            read_document(loader, &mut input)?;
        }
    }
    Ok(())
}

fn read_document(loader: &mut Loader, input: impl BufRead) -> Result<()> {
    let mut items = Items {
        loader,
        failure: None,
    };
    let read = serde_json::Deserializer::from_reader(input).deserialize_any(Document(&mut items));
    if let Some(failure) = items.failure {
        return Err(failure);
    }
    let Rest { fields, is_list } =
        read.map_err(|error| anyhow!("{INVALID}: {}", without_values(&error)))?;
    ensure!(
        is_list || !fields.contains_key("Items"),
        "an old kubectl wrote it in its internal form, not as API objects; dump the cluster with a newer one"
    );
    if !is_list {
        loader.push(Piece::Json(serde_json::to_string(&fields)?))?;
        return loader.end_document(ListHead::default());
    }
    let value_of = |field| serde_json::from_str::<Value>(fields.get(field)?.get()).ok();
    let text_of = |field| Some(value_of(field)?.as_str()?.to_string());
    let metadata = value_of("metadata").unwrap_or_default();
    let next_page = metadata["continue"].as_str();
    loader.outline.is_paged |= next_page.is_some_and(|token| !token.is_empty());
    loader.end_document(ListHead {
        api_version: text_of("apiVersion"),
        kind: text_of("kind"),
    })
}

/// Returns the byte that follows, if any. Files that were joined keep their byte order marks.
fn skip_space(input: &mut impl BufRead) -> io::Result<Option<u8>> {
    while let Some(byte) = input.fill_buf()?.first() {
        if !" \t\r\n\u{feff}".as_bytes().contains(byte) {
            return Ok(Some(*byte));
        }
        input.consume(1);
    }
    Ok(None)
}

impl<'de> Visitor<'de> for Document<'_, '_, '_> {
    type Value = Rest;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a Kubernetes object or list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Rest, A::Error> {
        let mut rest = Rest {
            fields: Fields::new(),
            is_list: false,
        };
        while let Some(field) = fields.next_key::<String>()? {
            if field == "items" {
                fields.next_value_seed(&mut *self.0)?;
                rest.is_list = true;
            } else {
                rest.fields.insert(field, fields.next_value()?);
            }
        }
        Ok(rest)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Rest, A::Error> {
        self.0.visit_seq(items)?;
        Ok(Rest {
            fields: Fields::new(),
            is_list: true,
        })
    }
}

impl<'de> DeserializeSeed<'de> for &mut Items<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Items<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a list of objects")
    }

    /// Go writes an empty list as `null`.
    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            let json = Box::<str>::from(item).into();
            if let Err(failure) = self.loader.push(Piece::Json(json)) {
                self.failure = Some(failure);
                return Err(de::Error::custom("an item cannot be read"));
            }
        }
        Ok(())
    }
}
