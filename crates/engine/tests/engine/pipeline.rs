//! One binding from the rig to a sink in memory.

use std::sync::Arc;
use std::time::Duration;

use kollect_api::Kind;
use kollect_engine::{BindingReport, Bindings, Collector, Key, Plan, Row, Settings};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::memory_sink::{Fault, Memory};
use crate::rig::{Rig, pod};

pub struct Pipeline {
    pub rig: Rig,
    pub sink: Memory,
    pub bindings: Bindings,
}

pub async fn pass(seconds: f64) {
    tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
}

pub fn valued(name: &str, value: Value) -> Value {
    let mut object = pod("a", name);
    object["spec"]["value"] = value;
    object
}

impl Pipeline {
    /// Has exported `a/x` and `b/y`, with a batch window of one second.
    pub async fn start(inventory: Value) -> Self {
        Self::start_with(Settings::default(), inventory).await
    }

    pub async fn start_with(settings: Settings, inventory: Value) -> Self {
        let (mut rig, sink) = (Rig::new(settings), Memory::default());
        rig.objects = vec![pod("a", "x"), pod("b", "y")];
        rig.target(json!({}));
        rig.put(
            Kind::DatabaseSink,
            json!({"name": "db"}),
            json!({"type": "sqlite", "sqlite": {"path": "db"}, "batchWindow": "1s"}),
        );
        let bindings = Bindings::new(rig.collector.clone(), Arc::new(sink.clone()));
        let mut pipeline = Self { rig, sink, bindings };
        pipeline.inventory(json!({}), inventory);
        pipeline.rig.sync();
        pass(0.01).await;
        assert_eq!(pipeline.log(), ["compare +2 -0"], "a first export does not wait");
        pipeline
    }

    pub fn inventory(&mut self, annotations: Value, mut spec: Value) {
        spec["databaseSinkRefs"] = json!(["db"]);
        self.rig.put(Kind::Inventory, json!({"name": "i", "annotations": annotations}), spec);
        self.replan();
    }

    pub fn replan(&mut self) {
        self.bindings.configure(&self.rig.configure());
    }

    /// Loses all memory, and lists nothing yet.
    pub fn restart(&mut self) {
        self.rig.collector = Collector::default();
        self.bindings = Bindings::new(self.rig.collector.clone(), Arc::new(self.sink.clone()));
        self.replan();
    }

    pub fn report(&self) -> watch::Receiver<BindingReport> {
        let plan = Plan::of(&self.rig.config);
        self.bindings.report(&plan.inventories[&Key::new("home", "i")].bindings[0].id).unwrap()
    }

    pub fn log(&self) -> Vec<String> {
        std::mem::take(&mut self.sink.0.lock().unwrap().log)
    }

    pub fn stored(&self) -> Vec<Row> {
        let mut rows = Vec::from_iter(self.sink.0.lock().unwrap().rows.values().cloned());
        rows.sort_by(|a, b| a.export_order().cmp(&b.export_order()));
        rows
    }

    pub fn fail(&self, faults: impl IntoIterator<Item = Fault>) {
        self.sink.0.lock().unwrap().faults.extend(faults);
    }
}
