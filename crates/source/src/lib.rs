//! Reads objects from a cluster or from files.

pub mod files;
pub mod list_scanner;
pub mod uid;
