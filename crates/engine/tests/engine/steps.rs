//! When an export sends only the changes, and when it compares everything.

use kollect_api::{Gvk, Kind};
use kollect_engine::{GroupKind, Key, ObjectId, Origin, Plan, Row, Seen, Settings};
use serde_json::{Value, json};

use crate::pipeline::{Pipeline, pass, valued};
use crate::rig::{Rig, object, pod};

const NOTHING: [&str; 0] = [];

impl Pipeline {
    /// Its sink also holds a row in `b` of the suspended target `paused`, which stays unknown.
    async fn with_an_unknown_row(settings: Settings, kind: &str) -> Self {
        let mut pipeline = Self::start_with(settings, json!({})).await;
        let spec = json!({"profileRef": "p", "suspend": true});
        pipeline.rig.put(Kind::Target, json!({"name": "paused"}), spec);
        pipeline.store_row_of_paused(kind);
        pipeline.replan();
        pass(100.0).await;
        pipeline.log();
        pipeline
    }

    fn store_row_of_paused(&self, kind: &str) {
        let gvk = Gvk { group: String::new(), version: "v1".into(), kind: kind.into() };
        let id = ObjectId::new("b", "old", "old");
        let row = Row::new(&Origin::new("home", "paused", gvk), id, &json!({}));
        self.sink.0.lock().unwrap().rows.insert("old".into(), row);
    }

    /// The exports that follow a change, before anything new is listed.
    async fn after(&mut self, change: impl FnOnce(&mut Rig)) -> Vec<String> {
        change(&mut self.rig);
        self.replan();
        self.exports().await
    }

    async fn after_listing(&mut self) -> Vec<String> {
        self.rig.sync();
        self.exports().await
    }

    async fn exports(&self) -> Vec<String> {
        pass(2.0).await;
        self.log()
    }
}

fn broken(name: &str) -> Value {
    let mut object = pod("a", name);
    object["spec"] = json!({});
    object
}

#[tokio::test(start_paused = true)]
async fn new_columns_targets_or_generations_are_compared_but_new_values_are_not() {
    let mut pipeline = Pipeline::start(json!({})).await;
    pipeline.rig.profile("Pod", "cel:object.spec.value + 1");
    assert_eq!(pipeline.after_listing().await, ["changes +2 -0"]);

    let attributes = json!([{"name": "other", "path": "$.spec.value"}]);
    let mut spec = json!({"targetGVK": {"version": "v1", "kind": "Pod"}, "attributes": attributes});
    for mode in ["Attributes", "Resource"] {
        spec["export"] = json!({"mode": mode});
        pipeline.rig.put(Kind::Profile, json!({"name": "p"}), spec.clone());
        assert_eq!(pipeline.after_listing().await, ["compare +2 -0"], "{mode}");
    }
    let (name, spec) = (json!({"name": "u"}), json!({"profileRef": "p", "names": ["none"]}));
    assert_eq!(pipeline.after(|rig| rig.put(Kind::Target, name, spec)).await, ["compare +0 -0"]);

    let (edited, spec) =
        (json!({"name": "i", "generation": 2}), json!({"databaseSinkRefs": ["db"]}));
    assert_eq!(
        pipeline.after(|rig| rig.put(Kind::Inventory, edited, spec)).await,
        ["compare +0 -0"]
    );
}

#[tokio::test(start_paused = true)]
async fn a_sink_without_unknown_rows_is_not_compared_when_more_becomes_known() {
    let mut pipeline = Pipeline::start(json!({})).await;
    assert_eq!(pipeline.after(|rig| rig.namespace("c", json!({}))).await, NOTHING);
    pipeline.inventory(json!({"kollect.dev/requestedAt": "now"}), json!({}));
    assert_eq!(pipeline.exports().await, ["resend +2 -0"]);
    assert_eq!(pipeline.after(|rig| rig.change(pod("c", "z"))).await, ["changes +1 -0"]);
    assert_eq!(pipeline.after_listing().await, NOTHING);
}

#[tokio::test(start_paused = true)]
async fn a_change_stream_is_compared_when_more_becomes_known_since_its_consumers_may_hold_more() {
    let mut pipeline = Pipeline::start(json!({})).await;
    pipeline.rig.namespace("c", json!({}));
    let nats = json!({"url": "nats://nats.example.com", "subject": "rows"});
    let spec = json!({"type": "nats", "mode": "Changes", "nats": nats});
    pipeline.rig.put(Kind::EventSink, json!({"name": "bus"}), spec);
    pipeline.rig.put(Kind::Inventory, json!({"name": "i"}), json!({"eventSinkRefs": ["bus"]}));
    pipeline.replan();
    pass(100.0).await;
    pipeline.log();
    assert_eq!(pipeline.after_listing().await, ["compare +0 -0"]);

    assert_eq!(pipeline.after(|rig| rig.namespace("d", json!({}))).await, NOTHING);
    assert_eq!(pipeline.after(|rig| rig.change(pod("a", "z"))).await, ["changes +1 -0"]);
    assert_eq!(pipeline.after_listing().await, NOTHING, "the last comparison knew everything");
}

#[tokio::test(start_paused = true)]
async fn a_sink_with_unknown_rows_is_compared_when_an_object_or_a_namespace_becomes_known() {
    let mut pipeline = Pipeline::with_an_unknown_row(Settings::default(), "Pod").await;
    assert_eq!(pipeline.after(|rig| rig.change(pod("a", "z"))).await, ["changes +1 -0"]);
    assert_eq!(pipeline.after(|rig| rig.change(broken("x"))).await, ["changes +0 -0"]);
    assert_eq!(pipeline.after(|rig| rig.change(valued("z", json!(2)))).await, ["changes +1 -0"]);
    assert_eq!(pipeline.after(|rig| rig.change(pod("a", "x"))).await, ["compare +0 -0"]);

    assert_eq!(pipeline.after(|rig| rig.namespace("c", json!({}))).await, NOTHING);
    assert_eq!(pipeline.after(|rig| rig.change(pod("a", "z"))).await, ["changes +1 -0"]);
    let perhaps_stored = pod("c", "z");
    assert_eq!(pipeline.after(|rig| rig.change(perhaps_stored)).await, ["compare +1 -0"]);
    assert_eq!(pipeline.after_listing().await, ["compare +0 -0"]);
}

#[tokio::test(start_paused = true)]
async fn a_sink_with_unknown_rows_is_compared_when_a_kind_becomes_known() {
    let mut pipeline = Pipeline::with_an_unknown_row(Settings::default(), "Pod").await;
    let rule = |kind| json!({"gvk": {"version": "v1", "kind": kind}});
    pipeline.rig.objects.push(object("Service", "a", "s"));
    pipeline.rig.target(json!({"resourceRules": [rule("Pod"), rule("Service")]}));
    pipeline.rig.collector.configure(&Plan::of(&pipeline.rig.config));
    for value in [2, 3] {
        pipeline.rig.change(valued("x", json!(value)));
        assert_eq!(pipeline.exports().await, ["changes +1 -0"]);
    }
    assert_eq!(pipeline.after(|_| ()).await, ["compare +0 -0"], "discovery has answered");
    assert_eq!(pipeline.after_listing().await, ["compare +1 -0"]);

    let only_pods = json!({"resourceRules": [rule("Pod")]});
    assert_eq!(pipeline.after(|rig| rig.target(only_pods)).await, ["compare +0 -1"]);
    pipeline.rig.change(valued("x", json!(4)));
    let suspend = |rig: &mut Rig| rig.target(json!({"suspend": true}));
    assert_eq!(pipeline.after(suspend).await, ["changes +1 -0"]);
    assert_eq!(pipeline.after(|rig| rig.target(json!({}))).await, ["compare +0 -0"]);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_row_goes_as_soon_as_a_scope_forbids_it() {
    let mut pipeline = Pipeline::with_an_unknown_row(Settings::default(), "Service").await;
    let pods = json!({"allowedGVKs": [{"version": "v1", "kind": "Pod"}]});
    let exports = pipeline.after(|rig| rig.put(Kind::Scope, json!({"name": "s"}), pods)).await;
    assert_eq!(exports, ["compare +0 -1"]);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_secret_goes_as_soon_as_its_namespace_stops_sharing_it() {
    let settings = Settings { confine_secrets: true, ..Settings::default() };
    let mut pipeline = Pipeline::with_an_unknown_row(settings, "Secret").await;
    let shared = json!({"annotations": {"kollect.dev/allowed-namespaces": "home"}});
    pipeline.rig.namespace("b", shared);
    let opt_in = json!({"kollect.dev/allow-secret-extraction": "true"});
    pipeline.rig.profile_with("Pod", "cel:object.spec.value", opt_in);
    assert_eq!(pipeline.after_listing().await, ["compare +0 -0"]);
    assert_eq!(pipeline.after(|rig| rig.change(pod("a", "z"))).await, ["changes +1 -0"]);
    assert_eq!(pipeline.after(|rig| rig.namespace("b", json!({}))).await, ["compare +0 -1"]);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_row_goes_as_soon_as_its_namespace_leaves_the_rollup() {
    let mut pipeline = Pipeline::start(json!({})).await;
    let at_home = |name| json!({"name": name, "namespace": "home"});
    let roll_up = |rig: &mut Rig, namespaces: &[&str]| {
        let any = json!({"matchExpressions": [{"key": "absent", "operator": "DoesNotExist"}]});
        let sinks = [at_home("db")];
        let spec =
            json!({"namespaces": namespaces, "namespaceSelector": any, "databaseSinkRefs": sinks});
        rig.put(Kind::ClusterInventory, json!({"name": "all"}), spec);
    };
    pipeline.rig.config.remove(Kind::Inventory, &Key::new("home", "i"));
    let paused = json!({"profileRef": at_home("p"), "suspend": true});
    pipeline.rig.put(Kind::ClusterTarget, json!({"name": "paused"}), paused);
    pipeline.store_row_of_paused("Pod");
    pipeline.after(|rig| roll_up(rig, &["a", "b"])).await;
    pass(100.0).await;
    pipeline.log();
    assert_eq!(pipeline.after(|rig| roll_up(rig, &["a"])).await, ["compare +0 -1"]);
}

#[tokio::test(start_paused = true)]
async fn a_sink_with_unknown_rows_is_compared_when_a_partial_input_shows_more() {
    let mut pipeline = Pipeline::with_an_unknown_row(Settings::default(), "Pod").await;
    let mut seen = Seen::default();
    for name in ["x", "z"] {
        seen.insert(&GroupKind::new("", "Pod"), "a", name);
        let exports = pipeline.after(|rig| rig.config.seen = Some(seen.clone())).await;
        assert_eq!(exports, ["compare +0 -0"]);
    }
}
