//! Which views a snapshot asks for, and which columns they must gain.

use kollect_engine::{Column, Snapshot, TargetRows};

use super::description::{Description, Source, ValueType};
use super::select::Times;
use crate::tables::settings::TableSettings;
use crate::workload::{OWNER, has_workloads};

/// A view that a snapshot asks for.
pub(crate) struct View<'a> {
    pub name: String,
    /// The table that it reads.
    pub table: &'a str,
    pub times: Times,
    /// What it shows before it has any column.
    empty: Description,
    target: &'a TargetRows,
    list: Option<&'a Column>,
}

/// A view per target and per list with fields, and with history a second one of each.
pub(crate) fn views_of<'a>(snapshot: &'a Snapshot, settings: &'a TableSettings) -> Vec<View<'a>> {
    let TableSettings { tables, history, .. } = settings;
    let mut sources = vec![(tables.items.as_str(), Times::Present)];
    sources.extend(history.then_some((tables.history.as_str(), Times::Every)));
    let mut views = Vec::new();
    for (target_name, target) in &snapshot.targets {
        let lists = target.columns.iter().filter(|column| !column.fields.is_empty());
        for list in [None].into_iter().chain(lists.map(Some)) {
            for &(table, times) in &sources {
                let empty = Description {
                    target: target_name.clone(),
                    list: list.map(|list| list.name.clone()),
                    columns: Vec::new(),
                };
                let name = empty.view_name(table);
                views.push(View { name, table, times, empty, target, list });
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
                .filter(|it| it.target == self.empty.target && it.list == self.empty.list)
                .ok_or_else(|| self.note("something else has its name; rename or drop that"))?,
        };
        let before = description.columns.len();
        if self.list.is_some() && has_workloads(&self.target.columns) {
            description.add(Source::Workload(OWNER.to_owned()), ValueType::String);
        }
        for column in self.target.columns.iter().filter(|column| Some(*column) != self.list) {
            description.add(Source::Attribute(column.name.clone()), ValueType::of(&column.type_));
        }
        if let Some(name) = self.target.resource_attribute.as_deref() {
            description.add(Source::Attribute(name.to_owned()), ValueType::Map);
        }
        for field in self.list.iter().flat_map(|list| &list.fields) {
            description.add(Source::Field(field.name.clone()), ValueType::of(&field.type_));
        }
        Ok((existing.is_none() || description.columns.len() > before).then_some(description))
    }

    /// Tells a person why the view is missing or lacks a column.
    pub fn note(&self, cause: &str) -> String {
        format!("view {} is not up to date: {cause}", self.name)
    }
}
