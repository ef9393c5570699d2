//! A request's query string.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use axum::http::{StatusCode, Uri};
use kollect_api::Kind;
use kollect_engine::{Change, Key, Row};

use crate::Need;
use crate::cursor::Cursor;
use crate::error::{Error, Result};
use crate::field::{Comparable, Field, compare_keys};
use crate::filter::{Filter, SearchText};

const DEFAULT_LIMIT: usize = 500;
const MAX_ROWS: usize = 5000;
const MAX_FILTERS: usize = 24;
const MAX_QUERY_BYTES: usize = 4096;

/// The query's pairs. Values are trimmed, an empty one counts as absent, and unknown names are
/// ignored.
pub(crate) struct Parameters<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Parameters<'a> {
    pub fn of(uri: &'a Uri) -> Result<Self> {
        let text = uri.query().unwrap_or_default();
        if text.len() > MAX_QUERY_BYTES {
            let text = format!("the query is longer than {MAX_QUERY_BYTES} bytes");
            return Err(Error::Plain(StatusCode::URI_TOO_LONG, text));
        }
        Ok(Self(form_urlencoded::parse(text.as_bytes()).collect()))
    }

    /// The first value, or the empty one.
    pub fn get(&self, name: &str) -> &str {
        self.all(name).next().unwrap_or_default()
    }

    pub fn required(&self, name: &str, meaning: &str) -> Result<&str> {
        let missing = || Error::bad_request(format!("add the parameter {name}: {meaning}"));
        self.all(name).next().ok_or_else(missing)
    }

    pub fn switch(&self, name: &str, default: bool) -> Result<bool> {
        match self.get(name) {
            "" => Ok(default),
            text => {
                text.parse().map_err(|_| Error::bad_request(format!("{name} is true or false")))
            }
        }
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        let values = self.0.iter().filter(move |(key, _)| key == name);
        values.map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
    }
}

pub(crate) struct Query {
    pub selection: Selection,
    pub limit: usize,
    pub offset: usize,
    pub after: Option<Cursor>,
    /// Whether to answer while first lists are running.
    pub partial: bool,
}

/// Which rows, in which order.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Selection {
    pub scope: Scope,
    pub filters: Vec<Filter>,
    pub sort: Option<Sort>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Sort {
    pub field: Field,
    pub descending: bool,
}

impl Sort {
    pub fn of(parameters: &Parameters<'_>) -> Option<Self> {
        parameters.all("sort").next().map(|text| Self {
            field: Field::named(text.strip_prefix('-').unwrap_or(text)),
            descending: text.starts_with('-'),
        })
    }
}

impl Query {
    /// Reads the parameters. `path` is an inventory's namespace and name, which override them.
    pub fn parse(
        parameters: &Parameters<'_>,
        port: Option<u16>,
        path: Option<(String, String)>,
    ) -> Result<Arc<Self>> {
        let get = |name| parameters.get(name);
        let (namespace, inventory) = match (path, get("inventory"), get("clusterInventory")) {
            (Some((namespace, name)), ..) => (namespace, Some((Kind::Inventory, name))),
            (None, "", "") => (get("namespace").into(), None),
            (None, name, "") => (get("namespace").into(), Some((Kind::Inventory, name.into()))),
            (None, "", name) => {
                (get("namespace").into(), Some((Kind::ClusterInventory, name.into())))
            }
            _ => return Err(Error::bad_request("give inventory or clusterInventory, not both")),
        };
        let sort = Sort::of(parameters);
        let after = match get("after") {
            "" => None,
            _ if sort.is_some() => {
                return Err(Error::bad_request("after does not go with sort; use offset"));
            }
            token => Some(Cursor::parse(token)?),
        };
        let limit = get("limit").parse().ok().filter(|limit| *limit > 0);
        let scope = Scope { port, namespace, inventory, target: get("target").into() };
        Ok(Arc::new(Self {
            selection: Selection { scope, filters: filters(parameters)?, sort },
            limit: limit.unwrap_or(DEFAULT_LIMIT).min(MAX_ROWS),
            offset: get("offset").parse().unwrap_or(0),
            after,
            partial: parameters.switch("partial", false)?,
        }))
    }
}

pub(crate) fn filters(parameters: &Parameters<'_>) -> Result<Vec<Filter>> {
    let words = || parameters.get("q").split_whitespace();
    if words().chain(parameters.all("filter")).count() > MAX_FILTERS {
        let text = format!("there are more than {MAX_FILTERS} filters and words to search for");
        return Err(Error::bad_request(text));
    }
    let exact = ["group", "version", "kind", "name", "uid"].into_iter().filter_map(|name| {
        parameters.all(name).next().map(|value| Ok(Filter::equals(name, value)))
    });
    let searches = words().map(|word| Ok(Filter::Search(SearchText::new(word))));
    exact.chain(parameters.all("filter").map(Filter::parse)).chain(searches).collect()
}

/// The part of a query that decides which right the caller needs. Empty fields narrow nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Scope {
    pub port: Option<u16>,
    /// The rows' `targetNamespace`.
    pub namespace: String,
    pub inventory: Option<(Kind, String)>,
    pub target: String,
}

impl Scope {
    /// Reads `scope`, and `inventory` as `namespace/name` or a cluster inventory's name. In the
    /// console `namespace` is the object's own.
    pub fn of_console(parameters: &Parameters<'_>, port: Option<u16>) -> Self {
        let (scope, inventory) = (parameters.get("scope"), parameters.get("inventory"));
        let (namespace, inventory) = match inventory.split_once('/') {
            Some((namespace, name)) => (namespace, Some((Kind::Inventory, name.into()))),
            None if inventory.is_empty() => (scope, None),
            None => (scope, Some((Kind::ClusterInventory, inventory.into()))),
        };
        Self { port, namespace: namespace.into(), inventory, target: String::new() }
    }

    pub fn need(&self) -> Need<'_> {
        let (kind, name) =
            self.inventory.as_ref().map_or((Kind::Inventory, ""), |it| (it.0, &it.1));
        Need { kind, namespace: if kind.is_namespaced() { &self.namespace } else { "" }, name }
    }

    pub fn takes_namespace(&self, namespace: &str) -> bool {
        self.namespace.is_empty() || self.namespace == namespace
    }

    pub fn takes_inventory(&self, key: &Key) -> bool {
        let is_named =
            |(kind, name): &(Kind, String)| key.inventory_kind() == *kind && key.name == *name;
        self.takes_owner(key) && self.inventory.as_ref().is_none_or(is_named)
    }

    /// Whether a target or inventory can have rows in this scope. Those of the cluster kinds always
    /// can.
    pub fn takes_owner(&self, key: &Key) -> bool {
        key.namespace.is_empty() || self.takes_namespace(&key.namespace)
    }
}

impl Selection {
    pub fn takes(&self, row: &Row) -> bool {
        self.scope.takes_namespace(row.target_namespace())
            && self.filters.iter().all(|filter| filter.passes(row))
    }

    /// The change as it looks through this selection: a row that stops matching is removed.
    pub fn filter_change(&self, change: Change) -> Option<Change> {
        match change {
            Change::Changed { before, after } => match (self.takes(&before), self.takes(&after)) {
                (true, true) => Some(Change::Changed { before, after }),
                (true, false) => Some(Change::Removed(before)),
                (false, true) => Some(Change::Added(after)),
                (false, false) => None,
            },
            change => self.takes(change.row()).then_some(change),
        }
    }

    pub fn sort_key(&self, row: &Row) -> Option<Comparable> {
        self.sort.as_ref()?.field.sort_key(row)
    }

    /// A total order of rows with their keys. Rows without a value come last either way.
    pub fn order(
        &self,
        (a_key, a): (&Option<Comparable>, &Row),
        (b_key, b): (&Option<Comparable>, &Row),
    ) -> Ordering {
        let by_key = compare_keys(a_key, b_key, self.sort.as_ref().is_some_and(|it| it.descending));
        // A target and a cluster target of one name can both have a row for an object.
        by_key
            .then_with(|| a.export_order().cmp(&b.export_order()))
            .then_with(|| a.attributes_json().cmp(b.attributes_json()))
    }
}
