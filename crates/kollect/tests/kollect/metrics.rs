//! The Prometheus series, as a scraper reads them.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use kollect_testbed::{free_port, program, wait_for_eq, wait_until};
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::curl::get;
use crate::support::manifests::{apps, deployment, inventory, namespace, resource};
use crate::support::{Folder, Run, World, repository};

struct Scraper(u16);

impl Scraper {
    fn flags(&self) -> String {
        format!("--metrics-secure=false --metrics-bind-address=127.0.0.1:{}", self.0)
    }

    fn text(&self) -> String {
        get(self.0, "/metrics").body
    }

    /// The values of the series that start like this. Quotes may be written as `'`.
    fn values(&self, start: &str) -> Vec<f64> {
        let (text, start) = (self.text(), start.replace('\'', "\""));
        let lines = text.lines().filter(|line| line.starts_with(&start));
        lines.map(|line| line.rsplit_once(' ').unwrap().1.parse().unwrap()).collect()
    }

    #[track_caller]
    fn wait_for(&self, start: &str, value: f64) {
        wait_for_eq(start, || self.values(start), [value]);
    }

    #[track_caller]
    fn wait_for_some(&self, start: &str) {
        wait_until(start, || self.values(start).iter().any(|value| *value > 0.0));
    }

    /// Lints the series. One keeps the name that the Go operator's users know, against a rule.
    #[track_caller]
    fn check(&self, promtool: &Path) {
        let run = Run::of(Command::new(promtool).args(["check", "metrics"]), &self.text());
        let findings: BTreeSet<&str> = run.stderr.lines().chain(run.stdout.lines()).collect();
        let known =
            "kollect_collect_items_total non-counter metrics should not have \"_total\" suffix";
        assert_eq!(findings, BTreeSet::from([known]));
    }
}

fn config_maps(namespace: &str, maps: impl Iterator<Item = (String, Value)>) -> String {
    let item = |(name, data)| {
        let metadata = json!({"name": name, "namespace": namespace});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
    };
    json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(maps.map(item))}).to_string()
}

fn binding_state(inventory: &str, database: &str, state: &str) -> String {
    format!(
        "kollect_binding_state{{inventory_namespace='default',inventory='{inventory}',\
         sink='database/{database}',state='{state}'}}"
    )
}

#[test]
fn series_follow_rows_exports_and_faults() {
    const PG: &str = "{inventory_namespace='default',inventory='all',sink='database/pg'}";
    const APPS: &str = "{target_namespace='default',target='apps'";
    let (promtool, mut world) = (or_skip!(program("promtool")), or_skip!(World::start()));
    let metrics = Scraper(free_port());
    let in_pg =
        |state| format!("kollect_binding_coverage{},state='{state}'}}", PG.trim_end_matches('}'));
    world.apply(&[
        namespace("shop", ""),
        deployment("shop", "cart", "cart:1"),
        deployment("shop", "web", "web:1"),
        apps(),
        world.sinks(""),
        inventory("exportMinInterval: 1s"),
    ]);
    let api = free_port();
    let _operator = world.operator(&format!(
        "{} --inventory-http-enabled --inventory-http-port {api} --inventory-auth-mode disabled",
        metrics.flags()
    ));
    metrics.wait_for(&format!("kollect_binding_rows_written_total{PG}"), 2.0);
    metrics.wait_for("kollect_collected_objects{profile='apps',gvk='apps/v1/Deployment'}", 2.0);
    world.kubectl("delete deployment cart -n shop");
    metrics.wait_for(&format!("kollect_binding_rows_deleted_total{PG}"), 1.0);
    for (series, value) in [
        (&*format!("kollect_binding_rows_written_total{PG}"), 2.0),
        (&format!("kollect_binding_lag_seconds{PG}"), 0.0),
        (&format!("kollect_binding_synced{PG}"), 1.0),
        (&binding_state("all", "pg", "Synced"), 1.0),
        (&format!("kollect_target_state{APPS},state='Collecting'}}"), 1.0),
        (&format!("kollect_target_coverage{APPS},state='current'}}"), 1.0),
        (&in_pg("current"), 1.0),
        (&format!("kollect_target_last_contact_age_seconds{APPS}"), 0.0),
        ("kollect_collect_items_total", 1.0),
        ("kollect_resource_write_errors_total{kind='KollectTarget'}", 0.0),
        ("kollect_sink_connection_test_total{type='postgres',result='success'}", 1.0),
        ("kollect_sink_errors_total{reason='transient'}", 0.0),
        ("kollect_outdated_crds", 0.0),
        ("leader_election_master_status{name='3274ac8a.kollect.dev'}", 1.0),
    ] {
        metrics.wait_for(series, value);
    }
    for series in [
        &*format!("kollect_binding_last_success_timestamp_seconds{PG}"),
        "kollect_export_duration_seconds_bucket{sink_type='git',le='120'}",
        "kollect_export_bytes_total{sink_type='postgres'}",
        "rest_client_requests_total{code='200',",
        "process_resident_memory_bytes",
        "process_cpu_seconds_total",
    ] {
        metrics.wait_for_some(series);
    }

    let blobs = "targetGVK: {version: v1, kind: ConfigMap}, attributes: [{name: a, path: $.data}]";
    let large = ["a", "b"].map(|name| (name.to_owned(), json!({"blob": "x".repeat(600_000)})));
    let in_shop = [
        resource("Profile", "blobs", blobs),
        resource("Target", "blobs", "profileRef: blobs, includedNamespaces: [shop]"),
        world.sinks(""),
        resource("Inventory", "large", "databaseSinkRefs: [pg]"),
    ];
    // To validate a List, kubectl would make the API server build its whole OpenAPI document.
    let create = ["create", "--validate=false", "-n", "shop", "-f", "-"];
    for manifests in [config_maps("shop", large.into_iter()), in_shop.concat()] {
        world.cluster.try_kubectl(&create, &manifests).unwrap();
    }
    world.apply(&[
        resource("Target", "orphan", "profileRef: none"),
        resource("Inventory", "small", "maxExportBytes: 10, databaseSinkRefs: [pg]"),
        resource("Inventory", "lost", "databaseSinkRefs: [none]"),
        resource("ClusterTarget", "wide", "profileRef: {name: none, namespace: default}, namespaceSelector: {matchLabels: {a: b}}"),
    ]);
    for series in [
        "kollect_target_state{target_namespace='default',target='orphan',state='ProfileNotFound'}",
        "kollect_target_coverage{target_namespace='default',target='orphan',state='failed'}",
        "kollect_sink_errors_total{reason='payload_too_large'}",
        "kollect_sink_errors_total{reason='spill_required'}",
        "kollect_export_spill_warn_total",
        &binding_state("small", "pg", "PayloadTooLarge"),
        &binding_state("lost", "none", "SinkNotFound"),
        "kollect_target_state{target_namespace='',target='wide',state='ProfileNotFound'}",
    ] {
        metrics.wait_for_some(series);
    }
    metrics.check(&promtool);
    assert_served(&metrics.text());
    world.kubectl("annotate kinv small lost kollect.dev/force-cleanup=true");
    world.kubectl("delete kinv/small kinv/lost ktgt/orphan");
    wait_until("their series to go", || {
        let text = metrics.text();
        ["small", "lost", "orphan"].iter().all(|name| !text.contains(&format!("=\"{name}\"")))
    });

    world.postgres.stop();
    world.apply(&[deployment("shop", "web", "web:2")]);
    metrics.wait_for(&format!("kollect_binding_synced{PG}"), 0.0);
    metrics.wait_for_some(&format!("kollect_binding_lag_seconds{PG}"));
    metrics.wait_for_some("kollect_sink_errors_total{reason='transient'}");
    metrics.wait_for(&binding_state("all", "pg", "ExportFailed"), 1.0);
    metrics.wait_for(&in_pg("stale"), 1.0);
    world.cluster.stop_api_server();
    metrics.wait_for(&format!("kollect_target_coverage{APPS},state='stale'}}"), 1.0);
    // No status can be written now, and the overview does not go by the last one.
    let overview: Value = serde_json::from_str(&get(api, "/v1alpha1/overview").body).unwrap();
    assert_eq!(overview["targets"][0]["health"]["reason"], "ClusterUnreachable", "{overview}");
    let age = || metrics.values(&format!("kollect_target_last_contact_age_seconds{APPS}"))[0];
    wait_until("the confirmation to age", || age() > 2.0);
    metrics.wait_for(&format!("kollect_target_rows{APPS}"), 1.0);
    metrics.wait_for_some("kollect_resource_write_errors_total{kind='KollectTarget'}");
}

/// Every series that the chart's alerts and dashboard name is one that the operator serves.
fn assert_served(scrape: &str) {
    for file in ["alerts.yaml", "dashboard.json"] {
        let text = std::fs::read_to_string(repository().join("charts/kollect/files").join(file));
        let text = text.unwrap();
        let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let is_series =
            |word: &&str| ["kollect_", "process_", "rest_"].iter().any(|it| word.starts_with(it));
        for name in words.filter(is_series) {
            let mut served = scrape.lines().filter_map(|line| line.split(['{', ' ']).next());
            assert!(served.any(|it| it == name), "{file} names {name}, which is not served");
        }
    }
}

#[test]
fn profile_series_are_right_after_a_burst_capped_and_gone_with_their_target() {
    const OF: &str = "{profile='disks',gvk='/v1/ConfigMap',series=";
    let (promtool, world) = (or_skip!(program("promtool")), or_skip!(World::start()));
    let metrics = Scraper(free_port());
    let reads = "targetGVK: {version: v1, kind: ConfigMap}, attributes: [
        {name: size, path: $.data.size, optional: true}, {name: name, path: $.metadata.name},
        {name: series, path: $.data.team, optional: true}, {name: a.b, path: 'cel:true'}]";
    let asks = "metrics: [{name: total, path: size}, {name: none, path: name},
        {name: teams, path: size, labels: [series, a.b]}, {name: each, path: size, labels: [name]}]";
    let target = |name: &str, profile: &str| {
        resource("Target", name, &format!("profileRef: {profile}, includedNamespaces: [shop]"))
    };
    let pins =
        "targetGVK: {version: v1, kind: Secret}, attributes: [{name: pin, path: $.metadata.name}]";
    world.apply(&[
        namespace("shop", ""),
        resource("Profile", "disks", &format!("{reads}, {asks}")),
        resource("Profile", "plain", reads),
        resource("Profile", "pins", pins),
        target("first", "disks") + &target("second", "disks"),
        target("plain", "plain") + &target("pins", "pins"),
    ]);
    let _operator = world.operator(&metrics.flags());
    metrics.wait_for(&format!("kollect_custom_resource_series{OF}'object_count'}}"), 0.0);

    let disks = (0..205).map(|it| (format!("disk-{it:03}"), json!({"size": "2"})));
    let odd = [("x", json!({"size": "0.5", "team": "a\"\\\nb"})), ("y", json!({"size": "500m"}))];
    let maps = config_maps("shop", disks.chain(odd.map(|(name, data)| (name.to_owned(), data))));
    world.cluster.try_kubectl(&["create", "--validate=false", "-f", "-"], &maps).unwrap();
    world.kubectl("create secret generic 1234 -n shop");
    let labeled = format!("kollect_custom_resource_labeled_series{OF}");
    for (series, value) in [
        // Two targets share the profile and its objects, which count once.
        (&*format!("kollect_custom_resource_series{OF}'object_count'}}"), 207.0),
        (&format!("kollect_custom_resource_series{OF}'total'}}"), 410.5),
        (&format!("kollect_custom_resource_series{OF}'none'}}"), 0.0),
        (&format!("{labeled}'teams',a_b='true',label_series=''}}"), 410.0),
        (&format!(r"{labeled}'teams',a_b='true',label_series='a\'\\\nb'}}"), 0.5),
        (&format!("{labeled}'each',name='disk-199'}}"), 2.0),
        (
            "kollect_custom_resource_series{profile='plain',gvk='/v1/ConfigMap',series='size'}",
            410.5,
        ),
        ("kollect_custom_resource_series{profile='pins',", 1.0),
    ] {
        metrics.wait_for(series, value);
    }
    assert_eq!(metrics.values(&format!("{labeled}'each'")).len(), 200);
    assert_eq!(metrics.values("kollect_custom_resource_series{profile='plain'").len(), 2);
    let capped = format!("kollect_custom_resource_labeled_series_capped_total{OF}'each'}}");
    let dropped = metrics.values(&capped);
    assert!(dropped[0] >= 6.0, "{dropped:?}");
    assert_eq!(metrics.values(&capped), dropped, "a scrape alone is no refresh");
    metrics.check(&promtool);

    world.kubectl("delete configmap disk-000 -n shop");
    metrics.wait_for(&format!("{labeled}'each',name='disk-200'}}"), 2.0);
    metrics.wait_for(&format!("kollect_custom_resource_series{OF}'total'}}"), 408.5);
    world.kubectl("delete ktgt first second");
    wait_until("the series to go", || !metrics.text().contains("\"disks\""));
}

#[test]
fn each_alert_can_fire_and_each_panel_parses() {
    let (promtool, folder) = (or_skip!(program("promtool")), Folder::new());
    let files = repository().join("charts/kollect/files");
    let cases = repository().join("crates/kollect/tests/kollect/alert_cases.yaml");
    Run::of(Command::new(&promtool).args(["test", "rules"]).arg(&cases), "").succeeded();

    let read = |file: &Path| -> Value {
        serde_saphyr::from_str(&std::fs::read_to_string(file).unwrap()).unwrap()
    };
    let each = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let checks =
        each(&read(&cases)["tests"]).into_iter().flat_map(|it| each(&it["alert_rule_test"]));
    let fired = checks.filter(|check| !each(&check["exp_alerts"]).is_empty());
    let fired = Vec::from_iter(fired.map(|check| check["alertname"].clone()));
    for rule in each(&read(&files.join("alerts.yaml"))["groups"][0]["rules"]) {
        assert!(fired.contains(&rule["alert"]), "no case makes {} fire", rule["alert"]);
    }

    let panels = each(&read(&files.join("dashboard.json"))["panels"]);
    let queries = panels.iter().flat_map(|panel| each(&panel["targets"])).enumerate();
    let rules = Vec::from_iter(queries.map(|(index, query)| {
        let expression = query["expr"].as_str().unwrap().replace("$__rate_interval", "5m");
        json!({"record": format!("panel_{index}"), "expr": expression})
    }));
    assert!(!rules.is_empty());
    folder.write("panels.yaml", json!({"groups": [{"name": "a", "rules": rules}]}).to_string());
    let mut check = Command::new(&promtool);
    Run::of(check.args(["check", "rules"]).arg(folder.path("panels.yaml")), "").succeeded();
}
