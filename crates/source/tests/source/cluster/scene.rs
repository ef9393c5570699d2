//! One test's share of a control plane: a namespace, a proxy, and a collector that it feeds.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kollect_api::Kind;
use kollect_engine::{
    Collector, Config, Key, Namespace, Plan, Settings, StoredRow, TargetReport, Task,
};
use kollect_source::cluster::{Cluster, ConnectOptions, Follow, Timing, collect};
use kollect_testbed::{ControlPlane, Proxy, wait_for_eq, wait_until};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

/// What [`Scene::with_rows`] creates: three pages.
pub const ROWS: [&str; 5] = ["a=1", "b=1", "c=1", "d=1", "e=1"];
/// Short deadlines, for the tests that must wait for one.
pub const IMPATIENT: Timing =
    Timing { silence: Duration::from_secs(3), watch: Duration::from_secs(2), page_size: 2 };

pub struct Scene {
    source: Option<Task>,
    pub runtime: Runtime,
    pub proxy: Proxy,
    pub cluster: &'static ControlPlane,
    pub timing: Timing,
    pub kubeconfig: PathBuf,
    /// Names the test's namespace, and labels its objects.
    case: &'static str,
    config: Config,
    collector: Collector,
    /// Every row that the target `main` has lost, however briefly.
    lost: Arc<Mutex<BTreeSet<String>>>,
}

impl Scene {
    /// Has the target `main`, on the test's ConfigMaps in all of its namespaces.
    pub fn start(case: &'static str) -> Option<Self> {
        let cluster = ControlPlane::shared()?;
        let proxy = Proxy::start(cluster);
        let mut scene = Self {
            source: None,
            runtime: Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap(),
            kubeconfig: proxy.kubeconfig(cluster.kubeconfig()),
            proxy,
            cluster,
            // No watch ends unless the test ends it.
            timing: Timing { page_size: 2, watch: Duration::from_secs(600), ..Timing::default() },
            case,
            config: Config::new(Settings::default()),
            collector: Collector::default(),
            lost: Arc::default(),
        };
        scene.namespace(case);
        scene.profile("", "ConfigMap", "$.data.value");
        scene.target("main", json!({}));
        Some(scene)
    }

    pub fn with_rows(self) -> Self {
        self.put(&ROWS);
        self
    }

    /// Follows the cluster, and waits until the rows are there and watched.
    pub fn watching(mut self) -> Self {
        self.put(&ROWS);
        self.run(Follow::Forever);
        self.wait_for_rows("main", &ROWS);
        self.wait_for_live_watch();
        self
    }

    /// Starts the source, with a collector that knows nothing yet.
    pub fn run(&mut self, follow: Follow) {
        let options = ConnectOptions { kubeconfig: Some(self.kubeconfig.clone()), context: None };
        let mut cluster = self.runtime.block_on(Cluster::connect(&options)).unwrap();
        cluster.timing = self.timing;
        self.collector = Collector::default();
        self.configure();
        let (collector, lost) = (self.collector.clone(), Arc::clone(&self.lost));
        let _context = self.runtime.enter();
        self.source = Some(Task::spawn(async move {
            tokio::join!(
                note_losses(&collector, &lost),
                collect(cluster, collector.clone(), follow)
            );
        }));
    }

    /// Collects as the command line does, and tells how `main` stands at the end.
    #[track_caller]
    pub fn run_once(&mut self) -> TargetReport {
        self.run(Follow::Once);
        let deadline =
            async { tokio::time::timeout(Duration::from_secs(60), self.collector.settled()).await };
        assert!(self.runtime.block_on(deadline).is_ok(), "the collection never ends");
        self.source = None;
        self.report("main")
    }

    pub fn namespace(&mut self, name: &str) {
        self.cluster
            .apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}"));
        self.label_namespace(name, json!({}));
    }

    /// Only the collector is told.
    pub fn label_namespace(&mut self, name: &str, labels: Value) {
        let namespace = Namespace::of(&json!({"metadata": {"name": name, "labels": labels}}));
        Arc::make_mut(&mut self.config.namespaces).extend([namespace]);
        self.configure();
    }

    /// Sets the one profile, whose attribute `value` has this path.
    pub fn profile(&mut self, group: &str, kind: &str, path: &str) {
        self.profile_at(group, "v1", kind, path);
    }

    pub fn profile_at(&mut self, group: &str, version: &str, kind: &str, path: &str) {
        let spec = json!({
            "targetGVK": {"group": group, "version": version, "kind": kind},
            "attributes": [{"name": "value", "path": path}],
        });
        self.insert(Kind::Profile, "KollectProfile", "profile", &spec);
    }

    pub fn target(&mut self, name: &str, mut spec: Value) {
        spec["profileRef"] = json!("profile");
        spec["labelSelector"] = json!({"matchLabels": {"case": self.case}});
        self.insert(Kind::Target, "KollectTarget", name, &spec);
    }

    fn insert(&mut self, kind: Kind, kind_name: &str, name: &str, spec: &Value) {
        let object = json!({
            "apiVersion": "kollect.dev/v1alpha1",
            "kind": kind_name,
            "metadata": {"namespace": "default", "name": name},
            "spec": spec,
        });
        let errors = self.config.insert(kind, &object).errors;
        assert!(errors.is_empty(), "{errors:?}");
        self.configure();
    }

    fn configure(&self) {
        self.collector.configure(&Plan::of(&self.config));
    }

    /// Creates or changes ConfigMaps, given as `name=value`, in the test's namespace.
    pub fn put(&self, rows: &[&str]) {
        self.put_in(self.case, rows);
    }

    pub fn put_in(&self, namespace: &str, rows: &[&str]) {
        let manifest = |row: &str| {
            let (name, value) = row.split_once('=').unwrap();
            let metadata =
                json!({"namespace": namespace, "name": name, "labels": {"case": self.case}});
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"value": value}})
        };
        rows.iter().for_each(|row| self.cluster.apply(&manifest(row).to_string()));
    }

    pub fn delete(&self, names: &str) {
        self.kubectl(&format!("-n {} delete configmap --wait=false {names}", self.case));
    }

    /// `arguments` are split at spaces.
    pub fn kubectl(&self, arguments: &str) {
        self.cluster.kubectl(&Vec::from_iter(arguments.split(' ')));
    }

    /// As `name=value`.
    pub fn rows(&self, target: &str) -> Vec<String> {
        let row = |row: &kollect_engine::Row| {
            let attributes: Value = serde_json::from_str(row.attributes_json()).unwrap();
            format!("{}={}", row.object().name(), attributes["value"].as_str().unwrap_or_default())
        };
        self.collector.snapshot(&[key(target)]).rows().map(row).collect()
    }

    /// Whether a sink would leave a ConfigMap's row in this namespace that the target lacks.
    pub fn is_unknown(&self, target: &str, namespace: &str) -> bool {
        let row = StoredRow {
            target_name: target,
            uid: "x",
            group: "",
            kind: "ConfigMap",
            namespace,
            name: "x",
        };
        self.collector.snapshot(&[key(target)]).is_unknown(&row)
    }

    pub fn report(&self, target: &str) -> TargetReport {
        self.collector.report(&key(target)).unwrap()
    }

    /// The reason of the `Ready` condition of `main`.
    pub fn state(&self) -> &'static str {
        self.collector.snapshot(&[key("main")]).targets["main"].state
    }

    /// The names of the rows that `main` has lost at any time.
    pub fn lost(&self) -> Vec<String> {
        self.lost.lock().unwrap().iter().cloned().collect()
    }

    /// Waits until the target has these rows and nothing is unknown.
    #[track_caller]
    pub fn wait_for_rows(&self, target: &str, rows: &[&str]) {
        let is_complete = || self.collector.snapshot(&[key(target)]).is_complete();
        wait_until("a complete list", is_complete);
        wait_for_eq("the rows", || self.rows(target), rows);
    }

    /// Waits for this state of `main`, and gives its problem's message.
    #[track_caller]
    pub fn wait_for_state(&self, state: &str) -> String {
        wait_for_eq("the state", || self.state(), state);
        self.report("main").problem.map(|problem| problem.message).unwrap_or_default()
    }

    /// Sends a change to `a` through the watch, and takes it back.
    #[track_caller]
    pub fn wait_for_live_watch(&self) {
        for row in ["a=0", "a=1"] {
            self.put(&[row]);
            wait_until("the watch to bring a change", || self.rows("main").contains(&row.into()));
        }
    }
}

fn key(target: &str) -> Key {
    Key::new("default", target)
}

async fn note_losses(collector: &Collector, lost: &Mutex<BTreeSet<String>>) {
    let mut changes = collector.changes("default");
    let mut before = BTreeSet::new();
    while changes.changed().await.is_ok() {
        let snapshot = collector.snapshot(&[key("main")]);
        let now = snapshot.rows().map(|row| row.object().name().to_owned()).collect();
        lost.lock().unwrap().extend(&before - &now);
        before = now;
    }
}
