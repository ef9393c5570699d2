//! The eleven kinds and their names.

/// The API group.
pub const GROUP: &str = "kollect.dev";
/// The one version that is served and stored.
pub const VERSION: &str = "v1alpha1";
/// The `apiVersion` of every resource.
pub const API_VERSION: &str = "kollect.dev/v1alpha1";

choices! {
    /// A kind of resource in the `kollect.dev` group.
    pub enum Kind {
        /// What to read from one kind of object.
        Profile = "KollectProfile",
        /// Which objects to collect.
        Target = "KollectTarget",
        /// Where the rows of a namespace's targets go.
        Inventory = "KollectInventory",
        /// A Git repository or a bucket.
        SnapshotSink = "KollectSnapshotSink",
        /// A table or a collection.
        DatabaseSink = "KollectDatabaseSink",
        /// A topic or a subject.
        EventSink = "KollectEventSink",
        /// One probe of a sink.
        ConnectionTest = "KollectConnectionTest",
        /// Limits on the resources of one namespace.
        Scope = "KollectScope",
        /// A target that belongs to no namespace.
        ClusterTarget = "KollectClusterTarget",
        /// Where the rows of cluster targets go.
        ClusterInventory = "KollectClusterInventory",
        /// Limits on cluster targets and cluster inventories.
        ClusterScope = "KollectClusterScope",
    }
}

impl Kind {
    /// The `kind` of a manifest, such as `KollectProfile`.
    pub const fn name(self) -> &'static str {
        self.as_str()
    }

    /// The kind with exactly this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The name in API paths, such as `kollectprofiles`.
    pub const fn plural(self) -> &'static str {
        match self {
            Self::Profile => "kollectprofiles",
            Self::Target => "kollecttargets",
            Self::Inventory => "kollectinventories",
            Self::SnapshotSink => "kollectsnapshotsinks",
            Self::DatabaseSink => "kollectdatabasesinks",
            Self::EventSink => "kollecteventsinks",
            Self::ConnectionTest => "kollectconnectiontests",
            Self::Scope => "kollectscopes",
            Self::ClusterTarget => "kollectclustertargets",
            Self::ClusterInventory => "kollectclusterinventories",
            Self::ClusterScope => "kollectclusterscopes",
        }
    }

    /// Whether it is one of the two target kinds.
    pub const fn is_target(self) -> bool {
        matches!(self, Self::Target | Self::ClusterTarget)
    }

    /// Whether it is one of the two inventory kinds.
    pub const fn is_inventory(self) -> bool {
        matches!(self, Self::Inventory | Self::ClusterInventory)
    }

    /// The finalizer that the operator puts on resources of this kind.
    pub const fn finalizer(self) -> Option<&'static str> {
        match self {
            Self::Target => Some("kollect.dev/target-cleanup"),
            Self::Inventory => Some("kollect.dev/inventory-cleanup"),
            Self::ClusterTarget => Some("kollect.dev/cluster-target-cleanup"),
            Self::ClusterInventory => Some("kollect.dev/cluster-inventory-cleanup"),
            _ => None,
        }
    }

    /// Whether resources of this kind live in a namespace.
    pub const fn is_namespaced(self) -> bool {
        !matches!(self, Self::ClusterTarget | Self::ClusterInventory | Self::ClusterScope)
    }
}
