//! A bucket, through the operator and through `kollect collect`.

use kollect_testbed::{Minio, ObjectServer, WebResponse, WebServer, wait_for_eq, wait_until};
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::manifests::{apps, deployment, git_sink, resource};
use crate::support::{Folder, Run, World, repository};

const DOCUMENT: &str = "fleet/inventory/default/all.json";
const COLLECT: &str = "collect --config config --from objects.yaml";

fn start_minio() -> Option<Minio> {
    Minio::start().inspect(|minio| minio.create_bucket("data"))
}

fn keys(secret_key: &str) -> String {
    let data = format!("accessKeyID: {}, secretAccessKey: {secret_key}", Minio::KEY_ID);
    format!("---\napiVersion: v1\nkind: Secret\nmetadata: {{name: keys}}\nstringData: {{{data}}}\n")
}

fn sink(minio: &Minio, more: &str) -> String {
    let spec =
        format!("type: s3, endpoint: '{}/data/fleet', batchWindow: 50ms, {more}", minio.url());
    resource("SnapshotSink", "bucket", &spec)
}

fn names(minio: &Minio) -> Vec<String> {
    if !minio.list("data").contains_key(DOCUMENT) {
        return Vec::new();
    }
    let document: Value = serde_json::from_slice(&minio.get("data", DOCUMENT)).unwrap();
    let items = document["items"].as_array().unwrap();
    items.iter().map(|item| item["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_bucket_recovers_from_a_wrong_key_takes_what_git_may_not_and_is_emptied() {
    let (minio, world) = (or_skip!(start_minio()), or_skip!(World::start()));
    let sinks = sink(&minio, "secretRef: {name: keys}") + &git_sink(&world.git.url(), "");
    let inventory = resource("Inventory", "all", "snapshotSinkRefs: [bucket, git]");
    world.apply(&[deployment("default", "cart", "cart:1"), apps(), keys("not-the-key")]);
    world.apply(&[sinks.clone(), inventory.clone()]);
    let operator = world.operator("");
    let synced = || world.condition("kinv/all", "Synced")["message"].to_string();
    wait_until("the cause", || synced().contains("the credentials in Secret default/keys"));

    world.apply(&[keys(minio.secret_key())]);
    world.wait_for_condition("kinv/all", "Synced", "True/Exported");
    assert_eq!(names(&minio), ["cart"]);

    // 1.2 MB: over the limit for other sinks, and under the inventory's.
    let large = deployment("default", "large", &"x".repeat(1_200_000));
    world.cluster.try_kubectl(&["create", "-f", "-"], &large).unwrap();
    wait_for_eq("the bucket", || names(&minio), ["cart", "large"]);
    let bindings = || world.get("kinv/all")["status"]["sinkExports"].to_string();
    wait_until("Git's refusal", || bindings().contains("SpillRequired"));
    assert_eq!(world.document("default"), ["cart=cart:1"]);
    let shown = operator.log() + &world.kubectl("get kinv,kollectsnapshotsinks,events -o json");
    assert!(!shown.contains(minio.secret_key()) && !shown.contains("not-the-key"));

    let folder = &world.folder;
    let inventory = inventory.replace(", git]", "]");
    folder.write("config/all.yaml", [apps(), keys(minio.secret_key()), sinks, inventory].concat());
    folder.write("objects.yaml", deployment("default", "web", "web:1"));
    let refused = folder.run(COLLECT);
    assert!(refused.code != 0 && refused.stderr.contains("--take-over"), "{refused:?}");

    world.kubectl("delete kinv all");
    assert_eq!(minio.list("data").len(), 0);
    folder.run(COLLECT).succeeded();
    assert_eq!(names(&minio), ["web"]);
}

#[test]
fn a_parquet_export_of_the_last_release_is_forgotten_where_it_is_or_moved() {
    let (minio, folder) = (or_skip!(start_minio()), Folder::new());
    let release = repository().join("crates/kollect/tests/kollect/release/02e19fd");
    let read = |path: &str| std::fs::read(release.join(path)).unwrap();
    let record = ".kollect/east/default/all/parquet.record";
    let restore = || {
        for path in [record, "inventory/cluster=east/ns=default/name=all/generation=0.parquet"] {
            let content = read(&format!("bucket/data/parquet/{path}"));
            minio.put("data", &format!("fleet/{path}"), &content);
        }
    };
    // The sink has been renamed as well.
    let sink = sink(&minio, "secretRef: {name: keys}, serialization: {format: parquet}");
    let inventory = resource("Inventory", "all", "cluster: east, snapshotSinkRefs: [bucket]");
    folder.write("config/all.yaml", keys(minio.secret_key()) + &sink + &inventory);
    folder.write("config/target.yaml", read("target.yaml"));
    folder.write("objects.yaml", read("second.yaml"));

    restore();
    folder.run("verify --config config --from objects.yaml").succeeded();
    folder.run("forget --config config --cluster east --yes").succeeded();
    assert_eq!(minio.list("data").len(), 0);

    restore();
    folder.run(COLLECT).succeeded();
    let moved = minio.list("data");
    let paths = [
        "fleet/.kollect/east/default/all/bucket.record",
        "fleet/inventory/east/default/all/all.parquet",
    ];
    assert_eq!(Vec::from_iter(moved.keys().cloned()), paths);
    folder.run(COLLECT).succeeded();
    assert_eq!(minio.list("data"), moved);
}

#[test]
fn without_a_secret_the_workloads_own_identity_is_used() {
    let (minio, folder) = (or_skip!(start_minio()), Folder::new());
    let granted = json!({
        "AccessKeyId": Minio::KEY_ID, "SecretAccessKey": minio.secret_key(), "Token": "",
        "Expiration": "2100-01-01T00:00:00Z",
    });
    let agent = WebServer::start(move |request| match request.header("authorization") {
        "pod-token" => WebResponse { body: granted.to_string().into(), ..WebResponse::status(200) },
        _ => WebResponse::status(401),
    });
    let inventory = resource("Inventory", "all", "snapshotSinkRefs: [bucket]");
    folder.write("config/all.yaml", apps() + &sink(&minio, "") + &inventory);
    folder.write("objects.yaml", deployment("default", "web", "web:1"));
    let collect = |token: &str| {
        folder.write("token", token);
        let mut command = folder.command(COLLECT);
        command.env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", folder.path("token"));
        command.envs(
            ["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_METADATA_ENDPOINT"]
                .map(|name| (name, agent.url("/"))),
        );
        Run::of(&mut command, "")
    };
    let refused = collect("another-token");
    assert!(refused.stderr.contains("cannot get a token"), "{refused:?}");
    collect("pod-token").succeeded();
    assert_eq!(names(&minio), ["web"]);
}

#[test]
fn each_providers_workload_identity_gets_a_token_that_reaches_the_bucket() {
    let web_identity = "<Response><AssumeRoleWithWebIdentityResult><Credentials>\
        <AccessKeyId>id</AccessKeyId><SecretAccessKey>key</SecretAccessKey>\
        <SessionToken>granted</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>\
        </Credentials></AssumeRoleWithWebIdentityResult></Response>";
    let oauth = r#"{"access_token":"granted","expires_in":3600}"#;
    // Each list also replaces the address that the client would fall back to.
    for (type_, answer, variables) in [
        (
            "s3",
            web_identity,
            "AWS_ROLE_ARN=role AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ENDPOINT_URL_STS=http://@ \
             AWS_METADATA_ENDPOINT=http://@",
        ),
        ("gcs", oauth, "GCE_METADATA_HOST=@ GCE_METADATA_IP=@"),
        (
            "azureblob",
            oauth,
            "AZURE_CLIENT_ID=client AZURE_TENANT_ID=tenant AZURE_FEDERATED_TOKEN_FILE=token \
             AZURE_AUTHORITY_HOST=http://@ IDENTITY_ENDPOINT=http://@",
        ),
    ] {
        let identity = WebServer::start(move |_| WebResponse {
            body: answer.into(),
            ..WebResponse::status(200)
        });
        let (store, folder) = (WebServer::start(|_| WebResponse::status(403)), Folder::new());
        let spec = format!("type: {type_}, endpoint: '{}'", store.url("/account/data"));
        let inventory = resource("Inventory", "all", "snapshotSinkRefs: [bucket]");
        folder.write(
            "config/all.yaml",
            apps() + &resource("SnapshotSink", "bucket", &spec) + &inventory,
        );
        folder.write("objects.yaml", deployment("default", "web", "web:1"));
        folder.write("token", "pod-token");
        let variables = variables.replace('@', &format!("127.0.0.1:{}", identity.port()));
        let mut command = folder.command(COLLECT);
        command.envs(variables.split(' ').filter_map(|pair| pair.split_once('=')));

        let run = Run::of(&mut command, "");
        assert!(run.stderr.contains("check the credentials of this process"), "{type_}: {run:?}");
        let request = &store.requests()[0];
        assert!(request.headers.values().any(|value| value.ends_with("granted")), "{request:?}");
    }
}
