//! Reads objects from a cluster or from files.
