//! Reads objects from a cluster or from files.

#[cfg(feature = "cluster")]
pub mod cluster;
pub mod files;
pub mod list_scanner;
pub mod moved;
mod uid;
