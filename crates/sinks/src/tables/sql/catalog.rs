//! The names that a query may use, and what they stand for now or at another time.

use jiff::Timestamp;
use kollect_engine::{Row, RowVersion, SinkError, format_time};

use super::names::word;
use super::views::{Description, view_name};
use super::{TableSettings, quote};
use crate::Relation;

/// How many versions of one row are read.
pub(crate) const MOST_VERSIONS: usize = 200;

pub(crate) const NO_HISTORY: &str =
    "the database keeps no history; set history.enabled on its sink, and it starts from then";

/// A table or view, as the database describes it.
pub(crate) struct CatalogEntry {
    pub name: String,
    /// Names and types.
    pub columns: Vec<(String, String)>,
    /// Text that holds its comment.
    pub comment: String,
}

/// Every table and view of a schema.
pub(crate) struct Catalog<'a> {
    pub settings: &'a TableSettings,
    pub entries: Vec<CatalogEntry>,
}

/// One of Kollect's tables or views.
struct Known<'a> {
    entry: &'a CatalogEntry,
    short_name: Option<String>,
    /// The name of its twin over the history, if it shows the present.
    twin: Option<String>,
    description: Option<Description>,
}

impl Catalog<'_> {
    pub fn has_history(&self) -> bool {
        self.entry(&self.settings.tables.history).is_some()
    }

    pub fn relations(&self) -> Result<Vec<Relation>, SinkError> {
        let relation = |known: Known<'_>| {
            let described = known.description.map(|it| it.columns).unwrap_or_default();
            let typed = |(name, type_): &(String, String)| {
                let declared = described.iter().find(|column| column.name == *name);
                let type_ = declared.map_or(type_.clone(), |it| format!("{:?}", it.value_type));
                (name.clone(), type_.to_ascii_lowercase())
            };
            Relation {
                name: known.short_name.unwrap_or_else(|| known.entry.name.clone()),
                stored_name: known.entry.name.clone(),
                columns: known.entry.columns.iter().map(typed).collect(),
            }
        };
        Ok(self.known()?.into_iter().map(relation).collect())
    }

    /// Refuses a time of which an empty answer would not mean that nothing ran.
    pub fn check_reaches(&self, at: Timestamp, start: Option<Timestamp>) -> Result<(), SinkError> {
        let kept = self.settings.retention.and_then(|kept| Timestamp::now().checked_sub(kept).ok());
        let cause = match start.map(|start| start.max(kept.unwrap_or(start))) {
            Some(start) if start <= at => return Ok(()),
            Some(start) => format!("starts at {start:.6}"),
            None => "is empty".to_owned(),
        };
        Err(SinkError::terminal(format!(
            "nothing is known of {}: the history {cause}",
            format_time(at)
        )))
    }

    /// The quoted names that `sql` may be using, each with the `SELECT` that it is to stand for.
    pub fn stand_ins(
        &self,
        sql: &str,
        at: Option<Timestamp>,
        qualified: impl Fn(&str) -> String,
    ) -> Result<Vec<(String, String)>, SinkError> {
        let sql = sql.to_lowercase();
        let mut stand_ins = Vec::new();
        for Known { entry, short_name, twin, .. } in self.known()? {
            let past = at.zip(twin);
            let names = short_name.into_iter().chain(past.is_some().then(|| entry.name.clone()));
            for name in names.filter(|name| sql.contains(&quoted_inside(name))) {
                let select = match &past {
                    Some((at, twin)) => self.as_of(entry, twin, *at, &qualified)?,
                    None => format!("SELECT * FROM {}", qualified(&entry.name)),
                };
                stand_ins.push((quote(&name), select));
            }
        }
        Ok(stand_ins)
    }

    fn as_of(
        &self,
        present: &CatalogEntry,
        twin: &str,
        at: Timestamp,
        qualified: &impl Fn(&str) -> String,
    ) -> Result<String, SinkError> {
        let twin = self.entry(twin).ok_or_else(|| {
            SinkError::terminal(format!("{} has no twin {twin} over the history", present.name))
        })?;
        let columns = twin.columns.iter().filter_map(|(name, _)| match name.as_str() {
            "valid_from" => Some("valid_from AS exported_at".to_owned()),
            "valid_to" => None,
            "version_id" if twin.name == self.settings.tables.history => None,
            name => Some(quote(name)),
        });
        Ok(format!(
            "SELECT {} FROM {} WHERE valid_from <= '{at:.6}' \
             AND (valid_to IS NULL OR valid_to > '{at:.6}')",
            Vec::from_iter(columns).join(", "),
            qualified(&twin.name)
        ))
    }

    fn known(&self) -> Result<Vec<Known<'_>>, SinkError> {
        let tables = &self.settings.tables;
        if self.entry(&tables.items).is_none() {
            return Err(SinkError::terminal(format!(
                "the database has no table {}; name the one that holds the rows",
                tables.items
            )));
        }
        let mut known: Vec<Known<'_>> = Vec::new();
        for entry in &self.entries {
            let Some(description) = Description::find(&entry.comment) else { continue };
            let target = &description.target;
            let (short_name, twin) = match view_name(&tables.history, target) {
                twin if entry.name == twin => (format!("{}_history", word(target)), None),
                twin if entry.name == view_name(&tables.items, target) => {
                    (word(target), Some(twin))
                }
                _ => continue,
            };
            let is_taken = self.entry(&short_name).is_some()
                || known.iter().any(|other| other.short_name.as_ref() == Some(&short_name));
            let short_name = (!is_taken).then_some(short_name);
            known.push(Known { entry, short_name, twin, description: Some(description) });
        }
        known.sort_by(|a, b| a.short_name.cmp(&b.short_name));
        for name in [&tables.items, &tables.history, &tables.status] {
            let twin = (*name == tables.items).then(|| tables.history.clone());
            let table = |entry| Known { entry, short_name: None, twin, description: None };
            known.extend(self.entry(name).map(table));
        }
        Ok(known)
    }

    fn entry(&self, name: &str) -> Option<&CatalogEntry> {
        self.entries.iter().find(|entry| entry.name == name)
    }
}

/// How a name is spelled in a statement that has been put in lower case.
fn quoted_inside(name: &str) -> String {
    name.to_lowercase().replace('"', "\"\"")
}

/// `None` if someone has broken the payload.
pub(crate) fn row_version(
    payload: &str,
    valid_from: Timestamp,
    valid_to: Option<Timestamp>,
) -> Option<RowVersion> {
    let row = Row::from_item(&serde_json::from_str(payload).ok()?)?;
    Some(RowVersion { row, valid_from, valid_to })
}
