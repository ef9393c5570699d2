//! A case sets up its own servers, checks that the product's values are right, and gives figures.

mod cold;
mod containers;
mod events;
mod fleet;
mod formats;
mod git_queue;
mod git_tree;
mod go_operator;
mod kube_state_metrics;
mod large_objects;
mod many_targets;
mod million;
mod parquet;
mod postgres;
mod read_api;
mod resources;
mod row_budget;
mod soak;
mod takeover;
mod tenants;
mod tiny_values;

use crate::figures::Figure;

pub struct Case {
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn() -> anyhow::Result<Vec<Figure>>,
}

pub const CASES: &[Case] = &[
    cold::CASE,
    kube_state_metrics::CASE,
    go_operator::CASE,
    go_operator::AT_RANDOM,
    takeover::CASE,
    containers::CASE,
    large_objects::CASE,
    many_targets::CASE,
    tenants::CASE,
    row_budget::CASE,
    resources::CASE,
    postgres::CASE,
    fleet::CASE,
    fleet::console::CASE,
    events::CASE,
    git_tree::CASE,
    git_queue::CASE,
    parquet::CASE,
    read_api::CASE,
    million::CASE,
    formats::CASE,
    tiny_values::CASE,
];

/// These run only when they are named.
pub const ON_REQUEST: &[Case] = &[soak::CASE];

/// The cases that share the cluster of [`crate::deployments`].
pub const ON_DEPLOYMENTS: [&str; 4] = [
    cold::CASE.name,
    kube_state_metrics::CASE.name,
    go_operator::CASE.name,
    go_operator::AT_RANDOM.name,
];
