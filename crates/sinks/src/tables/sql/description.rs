//! What a view shows, and the names that follow from that.
//!
//! A view carries this in a comment. That lets any writer add a column without knowing the profiles
//! from which the others came.

use kollect_engine::Column;
use serde::{Deserialize, Serialize};

use crate::tables::names::{fit, with_hash, word};
use crate::workload::{OWNER, has_workloads};

const MARKER: &str = "Kept by Kollect: ";

/// The columns that every view starts with.
pub(super) const IDENTITY: [&str; 8] = [
    "cluster",
    "inventory_namespace",
    "inventory_name",
    "api_group",
    "kind",
    "namespace",
    "name",
    "uid",
];

/// The names that its times take.
const TIMES: [&str; 3] = ["exported_at", "valid_from", "valid_to"];

/// Those that a view of elements takes besides.
const RESERVED_FOR_ELEMENTS: [&str; 2] = ["position", "workload"];

/// The type of an attribute's or field's column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ValueType {
    String,
    Int,
    Float,
    Bool,
    Timestamp,
    List,
    Map,
    /// The profile names no type that we know.
    Any,
}

impl ValueType {
    fn of(profile_type: &str) -> Self {
        let name = profile_type.trim().to_ascii_lowercase();
        serde_json::from_value(name.into()).unwrap_or(Self::Any)
    }
}

/// Where a column's value comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Source {
    Attribute(String),
    /// A key of the list's elements.
    Field(String),
    /// The topmost owner, by the attribute of this name.
    Workload(String),
}

/// A column that shows one value as one type.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ViewColumn {
    pub name: String,
    #[serde(flatten)]
    pub source: Source,
    #[serde(rename = "type")]
    pub value_type: ValueType,
}

/// What a view's comment says.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Description {
    pub(super) target: String,
    /// The attribute that has a row per element. Without it, the view has a row per object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) list: Option<String>,
    pub(super) columns: Vec<ViewColumn>,
    /// Whether the database lacks the view, or some of these columns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_stand_in: bool,
}

impl Description {
    /// The view of a target, and that of each of its lists with fields, before they have columns.
    pub(super) fn all_of(target: &str, attributes: &[Column]) -> impl Iterator<Item = Self> {
        let lists = attributes.iter().filter(|column| !column.fields.is_empty());
        [None].into_iter().chain(lists.map(|list| Some(list.name.clone()))).map(|list| Self {
            target: target.to_owned(),
            list,
            columns: Vec::new(),
            is_stand_in: false,
        })
    }

    /// Whether both are of the same target and list.
    pub(super) fn has_the_rows_of(&self, other: &Self) -> bool {
        self.target == other.target && self.list == other.list
    }

    /// Adds the columns for a target's attributes, and for the one that holds the object itself.
    pub(super) fn add_attributes(&mut self, attributes: &[Column], resource: Option<&str>) {
        let list = attributes.iter().find(|column| Some(&column.name) == self.list.as_ref());
        if list.is_some() && has_workloads(attributes) {
            self.add(Source::Workload(OWNER.to_owned()), ValueType::String);
        }
        for column in attributes.iter().filter(|column| Some(*column) != list) {
            self.add(Source::Attribute(column.name.clone()), ValueType::of(&column.type_));
        }
        if let Some(name) = resource {
            self.add(Source::Attribute(name.to_owned()), ValueType::Map);
        }
        for field in list.iter().flat_map(|list| &list.fields) {
            self.add(Source::Field(field.name.clone()), ValueType::of(&field.type_));
        }
    }

    /// Finds the description in text that holds a view's comment.
    pub(super) fn find(text: &str) -> Option<Self> {
        let (_, json) = text.split_once(MARKER)?;
        Self::deserialize(&mut serde_json::Deserializer::from_str(json)).ok()
    }

    /// The view's comment. It cannot end a `/* */` comment.
    pub fn comment(&self) -> String {
        let json = serde_json::to_string(self).unwrap_or_default();
        format!("{MARKER}{}", json.replace('*', "\\u002a"))
    }

    /// The name of the view of a table. No other target or list leads to it, in any case of letters.
    pub(super) fn view_name(&self, table: &str) -> String {
        let target = word(&self.target);
        let Some(list) = &self.list else { return fit(format!("{table}_v_{target}")) };
        let plain = plain(list);
        let name = format!("{table}_e_{target}__{plain}");
        match plain == *list && !list.split('_').any(str::is_empty) {
            true => fit(name),
            false => with_hash(&name, &format!("{table}\0{target}\0{list}")),
        }
    }

    /// The name that `query` gives the view, unless something else has it.
    pub(super) fn short_name(&self, suffix: &str) -> String {
        let target = word(&self.target);
        match &self.list {
            Some(list) => fit(format!("{target}_{}{suffix}", plain(list))),
            None => target + suffix,
        }
    }

    pub(super) fn has_workload(&self) -> bool {
        self.columns.iter().any(|column| matches!(column.source, Source::Workload(_)))
    }

    /// Adds a column, unless there is one that shows the same.
    fn add(&mut self, source: Source, value_type: ValueType) {
        if !self.columns.iter().any(|it| it.source == source && it.value_type == value_type) {
            let name = self.column_name(&source, value_type);
            self.columns.push(ViewColumn { name, source, value_type });
        }
    }

    fn column_name(&self, source: &Source, value_type: ValueType) -> String {
        let (key, prefix) = match source {
            Source::Attribute(key) => (key, "attr".to_owned()),
            Source::Field(key) => (key, plain(self.list.as_deref().unwrap_or_default())),
            Source::Workload(_) => return "workload".to_owned(),
        };
        // SQLite ignores case in names.
        let holder = |name: &str| self.columns.iter().find(|it| it.name.eq_ignore_ascii_case(name));
        let is_field = |source: &Source| matches!(source, Source::Field(_));
        let for_elements = RESERVED_FOR_ELEMENTS.iter().filter(|_| self.list.is_some());
        let mut name = key.replace('\0', "\u{fffd}");
        if name.is_empty()
            || IDENTITY
                .iter()
                .chain(&TIMES)
                .chain(for_elements)
                .any(|it| it.eq_ignore_ascii_case(&name))
            || holder(&name).is_some_and(|it| is_field(&it.source) != is_field(source))
        {
            name = format!("{prefix}_{name}");
        }
        let type_name = format!("{value_type:?}").to_ascii_lowercase();
        let typed = format!("{name}_{type_name}");
        let mark = if is_field(source) { "\0field" } else { "" };
        let hashed = with_hash(&name, &format!("{key}\0{type_name}{mark}"));
        [fit(name), fit(typed)].into_iter().find(|name| holder(name).is_none()).unwrap_or(hashed)
    }
}

/// A list's name in letters that need no quotes in either database.
fn plain(list: &str) -> String {
    list.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}
