//! What the text of a side stands for.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use jiff::Timestamp;
use kollect_runtime::config::label_of;

use crate::time;

pub enum Place {
    Path(PathBuf, Option<Timestamp>),
    Database { cluster: Option<String>, at: Option<Timestamp> },
    Revision { name: String, inside: String, at: Option<Timestamp> },
    Context(String),
    Manifests(PathBuf),
}

impl Place {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        // Names of contexts and files may have an `@` of their own.
        if let Some(name) = text.strip_prefix("context:") {
            return Ok(Self::Context(name.to_owned()));
        } else if let Some(path) = text.strip_prefix("from:") {
            return Ok(Self::Manifests(path.into()));
        } else if Path::new(text).exists() {
            return Ok(Self::Path(text.into(), None));
        }
        // So may labels and revisions, as in `admin@prod` and `main@{1}`, unless a time follows it.
        let has_name = text.starts_with("cluster:") || text.starts_with("git:");
        let (text, at) = match text.rsplit_once('@').map(|(start, at)| (start, at, time::parse(at)))
        {
            // The present needs no history.
            Some((start, "now", _)) => (start, None),
            Some((start, _, Ok(at))) => (start, Some(at)),
            Some((_, at, Err(cause))) if time::is_time(at) || !has_name => {
                return Err(anyhow!(cause));
            }
            _ if text.is_empty() => bail!("a side must not be empty"),
            _ => (text, None),
        };
        Ok(if let Some(revision) = text.strip_prefix("git:") {
            let (name, inside) = revision.split_once(':').unwrap_or((revision, ""));
            let name = if name.is_empty() { "HEAD" } else { name }.to_owned();
            Self::Revision { name, inside: inside.to_owned(), at }
        } else if let Some(label) = text.strip_prefix("cluster:") {
            Self::Database { cluster: Some(label_of(label)), at }
        } else if text.is_empty() {
            Self::Database { cluster: None, at }
        } else {
            Self::Path(text.into(), at)
        })
    }
}
