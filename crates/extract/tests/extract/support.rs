//! Fixtures, and shorthands that check projection on every use.

use kollect_extract::{
    AttributeSpec, Extractor, ExtractorSpec, Fields, Include, ResourceExport, SecretAccess, Subject,
};
use serde_json::{Value, json};

pub fn attribute(name: &str, path: &str) -> AttributeSpec {
    AttributeSpec { name: name.into(), path: path.into(), optional: false, as_list: false }
}

/// A profile whose one attribute is `a`.
pub fn profile(path: &str) -> ExtractorSpec {
    ExtractorSpec { attributes: vec![attribute("a", path)], ..ExtractorSpec::default() }
}

/// An export under the key `a` that prunes nothing.
pub fn export(include: Include) -> ResourceExport {
    ResourceExport {
        key: "a".into(),
        include,
        dedupe_identity: false,
        prune_defaults: false,
        json_pointers: Vec::new(),
        json_paths: Vec::new(),
        cel: Vec::new(),
    }
}

pub fn exporting(export: ResourceExport) -> ExtractorSpec {
    ExtractorSpec { resource: Some(export), ..ExtractorSpec::default() }
}

pub fn decoded(fields: &Fields, object: &Value) -> Value {
    fields.decode(&serde_json::to_vec(object).unwrap()).unwrap()
}

/// The attributes of the object as it is given.
pub fn run(extractor: &Extractor, object: &Value, access: SecretAccess) -> Result<Value, String> {
    let namespace = json!({"metadata": {"name": "shop", "labels": {"team": "payments"}}});
    let mut out = Vec::new();
    let outcome = extractor.extract(&Subject::new(object, Some(&namespace), access), &mut out);
    outcome.map(|_| serde_json::from_slice(&out).unwrap()).map_err(|error| error.to_string())
}

/// The attributes, which must be the same from the whole object and from the fields read.
pub fn row(spec: &ExtractorSpec, object: &Value, access: SecretAccess) -> Result<Value, String> {
    let extractor =
        Extractor::compile(spec).unwrap_or_else(|errors| panic!("{spec:?}: {errors:?}"));
    let whole = run(&extractor, object, access);
    let pruned = run(&extractor, &decoded(extractor.fields(), object), access);
    assert_eq!(pruned, whole, "decoding only the fields read changes the result of {spec:?}");
    whole
}

pub fn value(path: &str, object: &Value) -> Result<Value, String> {
    row(&profile(path), object, SecretAccess::NotSecret).map(|mut row| row["a"].take())
}

pub fn redacted() -> Value {
    json!({"reason": "sensitive-key", "redacted": true})
}

pub fn deployment() -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {
            "name": "cart", "namespace": "shop", "uid": "u-1", "generation": 7, "resourceVersion": "91",
            "labels": {"tier": "web", "app.kubernetes.io/name": "cart"},
            "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}", "note": "a<b"},
            "managedFields": [{"manager": "kubectl"}]
        },
        "spec": {
            "replicas": 3, "ratio": 0.5, "big": 9_007_199_254_740_993_i64, "nothing": null,
            "containers": [
                {"name": "api", "image": "shop/api:1.2.3", "ports": [{"port": 80}, {"port": 443}]},
                {"name": "proxy", "image": "mesh/proxy:v2", "cpu": "250m"}
            ]
        },
        "status": {"ready": 2}
    })
}

pub fn pick<'a, T: ?Sized>(rng: &mut fastrand::Rng, choices: &[&'a T]) -> &'a T {
    choices[rng.usize(..choices.len())]
}
