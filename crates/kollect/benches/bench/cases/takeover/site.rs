//! One cluster with the sample installation, and the objects that it collects.

use std::path::Path;

use anyhow::anyhow;
use serde_json::{Value, json};

use super::samples::Samples;
use crate::api::Api;
use crate::manifests::documents;

/// The custom kinds that the samples collect: plural, group, version and kind.
const COLLECTED: [[&str; 4]; 3] = [
    ["applications", "argoproj.io", "v1alpha1", "Application"],
    ["certificates", "cert-manager.io", "v1", "Certificate"],
    ["helmreleases", "helm.toolkit.fluxcd.io", "v2", "HelmRelease"],
];

/// Starts under the Go operator's CRDs.
pub fn start(schemas: &Path, samples: &Samples, suffix: &str) -> anyhow::Result<Api> {
    let api = Api::start(0)?;
    api.plane.apply(&documents(&COLLECTED.map(crd)));
    install_go_crds(&api, schemas)?;
    api.plane.apply(include_str!("objects.yaml"));
    api.create([shop("cart", "cart:1"), shop("web", "web:1")])?;
    api.plane.apply(&documents(&samples.installation(suffix)?));
    Ok(api)
}

pub fn install_go_crds(api: &Api, schemas: &Path) -> anyhow::Result<()> {
    let apply = ["apply", "--server-side", "--force-conflicts", "-f", &schemas.to_string_lossy()];
    api.plane.try_kubectl(&apply, "").map_err(|error| anyhow!(error))?;
    api.plane.wait_for_crds();
    Ok(())
}

/// Changes one Deployment and adds another, which every layout holds.
pub fn disturb(api: &Api) -> anyhow::Result<()> {
    api.update(&shop("cart", "cart:2"))?;
    api.create([shop("extra", "extra:1")])
}

pub fn restore(api: &Api) -> anyhow::Result<()> {
    api.plane.kubectl(&["delete", "deployment/extra", "--namespace=demo"]);
    api.update(&shop("cart", "cart:1"))
}

/// Its arguments try a YAML writer: text that looks like other types, long lines, several lines.
fn shop(name: &str, image: &str) -> Value {
    let long = "a line of words that is long enough to be folded ".repeat(3);
    let arguments =
        ["no", "0123", "1e3", "12:30", "", "a<b && c", "é ✓", "- x", "one\ntwo\n", long.trim()];
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "demo", "labels": {"app": "shop"}},
        "spec": {
            "selector": {"matchLabels": {"name": name}},
            "template": {
                "metadata": {"labels": {"name": name}},
                "spec": {"containers": [{"name": "app", "image": image, "args": arguments}]},
            },
        },
    })
}

fn crd([plural, group, version, kind]: [&str; 4]) -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": kind},
            "versions": [{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}
