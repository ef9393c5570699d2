//! Probes of sinks, KollectConnectionTest and `status.preview`.

use kollect_testbed::{wait_for_eq, wait_until};
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::World;
use crate::support::manifests::{dsn_secret, postgres_sink, resource};

fn test_of(name: &str, sink: &str, more: &str) -> String {
    resource("ConnectionTest", name, &format!("sinkRef: {{databaseSinkRef: {sink}}}, {more}"))
}

#[test]
fn the_annotation_is_kept_while_the_probe_fails_and_removed_when_it_passes() {
    let world = or_skip!(World::start());
    let wrong = world.postgres.dsn().replace(world.postgres.password(), "wrong");
    world.apply(&[dsn_secret(&wrong), postgres_sink("connectionTest: false")]);
    let _operator = world.operator("");
    world.wait_for_condition("kdb/pg", "Ready", "True/Valid");
    assert_eq!(world.condition("kdb/pg", "ConnectionVerified"), Value::Null);

    let annotation =
        || world.get("kdb/pg")["metadata"]["annotations"]["kollect.dev/test-connection"].clone();
    world.kubectl("annotate kdb/pg kollect.dev/test-connection=True");
    world.wait_for_condition("kdb/pg", "ConnectionVerified", "False/ConnectionTestFailed");
    assert_eq!(annotation(), "True");
    world.apply(&[dsn_secret(&world.postgres.dsn())]);
    wait_for_eq("the annotation", annotation, Value::Null);
    world.wait_for_condition("kdb/pg", "ConnectionVerified", "True/ConnectionOK");
}

#[test]
fn a_connection_test_runs_once_is_owned_by_its_sink_and_expires() {
    let mut world = or_skip!(World::start());
    world.cluster = world.cluster.with_controllers();
    let mut operator = world.operator("");
    world.apply(&[
        test_of("good", "pg", ""),
        test_of("unowned", "pg", "ownerSink: false, profileRef: absent"),
        test_of("lost", "absent", ""),
        resource("ConnectionTest", "blank", "sinkRef: {}"),
        dsn_secret(&world.postgres.dsn()),
        postgres_sink("connectionTest: false"),
    ]);
    world.wait_for_condition("kconntest/good", "Ready", "True/ProbeSucceeded");
    world.wait_for_condition("kconntest/lost", "ConnectionVerified", "False/SinkNotFound");
    world.wait_for_condition("kconntest/blank", "Ready", "False/InvalidSinkRef");
    world.wait_for_condition("kconntest/unowned", "Ready", "False/ProfileNotFound");
    world.wait_for_condition("kconntest/unowned", "ConnectionVerified", "True/ConnectionOK");
    let good = world.get("kconntest/good");
    assert!(good["status"]["completed"] == true && good["status"]["latencyMs"].is_u64(), "{good}");
    let owner = &good["metadata"]["ownerReferences"][0];
    assert_eq!(
        (&owner["uid"], &owner["controller"]),
        (&world.get("kdb/pg")["metadata"]["uid"], &json!(true))
    );
    assert_eq!(world.get("kconntest/lost")["status"]["latencyMs"], Value::Null);
    assert_eq!(world.condition("kdb/pg", "ConnectionVerified"), Value::Null);

    // Neither a restart nor a broken sink repeats a test. An edit does.
    operator.kill();
    world.postgres.stop();
    let _operator = world.operator("");
    world.apply(&[test_of("lost", "pg", "ownerSink: false")]);
    world.wait_for_condition("kconntest/lost", "Ready", "False/ConnectionTestFailed");
    assert_eq!(world.get("kconntest/good")["status"], good["status"]);

    world.apply(&[test_of("lost", "pg", "ownerSink: false, ttlSecondsAfterFinished: 1")]);
    world.kubectl("delete kdb/pg kconntest/blank");
    let left = || world.kubectl("get kconntest -o jsonpath={.items[*].metadata.name}");
    wait_for_eq("the tests", left, "unowned");
}

#[test]
fn a_preview_needs_no_backend_and_goes_with_its_annotation() {
    let world = or_skip!(World::start());
    let off = "connectionTest: false, secretRef: {name: absent}";
    let sink = |kind, name, spec: &str| resource(kind, name, &format!("{spec}, {off}"));
    world.apply(&[
        sink("SnapshotSink", "tree", "type: git, endpoint: 'https://git.example.com/r.git', cluster: eu, layout: {mode: split}"),
        sink("SnapshotSink", "bucket", "type: s3, endpoint: 's3://b/p', serialization: {format: csv}"),
        sink("DatabaseSink", "pg", "type: postgres, postgres: {databaseRef: {name: absent}, table: Items}, provisioning: {mode: existing}"),
        sink("DatabaseSink", "mongo", "type: mongodb, mongodb: {databaseRef: {name: absent}, database: d, collection: c}"),
        sink("EventSink", "kafka", "type: kafka, kafka: {brokers: ['kafka.example.com:9092'], topic: rows}"),
        sink("EventSink", "nats", "type: nats, cluster: eu, nats: {url: 'nats://nats.example.com', subject: 'rows.{cluster}.{name}'}"),
    ]);
    world.kubectl("annotate ksnap,kdb,kevt --all kollect.dev/preview=TRUE");
    let _operator = world.operator("");
    let preview = |sink: &str| {
        wait_until("a preview", || world.get(sink)["status"]["preview"]["renderedAt"].is_string());
        world.get(sink)["status"]["preview"].clone()
    };

    let tree = preview("ksnap/tree");
    assert_eq!(
        tree["git"]["sampleCommitSubject"],
        "chore(eu/team-a/api): export 42 items @ sha256:a1b2c"
    );
    let paths = [
        "inventory/team-a/api.yaml",
        "eu/team-a/deployment/api.yaml",
        "eu/team-a/deployment/cache.yaml",
    ];
    assert_eq!(
        tree["layout"],
        json!({"mode": "split", "content": "item", "prune": true, "samplePaths": paths})
    );
    assert_eq!(
        (&tree["serializationFormat"], &tree["inputSampleSource"]),
        (&json!("yaml"), &json!("synthetic"))
    );
    assert_eq!(preview("ksnap/bucket")["objectPath"], "inventory/team-a/api.csv");
    assert_eq!(preview("kevt/kafka")["kafka"]["topic"], "rows");
    let destination = "messages go to subject rows.eu.api of stream kollect_events";
    assert_eq!(preview("kevt/nats")["warnings"], json!([destination]));
    let mongo = preview("kdb/mongo");
    assert_eq!(mongo["mongodb"]["expectedIndexKeys"].as_array().unwrap().len(), 5);
    assert_eq!(mongo["warnings"], json!(["documents go to d.c"]));
    let postgres = preview("kdb/pg");
    assert_eq!(postgres["provisioningMode"], "existing");
    world.postgres.psql(postgres["postgres"]["expectedDDL"].as_str().unwrap());
    assert_eq!(world.query(r#"SELECT count(payload) FROM "Items""#), ["0"]);

    world.kubectl("annotate kdb/pg kollect.dev/preview-");
    wait_for_eq("the preview", || world.get("kdb/pg")["status"]["preview"].clone(), Value::Null);
    assert_eq!(preview("ksnap/tree"), tree);
}

#[test]
fn a_sink_that_runs_out_of_connections_stops_saying_that_it_is_verified() {
    let (world, _operator) = or_skip!(World::exporting("exportMinInterval: 1s"));
    world.postgres.psql("CREATE ROLE tenant LOGIN PASSWORD 'pw' IN ROLE postgres");
    let port = world.postgres.port();
    world.apply(&[dsn_secret(&format!("postgres://tenant:pw@127.0.0.1:{port}/postgres"))]);
    let sessions = "FROM pg_stat_activity WHERE usename = 'tenant'";
    wait_until("the new login", || {
        !world.postgres.psql(&format!("SELECT 1 {sessions}")).is_empty()
    });
    world.wait_for_condition("kdb/pg", "ConnectionVerified", "True/ConnectionOK");

    world.postgres.psql(&format!(
        "ALTER ROLE tenant CONNECTION LIMIT 0; SELECT pg_terminate_backend(pid) {sessions}"
    ));
    let message =
        world.wait_for_condition("kdb/pg", "ConnectionVerified", "False/ConnectionTestFailed");
    assert!(message.contains("too many connections"), "{message}");
    world.postgres.psql("ALTER ROLE tenant CONNECTION LIMIT -1");
    world.wait_for_condition("kdb/pg", "ConnectionVerified", "True/ConnectionOK");
}
