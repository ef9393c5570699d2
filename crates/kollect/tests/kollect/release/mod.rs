//! What the release 02e19fd stored opens whole, is not written again, and keeps its history.
//!
//! A sink may rewrite what it notes about the writer: a record, a status row, an envelope's head.

use std::fmt::Debug;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kollect_testbed::{Minio, Mongodb, Nats, ObjectServer, Postgres, follow_changes, program};
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::{Folder, Run, repository};

/// A time between the fixtures' two exports.
const BETWEEN: &str = "2026-01-06T18:00:00Z";
const ROW_COLUMNS: &str = "inventory_namespace, inventory_name, cluster, target_name, source_uid, \
                           resource_namespace, payload";

fn fixture(relative: &str) -> PathBuf {
    repository().join("crates/kollect/tests/kollect/release/02e19fd").join(relative)
}

fn text(relative: &str) -> String {
    fs::read_to_string(fixture(relative)).unwrap()
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The items of `second.yaml`, with this image for `web`.
fn expected(web: &str) -> Vec<Value> {
    let item = |name: &str, uid: &str, attributes: Value| {
        json!({
            "targetNamespace": "default", "targetName": "apps", "namespace": "shop", "name": name,
            "group": "apps", "version": "v1", "kind": "Deployment", "uid": uid,
            "attributes": attributes,
        })
    };
    let plain = |image: &str, n: u8| json!({"image": image, "replicas": n, "annotations": null});
    let annotations = json!({"owner": "Café <web> & \"co\"", "public": "no"});
    vec![
        item("cart", "00000000-0000-4000-8000-000000000001", plain("cart:2", 2)),
        item("pay", "00000000-0000-4000-8000-000000000003", plain("pay:1", 3)),
        // The manifest has no UID, so this is the one that the release made up.
        item(
            "web",
            "8d5527b5-1142-8e85-98e0-64d2b3ecd3ee",
            json!({"image": web, "replicas": 0, "annotations": annotations}),
        ),
    ]
}

/// A working directory with one fixture's configuration and the inputs.
struct Case {
    folder: Folder,
    flags: &'static str,
}

impl Case {
    fn new(name: &str, variables: &[(&str, &str)]) -> Self {
        let (folder, sink) = (Folder::new(), text(&format!("{name}/sink.yaml")));
        let sink = variables.iter().fold(sink, |sink, (name, value)| sink.replace(name, value));
        folder.write("config/sink.yaml", sink);
        folder.write("config/target.yaml", text("target.yaml"));
        folder.write("first.yaml", text("first.yaml"));
        folder.write("second.yaml", text("second.yaml"));
        folder.write("third.yaml", text("second.yaml").replace("web:1", "web:2"));
        Self { folder, flags: "" }
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> Run {
        let run = self.folder.run(&format!("{arguments} --config config"));
        assert_eq!(run.code, 0, "{arguments}: {run:?}");
        run
    }

    /// Runs another program in the working directory.
    fn client(&self, program: &Path, arguments: &[&str], input: &str) -> String {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.folder.path("")).env("HOME", self.folder.path(""));
        Run::of(&mut command, input).succeeded().stdout
    }

    /// Has `diff` read a side, which must hold the three rows of an input.
    fn assert_holds(&self, side: &str, input: &str) {
        let report = self.run(&format!("diff {side} from:{input} --format json")).stdout;
        assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["equal"], 3, "{report}");
    }

    /// Reads the fixture, exports its own input again, and then exports one change.
    ///
    /// `items` reads with an independent client. `marks` changes when a row is written.
    fn open_and_go_on<T: Debug + PartialEq>(
        &self,
        items: impl Fn() -> Vec<Value>,
        marks: impl Fn() -> T,
    ) {
        let assert_stored = |input: &str, web: &str| {
            let mut items = items();
            items.sort_by_key(|item| item["name"].to_string());
            assert_eq!(items, expected(web));
            let report = self.run(&format!("verify --from {input} {}", self.flags)).stdout;
            assert!(report.contains("equal: 3 row(s)"), "{report}");
        };
        let export = |input: &str, effect: &str| {
            let log = self.run(&format!("collect --from {input} {}", self.flags)).stderr;
            let receipts = Vec::from_iter(log.lines().filter(|line| line.contains(" -> ")));
            assert!(!receipts.is_empty() && receipts.iter().all(|it| it.contains(effect)), "{log}");
        };
        let before = marks();
        assert_stored("second.yaml", "web:1");
        export("second.yaml", "no row changed");
        assert_stored("second.yaml", "web:1");
        assert_eq!(marks(), before);

        export("third.yaml", "1 written, 0 deleted");
        assert_stored("third.yaml", "web:2");
        assert_ne!(marks(), before);
    }

    /// As [`Self::open_and_go_on`], for a database with history. `sql` gives a line per row.
    fn open_tables_and_go_on(&self, sql: impl Fn(&str) -> String) {
        let versions = |condition: &str| {
            sql(&format!(
                "SELECT {ROW_COLUMNS}, valid_from, valid_to, version_id \
                 FROM inventory_items_history WHERE {condition} ORDER BY version_id"
            ))
        };
        let rows =
            format!("SELECT {ROW_COLUMNS}, exported_at FROM inventory_items ORDER BY source_uid");
        let untouched = "version_id <= 5 AND payload ->> 'name' <> 'web'";
        let before = versions(untouched);
        self.assert_holds(&format!("@{BETWEEN}"), "first.yaml");
        self.open_and_go_on(
            || json_lines(&sql("SELECT payload FROM inventory_items")),
            || (sql(&rows), versions("true")),
        );

        assert_eq!(versions(untouched), before);
        self.assert_holds(&format!("@{BETWEEN}"), "first.yaml");
        let history = "SELECT image, CASE WHEN valid_to IS NULL THEN 'open' ELSE 'closed' END \
                       FROM inventory_items_history_v_apps ORDER BY image";
        assert_eq!(
            Vec::from_iter(sql(history).lines()).join(" "),
            "cart:1|closed cart:2|open old:1|closed pay:1|open web:1|closed web:2|open"
        );
        let mut query =
            self.folder.command(&format!("query --config config --at {BETWEEN} --format csv"));
        let answer = Run::of(query.arg("SELECT image FROM apps ORDER BY image"), "").succeeded();
        assert_eq!(Vec::from_iter(answer.stdout.lines()), ["image", "cart:1", "old:1", "web:1"]);
    }
}

#[test]
fn sqlite() {
    let (sqlite, case) = (or_skip!(program("sqlite3")), Case::new("sqlite", &[]));
    let sql = |sql: &str| case.client(&sqlite, &["-bail", "inventory.db"], sql);
    sql(&(text("sqlite/dump.sql") + "PRAGMA journal_mode = WAL;"));
    case.open_tables_and_go_on(sql);
}

#[test]
fn postgres() {
    let postgres = or_skip!(Postgres::start());
    postgres.psql(&text("postgres/dump.sql"));
    let case = Case::new("postgres", &[("$ADDRESS", &postgres.dsn())]);
    case.open_tables_and_go_on(|sql| postgres.psql(sql));
}

/// `files` is the folder or file on `main` that holds the rows.
fn repository_opens(name: &str, files: &str) {
    let case = Case::new(name, &[]);
    let git = |arguments: &str| case.folder.git("inventory.git", arguments);
    case.folder.git("", "init --bare --initial-branch=main inventory.git");
    let stream = text(&format!("{name}/fast-export.txt"));
    case.client(Path::new("git"), &["-C", "inventory.git", "fast-import"], &stream);
    let items_in = |path: &str| match serde_saphyr::from_str(&git(&format!("show main:{path}"))) {
        Ok(Value::Array(items)) => items,
        item => vec![item.unwrap()],
    };
    let commits = || git("log --reverse --format=%H main -- . :!.kollect");
    let before = commits();
    case.open_and_go_on(
        || {
            git(&format!("ls-tree -r --name-only main {files}"))
                .lines()
                .flat_map(items_in)
                .collect()
        },
        commits,
    );

    assert!(commits().starts_with(&before));
    let [first, second] = Vec::from_iter(before.lines())[..] else { panic!("{before}") };
    case.assert_holds(&format!("git:{first} --repo inventory.git"), "first.yaml");
    case.assert_holds(&format!("git:{second} --repo inventory.git"), "second.yaml");
}

#[test]
fn git_document() {
    repository_opens("git-document", "inventory");
}

#[test]
fn git_tree() {
    repository_opens("git-tree", "east");
}

#[test]
fn folder() {
    let case = Case { flags: "--output out", ..Case::new("folder", &[]) };
    let path = "out/inventory/default/all.yaml";
    case.folder.write(path, text(&format!("folder/{path}")));
    case.assert_holds("out", "second.yaml");
    let envelope = || serde_json::from_str::<Value>(&case.folder.read(path)).unwrap();
    case.open_and_go_on(
        || envelope()["items"].as_array().unwrap().clone(),
        || envelope()["checksum"].clone(),
    );
}

/// The Parquet object may move, so only its rows are compared.
#[test]
fn bucket() {
    let (minio, duckdb) = (or_skip!(Minio::start()), or_skip!(program("duckdb")));
    let case = Case::new("bucket", &[("$ADDRESS", minio.url()), ("$KEY", minio.secret_key())]);
    let objects = fixture("bucket/data");
    let arguments = [objects.to_str().unwrap(), "-type", "f", "-printf", "%P\n"];
    minio.create_bucket("data");
    for key in case.client(Path::new("find"), &arguments, "").lines() {
        let content = fs::read(objects.join(key)).unwrap();
        minio.put("data", key, &content);
        case.folder.write(&format!("download/{key}"), content);
    }
    for format in ["parquet", "csv", "json"] {
        case.assert_holds(&format!("download/{format}"), "second.yaml");
    }

    let with_ending = |ending: &str| {
        Vec::from_iter(minio.list("data").into_iter().filter(|(key, _)| key.ends_with(ending)))
    };
    let only = |ending: &str| match &with_ending(ending)[..] {
        [(key, _)] => minio.get("data", key),
        objects => panic!("{objects:?}"),
    };
    let table = |ending: &str, attributes: &str| {
        case.folder.write(&format!("copy{ending}"), only(ending));
        let sql = format!(
            "SELECT target_namespace targetNamespace, target_name targetName, namespace, name, \
             \"group\", api_version AS version, kind, uid, {attributes} AS attributes \
             FROM 'copy{ending}'"
        );
        let mut items = json_lines(&case.client(&duckdb, &["-jsonlines", "-c", &sql], ""));
        for item in &mut items {
            item["attributes"] = item["attributes"].as_str().unwrap().parse().unwrap();
        }
        items
    };
    let items = || {
        let items = table(".parquet", "decode(attributes)");
        assert_eq!(table(".csv", "attributes"), items);
        assert_eq!(serde_json::from_slice::<Value>(&only(".json")).unwrap()["items"], json!(items));
        items
    };
    case.open_and_go_on(items, || [".csv", ".json"].map(with_ending));
}

#[test]
fn mongodb() {
    let mongo = or_skip!(Mongodb::shared());
    let python = |expression: &str, given: Value| mongo.python("release", expression, &given);
    let restore = "[db.command(bson.json_util.loads(line)) for line in given.splitlines()]";
    python("__import__('bson.json_util')", Value::Null);
    python(restore, text("mongodb/dump.ndjson").into());
    let documents = || python("list(db.inventory_items.find().sort('_id'))", Value::Null);
    Case::new("mongodb", &[("$ADDRESS", &mongo.uri())]).open_and_go_on(
        || documents().as_array().unwrap().iter().map(|it| it["payload"].clone()).collect(),
        documents,
    );
}

#[test]
fn change_stream() {
    let (nats, stored) = (or_skip!(Nats::start("")), text("nats/messages.ndjson"));
    nats.request("$JS.API.STREAM.CREATE.rows", &text("nats/stream.json"));
    for message in stored.lines() {
        nats.request("rows", &message);
    }
    let events = || nats.messages("rows").into_iter().map(|message| message.value);
    Case::new("nats", &[("$ADDRESS", &nats.address)]).open_and_go_on(
        || follow_changes(&nats.messages("rows"), "urn:kollect:east/default/all"),
        || events().filter(|event| event["type"] != "dev.kollect.inventory.synced").count(),
    );
    assert!(Vec::from_iter(events()).starts_with(&json_lines(&stored)));
}
