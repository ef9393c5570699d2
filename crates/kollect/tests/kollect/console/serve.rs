//! `kollect serve`.

use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use jiff::Timestamp;
use kollect_testbed::{ControlPlane, Process, free_port, program, wait_for_eq, wait_until};
use serde_json::{Value, json};

use crate::or_skip;
use crate::read_api::client::Client;
use crate::support::curl::{curl, get};
use crate::support::manifests::{apps, deployment, resource};
use crate::support::{Folder, Run};

const GIVEN_TOKEN: &str = "c2NyaXB0+/=";

/// The server, and the address that it printed. It makes its own token if `token` is empty.
fn start(folder: &Folder, flags: &str, token: &str) -> (Process, String) {
    let mut command = folder.command(&format!("serve --port 0 {flags}"));
    command.env("KOLLECT_SERVE_TOKEN", token);
    let mut server = Process::spawn(command, folder.path(&format!("{}.log", fastrand::u64(..))));
    let address = |log: String| {
        let mut lines = log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        lines.find(|line| line.starts_with("http://127.0.0.1:")).map(str::to_owned)
    };
    wait_for_eq("the address", || !server.is_running() || address(server.log()).is_some(), true);
    let address = address(server.log()).unwrap();
    (server, address)
}

fn port(address: &str) -> u16 {
    address.split([':', '/']).nth(4).unwrap().parse().unwrap()
}

fn serve(folder: &Folder, flags: &str) -> (Process, Client) {
    folder.write("config.yaml", apps());
    launch(folder, &format!("--config config.yaml {flags}"))
}

/// What the console gets for a view and its query.
#[track_caller]
pub fn ask(client: &Client, view: &str) -> Value {
    let answer = client.get(&format!("/console/api/{view}"));
    assert_eq!(answer.status, 200, "{view}: {}", answer.body);
    serde_json::from_str(&answer.body).unwrap()
}

pub fn launch(folder: &Folder, flags: &str) -> (Process, Client) {
    let (server, address) = start(folder, flags, GIVEN_TOKEN);
    assert!(address.ends_with('/') && !server.log().contains(GIVEN_TOKEN), "{}", server.log());
    (server, Client::new(port(&address), GIVEN_TOKEN))
}

/// Opens a stream, and takes nothing of it but the status.
fn stalled_stream(port: u16) -> (String, TcpStream) {
    let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let head = format!("Host: localhost\r\nAuthorization: Bearer {GIVEN_TOKEN}");
    socket
        .write_all(format!("GET /inventory/watch HTTP/1.1\r\n{head}\r\n\r\n").as_bytes())
        .unwrap();
    let mut start = [0; 12];
    socket.read_exact(&mut start).unwrap();
    (String::from_utf8_lossy(&start[9..]).into_owned(), socket)
}

#[test]
fn serve_follows_a_cluster_without_crds_and_keeps_history() {
    let (cluster, folder) = (or_skip!(ControlPlane::start()), Folder::new());
    cluster.apply(&deployment("default", "web", "web:1"));
    let flags = format!("--kubeconfig {} --sqlite rows.db", cluster.kubeconfig().display());
    let (mut server, client) = serve(&folder, &flags);
    let item = client.json("/v1alpha1/inventory/default/apps")["items"][0].clone();
    let uid = item["uid"].as_str().unwrap();
    let images = || {
        let history = client.json(&format!("/v1alpha1/inventory/history?target=apps&uid={uid}"));
        let versions = history["versions"].as_array().unwrap().iter();
        Vec::from_iter(versions.map(|version| version["item"]["attributes"]["image"].clone()))
    };
    let exported =
        || client.json("/v1alpha1/overview")["inventories"][0]["health"]["reason"].clone();
    wait_for_eq("the first export", exported, "Exported");

    // With every stream taken by a client that does not read, exports and requests go on.
    let stalled = Vec::from_iter((0..256).map(|_| stalled_stream(client.port)));
    assert!(stalled.iter().all(|(status, _)| status == "200"));
    assert_eq!(stalled_stream(client.port).0, "503");
    cluster.apply(&deployment("default", "web", "web:2"));
    wait_for_eq("the history", images, ["web:2", "web:1"]);
    drop(stalled);
    wait_for_eq("room for a stream", || stalled_stream(client.port).0, "200");

    let targets = client.json("/v1alpha1/status/targets");
    assert_eq!(targets["items"][0]["conditions"][0]["reason"], "Collecting");
    assert!(server.terminate().success(), "{}", server.log());
}

#[test]
fn serve_says_that_files_lack_some_of_the_stored_rows() {
    let (folder, web) = (Folder::new(), deployment("shop", "web", "web:1"));
    folder.write("config.yaml", apps());
    folder.write("all.yaml", deployment("shop", "cart", "cart:1") + &web);
    folder.write("some.yaml", web);
    folder.run("collect --config config.yaml --from all.yaml --sqlite rows.db").succeeded();
    let (_server, client) = serve(&folder, "--from some.yaml --sqlite rows.db");
    let health = || client.json("/v1alpha1/overview")["inventories"][0]["health"].clone();
    wait_for_eq("the first export", || health()["reason"].clone(), "Partial");
    assert!(health()["message"].as_str().unwrap().contains("--prune"), "{}", health());
    let target = &client.json("/v1alpha1/overview")["targets"][0];
    assert_eq!([&target["coverage"]["state"], &target["health"]["state"]], ["partial", "warning"]);
}

/// Runs the binary so that the permissions of files bind it, also if the test runs as root.
fn without_privileges(folder: &Folder, arguments: &str) -> Command {
    let plain = folder.command(arguments);
    if fs::metadata(folder.path("")).unwrap().uid() != 0 {
        return plain;
    }
    let mut command = Command::new("setpriv");
    command.arg("--bounding-set=-dac_override,-dac_read_search").arg(plain.get_program());
    command.args(plain.get_args()).current_dir(folder.path(""));
    command
}

#[test]
fn a_file_is_confirmed_while_it_stays_and_stale_while_it_cannot_be_read() {
    let (sqlite, folder, port) = (or_skip!(program("sqlite3")), Folder::new(), free_port());
    let inventory = resource("Inventory", "all", "exportMinInterval: 1s");
    folder.write("config.yaml", apps() + &inventory);
    let (file, objects) = (folder.path("objects.yaml"), deployment("shop", "web", "web:1"));
    folder.write("objects.yaml", &objects);
    let flags = "--config config.yaml --from objects.yaml --sqlite rows.db";
    let mut command = without_privileges(&folder, &format!("serve --port {port} {flags}"));
    let mut server =
        Process::spawn(command.env("KOLLECT_SERVE_TOKEN", GIVEN_TOKEN), folder.path("serve.log"));
    server.wait_until("the port", || get(port, "/").status == 200);
    let client = Client::new(port, GIVEN_TOKEN);
    let target = || client.json("/v1alpha1/overview")["targets"][0].take();
    let stored = |column| {
        folder.sqlite(&sqlite, "rows.db", &format!("SELECT {column} FROM inventory_items_coverage"))
    };

    let started = Timestamp::now();
    let is_confirmed = || stored("confirmed_at").parse::<Timestamp>().is_ok_and(|it| it > started);
    wait_until("a later confirmation in the sink", is_confirmed);

    let set_mode = |mode| fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap();
    let write = |text: &str| folder.write("objects.yaml", text);
    type Step<'a> = &'a dyn Fn();
    let faults: [(Step<'_>, Step<'_>, &str); 3] = [
        (&|| set_mode(0), &|| set_mode(0o644), "Permission denied"),
        (&|| write("password: [hunter2\n"), &|| write(&objects), "invalid YAML"),
        (&|| fs::remove_file(&file).unwrap(), &|| write(&objects), "No such file"),
    ];
    for (spoil, mend, cause) in faults {
        spoil();
        let spoilt_at = Timestamp::now();
        wait_for_eq("the coverage", || target()["coverage"]["state"].take(), "stale");
        let target_now = target();
        let (health, confirmed) = (&target_now["health"], &target_now["coverage"]["confirmedAt"]);
        assert_eq!([&health["state"], &health["reason"]], ["failing", "SourceUnreadable"]);
        let message = health["message"].as_str().unwrap();
        assert!(message.contains(cause) && !message.contains("hunter2"), "{message}");
        assert!(confirmed.as_str().unwrap().parse::<Timestamp>().unwrap() < spoilt_at);
        assert_eq!(client.json("/inventory")["incomplete"], json!(["default/apps"]));
        assert_eq!(client.names(""), "apps:web");
        wait_for_eq("the sink", || stored("state, reason"), "stale|SourceUnreadable");

        mend();
        wait_for_eq("the health", || target()["health"]["state"].take(), "ok");
        wait_for_eq("the sink", || stored("state"), "current");
    }
}

#[test]
fn serve_answers_only_to_its_own_name() {
    let folder = Folder::new();
    folder.write("objects.yaml", deployment("shop", "web", "web:1"));
    let (_server, client) = serve(&folder, "--from objects.yaml");
    assert_eq!(client.names(""), "apps:web");
    let history = client.json("/v1alpha1/inventory/history?target=apps&uid=1");
    assert_eq!((history.get("sink"), &history["versions"]), (None, &json!([])));
    for (host, status) in [
        ("LOCALHOST:9000", 200),
        ("[::1]", 200),
        ("rebound.example", 421),
        ("localhost.rebound.example", 421),
        ("", 421),
    ] {
        for path in ["/", "/inventory"] {
            let options = ["--header", &format!("Host: {host}"), "--oauth2-bearer", GIVEN_TOKEN];
            let answer = curl(&client.url(path), &options, "");
            assert_eq!(answer.status, status, "{host}{path}");
        }
    }
    assert!(get(client.port, "/").head.contains("content-security-policy: default-src 'none'"));

    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let again = format!("serve --port {port} --config config.yaml --from objects.yaml");
    folder.run(&again).failed(2, &["choose another address or port with --port"]);
}

#[test]
fn serve_gives_rows_only_for_the_token_that_it_printed() {
    let folder = Folder::new();
    folder.write("objects.yaml", deployment("shop", "web", "web:1"));
    folder.write("config.yaml", apps());
    let [(_first, address), (_second, other)] =
        [(); 2].map(|()| start(&folder, "--config config.yaml --from objects.yaml", ""));
    let [token, other_token] = [&address, &other].map(|it| it.split_once("/#token=").unwrap().1);
    let client = Client::new(port(&address), token);
    assert!(token.len() >= 32 && token != other_token, "{address} {other}");
    assert_eq!(client.names(""), "apps:web");

    let strangers = [other_token, &token[1..], ""].map(|token| Client::new(client.port, token));
    let document = client.json("/v1alpha1/openapi.json");
    let guarded = document["paths"].as_object().unwrap().iter();
    for (path, _) in guarded.filter(|(_, item)| item["get"].get("security").is_none()) {
        let path = path.replace("{namespace}/{name}", "default/apps") + "?by=name&target=a&uid=1";
        let answers = strangers.iter().map(|stranger| stranger.get(&path));
        for answer in answers.chain([get(client.port, &path)]) {
            assert!(answer.status == 401 && answer.body.contains("#token="), "{path}: {answer:?}");
        }
    }

    assert_eq!(strangers[0].get("/console/api/about").status, 401);

    let mut command = folder.command("serve --port 0 --config config.yaml --from objects.yaml");
    let run = Run::of(command.env("KOLLECT_SERVE_TOKEN", "two hunter2"), "");
    assert!(!run.failed(2, &["KOLLECT_SERVE_TOKEN must be one word"]).stderr.contains("hunter2"));
}

/// The opt-in stores what an earlier release stored without it.
#[test]
fn the_history_does_not_show_a_credential_that_was_stored() {
    let folder = Folder::new();
    let opt_in = "metadata: {annotations: {kollect.dev/allow-secret-extraction: 'true'}, ";
    folder.write("config.yaml", apps().replacen("metadata: {", opt_in, 1));
    folder.write("objects.yaml", deployment("shop", "web", "oci://me:hunter2@hub/web"));
    folder.run("collect --config config.yaml --from objects.yaml --sqlite rows.db").succeeded();
    let (_server, client) = serve(&folder, "--from objects.yaml --sqlite rows.db");
    let uid = client.json("/v1alpha1/inventory/default/apps")["items"][0]["uid"].clone();
    let path = format!("/v1alpha1/inventory/history?target=apps&uid={}", uid.as_str().unwrap());
    let images = || {
        let history = client.json(&path);
        let versions = history["versions"].as_array().unwrap().iter();
        Vec::from_iter(versions.map(|version| version["item"]["attributes"]["image"].clone()))
    };
    wait_for_eq("the history", images, ["oci://me:[redacted]@hub/web"; 2]);
}
