//! The settings that validation depends on.

use crate::AddressPolicy;

/// The operator's settings that decide what is valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The most that any `maxExportBytes` may be.
    pub max_export_bytes: i64,
    /// Where sinks may write.
    pub addresses: AddressPolicy,
}

impl Limits {
    /// The default of `--max-export-bytes`: 1.5 MiB.
    pub const DEFAULT_MAX_EXPORT_BYTES: i64 = 1_572_864;
}

/// The limits of an operator that is run with no flags.
impl Default for Limits {
    fn default() -> Self {
        Self {
            max_export_bytes: Self::DEFAULT_MAX_EXPORT_BYTES,
            addresses: AddressPolicy::default(),
        }
    }
}
