use kollect_api::{Kind, Limits, ProfileSpec, keys};
use kollect_extract::Include;

use crate::support::*;

const ON_PODS: &str = "targetGVK: {version: v1, kind: Pod},";

#[test]
fn a_profile_that_cannot_extract_is_refused() {
    assert_refusals(
        Kind::Profile,
        ON_PODS,
        &[
            ("attributes: []", ""),
            ("attributes: [{name: a, path: $.a}, {name: a, path: $.b}]", "spec.attributes[1].name"),
            ("attributes: [{name: a, path: object.spec}]", "spec.attributes[0].path"),
            ("attributes: [{name: a, path: 'cel:object.('}]", "spec.attributes[0].path"),
            ("attributes: [{name: a, path: 'helm:release.manifest'}]", "spec.attributes[0].path"),
            ("export: {}", "spec.attributes"),
            ("export: {mode: Resource}", ""),
            (
                "export: {mode: Resource}, attributes: [{name: resource, path: $.a}]",
                "spec.export.as",
            ),
            (
                "export: {mode: Resource, prune: {jsonPointers: [/a~2]}}",
                "spec.export.prune.jsonPointers[0]",
            ),
            (
                "export: {prune: {jsonPointers: [a]}}, attributes: [{name: resource, path: $.a}]",
                "spec.export.prune.jsonPointers[0]",
            ),
        ],
    );
    assert_refusals(
        Kind::Profile,
        "",
        &[
            ("targetGVK: {version: v1, kind: ''}", "spec.targetGVK.kind"),
            ("targetGVK: {version: apps/v1, kind: Deployment}", "spec.targetGVK.version"),
        ],
    );
}

#[test]
fn fields_need_a_list_and_names_of_their_own() {
    let start = format!("{ON_PODS} attributes:");
    let list = |rest: &str| format!("[{{name: a, path: $.a, {rest}}}]");
    assert_refusals(
        Kind::Profile,
        &start,
        &[
            (&list("type: list, fields: [{name: a, type: int}, {name: b}]"), ""),
            (&list("fields: [{name: a}]"), "spec.attributes[0].fields"),
            (&list("type: map, fields: [{name: a}]"), "spec.attributes[0].fields"),
            (&list("type: list, fields: [{name: ''}]"), "spec.attributes[0].fields[0].name"),
            (
                &list("type: list, fields: [{name: a}, {name: a}]"),
                "spec.attributes[0].fields[1].name",
            ),
        ],
    );
    let unknown = list("type: list, fields: [{name: a, type: integer}]");
    let warnings = verdict(Kind::Profile, &format!("{{{start} {unknown}}}")).warnings;
    assert_eq!(fields(&warnings), ["spec.attributes[0].fields[0].type"]);
}

#[test]
fn metrics_must_name_attributes() {
    let attributes = "abcdef".chars().map(|name| format!("{{name: {name}, path: $.x}},"));
    assert_refusals(
        Kind::Profile,
        &format!("{ON_PODS} attributes: [{}], metrics:", attributes.collect::<String>()),
        &[
            ("[{name: m, path: a, labels: [b, c, d, e, f]}]", ""),
            ("[{name: m, path: a, labels: [a, b, c, d, e, f]}]", "spec.metrics[0].labels"),
            ("[{name: m, path: z}]", "spec.metrics[0].path"),
            ("[{name: m, path: a, labels: [z]}]", "spec.metrics[0].labels[0]"),
            ("[{name: m, path: a}, {name: m, path: b}]", "spec.metrics[1].name"),
        ],
    );
}

#[test]
fn secret_data_and_secret_copies_each_need_their_annotation() {
    let mut profile = resource::<ProfileSpec>(
        "
targetGVK: {group: Core, version: v1, kind: secret}
attributes: [{name: a, path: $.type}, {name: b, path: \"{['data']}\"}, {name: c, path: 'helm:release.config'}]
export: {mode: Resource}",
    );
    let mut refused_with = |key: &str, value: &str| {
        profile.metadata.annotations.insert(key.into(), value.into());
        let errors = profile.validate(&Limits::default()).errors;
        fields(&errors).join(" ")
    };
    assert_eq!(
        refused_with(keys::ALLOW_SECRET_EXTRACTION, "True"),
        "spec.attributes[1].path spec.attributes[2].path spec.export.mode"
    );
    assert_eq!(refused_with(keys::ALLOW_SECRET_EXTRACTION, "true"), "spec.export.mode");
    assert_eq!(refused_with(keys::ALLOW_FULL_RESOURCE_EXPORT, "true"), "");

    let config_maps =
        "{targetGVK: {version: v1, kind: ConfigMap}, attributes: [{name: a, path: $.data}]}";
    assert!(resource::<ProfileSpec>(config_maps).validate(&Limits::default()).is_valid());
}

#[test]
fn settings_without_effect_draw_a_warning() {
    let spec =
        "attributes: [{name: a, path: $.a, type: integer}], export: {prune: {jsonPaths: [$.b]}}";
    let warnings = verdict(Kind::Profile, &format!("{{{ON_PODS} {spec}}}")).warnings;
    assert_eq!(fields(&warnings), ["spec.attributes[0].type", "spec.export.prune"]);
}

#[test]
fn the_extractor_gets_the_profiles_settings_and_both_lists_of_scrub_keys() {
    let extractor_spec = |mode| {
        let export = format!("export: {{mode: {mode}, include: All, prune: {{scrubKeys: [own]}}}}");
        let spec =
            format!("{{{ON_PODS} attributes: [{{name: a, path: $.a, type: list}}], {export}}}");
        resource::<ProfileSpec>(&spec).extractor_spec(&["extra".into()])
    };
    let plain = extractor_spec("Attributes");
    assert!(plain.attributes[0].as_list && plain.resource.is_none());
    assert_eq!(plain.scrub_keys, ["extra", "own"]);
    let copy = extractor_spec("Resource").resource.unwrap();
    assert_eq!((&*copy.key, copy.include), ("resource", Include::All));
    assert!(copy.dedupe_identity && copy.prune_defaults);
}
