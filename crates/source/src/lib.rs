//! Reads objects from a cluster or from files.

#[cfg(feature = "cluster")]
pub mod cluster;
pub mod files;
pub mod list_scanner;
mod moved;
pub mod uid;
