//! The operator's settings, as the status of targets, inventories and sinks publishes them.

objects! {
    /// The flags of an operator that shape rows, as far as they concern this namespace.
    pub struct OperatorSettings {
        /// The namespace that the operator runs in.
        namespace?: String,
        /// Whether it reads the resources of every namespace.
        watches_all_namespaces?: bool,
        /// With `--tenant-mode`, the only namespaces that targets collect from.
        tenant_namespaces?: Vec<String>,
        /// Its `--confine-targets`.
        confine_targets?: bool,
        /// Its `--allow-cross-namespace-secrets`.
        allow_cross_namespace_secrets?: bool,
        /// Its `--cluster-name`.
        cluster_name?: Option<String>,
        /// Its `--default-included-namespaces`.
        default_included_namespaces?: Option<Vec<String>>,
        /// Its `--default-excluded-namespaces`.
        default_excluded_namespaces?: Option<Vec<String>>,
        /// Its `--scrub-keys`.
        scrub_keys?: Option<Vec<String>>,
        /// Its `--team-key`, unless that is the default.
        team_keys?: Option<Vec<String>>,
        /// Its `--max-inventory-rows`.
        max_inventory_rows?: Option<i64>,
        /// Its `--max-row-bytes`.
        max_row_bytes?: Option<i64>,
    }
}
