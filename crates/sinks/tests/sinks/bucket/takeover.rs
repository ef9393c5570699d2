//! Whose objects are whose.

use kollect_engine::{Envelope, Writer};

use super::readers::duckdb;
use super::*;

/// The envelope as the Go operator writes it.
fn go_document(snapshot: &Snapshot) -> Vec<u8> {
    let (mut document, rows) = (Vec::new(), Vec::from_iter(snapshot.rows()));
    let envelope = Envelope {
        generation: 1,
        part: None,
        exported_at: at(-60),
        cluster: "",
        incomplete: &[],
        coverage: None,
    };
    envelope.write(rows.into_iter(), &mut document).unwrap();
    document
}

#[tokio::test]
async fn the_go_operators_document_is_kept_and_its_stale_parts_go() {
    for bucket in Bucket::each() {
        let others = ["inventory/shop/README.md", "inventory/shop/all-2.json"];
        for path in
            others.into_iter().chain([DOCUMENT, "inventory/shop/all.part-0001-of-0002.json"])
        {
            bucket.put(path, &go_document(&three()));
        }
        let before = bucket.marks();
        let mut sink = bucket.driver(&json!({}));
        sink.export(&three()).await;
        assert_eq!(bucket.documents(), [others[0], others[1], DOCUMENT]);
        assert_eq!(bucket.marks()[DOCUMENT], before[DOCUMENT]);

        bucket.delete(DOCUMENT);
        assert_eq!(sink.check().await, Check::Drifted);
        assert_eq!(effect(&sink.compare(&three()).await), (3, 0));
        sink.retract().await;
        assert_eq!(Vec::from_iter(bucket.marks().keys()), others);
    }
}

#[tokio::test]
async fn json_that_the_go_operator_wrote_in_place_of_the_format_is_replaced() {
    let Some((bucket, _)) = Bucket::gcs() else { return };
    bucket.put(DOCUMENT, &go_document(&three()));
    let unknown = listing(deployments(&[("api", "api:1")]));
    bucket.driver(&encoded_as("csv", "gzip")).export(&unknown).await;
    assert_eq!(bucket.documents(), ["inventory/shop/all.csv.gz"]);
    assert_eq!(bucket.names(), ["api", "cache", "web"]);
}

#[tokio::test]
async fn unknown_rows_come_from_the_newest_of_another_programs_parquet_generations() {
    let (Some(bucket), Some(_)) = (Bucket::s3(), program("duckdb")) else { return };
    let path = |generation| {
        format!("inventory/cluster=east/ns=shop/name=all/generation={generation}.parquet")
    };
    let folder = tempfile::tempdir().unwrap();
    for (generation, name) in [(9, "stale"), (10, "kept"), (40, "of-an-earlier-inventory")] {
        let row = format!(
            "SELECT 'v1' api_version, encode('{{}}') \"attributes\", 'east' \"cluster\", 'apps' \"group\", \
             'Deployment' kind, '{name}' \"name\", 'shop' \"namespace\", 'apps' target_name, \
             'shop' target_namespace, 'uid-{name}' uid"
        );
        duckdb(folder.path(), &format!("COPY ({row}) TO 'old.parquet'"));
        bucket.put(&path(generation), &std::fs::read(folder.path().join("old.parquet")).unwrap());
    }
    let told = Destination { take_over: "unrecorded".into(), ..home() };
    let mut sink = bucket.open(&json!({ "objectStore": { "format": "parquet" } }), told);
    export_generation(&mut *sink, &listing(three()), 11).await.unwrap();
    assert_eq!(bucket.documents(), [PARQUET]);
    assert_eq!(bucket.names(), ["api", "cache", "kept", "web"]);
}

#[tokio::test]
async fn earlier_generations_that_no_record_lists_are_left_alone() {
    let Some((bucket, _)) = Bucket::gcs() else { return };
    let path = |generation| format!("shop/all/{generation}.json");
    for generation in [1, 2] {
        bucket.put(&path(generation), &go_document(&three()));
    }
    let spec = json!({ "pathTemplate": "{namespace}/{name}/{generation}{extension}" });
    export_generation(&mut *bucket.open(&spec, home()), &three(), 3).await.unwrap();
    assert_eq!(bucket.documents(), [path(1), path(3)]);
}

#[tokio::test]
async fn two_clusters_on_one_path_do_not_fight() {
    for bucket in Bucket::each() {
        bucket.driver(&json!({})).export(&three()).await;
        let before = bucket.marks();
        let mut west = Driver::new(bucket.open(&json!({}), destination("west", "all")));
        let outcome = west.try_export(&deployments(&[("api", "api:9")])).await;
        assert_fails(outcome, ErrorClass::Conflict, "{cluster}");
        west.retract().await;
        assert_eq!(bucket.marks(), before);
    }
}

#[tokio::test]
async fn the_command_line_leaves_an_object_that_it_did_not_write() {
    let Some((bucket, _)) = Bucket::gcs() else { return };
    bucket.put(DOCUMENT, b"precious");
    let command_line = |take_over| {
        let writer = Writer::CommandLine { take_over };
        Driver::new(bucket.open(&json!({}), Destination { writer, ..home() }))
    };
    assert_fails(
        command_line(false).try_export(&three()).await,
        ErrorClass::Conflict,
        "--take-over",
    );
    assert_eq!(bucket.get(DOCUMENT), b"precious");
    command_line(true).export(&three()).await;
    assert_eq!(bucket.names(), ["api", "cache", "web"]);
}

#[tokio::test]
async fn a_renamed_sink_inherits_the_objects() {
    let Some((bucket, _)) = Bucket::gcs() else { return };
    bucket.driver(&json!({})).export(&three()).await;
    let renamed = ResolvedSink { name: "renamed".to_owned(), ..bucket.sink(&json!({})) };
    let sink = Driver::new(local_sinks().open(&renamed, home()).unwrap());
    sink.starting_at(4 * INTERVAL).export(&three()).await;
    let record = RECORD.replace("sink.", "renamed.");
    assert_eq!(Vec::from_iter(bucket.marks().keys()), [&record, DOCUMENT]);
}

#[tokio::test]
async fn two_formats_of_one_inventory_share_a_prefix() {
    let Some((bucket, _)) = Bucket::gcs() else { return };
    bucket.driver(&json!({})).export(&three()).await;
    let sheet =
        ResolvedSink { name: "sheet".to_owned(), ..bucket.sink(&encoded_as("csv", "none")) };
    Driver::new(local_sinks().open(&sheet, home()).unwrap()).export(&three()).await;
    assert_eq!(bucket.documents(), ["inventory/shop/all.csv", DOCUMENT]);
}
