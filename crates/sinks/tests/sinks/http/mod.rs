//! The HTTP sink, against a receiver on loopback.

mod connecting;
mod messages;

use std::collections::BTreeMap;

use kollect_engine::{Backends, Destination, ResolvedSink, Sink, Snapshot};
use kollect_testbed::{WebRequest, WebResponse, WebServer};
use serde_json::{Value, json};

use crate::suite::*;

fn accepting() -> WebServer {
    WebServer::start(|_| WebResponse::status(200))
}

/// A sink for an endpoint, with further fields of its spec.
fn sink_at(endpoint: &str, mut spec: Value) -> ResolvedSink {
    spec["type"] = json!("http");
    spec["endpoint"] = json!(endpoint);
    resolved(spec)
}

fn driver(sink: &ResolvedSink) -> Driver {
    Driver::new(local_sinks().open(sink, home()).unwrap())
}

fn lines(body: &[u8]) -> Vec<Value> {
    serde_json::Deserializer::from_slice(body).into_iter().map(Result::unwrap).collect()
}

/// Keeps the last whole set of parts of each cluster and inventory.
struct Receiver<const NDJSON_IN_PARTS: bool>(WebServer);

impl<const NDJSON_IN_PARTS: bool> Fixture for Receiver<NDJSON_IN_PARTS> {
    const WRITES_SINGLE_ROWS: bool = false;

    fn start() -> Option<Self> {
        Some(Self(accepting()))
    }

    fn open(&self, destination: &Destination) -> Box<dyn Sink> {
        let format = if NDJSON_IN_PARTS { "ndjson" } else { "json" };
        let sink = sink_at(&self.0.url("/"), json!({ "serialization": { "format": format } }));
        let max_part_bytes = NDJSON_IN_PARTS.then_some(600);
        local_sinks().open(&sink, Destination { max_part_bytes, ..destination.clone() }).unwrap()
    }

    fn items(&self, destination: &Destination) -> Vec<Value> {
        let inventory =
            format!("{}/{}", destination.inventory_namespace, destination.inventory_name);
        let mut requests = self.0.requests();
        requests.retain(|request| {
            request.header("kollect-inventory") == inventory
                && request.header("kollect-cluster") == destination.cluster
        });
        let part = requests.last().unwrap().header("kollect-part");
        let total = part.split_once('/').map_or(1, |(_, total)| total.parse().unwrap());
        let items = |request: &WebRequest| match lines(&request.body) {
            lines if NDJSON_IN_PARTS => lines,
            lines => lines[0]["items"].as_array().unwrap().clone(),
        };
        requests[requests.len() - total..].iter().flat_map(items).collect()
    }

    fn marks(&self, _: &Destination) -> BTreeMap<String, String> {
        BTreeMap::from([("requests".to_owned(), self.0.requests().len().to_string())])
    }

    fn tamper(&self, _: &Destination, _: Tampering<'_>) {
        // What a receiver does with a snapshot is out of the sink's sight.
    }
}

/// The cases of the suite that need no reading back.
macro_rules! receiver_suite {
    ($module:ident, $in_parts:literal) => {
        mod $module {
            cases!(super::Receiver<$in_parts>, crate::suite::basics:
                a_first_export_stores_every_row,
                one_change_writes_one_row,
                a_renamed_object_keeps_its_row,
                an_empty_inventory_is_stored_as_empty,
                a_resend_keeps_the_values,
            );
        }
    };
}

receiver_suite!(envelope, false);
receiver_suite!(ndjson_in_parts, true);

#[tokio::test]
async fn a_receiver_can_keep_clusters_and_inventories_apart() {
    let receiver = Receiver::<true>::start().unwrap();
    let destinations = [home(), destination("", "all"), destination("east", "other")];
    for destination in &destinations {
        Driver::open(&receiver, destination).export(&three()).await;
    }
    let fewer = deployments(&[("api", "api:2")]);
    Driver::open(&receiver, &destinations[0]).export(&fewer).await;
    Driver::open(&receiver, &destinations[1]).retract().await;
    for (destination, rows) in destinations.iter().zip([fewer, Snapshot::default(), three()]) {
        assert_holds(&receiver, destination, &rows);
    }
}
