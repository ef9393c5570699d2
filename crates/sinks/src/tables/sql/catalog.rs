//! The tables and views of a schema, and which of them are Kollect's.

use kollect_engine::SinkError;

use super::description::Description;
use crate::Relation;
use crate::tables::settings::TableSettings;

/// A table or view, as the database describes it.
#[derive(Clone)]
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
pub(super) struct Known<'a> {
    pub entry: &'a CatalogEntry,
    pub short_name: Option<String>,
    /// The table or view that has its history, if it shows the present.
    pub history: Option<String>,
    /// Set for a view of a target, or of one of its lists.
    pub description: Option<Description>,
}

impl Known<'_> {
    /// What it shows, if the database has no view that does.
    pub fn stand_in(&self) -> Option<&Description> {
        self.description.as_ref().filter(|it| it.is_stand_in)
    }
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
                columns: known.entry.columns.iter().map(typed).collect(),
            }
        };
        Ok(self.known()?.into_iter().map(relation).collect())
    }

    /// Kollect's views, and then its tables. It fails if the table of the rows is missing.
    pub(super) fn known(&self) -> Result<Vec<Known<'_>>, SinkError> {
        let tables = &self.settings.tables;
        if self.entry(&tables.items).is_none() {
            return Err(SinkError::terminal(format!(
                "the database has no table {}; name the one that holds the rows",
                tables.items
            )));
        }
        let views =
            self.entries.iter().filter_map(|it| Some((it, Description::find(&it.comment)?)));
        let mut views = Vec::from_iter(views);
        // A target's stored view has the first claim to a short name.
        views.sort_by_key(|(entry, it)| (it.list.is_some(), it.is_stand_in, &entry.name));
        let mut known: Vec<Known<'_>> = Vec::new();
        for (entry, description) in views {
            let (short_name, history) = match description.view_name(&tables.history) {
                history if entry.name == history => (description.short_name("_history"), None),
                history if entry.name == description.view_name(&tables.items) => {
                    (description.short_name(""), Some(history))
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

    pub(super) fn entry(&self, name: &str) -> Option<&CatalogEntry> {
        self.entries.iter().find(|entry| entry.name == name)
    }
}
