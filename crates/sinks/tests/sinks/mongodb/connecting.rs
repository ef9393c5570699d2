//! Logins, TLS, replica sets, outages and the guard.

use std::io::ErrorKind::WouldBlock;
use std::net::TcpListener;

use base64::prelude::{BASE64_STANDARD, Engine};
use kollect_api::AddressPolicy;
use kollect_engine::ErrorClass::{Terminal, Transient};
use kollect_engine::{Check, Receipt, SinkError};
use kollect_sinks::{LocalFiles, SinkEnvironment, Sinks};
use kollect_testbed::wait_for_eq;

use super::*;
use crate::guard::answering;

fn operator() -> Sinks {
    let (addresses, local_files) = (AddressPolicy::default(), LocalFiles::DataDir(None));
    Sinks::new(SinkEnvironment { addresses, local_files, proxy: None })
}

fn plain(uri: &str) -> ResolvedSink {
    sink_at(uri, "inventory", json!({}))
}

async fn export(sinks: &Sinks, sink: &ResolvedSink) -> Result<Receipt, SinkError> {
    Driver::new(sinks.open(sink, home())?).try_export(&three()).await
}

#[test]
fn a_tenants_uri_reaches_nothing_of_the_operators() {
    for (uri, text) in [
        ("mongodb://me:s3cr3t@db.example/?proxyHost=proxy.example", "proxyHost"),
        ("mongodb://me:s3cr3t@%2Fnowhere%2Fdb.sock/", "Unix socket"),
        ("mongodb://me:s3cr3t@db.example/?tlsCAFile=/nowhere", "tlsCAFile"),
        ("mongodb://me:s3cr3t@db.example/?tlsCertificateKeyFile=/nowhere", "tlsCertificateKeyFile"),
        (
            "mongodb://db.example/?authMechanism=MONGODB-OIDC&authMechanismProperties=ENVIRONMENT:k8s",
            "echanism",
        ),
        ("mongodb://db.example/?authMechanism=MONGODB-AWS", "echanism"),
        ("mongodb://me:s3cr3t@db.example/?w=0", "w=0"),
        ("mongodb://me:s3cr3t?@db.example/", "percent-encoded"),
        (" ", "needs uri or url"),
    ] {
        let message = assert_fails(operator().open(&plain(uri), home()), Terminal, text);
        assert!(!message.contains("s3cr3t"), "{message}");
    }
}

#[tokio::test]
async fn a_refused_address_is_never_dialled() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let sinks = operator().with_resolver(answering(&[&["127.0.0.1"][..]; 8]));
    for host in ["127.0.0.1", "db.invalid"] {
        let sink = plain(&format!("mongodb://{host}:{port}/"));
        assert_fails(sinks.probe(&sink).await, Terminal, "--allow-loopback-sinks");
        assert_fails(export(&sinks, &sink).await, Terminal, "--allow-loopback-sinks");
    }
    assert_eq!(listener.accept().unwrap_err().kind(), WouldBlock);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn logins_roles_and_certificates_are_checked() {
    let Some(server) = Mongodb::start_secured() else { return };
    let admin = |expression: &str| server.python("admin", expression, &Value::Null);
    let sinks = local_sinks();
    let uri =
        |login: &str, query: &str| format!("mongodb://{login}127.0.0.1:{}/?{query}", server.port());
    admin(
        "db.command('createUser', 'kollect', pwd='f!r$t@', roles=[{'role': 'readWrite', 'db': 'inventory'}])",
    );

    assert_fails(sinks.probe(&plain(&uri("", ""))).await, Terminal, "readWrite");
    let first = "kollect:f!r$t%40@";
    let mut running =
        Driver::new(sinks.open(&plain(&uri(first, "socketTimeoutMS=900")), home()).unwrap());
    assert_eq!(effect(&running.export(&three()).await), (3, 0));
    export(&sinks, &plain(&uri(first, "authMechanism=SCRAM-SHA-1"))).await.unwrap();

    admin("db.command('updateUser', 'kollect', pwd='second')");
    let refusal =
        assert_fails(sinks.probe(&plain(&uri(first, ""))).await, Terminal, "login was refused");
    assert!(!refusal.contains("f!r"), "{refusal}");
    export(&sinks, &plain(&uri("kollect:second@", ""))).await.unwrap();

    // A role with only what the docs list for the collection itself.
    admin(
        "db.command('createRole', 'narrow', roles=[], privileges=[{'actions': ['find', 'insert',
           'update', 'remove'], 'resource': {'db': 'inventory', 'collection': 'items'}}]),
         db.command('createUser', 'narrow', pwd='narrow', roles=['narrow'])",
    );
    let existing = json!({ "provisioning": { "mode": "existing" } });
    let narrow = sink_at(&uri("narrow:narrow@", ""), "inventory", existing);
    sinks.probe(&narrow).await.unwrap();
    let notes = export(&sinks, &narrow).await.unwrap().notes;
    assert!(notes.len() == 1 && notes[0].contains("items_status"), "{notes:?}");

    // This login works over TLS only.
    admin(
        "client['$external'].command('createUser', 'CN=kollect,O=clients',
           roles=[{'role': 'readWrite', 'db': 'inventory'}])",
    );
    let certified = |tls: Value| {
        let mut sink =
            sink_at(&uri("", "authMechanism=MONGODB-X509"), "inventory", json!({ "tls": tls }));
        let (certificate, key) = (server.pem("client.crt"), server.pem("client.key"));
        sink.secrets.client = secret(&[("tls.crt", &certificate), ("tls.key", &key)]);
        sink
    };
    let trusting = json!({ "caBundle": BASE64_STANDARD.encode(server.pem("ca.crt")) });
    assert_fails(export(&sinks, &certified(json!({}))).await, Terminal, "tls.caBundle");
    for tls in [trusting.clone(), json!({ "insecureSkipVerify": true })] {
        export(&sinks, &certified(tls)).await.unwrap();
    }
    let anonymous = sink_at(&uri("kollect:second@", ""), "inventory", json!({ "tls": trusting }));
    let refusal = export(&sinks, &anonymous).await.unwrap_err().message;
    assert!(refusal.contains("client certificate"), "{refusal}");

    let mut misnamed = anonymous;
    misnamed.secrets.credentials =
        secret(&[("uri", &uri("", "").replace("127.0.0.1", "other.test"))]);
    let sinks = sinks.with_resolver(answering(&[&["127.0.0.1"][..]; 8]));
    assert_fails(export(&sinks, &misnamed).await, Terminal, "not valid for name");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn the_primary_is_found_and_an_outage_heals() {
    let start = || Mongodb::start("--replSet fleet --oplogSize 16");
    let (Some(mut primary), Some(secondary)) = (start(), start()) else { return };
    let hosts = [&primary, &secondary].map(|server| format!("127.0.0.1:{}", server.port()));
    let members = json!([{ "_id": 0, "host": hosts[0] }, { "_id": 1, "host": hosts[1], "priority": 0, "votes": 0 }]);
    primary.python(
        "admin",
        "db.command('replSetInitiate', {'_id': 'fleet', 'members': given})",
        &members,
    );
    let hello = |server: &Mongodb, field: &str| {
        server.python("admin", "db.command('hello')", &Value::Null)[field].take()
    };
    wait_for_eq("an election", || hello(&primary, "isWritablePrimary"), true);
    wait_for_eq("the secondary", || hello(&secondary, "primary"), json!(hosts[0]));

    let (sinks, seed) =
        (local_sinks(), |query: &str| plain(&format!("{}?{query}", secondary.uri())));
    assert_fails(
        sinks.probe(&seed("replicaSet=other")).await,
        Terminal,
        "not in replica set other",
    );
    assert_fails(sinks.probe(&seed("directConnection=true")).await, Transient, "not the primary");
    let open = |to| Driver::new(sinks.open(&seed("replicaSet=fleet"), to).unwrap());
    let (mut failing, mut idle) = (open(home()), open(destination("east", "idle")));
    failing.export(&three()).await;
    idle.export(&three()).await;

    primary.stop();
    let next = deployments(&[("api", "api:2")]);
    assert_eq!(failing.try_export(&next).await.unwrap_err().class, Transient);
    assert_eq!(open(home()).try_export(&next).await.unwrap_err().class, Transient);
    primary.restart();
    wait_for_eq("an election", || hello(&primary, "isWritablePrimary"), true);
    wait_for_eq("the secondary", || hello(&secondary, "primary"), json!(hosts[0]));
    assert_eq!(effect(&open(home()).export(&next).await), (1, 2));
    assert_eq!(idle.check().await, Check::Intact);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn an_error_that_the_driver_wraps_keeps_its_meaning() {
    let Some(server) = Mongodb::start("--setParameter enableTestCommands=1") else { return };
    let admin = |expression: &str, given: &Value| server.python("admin", expression, given);
    admin("db.command('createUser', 'kollect', pwd='first', roles=['root'])", &Value::Null);
    let sink = plain(&format!("mongodb://kollect:first@127.0.0.1:{}/", server.port()));
    let unmet = json!({ "code": 100, "codeName": "UnsatisfiableWriteConcern", "errmsg": "no" });
    for (command, (field, value), class, text) in [
        ("saslContinue", ("errorCode", json!(91)), Transient, "91 ShutdownInProgress"),
        ("saslContinue", ("errorCode", json!(18)), Terminal, "login was refused"),
        ("createIndexes", ("writeConcernError", unmet), Terminal, "correct `w`"),
        ("find", ("errorCode", json!(8000)), Terminal, "storage quota"),
    ] {
        let fail = "db.command('configureFailPoint', 'failCommand', mode='alwaysOn', data=given)";
        admin(fail, &json!({ "failCommands": [command], field: value }));
        assert_fails(export(&local_sinks(), &sink).await, class, text);
    }
}
