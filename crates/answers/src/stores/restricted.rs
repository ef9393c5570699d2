//! A store of which only some rows may be seen.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{
    Change, Coverage, Gap, NamespaceLimits, Period, RowVersion, SinkError, reason,
};
use kollect_sinks::{
    ContainerQuery, ContainerRow, ContainerVisitor, Cursor, Entry, EntryVisitor, Field, Filter,
    Held, Order, Page, Store, StoredCoverage, Window,
};

/// The kinds that may stand between a workload and its Pods. Their rows then have no team.
const LINKS: [&str; 5] =
    ["ReplicaSet", "ReplicationController", "Job", "Revision", "Configuration"];
/// The reasons whose messages are the same for every namespace.
const GENERAL: [&str; 2] = [reason::WRITER_SILENT, reason::HISTORY_MISSING];
const WITHHELD: &str =
    "some rows may be missing or old; someone who may see the whole cluster can read why";

/// Gives the rows that one of some rules admits, and tells nothing of the others.
///
/// The rules become part of every query, so no answer that is built on it can get past them.
pub struct Restricted {
    store: Arc<dyn Store>,
    rules: Arc<[Filter]>,
}

impl Restricted {
    /// A rule may restrict the cluster, the inventory, the target, the namespace and the team.
    pub fn new(store: Arc<dyn Store>, rules: Arc<[Filter]>) -> Self {
        Self { store, rules }
    }

    /// The field that has a row's team.
    pub fn team() -> Field {
        Field::Attribute("team".to_owned())
    }

    fn limit(&self, filter: &Filter) -> Filter {
        filter.clone().with_any(Arc::clone(&self.rules))
    }

    fn shows(&self, cluster: &str) -> bool {
        self.rules.iter().any(|rule| rule.admits(&Field::Cluster, cluster))
    }

    /// Takes out of a source's coverage what is about rows that no rule admits. It says whether the
    /// source may have any that one does.
    fn narrow(&self, [cluster, inventory, target]: [&str; 3], coverage: &mut Coverage) -> bool {
        let rules = Vec::from_iter(self.rules.iter().filter(|rule| {
            rule.admits(&Field::Cluster, cluster)
                && rule.admits(&Field::Inventory, inventory)
                && (target.is_empty() || rule.admits(&Field::Target, target))
        }));
        let takes_any_namespace = |rule: &&Filter| rule.values(&Field::Namespace).is_none();
        let names_teams = |rule: &&Filter| rule.values(&Self::team()).is_some();
        if rules.iter().any(|rule| takes_any_namespace(rule) && !names_teams(rule)) {
            return true;
        }
        let is_anywhere = rules.iter().any(takes_any_namespace);
        let named = rules.iter().filter_map(|rule| rule.values(&Field::Namespace)).flatten();
        let (named, limits) = (BTreeSet::from_iter(named.cloned()), Arc::clone(&coverage.limits));
        let is_for_others =
            limits.included_namespaces.as_ref().is_some_and(|it| it.is_disjoint(&named));
        if rules.is_empty() || is_for_others && !is_anywhere {
            return false;
        }

        coverage.narrow(|namespace| is_anywhere || named.contains(namespace));
        if rules.iter().any(names_teams) && !coverage.unread_namespaces.is_empty() {
            coverage.add_gap(Gap::new(reason::NAMESPACE_UNREAD, ""));
        }
        coverage.unread_namespaces.retain(|name| named.contains(name));
        for gap in &mut coverage.gaps {
            gap.namespace.take_if(|name| !named.contains(name));
            // A message may name any namespace or object.
            if !GENERAL.contains(&&*gap.reason) {
                WITHHELD.clone_into(&mut gap.message);
            }
        }
        coverage.gaps.dedup();
        let has_more = !limits.namespace_selectors.is_empty() || is_anywhere && !limits.is_empty();
        coverage.limits = Arc::new(NamespaceLimits {
            included_namespaces: None,
            excluded_namespaces: named.into_iter().filter(|it| limits.leaves_out(it)).collect(),
            namespace_selectors: has_more.then(|| "its rules".to_owned()).into_iter().collect(),
        });
        true
    }
}

#[async_trait]
impl Store for Restricted {
    async fn coverage(&self, at: Option<Timestamp>) -> Result<StoredCoverage, SinkError> {
        let mut stored = self.store.coverage(at).await?;
        (stored.sources).retain_mut(|it| {
            self.narrow([&it.cluster, &it.inventory, &it.target], &mut it.coverage)
        });
        stored.began_later.retain(|cluster| self.shows(cluster));
        Ok(stored)
    }

    async fn rows(
        &self,
        filter: &Filter,
        at: Option<Timestamp>,
        order: &Order,
        page: &Page,
        visit: EntryVisitor<Held>,
    ) -> Result<Option<Cursor>, SinkError> {
        self.store.rows(&self.limit(filter), at, order, page, visit).await
    }

    async fn count_by(
        &self,
        filter: &Filter,
        at: Option<Timestamp>,
        field: &Field,
    ) -> Result<BTreeMap<String, u64>, SinkError> {
        self.store.count_by(&self.limit(filter), at, field).await
    }

    async fn versions(
        &self,
        filter: &Filter,
        page: &Page,
    ) -> Result<(Vec<Entry<RowVersion>>, Option<Cursor>), SinkError> {
        self.store.versions(&self.limit(filter), page).await
    }

    async fn changes(
        &self,
        filter: &Filter,
        window: Window,
        visit: EntryVisitor<(Timestamp, Change)>,
    ) -> Result<u64, SinkError> {
        self.store.changes(&self.limit(filter), window, visit).await
    }

    async fn periods(&self, window: Window) -> Result<Vec<Entry<(String, Period)>>, SinkError> {
        let mut periods = self.store.periods(window).await?;
        periods.retain_mut(|Entry { cluster, inventory, value: (target, period) }| {
            self.narrow([cluster, inventory, target], &mut period.coverage)
        });
        Ok(periods)
    }

    /// A team's Pods reach their workload through rows without a team. Those are given too, if they
    /// have no containers and so lead to no row of an answer.
    async fn containers(
        &self,
        mut query: ContainerQuery,
        mut visit: ContainerVisitor,
    ) -> Result<(), SinkError> {
        let (rules, team) = (Arc::clone(&self.rules), Self::team());
        let links = rules.iter().filter(|rule| rule.values(&team).is_some()).map(|rule| {
            rule.clone().without(&team).with(team.clone(), [""]).with(Field::Kind, LINKS)
        });
        query.filter = query.filter.with_any(rules.iter().cloned().chain(links).collect());
        let visit = move |row: ContainerRow<'_>| {
            let takes_no_team = |rule: &Filter| {
                rule.admits(&team, "")
                    && rule.admits(&Field::Cluster, row.cluster)
                    && rule.admits(&Field::Namespace, row.namespace)
            };
            let is_link = matches!(row.containers, "" | "[]");
            if is_link || !row.team.is_empty() || rules.iter().any(takes_no_team) {
                visit(row);
            }
        };
        self.store.containers(query, Box::new(visit)).await
    }

    async fn clusters_with_pods(
        &self,
        at: Option<Timestamp>,
    ) -> Result<BTreeSet<String>, SinkError> {
        let mut clusters = self.store.clusters_with_pods(at).await?;
        clusters.retain(|cluster| self.shows(cluster));
        Ok(clusters)
    }
}
