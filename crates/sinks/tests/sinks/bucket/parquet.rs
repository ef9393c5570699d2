//! Parquet's folders: what data tools make of them, and the move from the ones named like columns.

use std::process::Command;

use super::google::Response;
use super::readers::download;
use super::*;

/// Prints the rows that each tool finds at each place. Only the way to the server is configured.
const READ: &str = r#"
import json, sys
import duckdb, polars, pyarrow.fs, pyarrow.parquet

url, key, secret, places = json.loads(sys.argv[1])
host, region = url.removeprefix("http://"), "us-east-1"
options = {"aws_endpoint_url": url, "aws_access_key_id": key, "aws_secret_access_key": secret,
           "aws_region": region, "aws_allow_http": "true"}
s3 = pyarrow.fs.S3FileSystem(endpoint_override=url, access_key=key, secret_key=secret, region=region)
duckdb.sql("SET autoinstall_known_extensions = false")
duckdb.sql(f"CREATE SECRET (TYPE s3, KEY_ID '{key}', SECRET '{secret}', REGION '{region}', "
           f"ENDPOINT '{host}', USE_SSL false, URL_STYLE 'path')")

def read(tool, place):
    remote = place.startswith("s3://")
    if tool == "polars":
        return polars.read_parquet(place, storage_options=options if remote else None).to_arrow()
    if tool == "pyarrow":
        return pyarrow.parquet.read_table(place.removeprefix("s3://"), filesystem=s3 if remote else None)
    if tool == "sql":
        return duckdb.sql(place).to_arrow_table()
    if tool == "python":
        return pyarrow.table(eval(place))
    return duckdb.read_parquet(place).to_arrow_table()

for tool, place in places:
    table = read(tool, place)
    rows = table.select(["cluster", "namespace", "name", "attr_image"]).to_pylist()
    print(json.dumps([table.num_columns, sorted(" ".join(row.values()) for row in rows)]))
"#;

#[tokio::test]
async fn polars_pyarrow_and_duckdb_read_each_row_once_with_their_defaults() {
    let (Some(minio), Some(python)) = (minio(), program("dataframes-python")) else { return };
    let (bucket, mut spec) = (Bucket::in_minio(minio.clone()), encoded_as("parquet", "zstd"));
    spec["pathTemplate"] = json!("namespace={namespace}/name={name}/rows{extension}");
    let one = deployments(&[("zed", "z:1")]);
    for (generation, destination, snapshot) in [
        (1, home(), &three()),
        (2, in_parts(), &three()),
        (1, destination("east", "all-2"), &one),
        (1, destination("east", "empty"), &Snapshot::default()),
        (1, destination("", "all"), &one),
        (2, destination("", "all"), &one),
        (1, destination("..", "_all"), &one),
        (1, destination("été/name=1", "all"), &one),
    ] {
        let mut sink = bucket.open(&spec, destination);
        export_generation(&mut *sink, snapshot, generation).await.unwrap();
    }
    let everything = [
        ".. shop zed z:1",
        "default shop zed z:1",
        "east shop api api:1",
        "east shop cache redis:7",
        "east shop web web:1",
        "east shop zed z:1",
        "été/name=1 shop zed z:1",
    ];

    let copy = download(&bucket);
    let roots = [format!("s3://{}/{PREFIX}", bucket.name), copy.path().display().to_string()];
    let (mut places, mut expected) = (Vec::new(), Vec::new());
    // In a bucket DuckDB takes only globs. Polars would take a record for data.
    for (tools, place, rows) in [
        ("polars pyarrow", "inventory/east/shop/all/", &everything[2..5]),
        ("polars pyarrow", "inventory/default/shop/all/", &everything[1..2]),
        ("polars pyarrow", "inventory/east/", &everything[2..6]),
        ("polars pyarrow", "inventory/", &everything[..]),
        ("pyarrow", "", &everything[..]),
        ("polars duckdb", "inventory/east/shop/all/*", &everything[2..5]),
        ("polars duckdb", "inventory/*/*/*/*.parquet", &everything[..]),
        ("polars duckdb", "**/*.parquet", &everything[..]),
    ] {
        for (tool, root) in tools.split(' ').flat_map(|it| roots.iter().map(move |at| (it, at))) {
            places.push((tool, format!("{root}/{place}")));
            expected.push(json!([15, rows]));
        }
    }
    let page = include_str!("../../../../../docs/sinks/buckets.md");
    let shown = |start, root| documented(page, start).replace("s3://inventories/fleet", root);
    places.push(("sql", shown("-- DuckDB", &roots[0])));
    let calls = shown("```python", &roots[1]).replace("prod-west", "east");
    places.extend(calls.lines().map(|call| ("python", call.to_owned())));
    expected.extend([
        json!([5, everything]),
        json!([15, everything]),
        json!([15, everything[2..6]]),
    ]);
    let given = json!([minio.url(), Minio::KEY_ID, minio.secret_key(), places]).to_string();
    let mut command = Command::new(python);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    let output = command.env("AWS_EC2_METADATA_DISABLED", "true").args(["-c", READ, &given]);
    let output = output.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let found = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let found = Vec::from_iter(found.map(Result::unwrap));
    assert_eq!(
        Vec::from_iter(places.iter().zip(found)),
        Vec::from_iter(places.iter().zip(expected))
    );
}

/// Stores [`three`] rows where the release 02e19fd and the Go operator put them.
async fn export_to_former_path(bucket: &Bucket, destination: Destination) {
    Driver::new(bucket.open(&encoded_as("parquet", "none"), destination)).export(&three()).await;
    let mut record = String::from_utf8(bucket.get(RECORD)).unwrap();
    for path in bucket.documents() {
        let name = path.rsplit('/').next().unwrap().strip_suffix(".parquet").unwrap();
        let former = format!("inventory/cluster=east/ns=shop/name={name}/generation=1.parquet");
        bucket.put(&former, &bucket.get(&path));
        bucket.delete(&path);
        record = record.replace(&path, &former);
    }
    bucket.put(RECORD, record.as_bytes());
}

/// Refuses every write and delete after the first few.
fn allow_edits(google: &Google, allowed: usize) {
    let edits = AtomicUsize::new(0);
    google.intercept(move |_, request| {
        let is_edit = matches!(request.method.as_str(), "PUT" | "DELETE");
        (is_edit && edits.fetch_add(1, Ordering::Relaxed) >= allowed)
            .then(|| Response::error(403, "AccessDenied"))
    });
}

#[tokio::test]
async fn wherever_a_move_stops_the_next_export_ends_with_each_row_once() {
    let Some(_) = program("duckdb") else { return };
    let spec = encoded_as("parquet", "none");
    let snapshot = listing(deployments(&[("api", "api:1"), ("new", "new:1")]));
    for (destination, has_record) in [(home(), true), (in_parts(), true), (in_parts(), false)] {
        for allowed in 0.. {
            let Some((bucket, google)) = Bucket::gcs() else { return };
            export_to_former_path(&bucket, destination.clone()).await;
            if !has_record {
                bucket.delete(RECORD);
            }
            let open = || Driver::new(bucket.open(&spec, destination.clone()));
            allow_edits(&google, allowed);
            let finished = open().try_export(&snapshot).await.is_ok();
            google.recover();

            assert_eq!(open().export(&snapshot).await.carried, 2, "after {allowed} edits");
            assert_eq!(bucket.names(), ["api", "cache", "new", "web"], "after {allowed} edits");
            let moved = |path: &String| path.starts_with("inventory/east/shop/all/");
            assert!(bucket.documents().iter().all(moved), "after {allowed} edits");
            if finished {
                assert!(allowed > 3);
                break;
            }
        }
    }
}

#[tokio::test]
async fn wherever_a_move_stops_a_retraction_leaves_nothing() {
    for allowed in 0..5 {
        let Some((bucket, google)) = Bucket::gcs() else { return };
        let open = || bucket.driver(&encoded_as("parquet", "none"));
        export_to_former_path(&bucket, home()).await;
        allow_edits(&google, allowed);
        assert!(open().try_export(&three()).await.is_err());
        google.recover();
        open().retract().await;
        assert_eq!(bucket.marks().len(), 0, "after {allowed} edits");
    }
}

#[tokio::test]
async fn without_a_record_rows_are_taken_from_both_paths() {
    let (Some(bucket), Some(_)) = (Bucket::s3(), program("duckdb")) else { return };
    let open = || bucket.driver(&encoded_as("parquet", "none"));
    open().export(&deployments(&[("new", "new:1")])).await;
    let moved = bucket.get(PARQUET);
    export_to_former_path(&bucket, home()).await;
    bucket.put(PARQUET, &moved);
    bucket.delete(RECORD);
    open().export(&listing(deployments(&[("api", "api:1")]))).await;
    assert_eq!(bucket.documents(), [PARQUET]);
    assert_eq!(bucket.names(), ["api", "cache", "new", "web"]);
}
