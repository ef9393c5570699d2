//! All four databases at once, through the operator and `collect`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use kollect_testbed::{
    Bigquery, ControlPlane, Mongodb, Postgres, Process, WebServer, program, wait_for_eq, wait_until,
};
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::manifests::{apps, deployment, postgres_sink, resource};
use crate::support::{Run, World, cluster_with_crds};

/// Where an operator with `--data-dir data` keeps the file.
const SQLITE_FILE: &str = "data/default/items.db";

struct Databases {
    world: World,
    mongo: Mongodb,
    bigquery: Bigquery,
    /// Stands before the emulator, which by itself cannot patch labels.
    front: WebServer,
    sqlite: PathBuf,
}

impl Databases {
    fn start(mongo: Mongodb) -> Option<Self> {
        let (world, bigquery) = (World::start()?, Bigquery::start()?);
        fs::create_dir(world.folder.path("data")).unwrap();
        let emulator = bigquery.clone();
        let front = WebServer::start(move |it| emulator.send(&it.method, &it.target, &it.body));
        Some(Self { world, mongo, bigquery, front, sqlite: program("sqlite3")? })
    }

    /// An inventory with four sinks. `tls` goes into the specs of Postgres and MongoDB.
    fn config(&self, sqlite_path: &str, [postgres_tls, mongo_tls]: [&str; 2]) -> String {
        let sink = |name, spec: String| resource("DatabaseSink", name, &spec);
        let (project, dataset) = (Bigquery::PROJECT, self.bigquery.dataset());
        let collection = "databaseRef: {name: mongo}, database: inventory, collection: items";
        let table = format!("project: {project}, dataset: {dataset}, table: items");
        [
            apps(),
            postgres_sink(postgres_tls),
            sink("lite", format!("type: sqlite, sqlite: {{path: {sqlite_path}, table: items}}")),
            sink("mongo", format!("type: mongodb, mongodb: {{{collection}}}, {mongo_tls}")),
            sink("bq", format!("type: bigquery, bigquery: {{{table}}}, batchWindow: 50ms")),
            resource("Inventory", "all", "databaseSinkRefs: [pg, lite, mongo, bq]"),
        ]
        .concat()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.world.folder.command(arguments);
        command.env("BIGQUERY_EMULATOR_HOST", self.front.url(""));
        command
    }

    fn operator(&self, cluster: &ControlPlane, label: &str, log: &str) -> Process {
        let arguments = format!(
            "operator --kubeconfig {} --cluster-name {label} --data-dir data \
             --allow-loopback-sinks --log-level debug",
            cluster.kubeconfig().display()
        );
        Process::spawn(self.command(&arguments), self.world.folder.path(log))
    }

    fn collect(&self, flags: &str) -> Run {
        Run::of(&mut self.command(&format!("collect --config config.yaml {flags}")), "")
    }

    fn in_mongo(&self) -> Vec<String> {
        let rows = "sorted(it['cluster'] + ' ' + it['payload']['attributes']['image'] for it in db.items.find())";
        serde_json::from_value(self.mongo.python("inventory", rows, &Value::Null)).unwrap()
    }

    fn in_bigquery(&self) -> Vec<String> {
        let sql = "SELECT CONCAT(cluster, ' ', JSON_VALUE(payload, '$.attributes.image')) AS line \
                   FROM `DATASET.items` ORDER BY line";
        self.bigquery.query(sql).concat()
    }

    /// Waits until each database holds exactly these rows, written `<cluster> <image>`.
    #[track_caller]
    fn wait_for(&self, rows: &[&str]) {
        let sql =
            "SELECT cluster || ' ' || (payload -> 'attributes' ->> 'image') FROM items ORDER BY 1";
        wait_for_eq("Postgres", || self.world.query(sql), rows);
        let in_sqlite = || self.world.folder.sqlite(&self.sqlite, SQLITE_FILE, sql);
        wait_for_eq("SQLite", in_sqlite, rows.join("\n"));
        wait_for_eq("MongoDB", || self.in_mongo(), rows);
        wait_for_eq("BigQuery", || self.in_bigquery(), rows);
    }
}

fn secret(name: &str, data: Value) -> String {
    let manifest = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": name }, "stringData": data });
    format!("---\n{manifest}\n")
}

#[test]
fn exports_over_tls_outlast_an_outage_and_new_passwords() {
    let mut dbs = or_skip!(Databases::start(or_skip!(Mongodb::start_secured())));
    dbs.world.postgres = or_skip!(Postgres::start_with_tls());
    let admin = |mongo: &Mongodb, expression: &str| mongo.python("admin", expression, &Value::Null);
    admin(
        &dbs.mongo,
        "db.command('createUser', 'kollect', pwd='f1rst', roles=['readWriteAnyDatabase'])",
    );
    dbs.world.postgres.psql(
        "CREATE ROLE kollect LOGIN PASSWORD 'f1rst'; GRANT CREATE ON SCHEMA public TO kollect",
    );
    let (mongo_port, postgres_port) = (dbs.mongo.port(), dbs.world.postgres.port());
    let logins = |password: &str| {
        let login = format!("kollect:{password}@127.0.0.1");
        secret("mongo", json!({ "uri": format!("mongodb://{login}:{mongo_port}/") }))
            + &secret(
                "pg",
                json!({ "dsn": format!("postgres://{login}:{postgres_port}/postgres") }),
            )
    };
    let [authority, certificate, key] =
        ["ca.crt", "client.crt", "client.key"].map(|name| dbs.mongo.pem(name));
    let postgres_authority = fs::read_to_string(dbs.world.postgres.ca_file()).unwrap();
    let certificates = secret("pg-ca", json!({ "ca.crt": postgres_authority }))
        + &secret("mongo-ca", json!({ "ca.crt": authority }))
        + &secret("client", json!({ "tls.crt": certificate, "tls.key": key }));
    let tls = [
        "tls: {caSecretRef: {name: pg-ca}}",
        "tls: {caSecretRef: {name: mongo-ca}, clientSecretRef: {name: client}}",
    ];

    let cart = |image| deployment("default", "cart", image);
    dbs.world.apply(&[
        cart("cart:1"),
        logins("f1rst"),
        certificates.clone(),
        dbs.config("items.db", tls),
    ]);
    let mut operator = dbs.operator(&dbs.world.cluster, "eu", "operator.log");
    dbs.world.wait_for_condition("kinv/all", "Synced", "True/Exported");
    for sink in ["kdb/pg", "kdb/lite", "kdb/mongo", "kdb/bq"] {
        dbs.world.wait_for_condition(sink, "ConnectionVerified", "True/ConnectionOK");
    }
    dbs.wait_for(&["eu cart:1"]);

    dbs.mongo.stop();
    dbs.world.apply(&[cart("cart:2")]);
    wait_for_eq("BigQuery", || dbs.in_bigquery(), ["eu cart:2"]);
    dbs.world.wait_for_condition("kinv/all", "Synced", "False/PartiallySynced");
    dbs.mongo.restart();
    dbs.wait_for(&["eu cart:2"]);

    // Open connections would outlive the old passwords.
    admin(
        &dbs.mongo,
        "db.command('updateUser', 'kollect', pwd='s3cond', writeConcern={'j': True})",
    );
    dbs.mongo.restart();
    dbs.world.postgres.psql(
        "ALTER ROLE kollect PASSWORD 's3cond';
         SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'kollect'",
    );
    dbs.world.apply(&[cart("cart:3")]);
    wait_until("both logins to be refused", || {
        let status = dbs.world.get("kinv/all")["status"].to_string();
        status.contains("the login was refused")
            && status.contains("password authentication failed")
    });
    dbs.world.apply(&[logins("s3cond")]);
    dbs.wait_for(&["eu cart:3"]);
    let shown = operator.log() + &dbs.world.kubectl("get kinv,kdb,events -o json");
    assert!(!shown.contains("f1rst") && !shown.contains("s3cond"));

    dbs.world.kubectl("delete kinv/all --timeout=60s");
    dbs.wait_for(&[]);
    assert!(operator.terminate().success());

    let config = dbs.config(SQLITE_FILE, tls) + &certificates + &logins("s3cond");
    dbs.world.folder.write("config.yaml", config);
    for image in ["web:1", "web:2"] {
        dbs.world.folder.write("objects.yaml", deployment("shop", "web", image));
        let run = dbs.collect("--from objects.yaml --cluster-name eu").succeeded();
        assert!(run.stderr.contains("collection inventory.items"), "{}", run.stderr);
        dbs.wait_for(&[&format!("eu {image}")]);
    }
}

#[test]
fn a_fleet_shares_each_database_and_a_copied_label_is_caught() {
    let dbs = or_skip!(Databases::start(or_skip!(Mongodb::start(""))));
    let world = &dbs.world;
    let logins = secret("mongo", json!({ "uri": dbs.mongo.uri() }))
        + &secret("pg", json!({ "dsn": world.postgres.dsn() }));
    let config = dbs.config("items.db", ["", ""]) + &logins;
    world.apply(&[deployment("default", "cart", "cart:1"), config.clone()]);
    let _operator = dbs.operator(&world.cluster, "eu", "eu.log");
    world.wait_for_condition("kinv/all", "Synced", "True/Exported");

    // Read from the same cluster, the other two have the same UIDs, as clones would.
    world.folder.write("config.yaml", dbs.config(SQLITE_FILE, ["", ""]) + &logins);
    let clone = |label: &str| {
        let kubeconfig = world.cluster.kubeconfig().display();
        dbs.collect(&format!("--kubeconfig {kubeconfig} --cluster-name {label}"))
    };
    clone("ap").succeeded();
    clone("us").succeeded();
    dbs.wait_for(&["ap cart:1", "eu cart:1", "us cart:1"]);
    assert_eq!(world.query("SELECT count(DISTINCT source_uid) FROM items"), ["1"]);
    clone("eu").failed(2, &["--take-over", "Nothing was written"]);

    let copy = or_skip!(cluster_with_crds());
    copy.apply(&(config + &deployment("default", "other", "other:1")));
    let _copys_operator = dbs.operator(&copy, "eu", "copy.log");
    let conflicts = || {
        let status = copy.get_json(&["kinv/all"])["status"].take();
        let exports = status["sinkExports"].as_array().into_iter().flatten();
        exports.filter(|export| export.to_string().contains("DestinationConflict")).count()
    };
    wait_for_eq("the conflicts", conflicts, 4);
    copy.kubectl(&["delete", "kinv/all", "--timeout=60s"]);
    dbs.wait_for(&["ap cart:1", "eu cart:1", "us cart:1"]);

    world.kubectl("delete deployment/cart");
    dbs.wait_for(&["ap cart:1", "us cart:1"]);
    world.apply(&[deployment("default", "web", "web:1")]);
    clone("ap").succeeded();
    dbs.wait_for(&["ap web:1", "eu web:1", "us cart:1"]);
    world.kubectl("delete kinv/all --timeout=60s");
    dbs.wait_for(&["ap web:1", "us cart:1"]);
}
