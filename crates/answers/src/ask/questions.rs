//! The built-in questions.

/// A question that `ask` knows.
pub struct BuiltIn {
    /// What `ask` calls it.
    pub name: &'static str,
    /// What it finds, in one line.
    pub about: &'static str,
    /// What a row is: a noun to count, and the words after it.
    pub(super) row: (&'static str, &'static str),
    /// The presets that it reads.
    pub(super) needs: &'static [Need],
    /// The expressions of a `WITH`, of which the last is `answer`. See [`super::statement`].
    pub(super) sql: &'static str,
    /// The columns of text by which its rows are sorted.
    pub(super) order: &'static [&'static str],
    pub(super) subject: Subject,
}

/// What sets a question apart in how it is narrowed, and in what its answer depends on.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Subject {
    /// What workloads ask for.
    Workloads,
    /// What their Pods run.
    Pods,
    /// Their teams.
    Teams,
    /// The ways to them, which may start in another namespace.
    Routes,
    /// Certificates, which tell their expiry only once they are issued.
    Certificates,
    /// Cluster-wide bindings, which are in no namespace and have no team.
    Bindings,
}

/// A preset that a question reads.
pub(super) struct Need {
    pub preset: &'static str,
    /// The condition for a row of its view that lacks what the question reads. The preset of this
    /// release gives no such row.
    pub unfit: &'static str,
}

const IMAGES: Need =
    Need { preset: "containers", unfit: "(owner IS NULL OR kind = 'Pod') AND containers IS NULL" };
/// Labels and limits came into the preset together.
const LABELS_AND_LIMITS: Need =
    Need { preset: "containers", unfit: "(owner IS NULL OR kind = 'Pod') AND labels IS NULL" };
pub(super) const ROUTES: Need = Need { preset: "gateway-routes", unfit: "services IS NULL" };

/// Every built-in question.
pub const QUESTIONS: &[BuiltIn] = &[
    BuiltIn {
        name: "unpinned",
        about: "Containers whose image has no tag or the tag latest, and no digest",
        row: ("container", " with an unpinned image"),
        needs: &[IMAGES],
        sql: concat!(include_str!("teams.sql"), include_str!("unpinned.sql")),
        order: &["cluster", "namespace", "workload", "container", "image"],
        subject: Subject::Workloads,
    },
    BuiltIn {
        name: "drift",
        about: "Tags that run as several digests, and Pods that are not on their workload's image",
        row: ("case", " of drift"),
        needs: &[IMAGES],
        sql: concat!(
            include_str!("teams.sql"),
            include_str!("templates.sql"),
            include_str!("drift.sql")
        ),
        order: &[
            "drift",
            "image",
            "cluster",
            "namespace",
            "workload",
            "container",
            "digest",
            "wanted",
        ],
        subject: Subject::Pods,
    },
    BuiltIn {
        name: "unowned",
        about: "Workloads that have no team",
        row: ("workload", " without a team"),
        needs: &[IMAGES],
        sql: concat!(include_str!("teams.sql"), include_str!("unowned.sql")),
        order: &["cluster", "namespace", "workload"],
        subject: Subject::Teams,
    },
    BuiltIn {
        name: "no-limits",
        about: "Containers without a CPU limit or without a memory limit",
        row: ("container", " without a CPU or memory limit"),
        needs: &[LABELS_AND_LIMITS],
        sql: concat!(
            include_str!("teams.sql"),
            include_str!("templates.sql"),
            include_str!("no-limits.sql")
        ),
        order: &["cluster", "namespace", "workload", "container", "role", "missing"],
        subject: Subject::Workloads,
    },
    BuiltIn {
        name: "exposed",
        about: "Ingresses, Gateway API routes and LoadBalancer Services, with the workloads behind them",
        row: ("way", " in by Ingress, route or LoadBalancer"),
        needs: &[
            LABELS_AND_LIMITS,
            ROUTES,
            Need { preset: "ingresses", unfit: "services IS NULL" },
            Need { preset: "services", unfit: "type IS NULL" },
        ],
        sql: concat!(include_str!("teams.sql"), include_str!("exposed.sql")),
        order: &["cluster", "namespace", "workload", "service", "entry", "entry_namespace"],
        subject: Subject::Routes,
    },
    BuiltIn {
        name: "expiring",
        about: "cert-manager Certificates that have expired, or expire within 30 days",
        row: ("Certificate", " expired or within 30 days of it"),
        needs: &[Need { preset: "certificates", unfit: "ready IS NULL" }],
        sql: include_str!("expiring.sql"),
        order: &["expires", "cluster", "namespace", "certificate"],
        subject: Subject::Certificates,
    },
    BuiltIn {
        name: "cluster-admins",
        about: "Users, groups and ServiceAccounts that may do everything in the whole cluster",
        row: ("grant", " of all rights in the whole cluster"),
        needs: &[Need { preset: "rbac", unfit: "kind = 'ClusterRoleBinding' AND role IS NULL" }],
        sql: include_str!("cluster-admins.sql"),
        order: &["cluster", "subject", "role", "binding"],
        subject: Subject::Bindings,
    },
];

impl BuiltIn {
    /// The names of the presets that it reads.
    pub fn presets(&self) -> Vec<&'static str> {
        self.needs.iter().map(|need| need.preset).collect()
    }

    /// Whether an answer about one namespace depends on objects outside it.
    pub(super) fn reads_every_namespace(&self) -> bool {
        matches!(self.subject, Subject::Routes | Subject::Bindings)
    }
}
