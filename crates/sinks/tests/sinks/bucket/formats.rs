//! What is stored, as its readers see it.

use super::readers::{download, duckdb};
use super::*;

#[tokio::test]
async fn every_encoding_takes_over_the_unknown_rows_of_the_last_and_then_rests() {
    let (Some((bucket, _)), Some(_)) = (Bucket::gcs(), program("duckdb")) else { return };
    bucket.driver(&json!({})).export(&three()).await;
    let expected: Vec<_> = three().rows().map(item).collect();
    for format in ["json", "parquet", "csv", "ndjson"] {
        for (compression, suffix) in
            [("gzip", ".gz"), ("zstd", ".zst"), ("snappy", ".sz"), ("none", "")]
        {
            let (spec, before) = (encoded_as(format, compression), bucket.marks());
            let unknown = listing(Snapshot::default());
            assert_eq!(bucket.driver(&spec).export(&unknown).await.carried, 3, "{spec}");
            let path = match format {
                "parquet" => PARQUET.to_owned(),
                _ => format!("inventory/shop/all.{format}{suffix}"),
            };
            assert_eq!(bucket.documents(), [&*path]);
            assert_eq!(bucket.items(&path), expected, "{spec}");

            let after = bucket.marks();
            assert_ne!(after.get(&path), before.get(&path), "{spec}");
            bucket.driver(&spec).starting_at(100).export(&three()).await;
            assert_eq!(bucket.marks(), after, "{spec}");
        }
    }
}

#[tokio::test]
async fn duckdb_reads_the_go_operators_columns() {
    let (Some(bucket), Some(_)) = (Bucket::s3(), program("duckdb")) else { return };
    let hot = [" image ", "IMAGE", "App.Size-GB", "on", "list", "?"];
    let spec = json!({ "objectStore": { "format": "parquet", "hotAttributes": hot } });
    let sizes = [json!(3), json!(1_000_000), json!(0.000_012_5), json!(u64::MAX), json!("")];
    let rows = sizes.iter().enumerate().map(|(n, size)| {
        row_with(
            &format!("d{n}"),
            &json!({ "image": "a<b", "App.Size-GB": size, "on": true, "list": [1] }),
        )
    });
    let mut sink = Driver::new(bucket.open(&spec, destination("eu west/1", "all")));
    sink.export(&Snapshot::from_rows(rows)).await;
    let path = "inventory/eu_west_1/shop/all/all.parquet";
    assert_eq!(bucket.documents(), [path]);

    let copy = download(&bucket);
    let query = |sql: &str| duckdb(copy.path(), &sql.replace('@', &format!("'{path}'")));
    let schema = query(
        "SELECT concat_ws(' ', name, lower(repetition_type), converted_type) AS it \
         FROM parquet_schema(@) WHERE type IS NOT NULL",
    );
    let schema: Vec<_> = schema.iter().map(|column| column["it"].as_str().unwrap()).collect();
    assert_eq!(
        schema.join(", "),
        "api_version required UTF8, attr_app_size_gb optional UTF8, attr_image optional UTF8, \
         attr_list optional UTF8, attr_on optional UTF8, attr_unknown optional UTF8, \
         attributes required, cluster required UTF8, exported_at required TIMESTAMP_MICROS, \
         group optional UTF8, inventory_name required UTF8, inventory_namespace required UTF8, \
         kind required UTF8, name required UTF8, namespace required UTF8, \
         target_name required UTF8, target_namespace required UTF8, uid required UTF8"
    );
    let rows = query(
        "SELECT * REPLACE (epoch_us(exported_at) AS exported_at, decode(attributes) AS attributes) \
         FROM @",
    );
    let first = json!({
        "api_version": "v1", "attr_app_size_gb": "3", "attr_image": "a<b", "attr_list": "[1]",
        "attr_on": "true", "attr_unknown": null, "cluster": "eu west/1", "group": "apps",
        "attributes": r#"{"App.Size-GB":3,"image":"a\u003cb","list":[1],"on":true}"#,
        "exported_at": at(0).as_microsecond(), "inventory_name": "all", "inventory_namespace": "shop",
        "kind": "Deployment", "name": "d0", "namespace": "shop", "target_name": "apps",
        "target_namespace": "shop", "uid": "uid-d0",
    });
    assert_eq!(rows[0], first);
    let sizes: Value = rows.iter().map(|row| row["attr_app_size_gb"].clone()).collect();
    assert_eq!(sizes, json!(["3", "1e+06", "1.25e-05", "1.8446744073709551615e+19", null]));
}

#[tokio::test]
async fn csv_shows_formulas_as_text_and_gives_them_back() {
    let Some((bucket, _)) = Bucket::gcs() else { return };
    let rows = [
        row_with("'quoted", &json!({ "image": " @SUM(1)", "version": -2 })),
        row_with("=1+1", &json!({ "image": "-1+1", "version": "a,\"b\"\n" })),
    ];
    let (spec, snapshot) = (encoded_as("csv", "none"), Snapshot::from_rows(rows));
    bucket.driver(&spec).export(&snapshot).await;
    assert_eq!(
        String::from_utf8(bucket.get("inventory/shop/all.csv")).unwrap(),
        r#"cluster,inventory_namespace,inventory_name,target_namespace,target_name,namespace,name,group,api_version,kind,uid,attr_image,attr_version,exported_at,attributes
east,shop,all,shop,apps,shop,''quoted,apps,v1,Deployment,uid-'quoted,' @SUM(1),-2,2026-01-01T00:00:00.000000Z,"{""image"":"" @SUM(1)"",""version"":-2}"
east,shop,all,shop,apps,shop,'=1+1,apps,v1,Deployment,uid-=1+1,'-1+1,"a,""b""
",2026-01-01T00:00:00.000000Z,"{""image"":""-1+1"",""version"":""a,\""b\""\n""}"
"#
    );
    bucket.driver(&json!({})).export(&listing(Snapshot::default())).await;
    assert_eq!(bucket.items(DOCUMENT), Vec::from_iter(snapshot.rows().map(item)));
}

#[tokio::test]
async fn a_hot_column_that_was_edited_or_added_is_written_again() {
    let Some((bucket, _)) = Bucket::gcs() else { return };
    let (path, mut spec) = ("inventory/shop/all.csv", encoded_as("csv", "none"));
    bucket.driver(&spec).export(&three()).await;
    let text = || String::from_utf8(bucket.get(path)).unwrap();
    let original = text();
    bucket.put(path, original.replace(",api:1,", ",edited,").as_bytes());
    bucket.driver(&spec).export(&three()).await;
    assert_eq!(text(), original);

    spec["objectStore"] = json!({ "hotAttributes": ["image", "version", "team"] });
    bucket.driver(&spec).export(&three()).await;
    assert!(text().contains("attr_team"));
}

#[tokio::test]
async fn a_change_rewrites_only_its_own_part() {
    let Some((bucket, _)) = Bucket::gcs() else { return };
    let mut sink = Driver::new(bucket.open(&encoded_as("csv", "none"), in_parts()));
    sink.export(&three()).await;
    let before = bucket.marks();
    sink.export(&deployments(&[("api", "api:1"), ("cache", "redis:7"), ("web", "web:2")])).await;
    let mut rewritten = bucket.marks();
    rewritten.retain(|path, mark| before[path] != *mark);
    assert_eq!(Vec::from_iter(rewritten.keys()), ["inventory/shop/all.part-0002-of-0002.csv"]);
    assert_eq!(sink.check().await, Check::Intact);
}

#[tokio::test]
async fn a_large_object_goes_up_in_parts_and_is_read_back() {
    let (Some(_), snapshot) = (program("duckdb"), large()) else { return };
    let spec = encoded_as("parquet", "none");
    for bucket in Bucket::each() {
        let mut sink = bucket.driver(&spec);
        sink.export(&snapshot).await;
        assert_eq!(sink.check().await, Check::Intact);
        let before = bucket.marks();
        assert!(bucket.type_ != "s3" || before[PARQUET].contains("-2&#34;"), "{}", before[PARQUET]);
        let query =
            "SELECT count(*) AS n, min(octet_length(attributes)) AS bytes FROM '**/*.parquet'";
        assert_eq!(duckdb(download(&bucket).path(), query), [json!({ "n": 96, "bytes": 102_410 })]);
        if bucket.type_ == "s3" {
            bucket.driver(&spec).export(&snapshot).await;
            assert_eq!(bucket.marks(), before);
        }
    }
}
