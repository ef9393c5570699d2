//! Bindings to a sink that cannot be read back, on a paused clock.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_api::Kind;
use kollect_engine::{
    Backends, BindingPlan, BindingState, Bindings, Check, Destination, Export, Problem, Receipt,
    ResolvedSink, Settings, Sink, SinkError, Snapshot, WatchScope, export_once, reason,
};
use serde_json::{Value, json};

use crate::rig::{Rig, pod};

#[derive(Clone, Default)]
struct Receiver {
    /// Each export's number of rows and its incomplete targets.
    log: Arc<Mutex<Vec<String>>>,
    failure: Arc<Mutex<Option<SinkError>>>,
}

#[async_trait]
impl Backends for Receiver {
    fn open(&self, _: &ResolvedSink, _: Destination) -> Result<Box<dyn Sink>, SinkError> {
        Ok(Box::new(self.clone()))
    }

    async fn probe(&self, _: &ResolvedSink) -> Result<(), SinkError> {
        Ok(())
    }
}

#[async_trait]
impl Sink for Receiver {
    async fn export(&mut self, Export { snapshot, .. }: &Export<'_>) -> Result<Receipt, SinkError> {
        self.failure.lock().unwrap().take().map_or(Ok(()), Err)?;
        let entry = format!("{} [{}]", snapshot.len(), snapshot.incomplete_targets().join(","));
        self.log.lock().unwrap().push(entry);
        Ok(Receipt::default())
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check, SinkError> {
        Ok(Check::Drifted)
    }

    async fn retract(&mut self, _: Timestamp) -> Result<Receipt, SinkError> {
        Ok(Receipt::default())
    }
}

struct Pipeline {
    rig: Rig,
    receiver: Receiver,
    bindings: Bindings,
    binding: Arc<BindingPlan>,
}

impl Pipeline {
    /// Has `a/x` and `b/y` to collect, and has listed nothing.
    fn start(mut inventory: Value, has_target: bool) -> Self {
        let (mut rig, receiver) = (Rig::new(Settings::default()), Receiver::default());
        rig.objects = vec![pod("a", "x"), pod("b", "y")];
        if has_target {
            rig.target(json!({}));
        }
        let sink = json!({"type": "http", "endpoint": "https://example.com", "batchWindow": "1s"});
        rig.put(Kind::SnapshotSink, json!({"name": "hook"}), sink);
        inventory["snapshotSinkRefs"] = json!(["hook"]);
        rig.put(Kind::Inventory, json!({"name": "i"}), inventory);
        let mut bindings = Bindings::new(rig.collector.clone(), Arc::new(receiver.clone()));
        let plan = rig.configure();
        bindings.configure(&plan);
        let binding = Arc::clone(&plan.inventories.values().next().unwrap().bindings[0]);
        Self { rig, receiver, bindings, binding }
    }

    fn never_repeating() -> Self {
        Self::start(json!({"exportMinInterval": "0s"}), true)
    }

    /// What is sent in the next seconds.
    async fn sent_within(&self, seconds: u64) -> Vec<String> {
        tokio::time::sleep(Duration::from_secs(seconds) + Duration::from_millis(10)).await;
        std::mem::take(&mut self.receiver.log.lock().unwrap())
    }

    fn is_waiting(&self) -> bool {
        let state = self.bindings.report(&self.binding.id).unwrap().borrow().state.clone();
        matches!(state, BindingState::Blocked(it) if it.reason == reason::WAITING_FOR_TARGET)
    }

    fn watch_error(&self, reason: Option<&'static str>) {
        let problem = reason.map(|reason| Problem::new(reason, "it fails"));
        self.rig.collector.set_watch_error(
            &self.rig.demands()[0].id,
            &WatchScope::Cluster,
            problem,
        );
    }
}

const NOTHING: [&str; 0] = [];

#[tokio::test(start_paused = true)]
async fn a_listed_inventory_is_sent_at_once_and_not_again_without_a_reason() {
    let pipeline = Pipeline::never_repeating();
    pipeline.rig.sync();
    assert_eq!(pipeline.sent_within(0).await, ["2 []"]);
    assert_eq!(pipeline.sent_within(8000).await, NOTHING);
}

#[tokio::test(start_paused = true)]
async fn the_interval_counts_from_the_last_send() {
    let mut pipeline = Pipeline::start(json!({"exportMinInterval": "1m"}), true);
    pipeline.rig.sync();
    assert_eq!(pipeline.sent_within(55).await, ["2 []"]);
    pipeline.rig.change(pod("a", "z"));
    assert_eq!(pipeline.sent_within(60).await, ["3 []"]);
    assert_eq!(pipeline.sent_within(2).await, ["3 []"]);
}

#[tokio::test(start_paused = true)]
async fn it_waits_while_a_list_runs_or_fails_in_a_way_that_passes() {
    let pipeline = Pipeline::start(json!({}), true);
    for watch_error in [None, Some(reason::CLUSTER_UNREACHABLE), Some(reason::UNAUTHORIZED)] {
        pipeline.watch_error(watch_error);
        assert_eq!(pipeline.sent_within(4000).await, NOTHING);
        assert!(pipeline.is_waiting(), "{watch_error:?}");
    }
    pipeline.watch_error(None);
    pipeline.rig.sync();
    assert_eq!(pipeline.sent_within(20).await, ["2 []"]);
    assert!(!pipeline.is_waiting());
}

#[tokio::test(start_paused = true)]
async fn a_target_that_cannot_be_listed_is_named_until_it_can_even_if_it_has_no_rows() {
    let mut pipeline = Pipeline::never_repeating();
    pipeline.watch_error(Some(reason::SCOPE_FORBIDDEN));
    assert_eq!(pipeline.sent_within(100).await, ["0 [t]"]);
    pipeline.rig.objects.clear();
    pipeline.rig.sync();
    pipeline.watch_error(None);
    assert_eq!(pipeline.sent_within(100).await, ["0 []"]);
}

#[tokio::test(start_paused = true)]
async fn rows_that_were_listed_are_still_sent_when_the_cluster_is_unreachable() {
    let pipeline = Pipeline::start(json!({}), true);
    pipeline.rig.sync();
    pipeline.watch_error(Some(reason::CLUSTER_UNREACHABLE));
    assert_eq!(pipeline.sent_within(40).await, ["2 []", "2 []"]);
}

#[tokio::test(start_paused = true)]
async fn targets_that_do_not_exist_yet_get_the_grace_to_appear() {
    let named = json!({"targetRefs": ["t", "late"]});
    for (inventory, has_target, sent) in [(json!({}), false, "0 []"), (named, true, "2 []")] {
        let pipeline = Pipeline::start(inventory, has_target);
        pipeline.rig.sync();
        assert_eq!(pipeline.sent_within(29).await, NOTHING);
        assert!(pipeline.is_waiting());
        assert_eq!(pipeline.sent_within(2).await, [sent]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_sink_that_asks_for_a_pause_gets_it() {
    let pipeline = Pipeline::never_repeating();
    let retry_after = Some(Duration::from_secs(90));
    *pipeline.receiver.failure.lock().unwrap() =
        Some(SinkError { retry_after, ..SinkError::transient("busy") });
    pipeline.rig.sync();
    assert_eq!(pipeline.sent_within(89).await, NOTHING);
    assert_eq!(pipeline.sent_within(2).await, ["2 []"]);
}

#[tokio::test(start_paused = true)]
async fn a_single_run_fails_where_a_binding_would_wait() {
    let pipeline = Pipeline::never_repeating();
    let once = Receiver::default();
    let backends: Arc<dyn Backends> = Arc::new(once.clone());
    let run = || export_once(&backends, &pipeline.rig.collector, &pipeline.binding);
    pipeline.watch_error(Some(reason::CLUSTER_UNREACHABLE));
    assert_eq!(run().await.unwrap_err().reason, reason::WAITING_FOR_TARGET);
    pipeline.watch_error(Some(reason::KIND_NOT_SERVED));
    run().await.unwrap();
    assert_eq!(*once.log.lock().unwrap(), ["0 [t]"]);
}
