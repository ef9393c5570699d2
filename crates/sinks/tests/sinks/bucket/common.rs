//! The behaviour suite, on each protocol and with each format.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use super::*;

trait Variant {
    const FORMAT: &str;
    const COMPRESSION: &str;
    const MAX_PART_BYTES: Option<u64>;

    fn bucket() -> Option<Bucket>;
}

struct Suite<V>(Bucket, PhantomData<V>);

impl<V: Variant> Suite<V> {
    fn spec() -> Value {
        let mut spec = encoded_as(V::FORMAT, V::COMPRESSION);
        spec["pathTemplate"] = json!("{cluster}/{namespace}/{name}{extension}");
        spec
    }

    fn paths(&self, destination: &Destination) -> Vec<String> {
        let Destination { cluster, inventory_namespace: namespace, inventory_name: name, .. } =
            destination;
        let cluster = if cluster.is_empty() { "default" } else { cluster };
        let starts = [
            format!("{cluster}/{namespace}/{name}."),
            format!("inventory/{cluster}/{namespace}/{name}/"),
        ];
        let is_its = |path: &String| starts.iter().any(|start| path.starts_with(start));
        self.0.documents().into_iter().filter(is_its).collect()
    }
}

impl<V: Variant> Readable for Suite<V> {
    const IS_SAMPLE: bool = true;

    fn reader(&self, destination: &Destination) -> Box<dyn kollect_sinks::Reader> {
        local_sinks().reader(&self.0.sink(&Self::spec()), destination.clone()).unwrap()
    }
}

impl<V: Variant> Fixture for Suite<V> {
    const WRITES_SINGLE_ROWS: bool = false;

    fn start() -> Option<Self> {
        if V::FORMAT == "parquet" {
            program("duckdb")?;
        }
        Some(Self(V::bucket()?, PhantomData))
    }

    fn open(&self, destination: &Destination) -> Box<dyn Sink> {
        self.0.open(
            &Self::spec(),
            Destination { max_part_bytes: V::MAX_PART_BYTES, ..destination.clone() },
        )
    }

    fn items(&self, destination: &Destination) -> Vec<Value> {
        self.paths(destination).iter().flat_map(|path| self.0.items(path)).collect()
    }

    fn marks(&self, _: &Destination) -> BTreeMap<String, String> {
        self.0.marks()
    }

    /// The edited object is plain NDJSON, whatever its name says.
    fn tamper(&self, destination: &Destination, tampering: Tampering<'_>) {
        let (uid, new) = match tampering {
            Tampering::Remove(uid) => (uid, None),
            Tampering::Put(item) => (item["uid"].as_str().unwrap(), Some(item)),
        };
        let paths = self.paths(destination);
        let has_it = |path: &&String| self.0.items(path).iter().any(|item| item["uid"] == uid);
        let path = paths.iter().find(has_it).unwrap_or(&paths[0]);
        let items = self.0.items(path);
        let items = items.iter().filter(|item| item["uid"] != uid).chain(new);
        self.0.put(path, items.map(|item| format!("{item}\n")).collect::<String>().as_bytes());
    }
}

macro_rules! variants {
    ($($name:ident: $bucket:expr, $format:literal, $compression:literal, $parts:expr;)+) => {$(
        mod $name {
            use super::*;

            struct This;

            impl Variant for This {
                const FORMAT: &str = $format;
                const COMPRESSION: &str = $compression;
                const MAX_PART_BYTES: Option<u64> = $parts;

                fn bucket() -> Option<Bucket> {
                    $bucket
                }
            }

            sink_suite!(Suite<This>);
            coverage_suite!(Suite<This>);
        }
    )+};
}

variants! {
    s3_parquet: Bucket::s3(), "parquet", "snappy", None;
    gcs_with_hmac_keys_csv: Bucket::gcs_with_hmac_keys(), "csv", "none", None;
    gcs_ndjson_in_parts: Bucket::gcs().map(|(bucket, _)| bucket), "ndjson", "zstd", Some(4000);
    azure_json: Bucket::azure(), "json", "gzip", None;
}
