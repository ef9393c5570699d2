//! CEL values. Strings, lists and maps of the object are borrowed, and cloning is always cheap.

mod quantity;
mod timestamp;
mod url;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use ipnet::IpNet;
use serde_json::Value;

pub(super) use self::quantity::Quantity;
pub(super) use self::timestamp::Timestamp;
pub(super) use self::url::Url;
use super::pattern::Pattern;
use crate::EvalError;
use crate::canonical::sorted_entries;
use crate::limits::{self, Budget};

/// The types that an expression can name, as in `type(x) == int`.
pub(super) const TYPE_NAMES: [&str; 13] = [
    "null_type",
    "bool",
    "int",
    "uint",
    "double",
    "string",
    "bytes",
    "list",
    "map",
    "type",
    "optional_type",
    "google.protobuf.Timestamp",
    "google.protobuf.Duration",
];

/// What a value in a list or map costs, with the allocator's overhead for a small string.
pub(super) const SLOT_BYTES: usize = 64;
/// A B-tree's first node, which even a map of one entry allocates.
pub(super) const MAP_BYTES: usize = 640;

#[derive(Clone)]
pub(super) enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Text<'a>),
    Bytes(Arc<[u8]>),
    List(List<'a>),
    Map(Map<'a>),
    Timestamp(Timestamp),
    /// Nanoseconds.
    Duration(i64),
    Type(&'static str),
    Optional(Option<Rc<Val<'a>>>),
    Quantity(Quantity),
    Url(Rc<Url>),
    Ip(IpAddr),
    Cidr(IpNet),
    Semver(Rc<semver::Version>),
    /// Only ever the argument of a function that takes a regular expression.
    Pattern(Arc<Pattern>),
}

impl<'a> Val<'a> {
    pub(super) fn of_json(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => (number.as_i64().map(Self::Int))
                .or_else(|| number.as_u64().map(Self::Uint))
                .unwrap_or_else(|| Self::Double(number.as_f64().unwrap_or(f64::NAN))),
            Value::String(text) => Self::String(Text::Borrowed(text)),
            Value::Array(items) => Self::List(List::Json(items)),
            Value::Object(map) => Self::Map(Map::Json(map)),
        }
    }

    pub(super) fn string(text: impl Into<Rc<str>>) -> Self {
        Self::String(Text::Shared(text.into()))
    }

    pub(super) fn list(items: Vec<Self>) -> Self {
        let depth = 1 + items.iter().map(Self::built_depth).max().unwrap_or(0);
        Self::List(List::Built(Rc::new(Built { depth, items })))
    }

    pub(super) fn map(items: BTreeMap<Key<'a>, Self>) -> Self {
        let depth = 1 + items.values().map(Self::built_depth).max().unwrap_or(0);
        Self::Map(Map::Built(Rc::new(Built { depth, items })))
    }

    pub(super) fn optional(value: Option<Self>) -> Self {
        Self::Optional(value.map(Rc::new))
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) | Self::Pattern(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "list",
            Self::Map(_) => "map",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Type(_) => "type",
            Self::Optional(_) => "optional_type",
            Self::Quantity(_) => "kubernetes.Quantity",
            Self::Url(_) => "kubernetes.URL",
            Self::Ip(_) => "net.IP",
            Self::Cidr(_) => "net.CIDR",
            Self::Semver(_) => "kubernetes.Semver",
        }
    }

    /// The bytes of text that a function given this value may have to read.
    pub(super) fn text_bytes(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Url(url) => url.as_str().len(),
            Self::Semver(version) => version.pre.len() + version.build.len(),
            _ => 0,
        }
    }

    /// Charges for a value that was just built. Its elements were charged when they were.
    pub(super) fn charged(self, budget: &mut Budget) -> Result<Self, EvalError> {
        budget.allocate(match &self {
            Self::String(Text::Borrowed(_)) => 0,
            Self::List(List::Built(list)) => (1 + list.items.len()) * SLOT_BYTES,
            Self::Map(Map::Built(map)) => MAP_BYTES + map.items.len() * 2 * SLOT_BYTES,
            other => other.text_bytes(),
        })?;
        // Comparing, converting and dropping all recurse, so depth is bounded here, once.
        if self.built_depth() > limits::BUILT_DEPTH {
            return Err(EvalError::cost_limit(limits::BUILT_DEPTH, "levels in a value"));
        }
        Ok(self)
    }

    fn built_depth(&self) -> usize {
        match self {
            Self::List(List::Built(list)) => list.depth,
            Self::Map(Map::Built(map)) => map.depth,
            Self::Optional(Some(value)) => 1 + value.built_depth(),
            _ => 0,
        }
    }

    /// The value of a number with no fraction.
    pub(super) fn as_whole_number(&self) -> Option<i128> {
        match *self {
            Self::Int(int) => Some(int.into()),
            Self::Uint(uint) => Some(uint.into()),
            Self::Double(double) if double.fract() == 0.0 => Some(double as i128),
            _ => None,
        }
    }
}

#[derive(Clone)]
pub(super) enum Text<'a> {
    Borrowed(&'a str),
    Shared(Rc<str>),
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Self::Borrowed(text) => text,
            Self::Shared(text) => text,
        }
    }
}

impl Ord for Text<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}

impl PartialOrd for Text<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Text<'_> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl Eq for Text<'_> {}

/// A list or map that the expression made.
pub(super) struct Built<T> {
    depth: usize,
    items: T,
}

#[derive(Clone)]
pub(super) enum List<'a> {
    Json(&'a [Value]),
    Built(Rc<Built<Vec<Val<'a>>>>),
}

impl<'a> List<'a> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Json(items) => items.len(),
            Self::Built(list) => list.items.len(),
        }
    }

    pub(super) fn get(&self, index: usize) -> Option<Val<'a>> {
        match self {
            Self::Json(items) => items.get(index).map(Val::of_json),
            Self::Built(list) => list.items.get(index).cloned(),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Val<'a>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key<'a> {
    Bool(bool),
    Int(i64),
    Uint(u64),
    String(Text<'a>),
}

impl<'a> Key<'a> {
    pub(super) fn of(value: &Val<'a>) -> Option<Self> {
        match value {
            Val::Bool(flag) => Some(Self::Bool(*flag)),
            Val::Int(int) => Some(Self::Int(*int)),
            Val::Uint(uint) => Some(Self::Uint(*uint)),
            Val::String(text) => Some(Self::String(text.clone())),
            _ => None,
        }
    }

    fn to_val(&self) -> Val<'a> {
        match self {
            Self::Bool(flag) => Val::Bool(*flag),
            Self::Int(int) => Val::Int(*int),
            Self::Uint(uint) => Val::Uint(*uint),
            Self::String(text) => Val::String(text.clone()),
        }
    }
}

#[derive(Clone)]
pub(super) enum Map<'a> {
    Json(&'a serde_json::Map<String, Value>),
    Built(Rc<Built<BTreeMap<Key<'a>, Val<'a>>>>),
}

impl<'a> Map<'a> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Json(map) => map.len(),
            Self::Built(map) => map.items.len(),
        }
    }

    /// Numbers of different types are the same key if they are equal.
    pub(super) fn get(&self, key: &Val<'a>) -> Option<Val<'a>> {
        match (self, key) {
            (Self::Json(map), Val::String(key)) => map.get(&**key).map(Val::of_json),
            (Self::Json(_), _) => None,
            (Self::Built(map), _) => {
                let number = key.as_whole_number();
                let int = number.and_then(|number| number.try_into().ok()).map(Key::Int);
                let uint = number.and_then(|number| number.try_into().ok()).map(Key::Uint);
                let spellings = [Key::of(key), int, uint];
                spellings.iter().flatten().find_map(|key| map.items.get(key)).cloned()
            }
        }
    }

    /// The entries, in key order.
    pub(super) fn entries(
        &self,
        budget: &mut Budget,
    ) -> Result<Vec<(Val<'a>, Val<'a>)>, EvalError> {
        budget.step(self.len())?;
        Ok(match self {
            Self::Json(map) => sorted_entries(map)
                .map(|(key, value)| (Val::String(Text::Borrowed(key)), Val::of_json(value)))
                .collect(),
            Self::Built(map) => {
                map.items.iter().map(|(key, value)| (key.to_val(), value.clone())).collect()
            }
        })
    }
}

/// What an optional holds.
pub(super) fn content<'a>(optional: &Val<'a>) -> Result<Option<Val<'a>>, EvalError> {
    match optional {
        Val::Optional(value) => Ok(value.as_deref().cloned()),
        other => Err(expected("an optional, as `.?field` gives", other)),
    }
}

/// The error for a value of the wrong type.
pub(super) fn expected(wanted: &str, found: &Val<'_>) -> EvalError {
    EvalError::new(format!("expected {wanted}, found {}", found.type_name()))
}
