//! The names that a query may use, and what they stand for now or at another time.

use jiff::Timestamp;
use kollect_engine::SinkError;

use super::views::{Description, view_name};
use crate::Relation;
use crate::tables::names::{quote, word};
use crate::tables::settings::TableSettings;

/// A table or view, as the database describes it.
pub(crate) struct CatalogEntry {
    pub name: String,
    /// Names and types.
    pub columns: Vec<(String, String)>,
    /// Text that holds its comment.
    pub comment: String,
}

/// A quoted name, and the `SELECT` that it stands for in a query.
pub(crate) struct Alias {
    pub name: String,
    pub select: String,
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
    /// The table or view that has its history, if it shows the present.
    history: Option<String>,
    description: Option<Description>,
}

impl Catalog<'_> {
    pub fn has(&self, table: &str) -> bool {
        self.entry(table).is_some()
    }

    pub fn has_column(&self, table: &str, column: &str) -> bool {
        self.entry(table).is_some_and(|it| it.columns.iter().any(|(name, _)| name == column))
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

    /// The quoted names that `sql` may be using, each with the `SELECT` that it is to stand for.
    pub fn aliases(&self, sql: &str, at: Option<Timestamp>) -> Result<Vec<Alias>, SinkError> {
        let sql = sql.to_lowercase();
        let is_used = |name: &String| sql.contains(&name.to_lowercase().replace('"', "\"\""));
        let mut aliases = Vec::new();
        for Known { entry, short_name, history, .. } in self.known()? {
            let past = at.zip(history);
            let names = short_name.into_iter().chain(past.is_some().then(|| entry.name.clone()));
            for name in names.filter(is_used) {
                let select = match &past {
                    Some((at, history)) => self.as_of(&entry.name, history, *at)?,
                    None => format!("SELECT * FROM {}", self.settings.qualified(&entry.name)),
                };
                aliases.push(Alias { name: quote(&name), select });
            }
        }
        Ok(aliases)
    }

    /// The `SELECT` on `history` that gives the rows that `present` had at a time.
    fn as_of(&self, present: &str, history: &str, at: Timestamp) -> Result<String, SinkError> {
        let history = self.entry(history).ok_or_else(|| {
            SinkError::terminal(format!("{present} has no counterpart {history} over the history"))
        })?;
        let columns = history.columns.iter().filter_map(|(name, _)| match name.as_str() {
            "valid_from" => Some("valid_from AS exported_at".to_owned()),
            "valid_to" => None,
            "version_id" if history.name == self.settings.tables.history => None,
            name => Some(quote(name)),
        });
        Ok(format!(
            "SELECT {} FROM {} WHERE valid_from <= '{at:.6}' \
             AND (valid_to IS NULL OR valid_to > '{at:.6}')",
            Vec::from_iter(columns).join(", "),
            self.settings.qualified(&history.name)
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
            let (short_name, history) = match view_name(&tables.history, target) {
                history if entry.name == history => (format!("{}_history", word(target)), None),
                history if entry.name == view_name(&tables.items, target) => {
                    (word(target), Some(history))
                }
                _ => continue,
            };
            let is_taken = self.entry(&short_name).is_some()
                || known.iter().any(|other| other.short_name.as_ref() == Some(&short_name));
            let short_name = (!is_taken).then_some(short_name);
            known.push(Known { entry, short_name, history, description: Some(description) });
        }
        known.sort_by(|a, b| a.short_name.cmp(&b.short_name));
        for name in [
            &tables.items,
            &tables.history,
            &tables.coverage,
            &tables.coverage_history,
            &tables.status,
        ] {
            let history = (*name == tables.items).then(|| tables.history.clone());
            let table = |entry| Known { entry, short_name: None, history, description: None };
            known.extend(self.entry(name).map(table));
        }
        Ok(known)
    }

    fn entry(&self, name: &str) -> Option<&CatalogEntry> {
        self.entries.iter().find(|entry| entry.name == name)
    }
}
