//! What every store of files has in common: layouts, formats, ownership, planning and reading back.
//!
//! A backend shows what it holds through a [`FileView`], and carries out the [`Plan`] that comes back.
//! [`FileSink`] makes a sink and a reader of it. Nothing here does I/O of its own.

mod adoption;
mod claims;
mod confirmations;
mod diff;
mod documents;
mod draft;
mod file_view;
mod format;
mod layout;
mod listing;
mod ownership;
pub(super) mod parse;
mod paths;
mod plan;
mod read_back;
mod record;
mod retraction;
mod shape;
mod sink;
mod staging;
mod tally;
mod tree;

pub(super) use confirmations::RecordedCoverage;
pub(super) use diff::{RowDiff, StoredDocument, may_hold_unknown_rows, merge};
pub(super) use file_view::{Entry, FileReader, FileView, Folder, LARGEST_FILE};
pub(super) use format::{Codec, DocumentInfo, Format};
pub(super) use layout::{DocumentPaths, Layout};
pub(super) use parse::{Take, invalid};
pub(super) use paths::{RECORDS, expand, join_path, short_hash, split_path};
pub(super) use plan::{Plan, StoredState};
pub(super) use read_back::{all_coverage, read_file, unreadable};
pub(super) use record::{Holds, Record, names_in};
pub(super) use retraction::Retraction;
pub(super) use sink::{Connection, FileSink, Storage, WritableStorage};
pub(super) use staging::Stage;
pub(super) use tally::Tally;
