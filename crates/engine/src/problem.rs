//! What is wrong with a resource, in the words of its status.

/// The reasons of conditions. They are part of the API: scripts and alerts match on them.
/// The comment of each is its remedy in docs/reference-reasons.md.
pub mod reason {
    macro_rules! reasons {
        ($($(#[$remedy:meta])+ $name:ident = $text:literal,)*) => {
            $($(#[$remedy])+ pub const $name: &str = $text;)*
        };
    }
    reasons! {
        /// Some rows lack attributes that a built-in question reads. Export them with the profile
        /// that `kollect presets` prints.
        ATTRIBUTES_MISSING = "AttributesMissing",
        /// A deleted inventory's data cannot be retracted. Bring the sink back, or leave the data
        /// by annotating the inventory with `kollect.dev/force-cleanup=true`.
        CLEANUP_TERMINAL = "CleanupTerminal",
        /// Check the API server, its certificate, the network, or the kind's API service.
        CLUSTER_UNREACHABLE = "ClusterUnreachable",
        /// Nothing is wrong.
        COLLECTING = "Collecting",
        /// The message says why. The test is repeated, and holds up no export.
        CONNECTION_TEST_FAILED = "ConnectionTestFailed",
        /// The target is gone, and its rows follow within 30 s.
        DELETED = "Deleted",
        /// Another writer has data there. Give each cluster its own label, and put `{cluster}` in
        /// the path. If the other is gone, see docs/fleets.md#conflicts.
        DESTINATION_CONFLICT = "DestinationConflict",
        /// Repair or delete the group's API service (`kubectl get apiservices`), or add the group
        /// to `excludedKinds`.
        DISCOVERY_FAILED = "DiscoveryFailed",
        /// Changes have waited over a minute for their turn to push, or for a merge request's
        /// pipeline. They go out by themselves.
        EXPORT_DEFERRED = "ExportDeferred",
        /// The message says why. The export is tried again.
        EXPORT_FAILED = "ExportFailed",
        /// Put the credential, permission or setting right; no restart is needed.
        EXPORT_TERMINAL = "ExportTerminal",
        /// Correct the expression, or mark the attribute `optional`.
        EXTRACTION_FAILED = "ExtractionFailed",
        /// The source was not whole for a part of the time asked about, so a change that was undone
        /// then is missing. `kollect status --at` tells why.
        GAP_IN_HISTORY = "GapInHistory",
        /// The history lacks that time. Ask about a later one, or restore the history table.
        HISTORY_MISSING = "HistoryMissing",
        /// Correct the profile's field that the message names.
        INVALID_PROFILE = "InvalidProfile",
        /// Name exactly one sink in the connection test's `sinkRef`.
        INVALID_SINK_REF = "InvalidSinkRef",
        /// Correct the field that the message names.
        INVALID_SPEC = "InvalidSpec",
        /// Install the CRD, correct the spelling, or use a group and version that the message
        /// lists. The target then starts by itself. For a kind that may be absent, write `version:
        /// "*"`.
        KIND_NOT_SERVED = "KindNotServed",
        /// Wait: the first list is running.
        LISTING = "Listing",
        /// A merge request with `autoMerge` does not merge. The message says what it needs.
        MERGE_STALLED = "MergeStalled",
        /// The rows were collected without the right to read their Namespace, so they lack its
        /// team. Grant `get` on it.
        NAMESPACE_UNREAD = "NamespaceUnread",
        /// In `kollect status`: the inventory's own condition follows, with the remedy.
        NOT_EXPORTED = "NotExported",
        /// An answer was asked about a cluster label, or a sink, of which nothing is recorded:
        /// `kollect status --sink NAME` lists the labels.
        NOT_REPORTED = "NotReported",
        /// Only Pods tell which digest runs, and the source has none. Ask a cluster, or add its
        /// Pods to the files.
        NO_PODS = "NoPods",
        /// The inventory has no target, and is exported as empty: give it one, or delete it. For a
        /// cluster inventory, correct `targetRefs`, `targetSelector` or `namespaceSelector`.
        NO_TARGETS = "NoTargets",
        /// In `kollect status`: nobody holds the Lease. The message says what keeps the pod from
        /// running.
        OPERATOR_DOWN = "OperatorDown",
        /// The files of `--from` lacked some of the stored rows. If they are the whole cluster,
        /// pass `--prune`.
        PARTIAL = "Partial",
        /// The inventory is larger than its `maxExportBytes`. Set `spec.oversize: Allow`, or shrink
        /// it.
        PAYLOAD_TOO_LARGE = "PayloadTooLarge",
        /// Create the profile in the target's namespace.
        PROFILE_NOT_FOUND = "ProfileNotFound",
        /// The export crashed, and is tried again after 30 s. Please report it, with the log.
        RECONCILE_PANIC = "ReconcilePanic",
        /// The backend refuses the rows named; all others are stored.
        ROWS_REFUSED = "RowsRefused",
        /// All targets' rows outgrew the operator's memory, and this one held more than its share.
        /// Extract less, select fewer objects, or raise the memory limit. It is tried again by itself.
        ROW_BUDGET_EXCEEDED = "RowBudgetExceeded",
        /// Extract less, or raise `--max-row-bytes`.
        ROW_TOO_LARGE = "RowTooLarge",
        /// Grant `list` and `watch` on the kind, or exclude the namespaces in
        /// `status.forbiddenNamespaces`, or a pattern's kinds with `excludedKinds`.
        SCOPE_FORBIDDEN = "ScopeForbidden",
        /// Add the kind to the scope's `allowedGVKs`, or take it out of the target.
        SCOPE_GVK_DENIED = "ScopeGVKDenied",
        /// Correct or delete the invalid KollectScope.
        SCOPE_LOOKUP_FAILED = "ScopeLookupFailed",
        /// Allow the namespace in the scope, or narrow the target.
        SCOPE_NAMESPACE_DENIED = "ScopeNamespaceDenied",
        /// Add the sink to the KollectScope.
        SCOPE_SINK_DENIED = "ScopeSinkDenied",
        /// Wait: the Secret is being read.
        SECRET_PENDING = "SecretPending",
        /// Create the Secret, let the operator read it, or share it as in docs/tenancy.md#secrets.
        SECRET_RESOLVE_FAILED = "SecretResolveFailed",
        /// Add the sink's namespace to the KollectClusterScope's `allowedStaticRefNamespaces`.
        SINK_NAMESPACE_DENIED = "SinkNamespaceDenied",
        /// Create the sink, or remove the reference.
        SINK_NOT_FOUND = "SinkNotFound",
        /// The Namespaces cannot be listed, so new ones would go unnoticed: grant `list` and
        /// `watch` on them. With `--from`, put right the file that the message names.
        SOURCE_UNREADABLE = "SourceUnreadable",
        /// The inventory is over 1 MiB, and the sink is no bucket. Set `spec.oversize: Allow`, or
        /// shrink it.
        SPILL_REQUIRED = "SpillRequired",
        /// Unset `spec.suspend`.
        SUSPENDED = "Suspended",
        /// The cluster reports, but not the target that the question needs. Add it there.
        TARGET_MISSING = "TargetMissing",
        /// Split the inventory with `targetRefs`, or raise `--max-inventory-rows`.
        TOO_MANY_ROWS = "TooManyRows",
        /// Renew the operator's token.
        UNAUTHORIZED = "Unauthorized",
        /// An HTTP sink sends nothing until the targets named are listed. If it lasts, see their
        /// conditions.
        WAITING_FOR_TARGET = "WaitingForTarget",
        /// The writer was not running, or could not reach the sink, at the time asked about. Ask
        /// about another time.
        WRITER_SILENT = "WriterSilent",
    }
}

/// A fault, with a message that tells a person what to do next.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// One of [`reason`].
    pub reason: &'static str,
    /// The cause and the remedy.
    pub message: String,
}

impl Problem {
    /// Pairs a reason with its message.
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}

/// Joins the first few items and counts the rest, to keep a message short.
pub fn summarize<T: AsRef<str>>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    const SHOWN: usize = 5;
    let mut items = items.into_iter();
    let shown: Vec<String> =
        items.by_ref().take(SHOWN).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => shown.join(separator),
        more => format!("{} and {more} more", shown.join(separator)),
    }
}
