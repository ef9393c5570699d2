//! Removes what a retired cluster exported: first a survey, then a retraction per find.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::bail;
use jiff::Timestamp;
use kollect_api::SinkFamily;
use kollect_engine::{
    Backends, BindingPlan, Destination, ErrorClass, Key, Plan, Receipt, ResolvedSink, SinkError,
    Snapshot, Writer,
};
use kollect_sinks::Sinks;

use crate::readback::{DEADLINE, in_time};

/// One inventory's data in one sink.
pub struct Holding {
    /// The sink's name.
    pub name: String,
    /// The inventory, as it is stored.
    pub inventory: Key,
    /// Where the data is.
    pub location: String,
    /// The number of rows; `None` where the sink cannot be read back.
    pub rows: Option<u64>,
    /// When its writer last gave a sign.
    pub writer_seen: Option<Timestamp>,
    sink: Arc<ResolvedSink>,
}

/// What sinks hold under one cluster label. Making it writes nothing.
pub struct Survey {
    /// What was found.
    pub holdings: Vec<Holding>,
    /// Why more may be there.
    pub errors: Vec<String>,
    sinks: Arc<Sinks>,
    cluster: String,
}

impl Survey {
    /// Starts with no sink looked at.
    pub fn new(sinks: Arc<Sinks>, cluster: &str) -> Self {
        Self { holdings: Vec::new(), errors: Vec::new(), sinks, cluster: cluster.to_owned() }
    }

    /// Looks at a sink that is in no plan.
    pub async fn add_sink(&mut self, sink: ResolvedSink) {
        self.look(&sink.name.clone(), &Arc::new(sink), &[]).await;
    }

    /// Looks at the sinks of a plan, or only at those that are called `wanted`.
    pub async fn add_plan(&mut self, plan: &Plan, wanted: Option<&str>) -> anyhow::Result<()> {
        let chosen = Vec::from_iter(
            plan.sinks.keys().filter(|(_, key)| wanted.is_none_or(|it| key.is_called(it))),
        );
        if chosen.is_empty() {
            bail!("there is no sink {}", wanted.unwrap_or("in the configuration"));
        }
        for (family, key) in chosen {
            match plan.sink(*family, key) {
                Ok(sink) => {
                    let bound = plan.bindings().filter(|it| it.sink() == Ok(&sink));
                    self.look(&key.to_string(), &sink, &Vec::from_iter(bound.cloned())).await;
                }
                Err(problem) => self.errors.push(problem.message),
            }
        }
        Ok(())
    }

    /// Deletes one holding from its sink, whoever wrote it.
    pub async fn delete(&self, holding: &Holding) -> Result<Receipt, SinkError> {
        let writer = Writer::CommandLine { take_over: true };
        let to = Destination { writer, ..holding.destination(&self.cluster) };
        in_time(DEADLINE, self.sinks.open(&holding.sink, to)?.retract(Timestamp::now())).await
    }

    /// Looks for the bound inventories, and for any other that the sink knows of.
    async fn look(&mut self, name: &str, sink: &Arc<ResolvedSink>, bindings: &[Arc<BindingPlan>]) {
        let (sinks, cluster) = (&*Arc::clone(&self.sinks), &*self.cluster.clone());
        let stored = |binding: &Arc<BindingPlan>| {
            Key::new(binding.id.inventory.stored_namespace(), &binding.id.inventory.name)
        };
        let mut inventories = BTreeSet::from_iter(bindings.iter().map(stored));
        if sink.spec.can_be_read_back() {
            let list = async { sinks.reader(sink, Destination::any(cluster))?.inventories().await };
            match in_time(DEADLINE, list).await {
                Ok(listed) => inventories.extend(listed),
                Err(error) => return self.errors.push(format!("{name}: {error}")),
            }
        }
        for inventory in inventories {
            let mut holding = Holding {
                name: name.to_owned(),
                sink: Arc::clone(sink),
                inventory,
                location: "cannot be read back, and is told that the inventory is empty".to_owned(),
                rows: None,
                writer_seen: None,
            };
            let is_write_only = |error: &SinkError| {
                !sink.spec.can_be_read_back()
                    || sink.spec.type_.family() == SinkFamily::Event
                        && error.class == ErrorClass::Terminal
            };
            // A receiver that is configured for another cluster alone may not look at labels.
            let may_be_told = bindings.iter().any(|binding| {
                stored(binding) == holding.inventory && ["", cluster].contains(&binding.cluster())
            });
            let at = format!("{} in {name}", holding.inventory);
            match holding.count(sinks, cluster).await {
                Ok(true) => self.add(holding),
                // Without a record, files at a shared path may be any cluster's.
                Ok(false) if holding.rows > Some(0) => self.errors.push(format!(
                    "{at}: {} is left, since no record says which cluster wrote it",
                    holding.location
                )),
                Ok(false) => {}
                Err(error) if !is_write_only(&error) => self.errors.push(format!("{at}: {error}")),
                Err(_) if may_be_told => self.add(holding),
                Err(_) => {}
            }
        }
    }

    /// Adds a holding once, though sinks of several namespaces may be one destination.
    fn add(&mut self, holding: Holding) {
        let identity = |it: &Holding| {
            let login = it.sink.secrets.credentials.as_ref().map(|secret| secret.values.clone());
            (it.inventory.clone(), it.location.clone(), it.sink.spec.clone(), login)
        };
        if !self.holdings.iter().any(|known| identity(known) == identity(&holding)) {
            self.holdings.push(holding);
        }
    }
}

impl Holding {
    fn destination(&self, cluster: &str) -> Destination {
        Destination::new(&self.inventory.namespace, &self.inventory.name, cluster)
    }

    /// Counts the rows, and says whether what is there is marked as this cluster's.
    async fn count(&mut self, sinks: &Sinks, cluster: &str) -> Result<bool, SinkError> {
        let mut reader = sinks.reader(&self.sink, self.destination(cluster))?;
        let rows = Arc::new(AtomicU64::new(0));
        let counter = Arc::clone(&rows);
        let visit = Box::new(move |_| _ = counter.fetch_add(1, Ordering::Relaxed));
        let reading = in_time(DEADLINE, reader.read(&Snapshot::default(), visit)).await?;
        self.rows = Some(rows.load(Ordering::Relaxed));
        (self.location, self.writer_seen) = (reading.location, reading.writer_seen);
        Ok(reading.is_labelled)
    }
}
