//! Which views a snapshot asks for, and which columns they must gain.

use kollect_engine::{Snapshot, TargetRows};

use super::description::Description;
use super::select::Times;
use crate::tables::settings::TableSettings;

/// A view that a snapshot asks for.
pub(crate) struct View<'a> {
    pub name: String,
    /// The table that it reads.
    pub table: &'a str,
    pub times: Times,
    /// What it shows before it has any column.
    empty: Description,
    target: &'a TargetRows,
}

/// A view per target and per list with fields, and with history a second one of each.
pub(crate) fn views_of<'a>(snapshot: &'a Snapshot, settings: &'a TableSettings) -> Vec<View<'a>> {
    let TableSettings { tables, history, .. } = settings;
    let mut sources = vec![(tables.items.as_str(), Times::Present)];
    sources.extend(history.then_some((tables.history.as_str(), Times::Every)));
    let mut views = Vec::new();
    for (target_name, target) in &snapshot.targets {
        for empty in Description::all_of(target_name, &target.columns) {
            for &(table, times) in &sources {
                let name = empty.view_name(table);
                views.push(View { name, table, times, empty: empty.clone(), target });
            }
        }
    }
    views
}

impl View<'_> {
    /// What to define the view as, or `None` if it has all that it needs.
    ///
    /// `existing` is text that holds the comment of whatever has the view's name.
    pub fn wanted(&self, existing: Option<&str>) -> Result<Option<Description>, String> {
        let mut description = match existing {
            None => self.empty.clone(),
            Some(text) => Description::find(text)
                .filter(|it| it.has_the_rows_of(&self.empty))
                .ok_or_else(|| self.note("something else has its name; rename or drop that"))?,
        };
        let before = description.columns.len();
        description.add_attributes(&self.target.columns, self.target.resource_attribute.as_deref());
        Ok((existing.is_none() || description.columns.len() > before).then_some(description))
    }

    /// Tells a person why the view is missing or lacks a column.
    pub fn note(&self, cause: &str) -> String {
        format!("view {} is not up to date: {cause}", self.name)
    }
}
