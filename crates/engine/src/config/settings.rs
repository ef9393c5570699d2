//! The settings that come from flags, not from resources.

use kollect_api::{Limits, Oversize};

use crate::Writer;

/// Settings for the whole process.
#[derive(Clone, Debug)]
pub struct Settings {
    /// What resources are validated against.
    pub limits: Limits,
    /// The cluster label, where neither sink nor inventory sets one.
    pub cluster_name: String,
    /// Used by targets without `includedNamespaces`.
    pub default_included_namespaces: Vec<String>,
    /// Added to every target's `excludedNamespaces`.
    pub default_excluded_namespaces: Vec<String>,
    /// Replaces every target's `includedNamespaces`, and makes all other namespaces unknown.
    pub only_namespace: Option<String>,
    /// Redacted on top of the built-in keys.
    pub scrub_keys: Vec<String>,
    /// The labels or annotations that CEL's `team` reads, in order.
    pub team_keys: Vec<String>,
    /// Used by inventories without `oversize`.
    pub default_oversize: Oversize,
    /// An inventory with more rows is not exported.
    pub max_inventory_rows: usize,
    /// An object whose row would be larger gets none.
    pub max_row_bytes: usize,
    /// When all rows together are larger as JSON, a target that exceeds its share is stopped.
    pub max_total_row_bytes: Option<u64>,
    /// Lets a sink read another namespace's Secret without that Secret's consent.
    pub allow_cross_namespace_secrets: bool,
    /// The only namespaces whose resources are read. Empty means all.
    pub watch_namespaces: Vec<String>,
    /// Only `watch_namespaces` are collected from, and the cluster kinds are refused.
    pub tenant_mode: bool,
    /// Holds each KollectTarget to its own namespace, unless that is `own_namespace`.
    pub confine_targets: bool,
    /// Holds the Secret opt-in of each KollectTarget to its own namespace and to what is shared with
    /// that, unless it is `own_namespace`. The operator always sets it.
    pub confine_secrets: bool,
    /// The namespace that the operator runs in.
    pub own_namespace: String,
    /// How the pipeline treats its resources.
    pub policy: Policy,
}

/// What differs between resources that tenants apply to a cluster and those that one user gives.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    /// The writer that destinations record. With `None` it is each inventory, by its UID.
    pub writer: Option<Writer>,
    /// Whether `maxExportBytes` and the inline cap apply.
    pub gates_payload_size: bool,
    /// Whether a namespace with slow expressions gets a watch of its own.
    pub isolates_tenants: bool,
    /// Whether resources may still be arriving. Exports then start at once, and leave the rows of
    /// an absent target for [`TARGET_GRACE`](crate::TARGET_GRACE). Otherwise an inventory's
    /// exports start when one of its targets has been collected.
    pub resources_arrive_late: bool,
}

impl Policy {
    /// For resources that many people apply and delete, one by one.
    pub const LIVE_RESOURCES: Self = Self {
        writer: None,
        gates_payload_size: true,
        isolates_tenants: true,
        resources_arrive_late: true,
    };

    /// For resources that are all there from the start, and are exported by this writer.
    pub fn fixed_resources(writer: Writer) -> Self {
        Self {
            writer: Some(writer),
            gates_payload_size: false,
            isolates_tenants: false,
            resources_arrive_late: false,
        }
    }
}

impl Settings {
    /// The default of `--max-export-bytes`.
    pub const MAX_EXPORT_BYTES: i64 = Limits::DEFAULT_MAX_EXPORT_BYTES;
    /// The default of `--max-inventory-rows`.
    pub const MAX_INVENTORY_ROWS: usize = 2_000_000;
    /// The default of `--team-key`.
    pub const TEAM_KEY: &str = "team";
    /// The default of `--max-row-bytes`.
    pub const MAX_ROW_BYTES: usize = 4 << 20;

    /// The namespaces whose resources are read, or none for all. A tenant that names none has its
    /// own.
    pub fn watched_namespaces(&self) -> &[String] {
        match self.watch_namespaces.as_slice() {
            [] if self.tenant_mode => std::slice::from_ref(&self.own_namespace),
            named => named,
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            cluster_name: String::new(),
            default_included_namespaces: Vec::new(),
            default_excluded_namespaces: Vec::new(),
            only_namespace: None,
            scrub_keys: Vec::new(),
            team_keys: vec![Self::TEAM_KEY.to_owned()],
            default_oversize: Oversize::Fail,
            max_inventory_rows: Self::MAX_INVENTORY_ROWS,
            max_row_bytes: Self::MAX_ROW_BYTES,
            max_total_row_bytes: None,
            allow_cross_namespace_secrets: false,
            watch_namespaces: Vec::new(),
            tenant_mode: false,
            confine_targets: false,
            confine_secrets: false,
            own_namespace: String::new(),
            policy: Policy::LIVE_RESOURCES,
        }
    }
}
