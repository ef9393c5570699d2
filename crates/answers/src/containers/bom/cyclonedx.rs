//! A bill of materials as CycloneDX 1.6.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kollect_extract::Image;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use uuid::Uuid;

use super::reference::{self, encoded};
use super::{Bom, Workload};
use crate::coverage::subject;
use crate::{causes, source_json};

/// The `bom-ref` of the whole. Every other has a prefix for its sort, and then encoded names.
const ROOT: &str = "kubernetes";
/// The type of all but images. For a cluster `platform` would fit, which Dependency-Track 4.12 lacks.
const APPLICATION: &str = "application";

#[derive(Default, Serialize)]
struct Component {
    r#type: &'static str,
    #[serde(rename = "bom-ref")]
    bom_ref: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    group: Option<String>,
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hashes: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    purl: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    properties: Vec<Property>,
}

#[derive(Serialize)]
struct Property {
    name: String,
    value: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Dependency {
    r#ref: String,
    depends_on: Vec<String>,
}

/// An array whose items are made as they are written.
struct Lazy<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Lazy<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

impl Serialize for Bom {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (covered, contents) = (self.coverage.clusters(), &self.contents);
        let mut clusters = covered.clone();
        clusters.extend(contents.workloads.keys().map(String::as_str));
        let workloads_of = |cluster: &str| contents.workloads.get(cluster).into_iter().flatten();
        let workloads =
            || clusters.iter().flat_map(|&it| workloads_of(it).map(move |own| (it, own)));
        let image_refs = Vec::from_iter(contents.images.iter().map(|it| image(it).bom_ref));

        let whole = composition(ROOT, self.coverage.is_whole());
        let of_clusters = clusters.iter().map(|it| {
            let is_whole = covered.contains(it) && !self.coverage.has_gap(Some(it), None);
            composition(&cluster_ref(it), is_whole)
        });
        let compositions = Vec::from_iter([whole].into_iter().chain(of_clusters));
        let components = || {
            let images = BTreeSet::from_iter(&contents.images).into_iter().map(|it| image(it));
            let workloads = workloads().map(|(cluster, it)| self.workload(cluster, it));
            clusters.iter().map(|it| self.cluster(it)).chain(workloads).chain(images)
        };
        // An image has no entry, since an empty one would say that nothing is inside it.
        let dependencies = || {
            let depends_on = clusters.iter().map(|it| cluster_ref(it)).collect();
            let root = Dependency { r#ref: ROOT.to_owned(), depends_on };
            let of_clusters = clusters.iter().map(|cluster| Dependency {
                r#ref: cluster_ref(cluster),
                depends_on: workloads_of(cluster).map(|it| workload_ref(cluster, it)).collect(),
            });
            let of_workloads = workloads().map(|(cluster, it)| Dependency {
                r#ref: workload_ref(cluster, it),
                depends_on: it.images.iter().map(|place| image_refs[*place].clone()).collect(),
            });
            [root].into_iter().chain(of_clusters).chain(of_workloads)
        };

        let mut document = serializer.serialize_map(None)?;
        document.serialize_entry("bomFormat", "CycloneDX")?;
        document.serialize_entry("specVersion", "1.6")?;
        document.serialize_entry("serialNumber", &Uuid::new_v4().urn().to_string())?;
        document.serialize_entry("version", &1)?;
        document.serialize_entry("metadata", &self.metadata())?;
        document.serialize_entry("compositions", &compositions)?;
        document.serialize_entry("components", &Lazy(components))?;
        document.serialize_entry("dependencies", &Lazy(dependencies))?;
        document.end()
    }
}

impl Bom {
    fn metadata(&self) -> Value {
        let coverage = &self.coverage;
        let root = Component {
            r#type: APPLICATION,
            bom_ref: ROOT.to_owned(),
            name: ROOT.to_owned(),
            version: Some(coverage.at.to_string()),
            description: Some(self.summary.clone() + &self.only(|_| true).unwrap_or_default()),
            ..Component::default()
        };
        let mut all = vec![property("at", coverage.at), property("whole", coverage.is_whole())];
        all.extend(self.narrowing.iter().map(|(flag, it)| property(&format!("only:{flag}"), it)));
        all.extend(coverage.summary().map(|it| property("missing", it)));
        for source in &coverage.sources {
            let cause = |it| property("cause", format!("{}: {it}", subject(&source.cluster)));
            all.extend(causes(source).into_iter().map(cause));
        }
        all.extend(coverage.notes.iter().map(|it| property("note", it)));
        all.extend(coverage.sources.iter().map(|it| property("source", source_json(it))));
        let tool =
            json!({"type": APPLICATION, "name": "kollect", "version": env!("CARGO_PKG_VERSION")});
        json!({"timestamp": Timestamp::now(), "tools": {"components": [tool]}, "component": root,
            "properties": all})
    }

    /// A sentence on how these flags narrowed it, after a space.
    fn only(&self, is_meant: fn(&str) -> bool) -> Option<String> {
        let given = self.narrowing.iter().filter(|(flag, _)| is_meant(flag));
        let given = Vec::from_iter(given.map(|(flag, value)| format!("{flag} {value:?}")));
        (!given.is_empty()).then(|| format!(" Narrowed to {}.", given.join(", ")))
    }

    fn cluster(&self, label: &str) -> Component {
        let sources = || self.coverage.sources.iter().filter(|it| it.cluster == label);
        let states = BTreeSet::from_iter(sources().map(|it| it.coverage.state.as_str()));
        let confirmed = sources().filter_map(|it| it.coverage.confirmed_at).min();
        let mut properties = vec![property("type", "cluster")];
        properties.extend(states.into_iter().map(|it| property("state", it)));
        properties.extend(confirmed.map(|it| property("confirmedAt", it)));
        let only = self.only(|flag| flag != "cluster").unwrap_or_default();
        Component {
            r#type: APPLICATION,
            bom_ref: cluster_ref(label),
            name: if label.is_empty() { "(no label)" } else { label }.to_owned(),
            description: Some(format!("A Kubernetes cluster.{only}")),
            properties,
            ..Component::default()
        }
    }

    fn workload(&self, cluster: &str, workload: &Workload) -> Component {
        let Workload { namespace, kind, name, team, pods, .. } = workload;
        let texts = [
            ("type", "workload"),
            ("cluster", cluster),
            ("namespace", namespace),
            ("kind", kind),
            ("name", name),
            ("team", team.as_deref().unwrap_or_default()),
        ];
        let texts = texts.into_iter().filter(|(_, value)| !value.is_empty());
        let pods = self.contents.with_pods.contains(cluster).then(|| property("pods", pods));
        Component {
            r#type: APPLICATION,
            bom_ref: workload_ref(cluster, workload),
            // Dependency-Track takes components with the same group, name and version for one.
            group: Some(format!("{cluster}/{namespace}").trim_matches('/').to_owned())
                .filter(|it| !it.is_empty()),
            name: format!("{kind}/{name}"),
            properties: texts.map(|(name, value)| property(name, value)).chain(pods).collect(),
            ..Component::default()
        }
    }
}

fn image(text: &str) -> Component {
    let mut component = Component {
        r#type: "container",
        properties: vec![property("type", "image")],
        ..Component::default()
    };
    let Some(image) = Image::parse(text) else {
        let (bom_ref, name) = (format!("image:{}", encoded(text)), reference::or_quotes(text));
        let description = Some("This is no valid image reference.".to_owned());
        return Component { bom_ref, name: name.to_owned(), description, ..component };
    };
    let hash = |(algorithm, hex): (&str, &str)| json!({"alg": algorithm.replace("sha", "SHA-"), "content": hex});
    component.properties.push(property("reference", text));
    let purl = reference::package_url(&image);
    Component {
        bom_ref: purl.clone(),
        name: reference::name(&image),
        version: image.tag.or(image.digest).map(str::to_owned),
        hashes: Vec::from_iter(image.digest.and_then(|it| it.split_once(':')).map(hash)),
        purl: Some(purl),
        ..component
    }
}

fn cluster_ref(label: &str) -> String {
    format!("cluster:{}", encoded(label))
}

fn workload_ref(cluster: &str, Workload { namespace, kind, name, .. }: &Workload) -> String {
    let [cluster, namespace, kind, name] = [cluster, namespace, kind, name].map(encoded);
    format!("workload:{cluster}/{namespace}/{kind}/{name}")
}

fn composition(bom_ref: &str, is_whole: bool) -> Value {
    json!({"aggregate": if is_whole { "complete" } else { "incomplete" }, "dependencies": [bom_ref]})
}

fn property(name: &str, value: impl ToString) -> Property {
    Property { name: format!("kollect:{name}"), value: value.to_string() }
}
