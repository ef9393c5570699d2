//! Short names for making and labelling series.

use std::sync::atomic::AtomicU64;

use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

pub(super) type Labels = Vec<(String, String)>;
pub(super) type Gauge = prometheus_client::metrics::gauge::Gauge<f64, AtomicU64>;
pub(super) type Gauges = Family<Labels, Gauge>;
pub(super) type Counters = Family<Labels, Counter>;
pub(super) type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

/// A set of series. A counter's name gets `_total` when it is written.
#[derive(Default)]
pub(super) struct Series(Registry);

impl Series {
    pub fn add<M: Metric + Clone>(&mut self, name: &str, help: &str, metric: M) -> M {
        self.0.register(name, help, metric.clone());
        metric
    }

    pub fn gauge(&mut self, name: &str, help: &str) -> Gauge {
        self.add(name, help, Gauge::default())
    }

    pub fn gauges(&mut self, name: &str, help: &str) -> Gauges {
        self.add(name, help, Gauges::default())
    }

    pub fn counters(&mut self, name: &str, help: &str) -> Counters {
        self.add(name, help, Counters::default())
    }

    /// The series in Prometheus' text format.
    pub fn text(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &self.0);
        text
    }
}

pub(super) fn labels<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

/// `first`, and one label more.
pub(super) fn with(first: &Labels, name: &str, value: &str) -> Labels {
    [first.clone(), labels([(name, value)])].concat()
}
