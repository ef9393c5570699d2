//! The sinks that would be refused, and their settings that would start to take effect.

use kollect_api::{
    Compression, DatabaseSinkSpec, EventSinkSpec, Format, MergeRequestMode, ObjectStoreFormat,
    ProvisioningMode, SinkFamily, SinkSpec, SinkType, SnapshotSinkSpec,
};
use kollect_engine::{Backends, Destination, Key, reason};
use kollect_runtime::config::Input;
use kollect_sinks::{SinkEnvironment, Sinks};

use super::finding::{Effect, Finding};
use super::forecast::Forecast;
use super::installation::Live;

pub fn spec(sink: &Live) -> Option<SinkSpec> {
    (sink.decoded::<SnapshotSinkSpec>().map(|it| it.spec.into()))
        .or_else(|| sink.decoded::<DatabaseSinkSpec>().map(|it| it.spec.into()))
        .or_else(|| sink.decoded::<EventSinkSpec>().map(|it| it.spec.into()))
}

/// Gives nothing for a resource that is not a sink.
pub fn check(forecast: &Forecast<'_>, sink: &Live) -> Vec<Finding> {
    let Some(spec) = spec(sink) else { return Vec::new() };
    let mut findings = refusals(forecast, sink, &spec);
    for (holds, effect, reason, message, remedy) in settings(&spec) {
        if holds {
            let remedy = Some(remedy.to_owned()).filter(|remedy| !remedy.is_empty());
            findings.push(Finding { remedy, ..sink.finding(effect, reason, message) });
        }
    }
    findings
}

fn refusals(forecast: &Forecast<'_>, sink: &Live, spec: &SinkSpec) -> Vec<Finding> {
    let refs = spec.secret_refs();
    let named = [refs.credentials, refs.ca, refs.client].into_iter().flatten();
    let mut secrets = named.map(|it| match it.namespace.as_str() {
        "" => Key::new(&sink.key.namespace, &it.name),
        namespace => Key::new(namespace, &it.name),
    });
    if let Some(hidden) = secrets
        .find(|key| forecast.installation.hidden_secrets.contains(&Input::Secret(key.clone())))
    {
        let message = format!("you may not read Secret {hidden}, so the sink cannot be judged");
        let finding = sink.finding(Effect::Unknown, "SecretHidden", message);
        return vec![finding.prevented_by("run this check with the operator's rights")];
    }
    let id = (spec.type_.family(), sink.key.clone());
    let resolved = match forecast.plan_with_secrets.sinks.get(&id) {
        Some(Ok(resolved)) => resolved,
        Some(Err(it)) if it.reason != reason::INVALID_SPEC && sink.degraded().is_none() => {
            return vec![sink.finding(Effect::Stop, it.reason, &it.message)];
        }
        _ => return Vec::new(),
    };
    let mut findings = Vec::new();
    if let Some(Err(problem)) = forecast.plan.sinks.get(&id) {
        findings.push(sink.finding(Effect::Stop, "SecretNotShared", &problem.message));
    }
    let backends = Sinks::new(SinkEnvironment::confined(
        forecast.installation.settings.limits.addresses.clone(),
        None,
        None,
    ));
    let destination = Destination::new(&sink.key.namespace, "inventory", spec.cluster.trim());
    // Opening checks the settings, and does no I/O.
    if let Err(error) = backends.open(resolved, destination) {
        findings.push(sink.finding(Effect::Stop, "SettingRefused", error.message));
    }
    findings
}

/// Whether it holds for this sink; then the effect, reason, message and remedy.
type Difference = (bool, Effect, &'static str, &'static str, &'static str);

fn settings(spec: &SinkSpec) -> impl Iterator<Item = Difference> {
    let of_its_type = match spec.type_.family() {
        SinkFamily::Database => of_databases(spec),
        SinkFamily::Snapshot if spec.type_.is_git() => of_repositories(spec),
        SinkFamily::Snapshot => of_buckets(spec),
        SinkFamily::Event => vec![(
            true,
            Effect::Note,
            "InventoryNamed",
            "messages gain the field `inventory`, and Kafka partitions them by their key",
            "",
        )],
    };
    let is = |types: &[SinkType]| types.contains(&spec.type_);
    let naming = spec.provisioning.as_ref().and_then(|block| block.naming.as_ref());
    let common = [
        (
            spec.type_.family() == SinkFamily::Database
                && naming.is_some_and(|naming| !naming.template.trim().is_empty()),
            Effect::Change,
            "NamingApplies",
            "spec.provisioning.naming.template takes effect: exports go to the destination that it \
             names, and the present one goes stale",
            "remove the template",
        ),
        (
            spec.tls.is_some() && !is(&[SinkType::Git, SinkType::Gitlab, SinkType::Nats]),
            Effect::Change,
            "TlsApplies",
            "spec.tls takes effect",
            "remove it",
        ),
        (
            !spec.options.is_empty() && (is(&[SinkType::Postgres]) || spec.type_.is_object_store()),
            Effect::Note,
            "OptionsApply",
            "spec.options take effect",
            "remove them",
        ),
        (
            spec.provisioning_mode() == ProvisioningMode::Existing
                && !is(&[SinkType::Mongodb, SinkType::Bigquery]),
            Effect::Note,
            "NothingCreated",
            "spec.provisioning.mode: existing takes effect: nothing is created, not even a \
             database's status table",
            "set it to ensure",
        ),
        (
            spec.type_.family() == SinkFamily::Snapshot,
            Effect::Note,
            "OwnershipRecords",
            "records of the files that each inventory owns appear under .kollect/, only those files \
             are ever deleted, and an envelope gains `cluster` when it next changes",
            "",
        ),
    ];
    common.into_iter().chain(of_its_type)
}

fn of_databases(spec: &SinkSpec) -> Vec<Difference> {
    let template = spec.path_template.trim().replace("{extension}", ".json");
    let template = template.trim_start_matches("inventory/").trim_end_matches(".json");
    vec![
        (
            !["", "{namespace}/{name}"].contains(&template),
            Effect::Change,
            "IdentityRestored",
            "spec.pathTemplate no longer decides inventory_namespace and inventory_name: rows are \
             written under the inventory's own, and those under the old values stay",
            "",
        ),
        (
            spec.type_ == SinkType::Mongodb,
            Effect::Change,
            "StartsExporting",
            "it is written to, where the Go operator could never connect",
            "remove it from the inventories",
        ),
        (
            true,
            Effect::Note,
            "ExportedAt",
            "exported_at becomes the time of a row's last change, and freshness is in the status table",
            "",
        ),
    ]
}

fn of_repositories(spec: &SinkSpec) -> Vec<Difference> {
    let request = spec.gitlab.as_ref().and_then(|block| block.merge_request.as_ref());
    let request = request.filter(|it| it.mode == Some(MergeRequestMode::MergeRequest));
    vec![
        (
            request.is_some_and(|request| request.auto_merge),
            Effect::Change,
            "AutoMerge",
            "merge requests are merged without a person",
            "remove spec.gitlab.mergeRequest.autoMerge",
        ),
        (
            request.is_some() && !spec.cluster.trim().is_empty(),
            Effect::Change,
            "BranchRenamed",
            "branch names gain the cluster label, so new merge requests are opened; close the old",
            "",
        ),
        (
            spec.type_ == SinkType::Gitlab && request.is_none(),
            Effect::Note,
            "NoForcedPush",
            "pushes are no longer forced",
            "set spec.git.pushPolicy: ForcePush",
        ),
    ]
}

fn of_buckets(spec: &SinkSpec) -> Vec<Difference> {
    let block = spec.object_store.as_ref();
    let was_parquet = block.is_some_and(|it| it.format == Some(ObjectStoreFormat::Parquet));
    let compression = spec.serialization.as_ref().and_then(|block| block.compression);
    let endpoint = spec.endpoint.trim().to_ascii_lowercase();
    let names_a_host = endpoint.starts_with("https://") || endpoint.starts_with("http://");
    vec![
        (
            was_parquet && spec.format() == Format::Parquet,
            Effect::Change,
            "ParquetMoved",
            "Parquet objects move to inventory/<cluster>/<namespace>/<name>/, so external tables \
             must be defined again",
            "",
        ),
        (
            was_parquet && spec.format() == Format::Parquet,
            Effect::Delete,
            "GenerationsDeleted",
            "the Parquet objects of earlier generations are deleted, as they would double rows",
            "copy them elsewhere, or turn on the bucket's versioning",
        ),
        (
            spec.format() != if was_parquet { Format::Parquet } else { Format::Json }
                || compression.unwrap_or_default() != Compression::None,
            Effect::Change,
            "SerializationApplies",
            "spec.serialization takes effect: objects are encoded anew, and deleted from their old \
             path if it changes",
            "remove spec.serialization",
        ),
        (
            spec.type_ == SinkType::Gcs && !names_a_host,
            Effect::Change,
            "GoesToGoogle",
            "an endpoint without a host goes to Google, where it went to Amazon",
            "set spec.type: s3",
        ),
        (
            true,
            Effect::Note,
            "BucketRights",
            "the credentials must also list, read and delete objects",
            "",
        ),
    ]
}
