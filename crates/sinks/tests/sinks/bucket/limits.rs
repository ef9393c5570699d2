//! Answers and objects that are larger, or come slower, than a sink would like.

use std::time::{Duration, Instant};

use super::google::Response;
use super::*;

#[tokio::test]
async fn a_listing_that_announces_an_absurd_length_is_only_an_error() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    google.intercept(|_, request| {
        request.query.get("list-type")?;
        let headers = vec![("Content-Length".to_owned(), (1_u64 << 60).to_string())];
        Some(Response { headers, ..Response::new(200, vec![b' '; 1 << 20]) })
    });
    let outcome = bucket.driver(&json!({})).try_export(&three()).await;
    assert_fails(outcome, ErrorClass::Transient, "cannot reach");
}

#[tokio::test]
async fn an_oversized_page_of_a_listing_is_refused() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    google.intercept(|_, request| {
        request.query.get("list-type")?;
        Some(Response::new(200, vec![b' '; 33 << 20]))
    });
    let outcome = bucket.driver(&json!({})).try_export(&three()).await;
    assert_fails(outcome, ErrorClass::Terminal, "over 32 MiB");
}

#[tokio::test]
async fn a_listing_without_end_is_given_up() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    let page = format!(
        "<ListBucketResult><NextContinuationToken>more</NextContinuationToken><Contents>\
         <Key>a</Key><Size>0</Size><ETag>{}</ETag>\
         <LastModified>2026-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>",
        "e".repeat(4 << 20)
    );
    google.intercept(move |_, request| {
        request.query.get("list-type")?;
        Some(Response::new(200, page.as_str()))
    });
    let outcome = bucket.driver(&json!({})).try_export(&three()).await;
    assert_fails(outcome, ErrorClass::Terminal, "too many objects");
}

#[tokio::test]
async fn a_record_on_a_later_page_still_claims_its_object() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    let west = Destination { cluster: "west".to_owned(), ..home() };
    Driver::new(bucket.open(&json!({}), west)).export(&three()).await;
    google.intercept(|_, request| {
        request.query.get("list-type")?;
        let empty =
            "<ListBucketResult><NextContinuationToken>2</NextContinuationToken></ListBucketResult>";
        (!request.query.contains_key("continuation-token")).then(|| Response::new(200, empty))
    });
    let outcome = bucket.driver(&json!({})).try_export(&three()).await;
    assert_fails(outcome, ErrorClass::Conflict, "west");
}

#[tokio::test]
async fn an_object_that_unpacks_to_an_endless_row_counts_as_damaged() {
    let Some((bucket, _)) = Bucket::gcs() else { return };
    bucket.driver(&json!({})).export(&three()).await;
    let mebibyte = zstd::encode_all(&vec![b'x'; 1 << 20][..], 1).unwrap();
    bucket.put(DOCUMENT, &mebibyte.repeat(65));
    let outcome = bucket.driver(&json!({})).try_export(&listing(three())).await;
    assert_fails(outcome, ErrorClass::Transient, "a row is larger than 64 MiB");
}

#[tokio::test]
async fn a_write_outlasts_googles_limit_of_one_a_second() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    let first_write = OnceLock::<Instant>::new();
    google.intercept(move |_, request| {
        let is_early = request.method == "PUT"
            && first_write.get_or_init(Instant::now).elapsed() < Duration::from_secs(1);
        is_early.then(|| Response::error(429, "SlowDown"))
    });
    bucket.driver(&json!({})).export(&three()).await;
}

#[tokio::test]
async fn a_busy_bucket_is_left_alone_for_as_long_as_it_asks() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    google.intercept(|_, _| {
        let headers = vec![("Retry-After".to_owned(), "90".to_owned())];
        Some(Response { headers, ..Response::error(503, "SlowDown") })
    });
    let error = bucket.driver(&json!({})).try_export(&three()).await.unwrap_err();
    assert_eq!(error.retry_after, Some(Duration::from_secs(90)));
}

#[tokio::test]
async fn objects_with_names_that_no_sink_could_write_are_passed_over() {
    let google = Bucket::gcs().map(|(bucket, _)| bucket);
    for bucket in [google, Bucket::azure()].into_iter().flatten() {
        let odd = [".kollect//stray", ".kollect/a\tb.record", "inventory/shop//stray"];
        for path in odd {
            bucket.put(path, b"theirs");
        }
        local_sinks().probe(&bucket.sink(&json!({}))).await.unwrap();
        let mut sink = bucket.driver(&json!({}));
        sink.export(&three()).await;
        assert_eq!(bucket.items(DOCUMENT).len(), 3);
        sink.retract().await;
        assert_eq!(bucket.marks().len(), odd.len());
        assert!(odd.iter().all(|path| bucket.get(path) == b"theirs"));
    }
}

/// The sink's object of [`three`] rows, as DuckDB writes it anew from `SELECT {columns}`.
async fn rewritten_by_duckdb(columns: &str, options: &str) -> Option<(Bucket, Driver)> {
    let ((bucket, _), _) = (Bucket::gcs()?, program("duckdb")?);
    let spec = encoded_as("parquet", "none");
    bucket.driver(&spec).export(&three()).await;
    let (path, folder) = (bucket.documents().remove(0), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("old.parquet"), bucket.get(&path)).unwrap();
    let copy = format!("COPY (SELECT {columns} FROM 'old.parquet') TO 'new.parquet' ({options})");
    readers::duckdb(folder.path(), &copy);
    bucket.put(&path, &std::fs::read(folder.path().join("new.parquet")).unwrap());
    let sink = bucket.driver(&spec);
    Some((bucket, sink))
}

#[tokio::test]
async fn a_row_group_is_read_in_every_compression_until_it_unpacks_too_far() {
    let unknown = listing(Snapshot::default());
    for compression in ["snappy", "gzip", "zstd"] {
        let options = format!("COMPRESSION {compression}, PARQUET_VERSION V2");
        let Some((_bucket, mut sink)) = rewritten_by_duckdb("*", &options).await else { return };
        assert_eq!(sink.export(&unknown).await.carried, 3, "{compression}");
    }
    for compression in ["snappy", "zstd"] {
        let padded = "*, name || repeat('x', 90000000) AS padding";
        let options = format!("COMPRESSION {compression}");
        let Some((bucket, mut sink)) = rewritten_by_duckdb(padded, &options).await else { return };
        let outcome = sink.try_export(&unknown).await;
        assert_fails(outcome, ErrorClass::Transient, "a row group is larger than 256 MiB");
        sink.export(&three()).await;
        assert_eq!(bucket.names(), ["api", "cache", "web"]);
    }
}

#[tokio::test]
async fn a_parquet_object_with_a_column_of_intervals_is_replaced() {
    let widened = rewritten_by_duckdb("*, INTERVAL 1 DAY AS age", "FORMAT parquet").await;
    let Some((bucket, mut sink)) = widened else { return };
    let path = bucket.documents().remove(0);
    let widened = bucket.get(&path);
    sink.export(&three()).await;
    assert_ne!(bucket.get(&path), widened);
}
