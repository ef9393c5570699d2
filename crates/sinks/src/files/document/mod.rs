//! Inventories as files, whatever stores them: encoding, reading back, layouts and ownership.
//!
//! A backend shows what it holds through a [`Store`], and carries out the [`Plan`] that comes back.
//! Nothing here does I/O of its own.

mod adoption;
mod claims;
mod codec;
mod exports;
mod format;
mod layout;
mod listing;
mod ownership;
mod parse;
mod paths;
mod plan;
mod preview;
mod read_back;
mod record;
mod retraction;
mod shape;
#[cfg(feature = "buckets")]
mod staging;
mod store;
mod survey;
mod tally;
mod tree;
mod whole;
mod yaml;

#[cfg(feature = "buckets")]
pub(crate) use self::{codec::Frame, layout::ObjectPaths, parse::invalid, staging::Stage};
pub(crate) use crate::blocking::{OwnedExport, blocking};
#[cfg(feature = "buckets")]
pub(crate) use crate::parts::suffix as part_suffix;
#[cfg(any(feature = "http", feature = "kafka", feature = "nats"))]
pub(crate) use crate::parts::{Piece, split};
pub(crate) use codec::Codec;
pub(crate) use exports::read_exports;
pub(crate) use format::Format;
pub(crate) use layout::Layout;
pub(crate) use ownership::holder;
pub(crate) use paths::expand;
pub(crate) use plan::{Held, Plan};
pub(crate) use read_back::{inventories, read_back};
pub(crate) use record::RECORDS;
pub(crate) use retraction::Retraction;
pub(crate) use store::{Entry, Folder, Store, split_path};
pub(crate) use survey::{StoredDocument, Survey, merge, unreadable};
pub(crate) use tally::Tally;
