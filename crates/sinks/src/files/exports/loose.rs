//! Reads a file that no record explains: rows, envelopes, or the records that `collect` prints.

use std::fmt;
use std::io::{self, BufRead};

use kollect_engine::{Coverage, CoverageState, Gap, Row, reason};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::found::{Exported, RowVisitor};
use crate::coverage::{InventoryCoverage, Sources};
use crate::files::protocol::parse;
use crate::reader::{Fidelity, Held};

const INCOMPLETE: &str = "the export names it as incomplete, and does not say why";

type Fields = Map<String, Value>;

/// Passes on what one file holds as it is read.
pub(super) struct LooseFile<'a> {
    exported: &'a mut Exported,
    sources: &'a mut Sources,
    take: RowVisitor<'a>,
    /// The label of the last envelope.
    cluster: String,
    /// The inventory that the path or the last printed record names, or empty.
    inventory: String,
    /// Whether it has held a row or an envelope.
    pub(super) is_export: bool,
    /// Whether it has held anything else.
    pub(super) has_others: bool,
}

impl<'a> LooseFile<'a> {
    pub(super) fn new(
        inventory: String,
        exported: &'a mut Exported,
        sources: &'a mut Sources,
        take: RowVisitor<'a>,
    ) -> Self {
        let (cluster, is_export, has_others) = Default::default();
        Self { exported, sources, take, cluster, inventory, is_export, has_others }
    }

    /// Reads JSON values, one after another.
    pub(super) fn read_json(&mut self, input: &mut dyn BufRead) -> io::Result<()> {
        while parse::skip_blanks(input)?.is_some() {
            let mut parser = serde_json::Deserializer::from_reader(&mut *input);
            Streamed(self).deserialize(&mut parser).map_err(parse::json_failed)?;
        }
        Ok(())
    }

    pub(super) fn add(&mut self, value: Value) {
        if let Some(row) = Row::from_item(&value) {
            let cluster = value["cluster"].as_str().unwrap_or(&self.cluster);
            self.sources.note_target(cluster, &self.inventory, row.target_name());
            self.exported.add(cluster, Held::Row(row, Fidelity::Exact), self.take);
            self.is_export = true;
            return;
        }
        match value {
            Value::Array(values) => values.into_iter().for_each(|value| self.add(value)),
            Value::Object(mut fields) => match fields.remove("envelope") {
                Some(envelope) => {
                    self.enter_record(&fields);
                    self.add(envelope);
                    fields.remove("failed").into_iter().for_each(|records| self.add(records));
                }
                None => {
                    let items = fields.remove("items");
                    self.add_head(Some(fields));
                    items.into_iter().for_each(|items| self.add(items));
                }
            },
            _ => self.has_others = true,
        }
    }

    /// Adds an envelope's fields other than `items`.
    pub(super) fn add_head(&mut self, head: Option<Fields>) {
        let Some(head) = head.map(Value::Object) else { return };
        if !head["schemaVersion"].is_string() || !head["itemCount"].is_u64() {
            self.has_others = true;
            return;
        }
        // With `paths` it is an index, which stands beside its rows.
        if head["paths"].is_array() {
            return;
        }
        self.is_export = true;
        self.cluster = head["cluster"].as_str().unwrap_or_default().to_owned();
        self.exported.clusters.insert(self.cluster.clone());
        let mut coverage = InventoryCoverage::parse(&head["coverage"]);
        for target in head["incomplete"].as_array().into_iter().flatten().filter_map(Value::as_str)
        {
            let gap = Gap::new(reason::PARTIAL, INCOMPLETE);
            let partial = Coverage::with_gap(CoverageState::Partial, gap);
            coverage.entry(target.to_owned()).or_insert(partial);
        }
        self.sources.add(&self.cluster, &self.inventory, &coverage);
    }

    /// Takes a printed record's target for the inventory, as an export of that target does.
    fn enter_record(&mut self, record: &Fields) {
        let text = |name| record.get(name).and_then(Value::as_str);
        if let Some((namespace, name)) = text("targetNamespace").zip(text("targetName")) {
            self.inventory = format!("{namespace}/{name}");
        }
    }
}

/// Reads a list or an object into a file, without holding its `items`.
struct Streamed<'f, 'a>(&'f mut LooseFile<'a>);

impl<'de> DeserializeSeed<'de> for Streamed<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Streamed<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        while access.next_element_seed(Streamed(&mut *self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        let (file, mut fields, mut is_record) = (self.0, Fields::new(), false);
        while let Some(key) = access.next_key::<String>()? {
            match key.as_str() {
                "envelope" => {
                    is_record = true;
                    file.enter_record(&fields);
                }
                "failed" if is_record => {}
                // As Kollect writes them, and when sorted, the label and the count come first.
                "items" if fields.contains_key("itemCount") => {
                    let label = fields.get("cluster").and_then(Value::as_str);
                    file.cluster = label.unwrap_or_default().to_owned();
                }
                _ => {
                    fields.insert(key, access.next_value()?);
                    continue;
                }
            }
            access.next_value_seed(Streamed(&mut *file))?;
        }
        if !is_record {
            file.add(Value::Object(fields));
        }
        Ok(())
    }
}
