//! An object's containers, its owner, and the tool that set its images. Each function has beside it
//! the fields that it reads.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::image::is_digest;

type Object = Map<String, Value>;
/// The keys that lead to a field.
pub(crate) type Keys = Vec<&'static str>;

/// Where a Pod, a workload and a CronJob keep their Pod's spec.
const POD_SPECS: [&[&str]; 3] = [
    &["spec"],
    &["spec", "template", "spec"],
    &["spec", "jobTemplate", "spec", "template", "spec"],
];

/// The lists of containers in a Pod's spec, each with its list in the status and its role.
const LISTS: [(&str, &str, &str); 3] = [
    ("containers", "containerStatuses", "app"),
    ("initContainers", "initContainerStatuses", "init"),
    ("ephemeralContainers", "ephemeralContainerStatuses", "ephemeral"),
];

/// The resources whose limits are read.
const LIMITED: [&str; 2] = ["cpu", "memory"];

/// A container, or a volume that mounts an image.
pub(crate) struct Container<'a> {
    pub name: &'a Value,
    pub role: &'static str,
    /// As the spec has it.
    pub image: &'a Value,
    /// The registry's digest of what a Pod runs.
    pub running_digest: Option<&'a str>,
    /// Of CPU and of memory: its own limit, or else that of the Pod as a whole.
    pub limits: [&'a Value; 2],
}

pub(crate) fn containers(object: &Object) -> Vec<Container<'_>> {
    let mut all = Vec::new();
    for spec in POD_SPECS.map(|keys| at(object, keys)) {
        for (list, statuses, role) in LISTS {
            // The kubelet sorts statuses by name, and leaves out those that it has not started.
            let statuses = elements(at(object, &["status", statuses]));
            let digests = LazyCell::new(|| {
                BTreeMap::from_iter(statuses.filter_map(|status| {
                    Some((status["name"].as_str()?, registry_digest(status["imageID"].as_str()?)?))
                }))
            });
            all.extend(elements(&spec[list]).map(|container| {
                let is_sidecar = role == "init" && container["restartPolicy"] == "Always";
                Container {
                    name: &container["name"],
                    role: if is_sidecar { "sidecar" } else { role },
                    image: &container["image"],
                    running_digest: container["name"]
                        .as_str()
                        .and_then(|it| digests.get(it).copied()),
                    limits: LIMITED.map(|name| match &container["resources"]["limits"][name] {
                        Value::Null => &spec["resources"]["limits"][name],
                        own => own,
                    }),
                }
            }));
        }
        all.extend(elements(&spec["volumes"]).filter_map(|volume| {
            let image = volume["image"].get("reference")?;
            let (name, limits) = (&volume["name"], [&Value::Null; 2]);
            Some(Container { name, role: "volume", image, running_digest: None, limits })
        }));
    }
    all
}

pub(crate) fn containers_reads() -> Vec<Keys> {
    let mut in_spec = vec![vec!["volumes", "name"], vec!["volumes", "image", "reference"]];
    in_spec.extend(LIMITED.map(|name| vec!["resources", "limits", name]));
    let mut all = Vec::new();
    for (list, statuses, _) in LISTS {
        in_spec.extend(LIMITED.map(|name| vec![list, "resources", "limits", name]));
        in_spec.extend(["name", "image", "restartPolicy"].map(|key| vec![list, key]));
        all.extend(["name", "imageID"].map(|key| vec!["status", statuses, key]));
    }
    for spec in POD_SPECS {
        all.extend(in_spec.iter().map(|keys| [spec, keys].concat()));
    }
    all
}

/// The digest in an image ID that names a repository. A bare one is only the node's own ID.
fn registry_digest(image_id: &str) -> Option<&str> {
    image_id.rsplit_once('@').map(|(_, digest)| digest).filter(|digest| is_digest(digest))
}

/// The object's controller, as `Kind/name`.
pub(crate) fn owner(object: &Object) -> Option<String> {
    let mut owners = elements(at(object, &["metadata", "ownerReferences"]));
    let controller = owners.find(|owner| owner["controller"] == true)?;
    Some(format!("{}/{}", controller["kind"].as_str()?, controller["name"].as_str()?))
}

pub(crate) fn owner_reads() -> Vec<Keys> {
    ["controller", "kind", "name"].map(|key| vec!["metadata", "ownerReferences", key]).into()
}

/// [`POD_SPECS`] and [`LISTS`] as `managedFields` spells them.
const MANAGED_SPECS: [&[&str]; 3] = [
    &["fieldsV1", "f:spec"],
    &["fieldsV1", "f:spec", "f:template", "f:spec"],
    &["fieldsV1", "f:spec", "f:jobTemplate", "f:spec", "f:template", "f:spec"],
];
const MANAGED_LISTS: [&str; 3] = ["f:containers", "f:initContainers", "f:ephemeralContainers"];

/// The field manager that owns an image; of several, the one that wrote last.
pub(crate) fn changed_by(object: &Object) -> Option<&Value> {
    // A custom kind may treat the list as one value, whose entry is then empty.
    let has_image =
        |list: &Object| list.is_empty() || list.values().any(|it| it["f:image"].is_object());
    let owns_image = |entry: &&Object| {
        let lists = MANAGED_SPECS.map(|keys| MANAGED_LISTS.map(|list| &at(entry, keys)[list]));
        lists.as_flattened().iter().filter_map(|list| list.as_object()).any(has_image)
    };
    let entries = elements(at(object, &["metadata", "managedFields"])).filter_map(Value::as_object);
    entries.filter(owns_image).max_by_key(|entry| at(entry, &["time"]).as_str())?.get("manager")
}

pub(crate) fn changed_by_reads() -> Vec<Keys> {
    let lists = MANAGED_SPECS.map(|spec| MANAGED_LISTS.map(|list| [spec, &[list]].concat()));
    let in_entry = lists.into_iter().flatten().chain([vec!["manager"], vec!["time"]]);
    in_entry.map(|keys| [vec!["metadata", "managedFields"], keys].concat()).collect()
}

/// The value under these keys, or null.
fn at<'a>(object: &'a Object, keys: &[&str]) -> &'a Value {
    let top = keys.first().and_then(|key| object.get(*key)).unwrap_or(&Value::Null);
    keys.iter().skip(1).fold(top, |value, key| &value[key])
}

fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
