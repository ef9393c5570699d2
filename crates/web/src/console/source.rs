//! What the console needs from the program that serves it.

use std::collections::BTreeMap;

use async_trait::async_trait;
use axum::http::HeaderMap;
use kollect_answers::stores::Stores;
use kollect_engine::Column;

use crate::error::Result;
use crate::query::Parameters;

/// Where the console's rows come from, and who may see them.
#[async_trait]
pub(crate) trait Source: Send + Sync + 'static {
    /// What the caller may read, or the response that refuses them. It reads no row.
    async fn open(&self, headers: &HeaderMap, parameters: &Parameters<'_>) -> Result<Opened>;
}

/// The rows that one caller may read.
pub(crate) struct Opened {
    pub stores: Stores,
    /// Equal for two callers only if they may see the same, and so may share answers.
    pub rights: String,
    /// Whether there are rows that they may not see.
    pub is_restricted: bool,
    /// Their name, if they have signed in.
    pub user: Option<String>,
    /// Whether this process collects the present rows, and has them in memory.
    pub is_live: bool,
    pub has_past: bool,
    /// Whether the read API's `/overview` is served too.
    pub has_overview: bool,
    /// The attributes of the targets whose profiles are known.
    pub columns: BTreeMap<String, Vec<Column>>,
    /// What a person should know of every answer about the past.
    pub past_note: Option<String>,
    /// What they should know of every count of Pods.
    pub pods_note: Option<&'static str>,
}

impl Opened {
    /// All of some stores, for a caller who has not signed in.
    pub fn new(stores: Stores) -> Self {
        Self {
            stores,
            rights: String::new(),
            is_restricted: false,
            user: None,
            is_live: false,
            has_past: true,
            has_overview: false,
            columns: BTreeMap::new(),
            past_note: None,
            pods_note: None,
        }
    }
}
