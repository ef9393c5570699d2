//! Sinks that store an inventory as files: Git, GitLab, buckets, folders and HTTP.

#[cfg(feature = "buckets")]
pub(crate) mod bucket;
#[cfg(feature = "http")]
pub(crate) mod compression;
pub(crate) mod document;
pub(crate) mod exports;
pub(crate) mod folder;
pub(crate) mod git;
#[cfg(feature = "http")]
pub(crate) mod gitlab;
#[cfg(feature = "http")]
pub(crate) mod http;
pub(crate) mod spreadsheet;
