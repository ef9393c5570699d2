//! Which objects a target collects. Pure functions of configuration, namespace and object.

mod allowed_scope;
mod breaker;
mod feed;
mod namespace;
mod sharing;
mod why;

pub(crate) use allowed_scope::AllowedScope;
pub(crate) use breaker::CircuitBreaker;
pub(crate) use feed::{Feed, Placement, Selection};
pub(crate) use namespace::NamespaceFilter;
pub use namespace::{Namespace, Namespaces};
pub(crate) use sharing::{OptInLimit, SharedWith};

use serde_json::Value;

fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}
