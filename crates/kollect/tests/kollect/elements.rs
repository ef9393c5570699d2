//! Lists with fields, and workloads, as `collect` prints them and `query` answers.

use jiff::Timestamp;
use kollect_testbed::{Postgres, wait_until};

use crate::or_skip;
use crate::support::manifests::{dsn_secret, postgres_sink, resource};
use crate::support::{Folder, Run, Terminal};

const COLLECT: &str = "collect --config config --from objects.yaml";
const DIGEST: &str = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

/// The target `containers`. `more` are further attributes, before the list.
fn containers(more: &str) -> String {
    let fields = ["container", "role", "image", "repository", "tag", "digest"];
    let fields = fields.map(|name| format!("{{name: {name}, type: string}}")).join(", ");
    let attributes = format!(
        "{{name: team, type: string, path: $.metadata.labels.team, optional: true}},
         {{name: owner, type: string, optional: true,
           path: \"cel:object.metadata.ownerReferences.map(o, o.kind + '/' + o.name)[0]\"}}, {more}
         {{name: containers, type: list, optional: true, fields: [{fields}],
           path: \"cel:object.spec.containers.map(c, {{'container': c.name, 'role': 'app',
             'image': c.image, 'repository': c.image.split(':')[0],
             'tag': c.image.split('@')[0].split(':')[1], 'digest': '{DIGEST}'}})\"}}"
    );
    let rules =
        ["Pod", "ReplicaSet", "Job", "CronJob"].map(|kind| format!("{{gvk: {}}}", gvk(kind)));
    let profile = format!("targetGVK: {}, attributes: [{attributes}]", gvk("Pod"));
    let target = format!("profileRef: containers, resourceRules: [{}]", rules.join(", "));
    resource("Profile", "containers", &profile.replace('\n', " "))
        + &resource("Target", "containers", &target)
}

fn group(kind: &str) -> &str {
    match kind {
        "Pod" => "",
        "ReplicaSet" => "apps",
        _ => "batch",
    }
}

fn gvk(kind: &str) -> String {
    format!("{{group: '{}', version: v1, kind: {kind}}}", group(kind))
}

/// An object given as `namespace Kind/name owner images…`, with `-` for no owner. One that has
/// images has a team too.
fn object(text: &str) -> String {
    let words = Vec::from_iter(text.split(' '));
    let (kind, name) = words[1].split_once('/').unwrap();
    let mut metadata = format!("name: {name}, namespace: {}", words[0]);
    if let Some((kind, name)) = words[2].split_once('/') {
        metadata += &format!(", ownerReferences: [{{kind: {kind}, name: {name}}}]");
    }
    let container = |(image, name)| format!("{{name: {name}, image: '{image}'}}");
    let containers = Vec::from_iter(words[3..].iter().zip(["app", "proxy"]).map(container));
    let mut spec = String::new();
    if !containers.is_empty() {
        metadata += ", labels: {team: sales}";
        spec = format!("containers: [{}]", containers.join(", "));
    }
    let version = format!("{}/v1", group(kind));
    let version = version.trim_start_matches('/');
    format!(
        "---\n{{apiVersion: {version}, kind: {kind}, metadata: {{{metadata}}}, spec: {{{spec}}}}}\n"
    )
}

const OBJECTS: [&str; 5] = [
    "shop Pod/cart-5d9c-x7 ReplicaSet/cart-5d9c cart:2 nginx:1.25",
    "shop ReplicaSet/cart-5d9c Rollout/cart",
    "batch Pod/report-1-q Job/report-1 nginx:1.27",
    "batch Job/report-1 CronJob/report",
    "batch CronJob/report -",
];

fn write(folder: &Folder, objects: &[&str]) {
    folder.write("objects.yaml", String::from_iter(objects.iter().copied().map(object)));
}

fn with_objects(config: &str) -> Folder {
    let folder = Folder::new();
    folder.write("config/all.yaml", config);
    write(&folder, &OBJECTS);
    folder
}

/// The words of each line, with single spaces between them.
fn words(text: &str) -> Vec<String> {
    text.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

fn query(folder: &Folder, flags: &str, sql: &str) -> Run {
    Run::of(folder.command(&format!("query --format csv {flags}")).arg(sql), "")
}

#[test]
fn a_table_and_csv_have_a_line_per_element_and_json_a_row_per_object() {
    let folder = with_objects(&containers(""));
    let print = |flags| folder.run(&format!("{COLLECT} {flags}")).succeeded();
    assert_eq!(
        words(&print("").stdout.replace(DIGEST, "D")),
        [
            "NAMESPACE KIND NAME WORKLOAD TEAM OWNER CONTAINER ROLE IMAGE REPOSITORY TAG DIGEST",
            "batch CronJob report CronJob/report - - - - - - - -",
            "batch Pod report-1-q CronJob/report sales Job/report-1 app app nginx:1.27 nginx 1.27 D",
            "shop Pod cart-5d9c-x7 Rollout/cart sales ReplicaSet/cart-5d9c app app cart:2 cart 2 D",
            "shop Pod cart-5d9c-x7 Rollout/cart sales ReplicaSet/cart-5d9c proxy app nginx:1.25 nginx 1.25 D",
        ]
    );
    let csv = print("--format csv").stdout;
    let cells = |line: &str| [4, 9, 14].map(|at| line.split(',').nth(at).unwrap()).join(" ");
    assert_eq!(
        Vec::from_iter(csv.lines().map(cells)),
        [
            "name workload containers.image",
            "report CronJob/report ",
            "report-1-q CronJob/report nginx:1.27",
            "cart-5d9c-x7 Rollout/cart cart:2",
            "cart-5d9c-x7 Rollout/cart nginx:1.25",
        ]
    );
    assert_eq!(print("--format ndjson").items().len(), OBJECTS.len());
}

#[test]
fn beside_another_list_csv_keeps_a_line_per_object_and_its_columns() {
    let images = "{name: images, type: list, path: '$.spec.containers[*].image'},";
    let other = format!("targetGVK: {}, attributes: [{{name: spec, path: $.x}}]", gvk("CronJob"));
    let other =
        resource("Profile", "other", &other) + &resource("Target", "other", "profileRef: other");
    let folder = with_objects(&(containers(images) + &other));
    let csv = folder.run(&format!("{COLLECT} --format csv")).succeeded().stdout;
    assert!(
        csv.lines().next().unwrap().ends_with(",uid,team,owner,images,spec,containers"),
        "{csv}"
    );
    assert_eq!(csv.lines().count(), 1 + OBJECTS.len() + 1);
}

#[test]
fn a_terminal_shows_the_workload_and_the_image_before_all_else() {
    let folder = with_objects(&containers(""));
    let pod = format!("shop Pod/cart-5d9c-x7 ReplicaSet/cart-5d9c nginx:1.25@{DIGEST}");
    write(&folder, &[&pod, OBJECTS[1], OBJECTS[3], "batch CronJob/report Fleet/all"]);
    let line = format!("NO_COLOR=1 $KOLLECT {COLLECT}");
    let show = |columns| Terminal::run(&folder, columns, &line).map(|it| words(&it.finish().1));
    let narrow = or_skip!(show(80));
    assert_eq!(narrow[0], "NAMESPACE KIND NAME WORKLOAD CONTAINER ROLE IMAGE");
    assert_eq!(narrow[1], "shop Pod cart-5d9c-x7 Rollout/cart app app nginx:1.25@…");
    assert!(narrow[2].contains("no room for TEAM, OWNER, REPOSITORY, TAG, DIGEST"));
    assert_eq!(or_skip!(show(45))[0], "NAMESPACE NAME IMAGE");
    let wide = or_skip!(show(200));
    assert!(wide.len() == 2 && wide[1].ends_with(" 1.25 sha256:01234567…"), "{wide:?}");
}

#[test]
fn a_watch_prints_the_elements_of_each_changed_row() {
    let folder = with_objects(&containers(""));
    let process = folder.spawn(&format!("{COLLECT} --watch"));
    let printed = |start: &str| {
        wait_until(start, || words(&process.log()).iter().any(|line| line.starts_with(start)))
    };
    printed("added shop Pod cart-5d9c-x7 Rollout/cart sales ReplicaSet/cart-5d9c proxy");
    write(&folder, &["shop Pod/cart-5d9c-x7 ReplicaSet/cart-5d9c cart:3", OBJECTS[1]]);
    printed("changed shop Pod cart-5d9c-x7 Rollout/cart sales ReplicaSet/cart-5d9c app app cart:3");
    printed("removed batch Pod report-1-q CronJob/report");
    assert!(!process.log().contains(" Job "), "{}", process.log());
}

#[test]
fn a_fresh_collection_has_a_view_per_list_under_a_name_that_targets_may_take() {
    let folder = with_objects(&containers(""));
    let fresh = "--config config --from objects.yaml";
    let listed = || folder.run("query --config config --format csv").succeeded().stdout;
    for column in ["workload,string", "team,string", "position,", "tag,string"] {
        assert!(listed().contains(&format!("\ncontainers_containers,{column}")), "{}", listed());
    }
    let sql =
        "SELECT workload, position FROM containers_containers WHERE tag LIKE '1.%' ORDER BY 1";
    let found = query(&folder, fresh, sql).succeeded().stdout;
    assert_eq!(found, "workload,position\nCronJob/report,1\nRollout/cart,2\n");

    let rival = resource("Target", "containers-containers", "profileRef: containers");
    folder.write("config/all.yaml", containers("") + &rival);
    assert!(listed().contains("\ncontainers_containers,containers,list"), "{}", listed());
    let view = "inventory_items_e_containers__containers";
    assert!(listed().contains(&format!("\n{view},tag,string")), "{}", listed());
    let sql = sql.replace("containers_containers", view);
    assert_eq!(query(&folder, fresh, &sql).succeeded().stdout, found);
}

#[test]
fn both_databases_give_the_same_elements_at_any_time_and_in_any_part_of_the_fleet() {
    let postgres = or_skip!(Postgres::start());
    let kept = "history: {enabled: true}, views: true";
    let lite = format!("type: sqlite, sqlite: {{path: rows.db, table: items}}, {kept}");
    let env = "{name: envVars, type: list, fields: [{name: name}, {name: value}, {name: password}],
        optional: true, path: \"cel:object.spec.containers.map(c, {'name': 'X', 'value': 'y'})\"},";
    let folder = with_objects(
        &[
            containers(env),
            resource("Target", "paused", "profileRef: containers, suspend: true"),
            dsn_secret(&postgres.dsn()),
            postgres_sink(kept),
            resource("DatabaseSink", "lite", &lite),
            resource("Inventory", "all", "databaseSinkRefs: [pg, lite]"),
        ]
        .concat(),
    );
    let collect = |cluster| folder.run(&format!("{COLLECT} --prune --cluster-name {cluster}"));
    collect("east");
    collect("west");
    let before = Timestamp::now();
    write(&folder, &[OBJECTS[0], "shop ReplicaSet/cart-5d9c Deployment/cart"]);
    collect("east");

    for database in ["--config config --sink lite", "--config config --sink pg"] {
        let ask = |flags: &str, view: &str| {
            let sql = format!(
                "SELECT cluster, team, workload, tag FROM {view} WHERE repository = 'nginx' ORDER BY 1, 3"
            );
            let found = query(&folder, &format!("{database} {flags}"), &sql).succeeded().stdout;
            Vec::from_iter(found.lines().skip(1)).join(" ").replace(",sales,", ",")
        };
        let (view, history) = ("containers_containers", "containers_containers_history");
        let west = "west,CronJob/report,1.27 west,Rollout/cart,1.25";
        assert_eq!(ask("", view), format!("east,Deployment/cart,1.25 {west}"));
        assert_eq!(ask("--cluster west", view), west);
        assert_eq!(ask("-n batch", "items_e_containers__containers"), "west,CronJob/report,1.27");
        assert_eq!(
            ask(&format!("--at {before}"), view),
            format!("{} {west}", west.replace("west", "east"))
        );
        let then = format!("--at {before} --cluster east -n shop");
        assert_eq!(ask(&then, view), "east,Rollout/cart,1.25");
        assert_eq!(
            ask("--cluster east", history),
            "east,CronJob/report,1.27 east,Deployment/cart,1.25"
        );
        let all = |flags| {
            query(&folder, &format!("{database} {flags}"), "SELECT * FROM containers_envVars")
        };
        let heading = |flags| all(flags).succeeded().stdout.lines().next().map(str::to_owned);
        assert_eq!(heading(then.as_str()), heading(""));
        query(&folder, database, "SELECT 1 FROM containers_containers, items")
            .failed(1, &["paused"]);
    }

    // An earlier release stored what is now redacted.
    let leak = r#"[{"name": "DB_PASSWORD", "value": "hunter2-x9", "password": "hunter2-x9"}]"#;
    postgres.psql(&format!(
        "UPDATE items_history SET payload = jsonb_set(payload, '{{attributes,envVars}}', '{leak}')"
    ));
    let sql = "SELECT envvars_name, value, password FROM containers_envvars";
    let past = query(&folder, &format!("--config config --sink pg --at {before}"), sql).succeeded();
    assert!(past.stdout.contains("DB_PASSWORD") && !past.stdout.contains("hunter2"), "{past:?}");
}
