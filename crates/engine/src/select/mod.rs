//! Which objects a target collects. Pure functions of configuration, namespace and object.

mod breaker;
mod feed;
mod namespace_filter;
mod patterns;
mod sharing;
mod why;

pub(crate) use breaker::CircuitBreaker;
pub(crate) use feed::{Feed, Placement, Selection};
pub(crate) use namespace_filter::NamespaceFilter;
pub use patterns::ServedKind;
pub(crate) use patterns::{Patterns, is_only_for_namespaced};
pub(crate) use sharing::OptInLimit;
pub(crate) use why::Candidate;
