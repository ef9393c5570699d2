//! Drives the engine as a source would, from objects held in a list.

use std::sync::Arc;

use kollect_api::Kind;
use kollect_engine::{
    Collector, Config, Demand, Key, Listing, Namespace, ObservedObject, Plan, Settings, Snapshot,
    TargetReport, WatchScope,
};
use serde_json::{Value, json};

pub struct Rig {
    pub config: Config,
    pub collector: Collector,
    pub objects: Vec<Value>,
}

pub fn pod(namespace: &str, name: &str) -> Value {
    object("Pod", namespace, name)
}

pub fn object(kind: &str, namespace: &str, name: &str) -> Value {
    let metadata = json!({"namespace": namespace, "name": name, "uid": format!("uid-{kind}-{namespace}-{name}")});
    json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": {"value": 1}})
}

pub fn labelled(mut object: Value, labels: Value) -> Value {
    object["metadata"]["labels"] = labels;
    object
}

impl Rig {
    /// With the namespaces `a` and `b`, and the profile `p`, which reads `spec.value` of Pods.
    pub fn new(settings: Settings) -> Self {
        let mut rig = Self {
            config: Config::new(settings),
            collector: Collector::default(),
            objects: Vec::new(),
        };
        rig.namespace("a", json!({}));
        rig.namespace("b", json!({}));
        rig.profile("Pod", "cel:object.spec.value");
        rig
    }

    pub fn namespace(&mut self, name: &str, mut metadata: Value) {
        metadata["name"] = name.into();
        Arc::make_mut(&mut self.config.namespaces)
            .extend([Namespace::of(&json!({"metadata": metadata}))]);
    }

    pub fn profile(&mut self, kind: &str, path: &str) {
        self.profile_with(kind, path, json!({}));
    }

    pub fn profile_with(&mut self, kind: &str, path: &str, annotations: Value) {
        let spec = json!({"targetGVK": {"version": "v1", "kind": kind}, "attributes": [{"name": "value", "path": path}]});
        self.put(Kind::Profile, json!({"name": "p", "annotations": annotations}), spec);
    }

    /// The target `t`, on the profile `p`.
    pub fn target(&mut self, mut spec: Value) {
        spec["profileRef"] = "p".into();
        self.put(Kind::Target, json!({"name": "t"}), spec);
    }

    pub fn put(&mut self, kind: Kind, mut metadata: Value, spec: Value) {
        metadata["namespace"] = "home".into();
        self.config.insert(kind, &json!({"metadata": metadata, "spec": spec}));
    }

    /// Hands over the plan and answers discovery, but lists nothing.
    pub fn configure(&self) -> Plan {
        let plan = Plan::of(&self.config);
        self.collector.configure(&plan);
        for demand in self.demands() {
            let namespaced = !["Node", "Namespace"].contains(&demand.gvk.kind.as_str());
            self.collector.discovered(&demand.id, namespaced);
        }
        plan
    }

    pub fn demands(&self) -> Vec<Arc<Demand>> {
        self.collector.demands().borrow().values().cloned().collect()
    }

    /// Configures, then backfills what that left unlisted. Gives the namespaces that it listed.
    pub fn sync(&self) -> Vec<String> {
        self.configure();
        let mut listed = Vec::new();
        for demand in self.demands() {
            listed.extend(demand.unlisted(&WatchScope::Cluster).iter().map(ToString::to_string));
            self.collector.confirm(&demand.id, &WatchScope::Cluster, self.collector.now());
            self.feed(&demand, Listing::backfill(&self.collector, &demand, &WatchScope::Cluster));
        }
        listed
    }

    pub fn feed(&self, demand: &Demand, mut listing: Listing) {
        for object in self.objects.iter().filter(|object| is_of(object, demand)) {
            listing.accept(&ObservedObject::of(demand.fields.project(object)));
        }
        listing.finish();
    }

    /// A watch event.
    pub fn change(&mut self, object: Value) {
        self.objects.retain(|known| known["metadata"]["uid"] != object["metadata"]["uid"]);
        for demand in self.demands().iter().filter(|demand| is_of(&object, demand)) {
            self.collector.observe(demand, &ObservedObject::of(demand.fields.project(&object)));
        }
        self.objects.push(object);
    }

    /// A watch event.
    pub fn delete(&mut self, object: &Value) {
        self.objects.retain(|known| known["metadata"]["uid"] != object["metadata"]["uid"]);
        for demand in self.demands() {
            self.collector.delete(&demand, &ObservedObject::of(object.clone()).id);
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        self.collector.snapshot(&[Key::new("home", "t")])
    }

    pub fn report(&self) -> TargetReport {
        self.collector.report(&Key::new("home", "t")).unwrap()
    }

    pub fn reason(&self) -> &'static str {
        self.report().problem.map_or("", |problem| problem.reason)
    }

    /// The rows of `t` as `namespace/name`.
    pub fn names(&self) -> Vec<String> {
        self.snapshot().rows().map(|row| row.object().to_string()).collect()
    }

    pub fn values(&self) -> Vec<String> {
        self.snapshot().rows().map(|row| row.attributes_json().to_owned()).collect()
    }
}

fn is_of(object: &Value, demand: &Demand) -> bool {
    object["kind"].as_str().unwrap().eq_ignore_ascii_case(&demand.gvk.kind)
}
