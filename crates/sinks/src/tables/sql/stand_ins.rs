//! Adds the views that a database lacks to its catalog, for the time of one statement.

use super::catalog::{Catalog, CatalogEntry};
use super::description::{Description, IDENTITY};
use crate::StandIns;

impl Catalog<'_> {
    /// The catalog with the missing views, and with the missing columns that `sql` names. The others
    /// stay out, so that `SELECT *` gives what the stored view has.
    pub(super) fn with_stand_ins(&self, stand_ins: &StandIns, sql: &str) -> Self {
        let (mut entries, tables) = (self.entries.clone(), &self.settings.tables);
        let sql = sql.to_lowercase();
        let is_named = |name: &str| {
            sql.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name)
        };
        let sources: [(_, &[_]); 2] =
            [(&tables.items, &["exported_at"]), (&tables.history, &["valid_from", "valid_to"])];
        for (target, attributes) in stand_ins {
            for mut wanted in Description::all_of(target, attributes) {
                wanted.add_attributes(attributes, None);
                wanted.is_stand_in = true;
                for (table, times) in sources.into_iter().filter(|(table, _)| self.has(table)) {
                    let name = wanted.view_name(table);
                    match entries.iter_mut().find(|entry| entry.name == name) {
                        Some(stored) => widen(stored, &wanted, is_named),
                        None => entries.push(entry(name, &wanted, times)),
                    }
                }
            }
        }
        Self { settings: self.settings, entries }
    }
}

fn entry(name: String, view: &Description, times: &[&str]) -> CatalogEntry {
    let columns = (IDENTITY.into_iter().map(|name| (name, "text")))
        .chain(times.iter().map(|name| (*name, "timestamp")))
        .chain(view.list.iter().map(|_| ("position", "int")))
        .chain(view.columns.iter().map(|column| (column.name.as_str(), "")));
    let columns = columns.map(|(name, type_)| (name.to_owned(), type_.to_owned())).collect();
    CatalogEntry { name, columns, comment: view.comment() }
}

fn widen(stored: &mut CatalogEntry, wanted: &Description, is_named: impl Fn(&str) -> bool) {
    let view = Description::find(&stored.comment).filter(|it| it.has_the_rows_of(wanted));
    let Some(mut view) = view else { return };
    for column in wanted.columns.iter().filter(|column| is_named(&column.name)) {
        if !stored.columns.iter().any(|(name, _)| name.eq_ignore_ascii_case(&column.name)) {
            stored.columns.push((column.name.clone(), String::new()));
            view.columns.push(column.clone());
            view.is_stand_in = true;
        }
    }
    stored.comment = view.comment();
}
