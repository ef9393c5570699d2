//! What would happen to an inventory's exports.

use std::collections::BTreeSet;

use kollect_api::{
    ClusterInventorySpec, Dedupe, DeletionPolicy, InventorySpec, Kind, LayoutMode, SinkFamily,
    SinkRef, SinkSpec,
};
use kollect_engine::{BindingPlan, Intent, InventoryPlan, Key, Snapshot, reason};

use super::finding::Effect::{Change, Delete, Note, Stop};
use super::finding::{Finding, Findings};
use super::forecast::Forecast;
use super::installation::Live;
use super::sinks;

/// With these the Go operator holds back all of an inventory's exports, and we do not.
const NO_LONGER_BLOCKING: [&str; 3] = ["SinkUnreachable", "TargetDegraded", reason::NO_TARGETS];
const SUSPEND: &str = "set spec.suspend: true";
const RETAIN: &str = "set spec.deletionPolicy: Retain, once the new CRDs are applied";

struct Check<'a> {
    forecast: &'a Forecast<'a>,
    inventory: &'a Live,
    plan: &'a InventoryPlan,
    spec: InventorySpec,
    snapshot: Snapshot,
    found: Findings,
}

/// Checks an inventory of either kind. `earlier` has the findings on its targets.
pub fn check(forecast: &Forecast<'_>, inventory: &Live, earlier: &[Finding]) -> Vec<Finding> {
    let rollup = inventory.decoded::<ClusterInventorySpec>().map(|it| it.spec);
    let spec = inventory.decoded().map(|it| it.spec).or(rollup.as_ref().map(|it| it.common()));
    let Some((plan, spec)) = forecast.plan.inventories.get(&inventory.key).zip(spec) else {
        return Vec::new();
    };
    let snapshot = forecast.collector.rows_of(&plan.members);
    let found = Findings::on(inventory.kind, &inventory.key);
    let mut check = Check { forecast, inventory, plan, spec, snapshot, found };
    check.deletion();
    check.endpoint();
    if plan.intent == Intent::Export && !plan.bindings.is_empty() {
        match &rollup {
            Some(rollup) => check.rollup(rollup),
            None => check.rows_of_cluster_targets(),
        }
        check.unblocked();
        let explains = |found: &Finding| found.effect != Note;
        let of_a_member = |it: &&Finding| it.kind.is_target() && plan.members.holds(&it.resource);
        if !earlier.iter().filter(of_a_member).chain(&check.found.all).any(explains) {
            check.unexplained();
        }
        plan.bindings.iter().for_each(|binding| check.binding(binding));
    }
    check.found.all
}

impl Check<'_> {
    fn deletion(&mut self) {
        let keeps_files = self.plan.bindings.iter().any(|binding| {
            binding.id.family != SinkFamily::Database
                && !binding.sink().is_ok_and(|sink| sink.spec.retains_data())
        });
        if self.plan.intent == Intent::Retract && keeps_files {
            let message = "it is being deleted, so its files, objects and events are retracted";
            self.found.add(Delete, "Retracted", message).prevented_by(RETAIN);
        } else if keeps_files && self.spec.deletion_policy == DeletionPolicy::Delete {
            let message = "deleting an inventory will also retract its files, objects and events";
            self.found.add(Note, "DeletionRetracts", message).prevented_by(RETAIN);
        }
    }

    fn endpoint(&mut self) {
        if self.plan.http_endpoint.is_some() {
            let message = "spec.httpEndpoint takes effect: the read API serves it on that port";
            self.found
                .add(Change, "EndpointServed", message)
                .prevented_by("remove spec.httpEndpoint");
        }
    }

    fn rollup(&mut self, rollup: &ClusterInventorySpec) {
        let remedy = "remove spec.profileRef";
        if let Some(problem) = &self.plan.profile_problem {
            self.found.add(Stop, problem.reason, &problem.message).prevented_by(remedy);
        } else if self.plan.members.targets.iter().any(|member| *member != member.resource()) {
            let message = "spec.profileRef takes effect: its attributes replace the targets' own";
            self.found.add(Change, "ProfileReplaces", message).prevented_by(remedy);
        }
        let all = self.forecast.collector.snapshot(&self.plan.members.targets);
        let taken =
            all.rows().filter(|it| self.plan.members.takes_namespace(it.object().namespace()));
        if rollup.dedupe == Dedupe::ByResourceUid && taken.count() > self.snapshot.len() {
            let message = "of several rows for one object, that of the target whose name sorts \
                           last is kept; the Go operator kept any";
            self.found.add(Change, "DedupeOrder", message);
        }
    }

    /// The Go operator also filed a cluster target's rows under each namespace that they came from.
    fn rows_of_cluster_targets(&mut self) {
        for (target, rows) in self.cluster_targets_in_its_namespace() {
            let name = &target.name;
            let message = format!(
                "it no longer holds the rows that KollectClusterTarget {name} collects in its \
                 namespace"
            );
            let remedy = format!("create a KollectTarget {name} for those objects beside it");
            let finding = self.found.add(Delete, "ClusterTargetRows", message);
            finding.target = Some(target.name);
            finding.in_rows(rows).prevented_by(remedy);
        }
    }

    /// The cluster targets that have rows in the inventory's namespace, each with their number.
    fn cluster_targets_in_its_namespace(&self) -> Vec<(Key, usize)> {
        let home = &self.inventory.key.namespace;
        let targets = self.forecast.plan.own_targets().filter(|it| it.namespace.is_empty());
        let rows = |key: &Key| (key.clone(), self.forecast.rows(key).in_namespace(home).count());
        targets.map(rows).filter(|(_, rows)| *rows > 0 && !home.is_empty()).collect()
    }

    fn unblocked(&mut self) {
        if let Some(why) = self.inventory.degraded().filter(|why| NO_LONGER_BLOCKING.contains(why))
        {
            let message =
                format!("it exports to each sink that works, where the Go operator says {why}");
            self.found.add(Change, "StartsExporting", message).prevented_by(SUSPEND);
        }
    }

    /// Reports rows that differ for no known cause. Only a cluster inventory's status keeps
    /// checksums: the Go operator drops a sink's as soon as it is idle.
    fn unexplained(&mut self) {
        let Some(before) = self.inventory.status()["namespaceShards"].as_array() else { return };
        let before = before.iter().map(|shard| shard["checksum"].as_str());
        let differs = !before.eq(self.snapshot.shards().iter().map(|it| Some(&*it.checksum)));
        if differs && self.snapshot.is_complete() {
            let message = "its rows differ from the Go operator's last export, for no known cause; \
                           objects may have changed since, so check again";
            self.found.add(Change, "RowsDiffer", message);
        }
    }

    fn binding(&mut self, binding: &BindingPlan) {
        let (id, spec) = (&binding.id, self.spec.clone());
        let sink = Key::new(&binding.sink_namespace, &id.sink);
        let sink = self.forecast.installation.get(id.family.kind(), &sink).and_then(sinks::spec);
        let reference =
            spec.sink_refs().find(|(family, it)| *family == id.family && it.name == id.sink);
        let Some((sink, (_, reference))) = sink.zip(reference) else { return };

        // What is wrong with the sink itself is reported there.
        let scopes = [reason::SCOPE_SINK_DENIED, reason::SINK_NAMESPACE_DENIED];
        let refusal = binding.sink_problem().filter(|it| scopes.contains(&it.reason)).cloned();
        let too_large = self.plan.gates.admit(&self.snapshot, sink.type_.is_object_store()).err();
        if let Some(problem) = refusal.or(too_large)
            && self.inventory.degraded() != Some(problem.reason)
        {
            self.found.add(Stop, problem.reason, format!("{id}: {problem}"));
        }
        if binding.cluster() != sink.cluster.trim() {
            let message = format!(
                "{id} gets the cluster label {:?}, so all is written anew under it, and what the Go \
                 operator wrote without one stays",
                binding.cluster()
            );
            let remedy = "leave out --cluster-name and the inventory's spec.cluster";
            self.found.add(Change, "ClusterLabel", message).prevented_by(remedy);
        }
        let has_exported = self.inventory.status()["lastExportTime"].is_string();
        let is_empty = self.snapshot.is_empty() && self.snapshot.is_complete();
        if is_empty && has_exported && id.family != SinkFamily::Database {
            let message = format!(
                "it has no rows, so {id} is emptied; the Go operator left the last state there"
            );
            self.found.add(Delete, "EmptyExport", message).prevented_by(SUSPEND);
        }
        self.parts(binding, reference);
        if sink.type_.is_git() {
            self.long_names(binding, &sink);
            if sink.layout.is_none() && has_exported {
                self.detected_layout(binding);
            }
        }
    }

    fn parts(&mut self, binding: &BindingPlan, reference: &SinkRef) {
        let global = self.forecast.installation.settings.limits.max_export_bytes;
        let limit = reference.max_export_bytes.or(self.spec.max_export_bytes).unwrap_or(global);
        if self.snapshot.items_bytes() <= limit.unsigned_abs() {
            return;
        }
        let id = &binding.id;
        if id.family == SinkFamily::Database {
            let message = format!(
                "in {id}, rows stored under NAME.part-… get the inventory's own name, and their \
                 duplicates are deleted"
            );
            self.found.add(Change, "PartsMerged", message);
        } else if reference.max_export_bytes.is_none() {
            let message = format!("{id} is written whole, and its parts are removed");
            let remedy = format!("set maxExportBytes: {limit} on the sink's reference");
            self.found.add(Change, "PartsMerged", message).prevented_by(remedy);
        } else if id.family == SinkFamily::Snapshot {
            let message = format!(
                "in {id}, the parts of earlier exports are removed, and with a cluster label a \
                 tree's set manifest moves into that cluster's folder"
            );
            self.found.add(Change, "StaleParts", message);
        }
    }

    fn exports_resources(&self) -> bool {
        let targets = &self.snapshot.targets;
        !targets.is_empty() && targets.values().all(|rows| rows.resource_attribute.is_some())
    }

    /// Without a `layout`, the Go operator made a tree if all of its rows held a copy under one key.
    fn detected_layout(&mut self, binding: &BindingPlan) {
        let had_rows = |key: &Key| {
            let target = self.forecast.installation.get(key.target_kind(), key);
            match target.filter(|target| target.kind == Kind::Target) {
                Some(target) => target.count("collectedCount") > Some(0),
                None => !self.forecast.rows(key).is_empty(),
            }
        };
        let members = self.plan.members.targets.iter().map(Key::resource).filter(had_rows);
        let others = self.cluster_targets_in_its_namespace().into_iter().map(|(key, _)| key);
        let keys = members.chain(others).map(|key| self.forecast.rows(&key).resource_attribute);
        let keys = BTreeSet::from_iter(keys);
        let was_a_tree = keys.len() == 1 && !keys.contains(&None);
        let (what, remedy) = match (was_a_tree, self.exports_resources()) {
            (true, false) => (
                "a document, and its tree of manifests stays behind",
                "set the sink's spec.layout: {mode: perResource, content: manifest}",
            ),
            (false, true) if !keys.is_empty() => (
                "a tree of manifests, and its document is deleted",
                "set the sink's spec.layout: {mode: document}",
            ),
            _ => return,
        };
        let message = format!("the profiles decide the layout, so {} becomes {what}", binding.id);
        self.found.add(Change, "LayoutChanges", message).prevented_by(remedy);
    }

    fn long_names(&mut self, binding: &BindingPlan, sink: &SinkSpec) {
        let is_tree = match &sink.layout {
            Some(layout) => layout.mode != LayoutMode::Document,
            None => self.exports_resources(),
        };
        let filename = sink.layout.as_ref().and_then(|layout| layout.filename.as_ref());
        let longest = filename.and_then(|it| it.max_segment_length).unwrap_or(63).unsigned_abs();
        let cut = self.snapshot.rows().filter(|row| row.object().name().len() > longest as usize);
        if let (true, rows @ 1..) = (is_tree, cut.count()) {
            let message = format!(
                "in {}, names longer than {longest} bytes end in a hash, and the files with the \
                 old, cut names stay",
                binding.id
            );
            self.found.add(Change, "LongNames", message).in_rows(rows);
        }
    }
}
