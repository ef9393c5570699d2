//! Turns the documents and options into the engine's configuration.
//!
//! `--output`, `--sqlite` and the one export per target of a configuration without inventories
//! are all expressed as ordinary resources, so that they take the operator's path.

use std::collections::BTreeSet;

use anyhow::bail;
use kollect_api::{ClusterInventorySpec, Kind, SinkFamily};
use kollect_engine::{
    Config, Intent, Key, Plan, Policy, SecretState, Seen, Settings, Writer, reason,
};
use serde_json::{Value, json};

use super::documents::{Document, Documents};
use super::options::{ExportOptions, SourceOptions, target_path};
use super::published::overlay;
use super::selector::narrow;

const FAMILIES: [(SinkFamily, &str); 3] = [
    (SinkFamily::Snapshot, "snapshotSinkRefs"),
    (SinkFamily::Database, "databaseSinkRefs"),
    (SinkFamily::Event, "eventSinkRefs"),
];

/// The cluster label that a context's name gives. It becomes a segment of paths.
pub fn label_of(context: &str) -> String {
    context.replace("..", "-").replace('/', "-")
}

/// Lifts the limits that protect an operator from its tenants: a user runs with their own rights.
pub fn with_users_limits(mut settings: Settings) -> Settings {
    settings.limits.max_export_bytes = i64::MAX;
    settings.limits.addresses.unrestricted = true;
    settings
}

/// Plans what files and presets say, for a command that needs no source.
pub fn plan_of_files(options: &SourceOptions, exports: &ExportOptions) -> anyhow::Result<Plan> {
    Ok(Plan::of(&configure(&Documents::read(options)?, options, exports, "", false)?))
}

/// Makes the configuration for one context, and fails on any mistake in it.
pub fn configure(
    documents: &Documents,
    options: &SourceOptions,
    exports: &ExportOptions,
    context: &str,
    is_fleet: bool,
) -> anyhow::Result<Config> {
    let replaces_sinks = exports.replaces_sinks();
    let per_target = !documents.has_inventories() && documents.targets().next().is_some();
    let mut settings = with_users_limits(overlay(Settings::default(), &options.settings));
    if settings.cluster_name.is_empty() && (per_target || replaces_sinks || is_fleet) {
        // Without a label, a run against another context would delete this one's rows.
        settings.cluster_name = label_of(context);
    }
    let mut config = Config::new(Settings {
        only_namespace: options.namespace.clone(),
        allow_cross_namespace_secrets: true,
        policy: Policy::fixed_resources(match exports.take_over {
            false if per_target && !replaces_sinks => Writer::CommandLineAdopting,
            take_over => Writer::CommandLine { take_over },
        }),
        ..settings
    });

    config.seen = (!options.from.is_empty() && !exports.prune).then(Seen::default);

    let mut resources: Vec<Document> =
        documents.0.iter().filter(|it| it.kind.is_some()).cloned().collect();
    for target in resources.iter_mut().filter(|it| it.kind.is_some_and(Kind::is_target)) {
        narrow(&mut target.object, &options.selector)?;
    }
    if per_target {
        resources.retain(|resource| !is_scope(resource));
        resources.extend(borrowed_profiles(documents));
        resources.extend(documents.targets().map(inventory_of_one));
    }
    if per_target || replaces_sinks {
        let configured: Vec<Document> =
            resources.extract_if(.., |resource| is_sink(resource)).collect();
        let sinks = if replaces_sinks {
            sinks_of_flags(exports, &resources)
        } else {
            configured.into_iter().map(|sink| as_per_target(sink, is_fleet)).collect()
        };
        bind_all(&mut resources, &sinks);
    }

    if let Some(folder) = exports.folder_sink(is_fleet) {
        for sink in resources.extract_if(.., |it| it.kind == Some(Kind::SnapshotSink)) {
            config.insert_sink(sink.key(), folder.clone());
        }
    }
    insert_all(&mut config, &resources)?;
    if !options.selector.is_empty() && Plan::of(&config).bindings().next().is_some() {
        bail!(
            "--selector goes with no export, since a sink would take the matching rows for all \
             and delete the others; only print them, as with `collect -o wide` or \
             `serve --no-export`, or give the target a labelSelector"
        );
    }
    for key in config.wanted_secrets() {
        let missing = "is not in --config; add it, with values such as ${env:NAME}";
        let state = match documents.find(None, &key) {
            Some(document) => document.secret()?,
            None => SecretState::Unavailable(missing.to_owned()),
        };
        config.secrets.insert(key, state);
    }
    check_references(&Plan::of(&config), &resources)?;
    Ok(config)
}

fn is_sink(resource: &Document) -> bool {
    resource.kind.and_then(Kind::sink_family).is_some()
}

fn is_scope(resource: &Document) -> bool {
    matches!(resource.kind, Some(Kind::Scope | Kind::ClusterScope))
}

/// Copies each profile into the namespaces of the targets that name it. Without inventories a
/// `profileRef` may name a profile of any namespace.
fn borrowed_profiles(documents: &Documents) -> Vec<Document> {
    let wanted = documents.of(Kind::Target).filter_map(|target| {
        Some(Key::new(&target.key().namespace, target.object["spec"]["profileRef"].as_str()?))
    });
    let borrow = |key: Key| {
        let profile =
            documents.find(Some(Kind::Profile), &key).filter(|profile| profile.key() != key)?;
        Some(profile.moved_to(&key.namespace))
    };
    wanted.collect::<BTreeSet<Key>>().into_iter().filter_map(borrow).collect()
}

fn derived(from: &Document, kind: Kind, name: &str, spec: Value) -> Document {
    let mut document = from.clone();
    document.kind = Some(kind);
    document.object =
        json!({"metadata": {"namespace": from.key().namespace, "name": name}, "spec": spec});
    document
}

fn inventory_of_one(target: &Document) -> Document {
    let name = target.key().name;
    let suspend = target.object["spec"]["suspend"] == true;
    let mut spec = json!({"targetRefs": [name], "suspend": suspend});
    if target.kind == Some(Kind::ClusterTarget) {
        spec["namespaceSelector"] = target.object["spec"]["namespaceSelector"].clone();
    }
    derived(target, target.key().inventory_kind(), &name, spec)
}

fn sinks_of_flags(exports: &ExportOptions, resources: &[Document]) -> Vec<Document> {
    let Some(any) = resources.first() else { return Vec::new() };
    let folder =
        exports.folder.as_ref().map(|_| derived(any, Kind::SnapshotSink, "output", Value::Null));
    let database = exports.sqlite.as_ref().map(|path| {
        let spec = json!({"type": "sqlite", "sqlite": {"path": path.to_string_lossy()}, "history": {"enabled": true}, "views": true});
        derived(any, Kind::DatabaseSink, "sqlite", spec)
    });
    folder.into_iter().chain(database).collect()
}

/// Gives a sink that asks for no format or layout the file of a target's own export: the
/// JSON envelope, under a name that ends in `.yaml`.
fn as_per_target(mut sink: Document, is_fleet: bool) -> Document {
    let spec = &sink.object["spec"];
    let is_plain = ["serialization", "layout", "objectStore"].iter().all(|it| spec[it].is_null());
    if sink.kind == Some(Kind::SnapshotSink)
        && is_plain
        && let Some(spec) = sink.object["spec"].as_object_mut()
    {
        spec.insert("serialization".to_owned(), json!({"format": "json"}));
        spec.entry("pathTemplate").or_insert_with(|| target_path(is_fleet).into());
    }
    sink
}

/// Makes these sinks the only ones of every inventory.
fn bind_all(resources: &mut Vec<Document>, sinks: &[Document]) {
    let mut namespaces = BTreeSet::new();
    for resource in resources.iter_mut() {
        let (kind, is_scope) = (resource.kind, is_scope(resource));
        let mut namespace = resource.key().namespace;
        if kind == Some(Kind::ClusterInventory) {
            let named = resource.object["spec"]["sinkNamespace"].as_str().unwrap_or_default();
            let rollup =
                ClusterInventorySpec { sink_namespace: named.into(), ..Default::default() };
            namespace = rollup.effective_sink_namespace();
        }
        let Some(members) = resource.object.as_object_mut() else { continue };
        let spec = members.entry("spec").or_insert(Value::Null);
        if spec.is_null() {
            *spec = json!({});
        }
        let Some(spec) = spec.as_object_mut() else { continue };
        for (family, field) in FAMILIES {
            if is_scope {
                spec.remove(field);
            } else if kind.is_some_and(Kind::is_inventory) {
                let of_family = sinks.iter().filter(|sink| sink.kind == Some(family.kind()));
                spec.insert(field.to_owned(), of_family.map(|sink| sink.key().name).collect());
                namespaces.insert(namespace.clone());
            }
        }
    }
    for namespace in &namespaces {
        resources.extend(sinks.iter().map(|sink| sink.moved_to(namespace)));
    }
}

fn insert_all(config: &mut Config, resources: &[Document]) -> anyhow::Result<()> {
    // A resource that was copied into several namespaces is reported once.
    let mut reported = BTreeSet::new();
    let mut errors = Vec::new();
    for resource in resources {
        let Some(kind) = resource.kind else { continue };
        let findings = config.insert(kind, &resource.object);
        if reported.insert((resource.place.to_string(), kind, resource.key().name)) {
            let at = resource.describe();
            // The plan repeats the warnings of the other kinds where they matter.
            let warnings = findings.warnings.iter().filter(|_| is_sink(resource));
            for warning in findings.unknown_fields.iter().chain(warnings) {
                tracing::warn!("{at}: {warning}");
            }
            errors.extend(findings.errors.iter().map(|error| format!("{at}: {error}")));
        }
    }
    refuse(&errors)
}

/// Fails on a reference to something missing. In a cluster that may be about to arrive, but in
/// files it is a mistake.
fn check_references(plan: &Plan, resources: &[Document]) -> anyhow::Result<()> {
    let mut errors = Vec::new();
    for resource in resources {
        let Some(kind) = resource.kind else { continue };
        let (key, at) = (resource.key(), resource.describe());
        if let Some(target) = plan.targets.get(&key).filter(|_| kind.is_target()) {
            let problem = target.problem().filter(|problem| problem.reason != reason::SUSPENDED);
            errors.extend(problem.map(|problem| format!("{at}: {problem}")));
            if !plan.inventories.values().any(|inventory| inventory.members.holds(&key)) {
                let place = if kind.is_namespaced() { " of its namespace" } else { "" };
                tracing::warn!("{at}: no {}{place} holds it", key.inventory_kind());
            }
        }
        let inventory = plan.inventories.get(&key).filter(|_| kind.is_inventory());
        let Some(inventory) = inventory.filter(|it| it.intent == Intent::Export) else { continue };
        let targets = key.target_kind();
        errors.extend(inventory.profile_problem.iter().map(|problem| format!("{at}: {problem}")));
        let problems = inventory.bindings.iter().filter_map(|binding| binding.sink_problem());
        errors.extend(problems.map(|problem| format!("{}: {problem}", resource.place)));
        if inventory.members.targets.is_empty() && inventory.missing_targets.is_empty() {
            errors.push(format!(
                "{at}: it holds no {targets}, and would empty its sinks; put the targets in its \
                 namespace, or correct spec.targetSelector"
            ));
        }
        errors.extend(inventory.missing_targets.iter().map(|name| {
            format!("{at}: spec.targetRefs: there is no {targets} {name}; add it, or remove the reference")
        }));
        inventory.warnings.iter().for_each(|warning| tracing::warn!("{at}: {warning}"));
    }
    refuse(&errors)
}

fn refuse(errors: &[String]) -> anyhow::Result<()> {
    if !errors.is_empty() {
        bail!("{}", errors.join("\n"));
    }
    Ok(())
}
