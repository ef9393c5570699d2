//! The backends that store inventories.
