//! The three sink kinds, their blocks of settings, and one view over all of them.

mod common;
mod database;
mod event;
mod layout;
mod snapshot;
mod spec;
mod status;
mod types;

pub use common::*;
pub use database::*;
pub use event::*;
pub use layout::*;
pub use snapshot::*;
pub use spec::*;
pub use status::*;
pub use types::*;
