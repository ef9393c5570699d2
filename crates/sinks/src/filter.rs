//! Which rows a reader wants, in which order, and how many at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::sync::Arc;

use kollect_engine::SinkError;
use serde::{Deserialize, Serialize};

/// Something that every row has as text, by which rows are filtered, sorted and counted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    /// The cluster label.
    Cluster,
    /// The object's own namespace, which is empty if it is cluster-scoped.
    Namespace,
    /// The object's kind.
    Kind,
    /// The object's name.
    Name,
    /// The object's API group.
    Group,
    /// The target's name.
    Target,
    /// `namespace/name`, as the inventory is stored.
    Inventory,
    /// The object's UID.
    Uid,
    /// An attribute: a string itself, or a number or boolean as in JSON. Anything else is empty.
    Attribute(String),
}

impl Field {
    /// The fields that tell any two rows apart, in the order in which they sort rows.
    pub const IDENTITY: [Self; 8] = [
        Self::Cluster,
        Self::Namespace,
        Self::Kind,
        Self::Name,
        Self::Group,
        Self::Target,
        Self::Inventory,
        Self::Uid,
    ];
}

/// The values that some fields must have. The default admits every row.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    fields: BTreeMap<Field, BTreeSet<String>>,
    /// Of each of these lists, one filter must admit the row too.
    pub(crate) alternatives: Vec<Arc<[Filter]>>,
    /// In lower case. A store may skip the rows whose JSON lacks one of them.
    pub(crate) words: Vec<String>,
}

impl Filter {
    /// Also demands that `field` has one of these values. With none, it admits no row.
    pub fn with(
        mut self,
        field: Field,
        values: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let values = values.into_iter().map(Into::into).filter(|it| self.admits(&field, it));
        let values = values.collect();
        self.fields.insert(field, values);
        self
    }

    /// Also demands that one of these filters admits the row. With none, it admits no row.
    pub fn with_any(mut self, filters: Arc<[Self]>) -> Self {
        self.alternatives.push(filters);
        self
    }

    /// Lets a store skip the rows that lack this text in any case. It may give them all the same,
    /// so the reader must judge each.
    pub fn hinting(mut self, word: &str) -> Self {
        // JSON or `LIKE` would escape other characters, or a database fold their case otherwise.
        if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/@".contains(c)) {
            self.words.push(word.to_ascii_lowercase());
        }
        self
    }

    /// Whether it admits the row whose fields have these texts.
    pub fn admits_row<T: AsRef<str>>(&self, text: &impl Fn(&Field) -> T) -> bool {
        self.conditions().all(|(field, values)| values.contains(text(field).as_ref()))
            && self.alternatives.iter().all(|it| it.iter().any(|it| it.admits_row(text)))
    }

    /// No longer restricts a field.
    pub fn without(mut self, field: &Field) -> Self {
        self.fields.remove(field);
        self
    }

    /// The values that a field may have, if it is restricted.
    pub fn values(&self, field: &Field) -> Option<&BTreeSet<String>> {
        self.fields.get(field)
    }

    /// Whether a field may have this value.
    pub fn admits(&self, field: &Field, value: &str) -> bool {
        self.values(field).is_none_or(|values| values.contains(value))
    }

    /// Each restricted field, with its values.
    pub fn conditions(&self) -> impl Iterator<Item = (&Field, &BTreeSet<String>)> {
        self.fields.iter()
    }
}

/// The order of rows. Text is compared byte by byte, whatever a database's locale says.
#[derive(Clone, Debug, Default)]
pub struct Order {
    /// What counts before [`Field::IDENTITY`]. An attribute's numbers come first, by their value.
    pub by: Option<Field>,
    /// Whether the whole order is reversed.
    pub is_descending: bool,
}

impl Order {
    /// The number as which anything else sorts.
    pub const NO_NUMBER: &str = "1.7e308";
}

/// A part of a result. The default is all of it.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// Where the page before it ended.
    pub after: Option<Cursor>,
    /// The most that it holds.
    pub limit: Option<NonZeroUsize>,
}

/// The values by which the last entry of a page was sorted. Entries that come or go before it
/// therefore shift no later page.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor(pub Vec<String>);

impl Cursor {
    /// The error for a cursor that the same question did not give.
    pub fn invalid() -> SinkError {
        SinkError::terminal("the cursor is not from this question; start from the first page")
    }
}
