//! Which objects a target collects. Pure functions of configuration, namespace and object.

mod breaker;
mod feed;
mod namespace_filter;
mod sharing;
mod why;

pub(crate) use breaker::CircuitBreaker;
pub(crate) use feed::{Feed, Placement, Selection};
pub(crate) use namespace_filter::NamespaceFilter;
pub(crate) use sharing::OptInLimit;
pub(crate) use why::Candidate;
