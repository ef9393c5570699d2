//! Credentials, options, TLS, the guard and the probe.

use base64::prelude::{BASE64_STANDARD, Engine};
use kollect_api::AddressPolicy;
use kollect_engine::ErrorClass::{Terminal, Transient};
use kollect_sinks::{LocalFiles, SinkEnvironment, Sinks};

use super::google::Response;
use super::*;

/// The operator's backends, which may not use loopback.
fn operator_sinks() -> Sinks {
    let (addresses, local_files) = (AddressPolicy::default(), LocalFiles::DataDir(None));
    Sinks::new(SinkEnvironment { addresses, local_files, proxy: None })
}

/// Asserts that the probe and an export both fail, and gives their messages.
async fn both_fail(sink: &ResolvedSink, class: ErrorClass, text: &str) -> String {
    let export = Driver::new(local_sinks().open(sink, home()).unwrap()).try_export(&three()).await;
    assert_fails(local_sinks().probe(sink).await, class, text) + &assert_fails(export, class, text)
}

#[tokio::test]
async fn a_probe_stores_nothing() {
    for bucket in Bucket::each().chain(Bucket::gcs_with_hmac_keys()) {
        local_sinks().probe(&bucket.sink(&json!({}))).await.unwrap();
        assert_eq!(bucket.marks().len(), 0);
    }
}

#[tokio::test]
async fn a_probe_finds_each_missing_permission() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    for (verb, method, lists) in [
        ("list", "GET", true),
        ("read", "GET", false),
        ("write", "PUT", false),
        ("delete", "DELETE", false),
    ] {
        google.intercept(move |_, request| {
            (request.method == method && request.query.contains_key("prefix") == lists)
                .then(|| Response::error(403, "AccessDenied"))
        });
        let outcome = local_sinks().probe(&bucket.sink(&json!({}))).await;
        assert_fails(outcome, Terminal, &format!("cannot {verb} "));
    }
}

#[tokio::test]
async fn a_missing_bucket_is_named_and_not_created() {
    for bucket in Bucket::each() {
        let endpoint = bucket.endpoint.replace(&bucket.name, "absent");
        let sink =
            bucket.sink(&json!({ "endpoint": endpoint, "provisioning": { "mode": "ensure" } }));
        both_fail(&sink, Terminal, "absent does not exist, and Kollect creates none; create it")
            .await;
    }
}

#[tokio::test]
async fn a_wrong_credential_is_named_and_not_shown() {
    let wrong = "d3Jvbmctc2VjcmV0";
    let sas = format!("sv=2019-12-12&ss=b&srt=sco&sp=rwdl&se=2100-01-01T00:00:00Z&sig={wrong}");
    for (bucket, values) in [
        (Bucket::s3(), &[("accessKeyID", Minio::KEY_ID), ("secretAccessKey", wrong)][..]),
        (Bucket::azure(), &[("accountKey", wrong)]),
        (Bucket::azure(), &[("sasToken", &sas)]),
        (Bucket::gcs().map(|it| it.0), &[("credentials.json", &format!("\"{wrong}\""))]),
    ] {
        let Some(bucket) = bucket else { continue };
        let sink = Bucket { credentials: secret(values), ..bucket }.sink(&json!({}));
        let messages = both_fail(&sink, Terminal, "the credentials in Secret shop/secret").await;
        assert!(!messages.contains(wrong) && !messages.contains("sig="), "{messages}");
    }
}

#[tokio::test]
async fn a_shared_access_signature_does_what_it_permits() {
    let (Some(azurite), Some(mut bucket)) = (azurite(), Bucket::azure()) else { return };
    bucket.credentials = secret(&[("sasToken", &azurite.sas_token("rl"))]);
    both_fail(&bucket.sink(&json!({})), Terminal, "cannot write ").await;

    bucket.credentials = secret(&[("sasToken", &format!("?{}", azurite.sas_token("rwdl")))]);
    let mut sink = bucket.driver(&json!({ "options": { "storageClass": "Cool" } }));
    sink.export(&three()).await;
    assert!(bucket.marks()[DOCUMENT].contains("<AccessTier>Cool<"));
    sink.retract().await;
    assert_eq!(bucket.marks().len(), 0);
}

#[tokio::test]
async fn a_service_principal_trades_its_secret_for_a_token() {
    let server = Google::start();
    server.intercept(|_, request| {
        Some(if request.path != "tenant/oauth2/v2.0/token" {
            let has_token = request.headers["authorization"] == "Bearer granted";
            Response::error(403, if has_token { "TokenArrived" } else { "NoToken" })
        } else if String::from_utf8_lossy(&request.body).contains("client_secret=right") {
            Response::new(200, r#"{"access_token":"granted","expires_in":3600}"#)
        } else {
            Response::new(401, r#"{"error":"invalid_client"}"#)
        })
    });
    let endpoint = format!("{}/account/container", server.url);
    let mut sink = resolved(json!({ "type": "azureblob", "endpoint": endpoint }));
    for (client_secret, expected) in
        [("wrong", "HTTP 401 invalid_client"), ("right", "TokenArrived")]
    {
        sink.secrets.credentials = secret(&[
            ("tenantID", "tenant"),
            ("clientID", "client"),
            ("clientSecret", client_secret),
            ("authorityHost", &server.url),
        ]);
        both_fail(&sink, Terminal, expected).await;
    }
}

#[tokio::test]
async fn a_private_authority_a_region_a_class_and_encryption_apply() {
    let Some(minio) = Minio::start_with_tls("eu-west-1").map(Arc::new) else { return };
    let bucket = Bucket::in_minio(Arc::clone(&minio));
    both_fail(&bucket.sink(&json!({})), Terminal, "tls.caBundle").await;
    let mut spec = json!({ "tls": { "caBundle": BASE64_STANDARD.encode(minio.ca()) } });
    both_fail(&bucket.sink(&spec), Terminal, "is in eu-west-1; set spec.options.region").await;

    spec["options"] = json!({ "region": "eu-west-1", "storageClass": "REDUCED_REDUNDANCY", "kmsKeyId": Minio::KMS_KEY });
    local_sinks().probe(&bucket.sink(&spec)).await.unwrap();
    let mut sink = bucket.driver(&spec);
    sink.export(&three()).await;
    assert_eq!(sink.check().await, Check::Intact);
    let headers = minio.headers(&bucket.name, &format!("{PREFIX}/{DOCUMENT}"));
    for header in [
        "content-type: application/json",
        "x-amz-storage-class: reduced_redundancy",
        "x-amz-server-side-encryption: aws:kms",
        Minio::KMS_KEY,
        &format!("x-amz-meta-writtenat: {}", at(0).as_second()),
    ] {
        assert!(headers.contains(header), "{header} is not in {headers}");
    }
}

#[tokio::test]
async fn an_outage_is_transient_and_a_redirect_is_not_followed() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    let closed = format!("http://127.0.0.1:{}/bucket", kollect_testbed::free_port());
    both_fail(&bucket.sink(&json!({ "endpoint": closed })), Transient, "cannot reach").await;
    google.intercept(move |_, _| {
        Some(Response {
            headers: vec![("location".into(), closed.clone())],
            ..Response::new(307, "")
        })
    });
    both_fail(&bucket.sink(&json!({})), Terminal, "redirects are not followed").await;
}

#[tokio::test]
async fn the_guard_stops_a_literal_address_and_a_name() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    google.intercept(|_, _| Some(Response::error(400, "Reached")));
    let sinks = operator_sinks().with_resolver(crate::guard::answering(&[&["127.0.0.1"]]));
    for endpoint in [bucket.endpoint.clone(), bucket.endpoint.replace("127.0.0.1", "store.test")] {
        let outcome = sinks.probe(&bucket.sink(&json!({ "endpoint": endpoint }))).await;
        assert_fails(outcome, Terminal, "--allow-loopback-sinks");
    }
}

/// Opening does no I/O, so nothing is dialled here.
#[test]
fn the_operators_own_credentials_are_only_for_their_provider() {
    let open = |spec| operator_sinks().open(&resolved(spec), home());
    for (type_, own) in [
        ("s3", "s3://bucket"),
        ("gcs", "gs://bucket"),
        ("azureblob", "https://account.blob.core.windows.net/container"),
    ] {
        assert!(open(json!({ "type": type_, "endpoint": own })).is_ok());
        for spec in [
            json!({ "type": type_, "endpoint": "https://store.test/account/bucket" }),
            json!({ "type": type_, "endpoint": own, "tls": { "insecureSkipVerify": true } }),
        ] {
            assert_fails(open(spec), Terminal, "set spec.secretRef");
        }
    }
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let keys = [("accessKeyID", "id"), ("secretAccessKey", "hunter2")];
    let refused = |spec: Value, values: &[(&str, &str)], text: &str| {
        let mut whole = json!({ "type": "s3", "endpoint": "http://store.test/bucket" });
        whole.as_object_mut().unwrap().extend(spec.as_object().unwrap().clone());
        let mut sink = resolved(whole);
        sink.secrets.credentials = secret(values);
        assert!(
            !assert_fails(local_sinks().open(&sink, home()), Terminal, text).contains("hunter2")
        );
    };
    for (spec, text) in [
        (json!({ "options": { "acl": "private" } }), "spec.options.acl: s3 has no such option"),
        (json!({ "options": { "region": "x.test/" } }), "spec.options.region"),
        (json!({ "options": { "storageClass": "GLACIER" } }), "cannot be read back"),
        (json!({ "options": { "serverSideEncryption": "yes" } }), "use one of AES256"),
        (json!({ "endpoint": "http://me:hunter2@store.test/bucket" }), "no login"),
        (json!({ "endpoint": "http://store.test/bucket?sig=hunter2" }), "no login"),
        (json!({ "endpoint": "http://store.test" }), "names no bucket"),
        (json!({ "endpoint": "gs://bucket" }), "does not fit spec.type"),
        (json!({ "pathTemplate": "{namespace}/{name}/{nope}" }), "spec.pathTemplate"),
        (json!({ "provisioning": { "naming": { "template": "{name}" } } }), "naming.template"),
        (
            json!({ "objectStore": { "format": "parquet", "hotAttributes": ["a.b", "a-b"] } }),
            "attr_a_b",
        ),
    ] {
        refused(spec, &keys, text);
    }
    refused(json!({}), &keys[1..], "lacks accessKeyID");
    refused(json!({}), &[("key", "hunter2")], "needs accessKeyID and secretAccessKey");
    refused(json!({}), &[("accessKeyID", "a\nb"), keys[1]], "more than one line");
}
