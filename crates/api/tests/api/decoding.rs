use kollect_api::*;
use serde_json::{Value, json};

use crate::support::*;

const GVK: &str = "targetGVK: {version: v1, kind: Pod}";

#[test]
fn errors_name_the_field_and_what_it_must_be() {
    for (kind, spec, expected) in [
        (Kind::Target, "~", "spec.profileRef: is required"),
        (Kind::Target, "[]", "spec: must be an object, not a list"),
        (
            Kind::Target,
            "profilRef: a",
            "spec.profileRef: is required; is \"profilRef\" a misspelling of it?",
        ),
        (
            Kind::Target,
            "{profileRef: a, watchMode: optin}",
            "spec.watchMode: must be one of All, OptIn",
        ),
        (Kind::Target, "{profileRef: a, names: web}", "spec.names: must be a list, not a string"),
        (
            Kind::Target,
            "{profileRef: a, names: [a, ~]}",
            "spec.names[1]: must be a string, not empty",
        ),
        (
            Kind::Target,
            "{profileRef: a, labelSelector: {matchLabels: {live: true}}}",
            "spec.labelSelector.matchLabels.live: must be a string, not a boolean; put it in quotes",
        ),
        (
            Kind::Profile,
            &format!("{{{GVK}, attributes: [{{name: a}}]}}"),
            "spec.attributes[0].path: is required",
        ),
        (
            Kind::Inventory,
            "httpEndpoint: {port: 70000}",
            "spec.httpEndpoint.port: must be at most 65535",
        ),
        (
            Kind::Inventory,
            "maxExportBytes: 1.5",
            "spec.maxExportBytes: must be a whole number, not 1.5",
        ),
        (
            Kind::Inventory,
            "exportMinInterval: -1s",
            "spec.exportMinInterval: a duration must not be negative",
        ),
        (
            Kind::Inventory,
            "eventSinkRefs: [a, {name: b, exportMinInterval: 1d}]",
            "spec.eventSinkRefs[1].exportMinInterval: not a duration",
        ),
        (
            Kind::Inventory,
            "eventSinkRefs: [7]",
            "spec.eventSinkRefs[0]: invalid type: integer `7`, expected a sink's name",
        ),
        (Kind::EventSink, "type: git", "spec.type: must be one of nats, kafka"),
    ] {
        let error = review(&manifest(kind, spec), &Limits::default()).err().unwrap().to_string();
        assert!(error.starts_with(expected), "{spec}: {error}");
    }
}

#[test]
fn a_manifest_of_another_kind_or_version_is_refused() {
    let error = |manifest: Value| decode::<ScopeSpec>(&manifest).unwrap_err().to_string();
    assert_eq!(error(manifest(Kind::Inventory, "{}")), "kind: must be KollectScope");
    assert_eq!(
        error(json!({ "apiVersion": "kollect.dev/v2" })),
        "apiVersion: must be kollect.dev/v1alpha1"
    );
    assert_eq!(error(json!("text")), "manifest: must be an object, not a string");
}

#[test]
fn unknown_fields_are_reported_with_the_nearest_known_one() {
    let manifest = yaml(
        "
metadata: {name: a, managedFields: [{manager: kubectl}], creationTimestamp: ~}
sepc: {}
spec: {Suspend: true, eventSinkRefs: [{name: a, maxExportByte: 1}], httpEndpoint: {zzz: 1}}
status: {itemCount: unreadable}",
    );
    let decoded = decode::<InventorySpec>(&manifest).unwrap();
    let mut reports: Vec<_> = decoded.unknown_fields.iter().map(ToString::to_string).collect();
    reports.sort();
    assert_eq!(
        reports,
        [
            "sepc: unknown field; did you mean \"spec\"?",
            "spec.Suspend: unknown field; did you mean \"suspend\"?",
            "spec.eventSinkRefs[0].maxExportByte: unknown field; did you mean \"maxExportBytes\"?",
            "spec.httpEndpoint.zzz: unknown field; the fields here are enabled, port",
        ]
    );
    assert!(!decoded.resource.spec.suspend);
}

#[test]
fn nulls_read_as_unset_and_defaults_apply() {
    let profile =
        resource::<ProfileSpec>(&format!("{GVK}\nattributes:\nexport:\n  as:\n  mode:\n"));
    assert_eq!(profile.spec.attributes, []);
    assert_eq!(profile.spec.export, Some(Export::default()));
    assert_eq!(Export::default().as_, "resource");

    let inventory = resource::<ClusterInventorySpec>("exportMinInterval:\ntargetSelector:").spec;
    assert_eq!(inventory, ClusterInventorySpec::default());
    assert_eq!(inventory.export_min_interval.get().as_secs(), 30);
    assert_eq!(inventory.sink_namespace, "kollect-system");
}

#[test]
fn an_empty_selector_and_a_zero_count_survive_writing_but_empty_values_do_not() {
    let target = resource::<TargetSpec>("{profileRef: p, names: [], namespaceExcludeSelector: {}}");
    assert_eq!(
        json!(target.spec),
        json!({ "profileRef": "p", "namespaceExcludeSelector": {}, "watchMode": "All" })
    );
    let status = TargetStatus { collected_count: Some(0), ..TargetStatus::default() };
    assert_eq!(json!(status), json!({ "collectedCount": 0 }));
}

#[test]
fn a_sink_reads_the_secret_that_its_type_prefers() {
    let credentials = |spec: &str| {
        let spec: SinkSpec =
            serde_json::from_value(yaml(&format!("{{secretRef: {{name: shared}}, {spec}}}")))
                .unwrap();
        spec.secret_refs().credentials.map(|secret| secret.name.clone()).unwrap_or_default()
    };
    assert_eq!(credentials("type: git"), "shared");
    assert_eq!(credentials("type: gitlab, git: {auth: {secretRef: {name: own}}}"), "own");
    assert_eq!(credentials("type: nats, nats: {subject: s, secretRef: {name: ''}}"), "shared");
    assert_eq!(
        credentials("type: postgres, postgres: {table: t, databaseRef: {name: own}}"),
        "own"
    );
    assert_eq!(credentials("type: bigquery, bigquery: {project: p, dataset: d, table: t}"), "");
    assert_eq!(credentials("type: sqlite"), "");
}

#[test]
fn the_format_is_the_chosen_one_or_the_types_default() {
    let extension =
        |spec| SinkSpec::from(resource::<SnapshotSinkSpec>(spec).spec).format().extension();
    assert_eq!(extension("type: git"), ".yaml");
    assert_eq!(extension("type: s3"), ".json");
    assert_eq!(extension("{type: s3, objectStore: {format: parquet}}"), ".parquet");
    assert_eq!(
        extension("{type: s3, objectStore: {format: parquet}, serialization: {format: csv}}"),
        ".csv"
    );
}

/// Fills a schema's fields at random, now and then with a value of the wrong shape.
fn arbitrary(schema: &Value, rng: &mut fastrand::Rng) -> Value {
    const PIECES: [&str; 16] = [
        "a", "1h", "{", "}", "{name}", "/", "..", ":", "://", "@", "[", "]", "%", "é", "\0", "cel:",
    ];
    if rng.u8(..200) == 0 {
        return rng.choice([json!(null), json!([[]]), json!({ "é": {} }), json!(-1e300)]).unwrap();
    }
    if let Some(choices) = schema["enum"].as_array() {
        return rng.choice(choices).unwrap().clone();
    }
    match schema["type"].as_str() {
        Some("string") => {
            (0..rng.u8(..6)).map(|_| rng.choice(PIECES).unwrap()).collect::<String>().into()
        }
        Some("integer") => rng.choice([0, 1, 80, i64::MAX, i64::MIN]).into(),
        Some("boolean") => rng.bool().into(),
        Some("array") => (0..rng.u8(..3)).map(|_| arbitrary(&schema["items"], rng)).collect(),
        _ => {
            let required = |name: &str| {
                schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)))
            };
            let fields = schema["properties"].as_object().into_iter().flatten();
            let chosen: Vec<_> =
                fields.filter(|(name, _)| required(name) || rng.u8(..3) == 0).collect();
            chosen.into_iter().map(|(name, field)| (name.clone(), arbitrary(field, rng))).collect()
        }
    }
}

#[test]
fn whatever_decodes_can_be_validated_and_reads_back_the_same() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (kind, crd) in Kind::ALL.into_iter().zip(crds()) {
        let mut decoded = 0;
        for _ in 0..500 {
            let spec = arbitrary(&schema_of(&crd)["properties"]["spec"], &mut rng);
            let Ok(first) = review(&json!({ "kind": kind, "spec": spec }), &Limits::default())
            else {
                continue;
            };
            let second = review(&first.written_back, &Limits::default()).unwrap();
            assert_eq!((second.written_back, second.verdict), (first.written_back, first.verdict));
            decoded += 1;
        }
        assert!(decoded > 50, "{kind}: {decoded}");
    }
}
