//! The Secret guard.

use kollect_extract::{
    Extractor, ExtractorSpec, Include, Path, Predicate, ResourceExport, SecretAccess, Subject,
};
use serde_json::{Value, json};

use crate::support::{export, exporting, profile, row};

fn secret(content: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Secret", "type": "Opaque",
        "metadata": {"name": "db", "annotations": {"owner": "shop", "kubectl.kubernetes.io/last-applied-configuration": content}},
        "data": {"k": content, content: "x"},
        "stringData": {"k": content}
    })
}

fn prying_profiles() -> Vec<ExtractorSpec> {
    let paths = [
        "$.data.k",
        "data.k",
        "{.data}",
        "{['data']}",
        "$[\"data\"].k",
        "$['data.k']",
        r"$.d\ata",
        "$['type','data']",
        "$.stringData",
        "$.*",
        "$..k",
        "$",
        "{@}",
        "x{.data.k}",
        "{range .*}{@}{end}",
        "$.data.k.*",
        "cel:object",
        "cel:object['da' + 'ta']",
        "cel:object.?data.k",
        "cel:[object][0].`data`",
        "cel:object.map(k, object[k])",
        "cel:object.transformList(k, v, v)",
        "cel:'%s'.format([object])",
        "cel:object.data.map(k, k)",
        "cel:cel.bind(o, object, o.stringData.k.startsWith('h'))",
    ];
    let oracle = vec!["key == 'owner' && object.data.k == 'hunter2'".to_owned()];
    let exports = [
        export(Include::All),
        ResourceExport { cel: oracle, prune_defaults: true, ..export(Include::MetadataOnly) },
    ];
    paths.into_iter().map(profile).chain(exports.map(exporting)).collect()
}

#[test]
fn without_the_opt_in_no_spelling_can_tell_two_secrets_apart() {
    for spec in prying_profiles() {
        let outcomes =
            |access| ["hunter2", "other"].map(|content| row(&spec, &secret(content), access));
        let [one, other] = outcomes(SecretAccess::Guarded);
        assert_eq!(one, other, "{spec:?}");
        let [one, other] = outcomes(SecretAccess::Allowed);
        assert_ne!(one, other, "with the opt-in, {spec:?} should read the values");
        assert!(Extractor::compile(&spec).unwrap().reads_secret_data(), "{spec:?}");
    }
}

#[test]
fn a_match_policy_cannot_probe_a_guarded_secret() {
    let object = secret("hunter2");
    let copy = "object.metadata.annotations.exists(k, v, v.startsWith('h'))";
    let guarded = Subject::new(&object, None, SecretAccess::Guarded);
    assert_eq!(Predicate::compile(copy).unwrap().matches(&guarded), Ok(false));
    let policy = Predicate::compile("object.?data.k.orValue('').startsWith('h')").unwrap();
    assert_eq!(policy.matches(&Subject::new(&object, None, SecretAccess::Guarded)), Ok(false));
    assert_eq!(policy.matches(&Subject::new(&object, None, SecretAccess::Allowed)), Ok(true));
}

#[test]
fn the_rest_of_a_guarded_secret_is_readable_and_does_not_depend_on_the_opt_in() {
    for (path, expected) in
        [("$.type", "Opaque"), ("cel:object.metadata.annotations.owner", "shop")]
    {
        assert_eq!(
            row(&profile(path), &secret("x"), SecretAccess::Guarded),
            Ok(json!({"a": expected}))
        );
        assert!(!Extractor::compile(&profile(path)).unwrap().reads_secret_data());
    }
}

#[test]
fn errors_and_debug_output_never_quote_the_object() {
    let object = secret("hunter2(");
    let uses = [
        "int(#)",
        "double(#)",
        "bool(#)",
        "timestamp(#)",
        "duration(#)",
        "quantity(#)",
        "url(#)",
        "ip(#)",
        "cidr(#)",
        "semver(#)",
        "base64.decode(#)",
        "object[#]",
        "[1][#]",
        "'a'.matches(#)",
        "# + 1",
        "# < 1",
        "#.x",
        "# ? 1 : 2",
        "{#: 1, #: 2}",
        "('%' + #).format([1])",
        "timestamp(0).getHours(#)",
        "#.map(x, x)",
        "#.orValue(1)",
    ];
    let cel = uses.map(|form| format!("cel:{}", form.replace('#', "object.data.k")));
    for path in
        cel.iter().map(String::as_str).chain(["$.data[?(@.k==1)]", "$.data[0]", "$.data.k[*]"])
    {
        let error = row(&profile(path), &object, SecretAccess::Allowed).unwrap_err();
        assert!(!error.contains("hunter2"), "{path}: {error}");
    }
    assert!(
        !format!("{:?}", Subject::new(&object, None, SecretAccess::Allowed)).contains("hunter2")
    );
}

#[test]
fn admission_recognises_plain_data_paths() {
    let names_data = |path| Path::compile(path).unwrap().names_secret_data();
    for path in [
        "$.data.k",
        "{.Data}",
        "stringData['k']",
        "cel:size(object.data)",
        "cel:has(object.data.k)",
        "helm:release.config.a",
    ] {
        assert!(names_data(path), "{path}");
    }
    for path in
        ["$.metadata.labels.data", "cel:object.metadata.name + 'data'", "helm:release.chartName"]
    {
        assert!(!names_data(path), "{path}");
    }
}
