//! The console of a fleet's database, and of several clusters.

#[path = "../../../examples/demo/fleet/mod.rs"]
mod demo;

use std::process::Command;

use kollect_answers::DatabaseOptions;
use kollect_testbed::{ControlPlane, Postgres, free_port, program, wait_for_eq};
use serde_json::{Value, json};

use super::browser::Browser;
use super::serve::{ask, launch};
use crate::or_skip;
use crate::support::curl::curl;
use crate::support::manifests::{apps, deployment};
use crate::support::{Folder, Run, repository};

fn fill(database: &DatabaseOptions) {
    let filling = async { demo::Fleet::fill(database).await?.confirm().await };
    tokio::runtime::Runtime::new().unwrap().block_on(filling).unwrap();
}

/// The demo's fleet, and the URL of the role that the manual makes for the console.
fn postgres() -> Option<(Postgres, String)> {
    let postgres = Postgres::start()?;
    fill(&DatabaseOptions { postgres: Some(postgres.dsn()), ..Default::default() });
    let page = std::fs::read_to_string(repository().join("docs/console.md")).unwrap();
    let sql = page.split_once("-- A role for the console").unwrap().1.split("```").next().unwrap();
    postgres.psql(sql);
    let reader = format!("postgres://console:change-me@127.0.0.1:{}/postgres", postgres.port());
    Some((postgres, reader))
}

#[test]
fn every_view_answers_about_the_demos_fleet_and_outlasts_its_database() {
    let (mut browser, (_postgres, reader)) =
        (or_skip!(Browser::new("fleet.mjs")), or_skip!(postgres()));
    browser.0.env("READER", reader);
    browser.run(&Folder::new(), |_| ());
}

#[test]
fn people_sign_in_with_a_real_provider_and_get_only_their_own_from_every_route() {
    let (mut browser, (_postgres, reader)) =
        (or_skip!(Browser::new("sign-in.mjs")), or_skip!(postgres()));
    let folder = Folder::new();
    folder.write("fleet.db", "");
    fill(&DatabaseOptions { sqlite: Some(folder.path("fleet.db")), ..Default::default() });
    browser
        .0
        .env("READER", reader)
        .env("PORTS", [(); 4].map(|()| free_port().to_string()).join(","));
    browser.run(&folder, |_| ());
    assert!(!folder.read("browser.log").contains("hunter2"));
}

#[test]
fn a_file_alone_is_served_with_every_version_and_is_not_written() {
    let (sqlite, folder) = (or_skip!(program("sqlite3")), Folder::new());
    folder.write("config.yaml", apps());
    for image in ["web:0", "oci://me:hunter2@hub/web"] {
        folder.write("objects.yaml", deployment("shop", "web", image));
        folder.run("collect --config config.yaml --from objects.yaml --sqlite rows.db").succeeded();
    }
    // 250 more versions, one a minute, and a credential as an earlier release stored it.
    let time = |minute: &str| {
        format!("strftime('%Y-%m-%dT%H:%M:%f000Z', '2026-01-01', ({minute}) || ' minutes')")
    };
    let sql = format!(
        "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 250)
         INSERT INTO inventory_items_history (inventory_namespace, inventory_name, target_name, source_uid,
           cluster, resource_namespace, payload, valid_from, valid_to)
         SELECT inventory_namespace, inventory_name, target_name, 'earlier', cluster, resource_namespace,
           json_set(payload, '$.uid', 'earlier', '$.attributes.image', 'web:' || i), {}, {} FROM inventory_items, n;
         UPDATE inventory_items SET payload = replace(payload, '[redacted]', 'hunter2')",
        time("i"),
        time("i + 1")
    );
    Run::of(Command::new(sqlite).arg(folder.path("rows.db")), &sql).succeeded();
    let before = std::fs::read(folder.path("rows.db")).unwrap();

    let (mut server, client) = launch(&folder, "--sqlite rows.db");
    let page = |offset| {
        ask(
            &client,
            &format!("history?target=apps&namespace=shop&kind=Deployment&name=web&offset={offset}"),
        )
    };
    let all = Vec::from_iter(
        [0, 100, 200].into_iter().flat_map(|it| page(it)["rows"].as_array().unwrap().clone()),
    );
    assert_eq!((all.len(), &page(0)["total"]), (252, &json!(252)));
    assert_eq!([&all[1]["change"], &all[251]["changes"][0]["after"]], ["removed", "web:1"]);
    assert_eq!(
        ask(&client, "rows?target=apps")["rows"][0]["attributes"]["image"],
        "oci://me:[redacted]@hub/web"
    );
    assert_eq!(ask(&client, "counts?target=apps&q=hunter2")["count"], 0);
    assert_eq!(client.get("/v1alpha1/inventory").status, 404);
    assert!(server.terminate().success());
    assert!(std::fs::read(folder.path("rows.db")).unwrap() == before);
}

#[test]
fn a_damaged_row_costs_no_other_its_page_and_a_lack_of_history_is_known() {
    let (sqlite, folder) = (or_skip!(program("sqlite3")), Folder::new());
    folder.write("config.yaml", apps());
    folder.write(
        "objects.yaml",
        ["a", "b", "c", "d"].map(|name| deployment("shop", name, "web:1")).concat(),
    );
    folder.run("collect --config config.yaml --from objects.yaml --sqlite rows.db").succeeded();
    let sql = "UPDATE inventory_items SET payload = '{' WHERE payload ->> 'name' = 'a'; DROP TABLE inventory_items_history";
    Run::of(Command::new(sqlite).arg(folder.path("rows.db")), sql).succeeded();
    let (_server, client) = launch(&folder, "--sqlite rows.db");
    let page = ask(&client, "rows?target=apps&limit=2");
    assert_eq!(
        json!([page["rows"][1]["name"], page["hasMore"], page["coverage"]["whole"]]),
        json!(["c", true, false])
    );
    assert_eq!(ask(&client, "about")["hasPast"], false);
}

#[test]
fn several_contexts_are_followed_and_one_that_is_away_joins_later() {
    let (mut cluster, folder) = (or_skip!(ControlPlane::start()), Folder::new());
    cluster.apply(&deployment("default", "web", "nginx:1.26"));
    let mut config: Value =
        serde_json::from_slice(&std::fs::read(cluster.kubeconfig()).unwrap()).unwrap();
    let context = config["contexts"][0]["context"].clone();
    config["contexts"] =
        json!(["prod-1", "prod-2", "test"].map(|name| json!({"name": name, "context": context})));
    folder.write("kubeconfig", config.to_string());
    cluster.stop_api_server();
    let (_server, client) = launch(
        &folder,
        "--preset containers --kubeconfig kubeconfig --context prod-* --sqlite rows.db",
    );
    let states = || {
        json!(Vec::from_iter(
            ask(&client, "fleet")["rows"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| json!([it["cluster"], it["state"]]))
        ))
    };
    assert_eq!(states(), json!([["prod-1", "failed"], ["prod-2", "failed"]]));
    cluster.start_api_server();
    wait_for_eq("both clusters", states, json!([["prod-1", "current"], ["prod-2", "current"]]));

    let since = || {
        Vec::from_iter(
            ask(&client, "search?image=nginx")["rows"]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it["since"].is_string()),
        )
    };
    wait_for_eq("the history", since, [true, true]);
    cluster.apply(&deployment("default", "web", "nginx:1.27"));
    let versions = || ask(&client, "versions")["rows"][0]["versions"].clone();
    wait_for_eq("the rollout", versions, json!({"prod-1": ["1.27"], "prod-2": ["1.27"]}));
    wait_for_eq("its record", || ask(&client, "timeline")["total"].clone(), 2);
}

#[test]
fn what_would_show_rows_to_others_is_refused_at_the_start() {
    let folder = Folder::new();
    folder.write("rows.db", "");
    let sign_in =
        "--sqlite rows.db --oidc-issuer https://id.example --oidc-client-id c --access access.yaml";
    let public = format!("{sign_in} --public-url https://kollect.example");
    let good = "rules: [{groups: [a]}]";
    for (flags, access, cause) in [
        ("--sqlite rows.db --listen :0", good, "so people must sign in"),
        (&format!("{public} --listen :0"), good, "would carry sessions in clear text"),
        (
            &format!("{sign_in} --public-url http://kollect.example"),
            good,
            "--public-url must be an https://",
        ),
        (&public.replace("https://id", "http://id"), good, "--oidc-issuer must be an https://"),
        (&public, "rules: [{groups: [a], namespace: [shop]}]", "unknown field `namespace`"),
        (&public, "rules:\n- groups: [a]\n  namespaces:\n", "rules[0].namespaces is empty"),
        (&public, "rules: [{groups: [a], clusters: ['prod-*']}]", "has a pattern"),
        (&public, "rules: []", "it has no rule"),
        (&public, good, "has no table inventory_items"),
        ("--postgres postgres://localhost --preset images", good, "nothing is collected"),
        ("--sqlite rows.db --scrub-keys licence", good, "served as they are"),
        ("", good, "say what to serve"),
    ] {
        folder.write("access.yaml", access);
        folder.run(&format!("serve {flags}")).failed(2, &[cause]);
    }
}

#[test]
fn with_a_certificate_it_speaks_only_tls() {
    let (openssl, folder, port) = (or_skip!(program("openssl")), Folder::new(), free_port());
    let make = "req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -subj /CN=localhost -addext subjectAltName=DNS:localhost";
    Run::of(Command::new(openssl).args(make.split(' ')).current_dir(folder.path("")), "")
        .succeeded();
    folder.write("access.yaml", "rules: [{groups: [a]}]");
    folder.write("objects.yaml", deployment("shop", "web", "web:1"));
    let mut server = folder.spawn(&format!(
        "serve --preset images --from objects.yaml --listen 127.0.0.1:{port} --tls-cert-path . --access access.yaml \
         --oidc-issuer http://127.0.0.1:{} --oidc-client-id c --public-url https://localhost:{port}",
        free_port()
    ));
    let authority = folder.path("tls.crt");
    let get = |path| {
        curl(
            &format!("https://localhost:{port}{path}"),
            &["--cacert", authority.to_str().unwrap()],
            "",
        )
    };
    server.wait_until("the port", || get("/healthz").status == 200);
    // The read API knows no rules, so it is not there.
    assert_eq!(
        ["/console/api/about", "/v1alpha1/inventory"].map(|path| get(path).status),
        [401, 404]
    );
    let head = get("/auth/sign-in").head;
    assert!(head.contains("set-cookie: __Host-kollect-") && head.contains("; Secure"), "{head}");
    assert_ne!(crate::support::curl::get(port, "/").status, 200);
}
