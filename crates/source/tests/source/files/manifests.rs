//! Files in place of a cluster.

use kollect_api::Gvk;
use kollect_extract::Fields;
use kollect_source::files::{FileError, Input, Manifests};
use kollect_source::uid::stable_uid;
use serde_json::{Value, json};

use super::{Folder, list, pod};

fn gvk(group: &str, kind: &str) -> Gvk {
    Gvk { group: group.into(), version: "v9".into(), kind: kind.into() }
}

fn object(api_version: &str, kind: &str, metadata: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

/// Reads `objects` from a file with one on each line, keeping `spec` and `stringData`.
fn load(objects: &[Value], wanted: &[Gvk]) -> Result<Manifests, FileError> {
    let folder = Folder::new();
    let text: String = objects.iter().map(|object| format!("{object}\n")).collect();
    let mut fields = Fields::default();
    fields.add(&["spec"]);
    fields.add(&["stringData"]);
    Manifests::read(&[Input::Path(folder.write("input", text))], wanted, &fields, "fallback")
}

fn all(manifests: &mut Manifests, gvk: &Gvk) -> Vec<Value> {
    let mut objects = Vec::new();
    manifests.for_each(gvk, &mut |object| objects.push(object)).unwrap();
    objects
}

#[test]
fn objects_are_completed_as_a_server_would() {
    let (secrets, nodes) = (gvk("core", "secret"), gvk("", "Node"));
    let mut secret = object("v1", "Secret", json!({"name": "a", "labels": {"not": "read"}}));
    secret["stringData"] = json!({"k": "v"});
    let node = object("v1", "Node", json!({"name": "n", "namespace": "stray", "uid": "own"}));
    let lookalike = object("example.com/v1", "Secret", json!({"name": "other"}));
    let wanted = [secrets.clone(), gvk("", "Secret"), nodes.clone()];
    let mut manifests = load(&[secret.clone(), node, lookalike], &wanted).unwrap();

    let uid = stable_uid("", "Secret", "fallback", "a");
    secret["metadata"] = json!({"name": "a", "namespace": "fallback", "uid": uid});
    assert_eq!(all(&mut manifests, &secrets), [secret.clone()]);
    assert_eq!(all(&mut manifests, &secrets), [secret], "a kind can be replayed");
    assert_eq!(all(&mut manifests, &nodes)[0]["metadata"], json!({"name": "n", "uid": "own"}));
    assert!(manifests.warnings().is_empty());
    assert!(manifests.for_each(&gvk("", "Pod"), &mut drop).is_err(), "unread is not empty");
}

#[test]
fn a_pattern_keeps_every_kind_that_it_matches() {
    let named = |api_version, kind, name| object(api_version, kind, json!({"name": name}));
    let objects = [
        named("x.io/v2", "Widget", "a"),
        named("x.io/v1", "Gadget", "b"),
        named("y.io/v1", "Widget", "c"),
        named("x.io/v1", "Widget", "d"),
    ];
    let mut manifests = load(&objects, &[gvk("x.io", "*"), gvk("", "Pod")]).unwrap();
    let kinds = Vec::from_iter(manifests.kinds().iter().map(Gvk::to_string));
    assert_eq!(kinds, ["x.io/v1 Gadget", "x.io/v2 Widget"]);
    let widgets = all(&mut manifests, &gvk("x.io", "widget"));
    assert_eq!(Vec::from_iter(widgets.iter().map(|it| &it["metadata"]["name"])), ["a", "d"]);
    assert!(all(&mut manifests, &gvk("x.io", "Absent")).is_empty());
}

#[test]
fn namespaces_exist_when_defined_or_mentioned() {
    let defined = json!({"name": "shop", "labels": {"team": "a"}, "annotations": {"b": "c"}});
    let objects = [
        object("v1", "Service", json!({"name": "a", "namespace": "shop"})),
        object("v1", "Namespace", defined),
        object("v1", "Service", json!({"name": "a", "namespace": "mentioned"})),
        object("v1", "Node", json!({"name": "a", "namespace": "stray"})),
        pod("a"),
    ];
    let manifests = load(&objects, &[]).unwrap();
    let label = "kubernetes.io/metadata.name";
    let bare = |name| json!({"name": name, "labels": {label: name}, "annotations": {}});
    let shop =
        json!({"name": "shop", "labels": {label: "shop", "team": "a"}, "annotations": {"b": "c"}});
    let actual: Vec<_> = manifests.namespaces().map(|it| it["metadata"].clone()).collect();
    assert_eq!(actual, [bare("fallback"), bare("mentioned"), shop]);
}

#[test]
fn a_custom_kind_is_scoped_by_its_crd_or_else_by_its_objects() {
    let crd = |kind, scope| {
        let mut crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", json!({}));
        crd["spec"] = json!({"group": "x.io", "names": {"kind": kind}, "scope": scope});
        crd
    };
    let custom = |kind, name, namespace| {
        object("x.io/v1", kind, json!({"name": name, "namespace": namespace}))
    };
    let objects = [
        custom("Global", "a", "stray"),
        custom("Local", "a", ""),
        custom("Never", "a", ""),
        custom("Sometimes", "a", ""),
        custom("Sometimes", "b", "shop"),
        crd("Global", "Cluster"),
        crd("Local", "Namespaced"),
    ];
    let wanted = ["Global", "Local", "Never", "Sometimes"].map(|kind| gvk("x.io", kind));
    let mut manifests = load(&objects, &wanted).unwrap();
    for (gvk, namespace) in wanted.iter().zip([None, Some("fallback"), None, Some("fallback")]) {
        assert_eq!(manifests.is_namespaced(gvk), namespace.is_some(), "{gvk:?}");
        assert_eq!(all(&mut manifests, gvk)[0]["metadata"]["namespace"].as_str(), namespace);
    }
}

#[test]
fn the_last_of_the_same_object_wins_with_a_warning() {
    let pods = gvk("", "Pod");
    let mut again = object("v1", "Pod", json!({"name": "a", "namespace": "fallback"}));
    again["spec"] = json!("new");
    let hook = object("v1", "Pod", json!({"generateName": "hook-"}));
    let mut manifests = load(&[pod("a"), pod("b"), again, hook], &[gvk("", "Pod")]).unwrap();

    let specs: Vec<_> = all(&mut manifests, &pods).iter().map(|it| it["spec"].clone()).collect();
    assert_eq!(specs, [json!(null), json!("new")]);
    let [nameless, replaced] = manifests.warnings() else { panic!("{:?}", manifests.warnings()) };
    assert!(nameless.ends_with("input:4: passed over, as the object has no name"));
    assert!(replaced.contains("input:3: this object replaces") && replaced.ends_with("input:1"));
}

#[test]
fn many_objects_and_repeats_survive_the_trip_through_the_disk() {
    let pods = gvk("", "Pod");
    let version = |index: usize| {
        let mut pod = pod(&format!("pod-{}", index % 1000));
        pod["spec"] = json!({"index": index, "padding": "\n".repeat(1000)});
        pod
    };
    let mut manifests =
        load(&(0..1500).map(version).collect::<Vec<_>>(), &[gvk("", "Pod")]).unwrap();
    let indexes: Value =
        all(&mut manifests, &pods).iter().map(|it| it["spec"]["index"].clone()).collect();
    assert_eq!(indexes, Value::from_iter(500..1500));
    assert_eq!(manifests.warnings().last().unwrap(), "400 more warnings are not shown");
}

#[test]
fn only_the_same_object_may_share_a_uid() {
    let with_uid =
        |api_version, kind, name| object(api_version, kind, json!({"name": name, "uid": "u"}));
    let wanted = [gvk("", "Pod"), gvk("", "Event"), gvk("events.k8s.io", "Event")];
    let event = with_uid("v1", "Event", "a");
    assert!(
        load(&[event.clone(), event.clone(), with_uid("events.k8s.io/v1", "Event", "a")], &wanted)
            .is_ok()
    );
    for other in [with_uid("v1", "Event", "b"), with_uid("v1", "Pod", "a")] {
        let error = load(&[event.clone(), other], &wanted).err().unwrap().to_string();
        assert!(["same UID", "input:1", "input:2"].iter().all(|it| error.contains(it)), "{error}");
    }
}

#[test]
fn a_namespace_that_is_no_string_is_refused() {
    let pod = object("v1", "Pod", json!({"name": "a", "namespace": 2024}));
    let error = load(&[pod], &[gvk("", "Pod")]).err().unwrap().to_string();
    assert!(error.ends_with("input:1: metadata.namespace is not a string; put it in quotes"));
}

#[test]
fn no_document_is_an_error_but_an_empty_list_is_not() {
    let pods = [gvk("", "Pod")];
    for nothing in [&[][..], &[json!(null)], &[json!({})]] {
        assert!(matches!(load(nothing, &pods), Err(FileError::NoDocument(_))));
    }
    let typed = json!({"apiVersion": "v1", "kind": "PodList", "items": null});
    for empty in [list([]), typed, json!([])] {
        assert!(all(&mut load(&[empty], &pods).unwrap(), &pods[0]).is_empty());
    }
}
