//! What `where`, `versions` and `changes` print, and how they end.

use serde_json::{Value, json};

use super::{json, shop};
use crate::or_skip;
use crate::support::manifests::{namespace, resource};
use crate::support::{Folder, Terminal};

fn collect(folder: &Folder, cluster: &str, running: &str) {
    folder.write("objects.yaml", namespace("shop", "team: till") + &shop(running));
    let flags = "--preset containers --from objects.yaml --prune --sqlite fleet.db";
    folder.run(&format!("collect {flags} --cluster-name {cluster}")).succeeded();
}

fn fleet() -> Folder {
    let folder = Folder::new();
    collect(&folder, "prod", "web=nginx:1.25.3 cart=cart:1");
    collect(&folder, "staging", "web=nginx:1.27.0 cart=cart:1 new=nginx");
    folder
}

#[test]
fn where_ends_in_totals_and_says_no_match_in_words() {
    let folder = fleet();
    let found = folder.run("where nginx<1.27 --from objects.yaml").succeeded().stdout;
    let expected = "\
TEAM   NAMESPACE   WORKLOAD         CONTAINER   IMAGE   TAG      MATCH
till   shop        Deployment/new   app         nginx   latest   unknown

1 workload, of 1 team; for 1 the tag does not tell. Covers the source in full.
";
    assert_eq!(found, expected);

    let mut document =
        json(folder.run("where nginx:1.25 --cluster prod --sqlite fleet.db -o json"), 0);
    assert!(
        document["rows"][0]["since"].take().is_string() && document["coverage"]["whole"] == true
    );
    let row = json!({"cluster": "prod", "namespace": "shop", "kind": "Deployment", "name": "web",
        "team": "till", "container": "app", "image": "nginx:1.25.3", "registry": "docker.io",
        "repository": "library/nginx", "tag": "1.25.3", "digests": [], "pods": null, "since": null, "match": "yes"});
    assert_eq!(document["rows"], json!([row]));
    let csv = folder.run("where cart --sqlite fleet.db -o csv").succeeded().stdout;
    assert!(
        csv.starts_with("cluster,namespace,kind,name,team,container,image,")
            && csv.lines().count() == 3
    );

    let none = folder.run("where ngin --sqlite fleet.db").succeeded().stdout;
    assert_eq!(
        none,
        "No workload was found with ngin. Near misses: nginx. Covers both clusters.\n"
    );
    let lacking = folder.run("where redis --sqlite fleet.db --cluster prod,gone");
    let lacking = lacking.failed(1, &["Not whole: gone has reported nothing"]).stdout;
    assert_eq!(lacking, "No workload was found with redis. Covers only 1 of 2 clusters in full.\n");
    let quiet =
        folder.run("where redis --sqlite fleet.db -o ndjson").failed(0, &["No workload was found"]);
    assert_eq!(quiet.stdout, "");
}

#[test]
fn a_narrow_terminal_never_cuts_the_tag() {
    let (folder, tag) = (Folder::new(), "1.25.3-alpine3.18-slim-otel-20260101");
    let image = format!("registry.example.com/mirrors/nginx:{tag}");
    folder.write("objects.yaml", shop(&format!("a-workload-with-a-long-name={image} web=nginx:1")));
    let (code, screen) =
        or_skip!(Terminal::run(&folder, 80, "$KOLLECT where nginx --from objects.yaml")).finish();
    assert!(code == 0 && screen.lines().all(|it| it.chars().count() <= 80), "{screen}");
    assert!(screen.contains("Deployment/a-workload-with-a-long-name"), "{screen}");
    assert!(screen.contains(&format!("\n    {}\n", image.replace(':', "  "))), "{screen}");
}

#[test]
fn versions_fit_a_ticket_a_spreadsheet_and_a_large_fleet() {
    let folder = fleet();
    let ticket =
        folder.run("versions --skew --sqlite fleet.db --cluster prod,staging,gone -o markdown");
    let expected = "\
| NAMESPACE | WORKLOAD | REPOSITORY | gone (not whole) | prod | staging |
| --- | --- | --- | --- | --- | --- |
| shop | Deployment/new | library/nginx | ? | - | latest |
| shop | Deployment/web | library/nginx | ? | 1.25.3 | 1.27.0 |

3 images of workloads in 3 clusters, and 2 differ. Covers only 2 of 3 clusters in full.

Not whole: gone has reported nothing
";
    assert!(ticket.code == 1 && ticket.stdout.starts_with(expected), "{ticket:?}");
    let csv = folder.run("versions web --sqlite fleet.db -o csv").succeeded().stdout;
    let heading = "kind,name,namespace,repository,prod,staging,skew";
    assert_eq!(csv, format!("{heading}\nDeployment,web,shop,library/nginx,1.25.3,1.27.0,true\n"));

    (1..8)
        .for_each(|number| collect(&folder, &format!("c{number}"), "web=nginx:1.25.3 cart=cart:1"));
    let expected = "\
NAMESPACE   WORKLOAD          REPOSITORY      VERSION   CLUSTER                         SKEW
shop        Deployment/cart   library/cart    1         all 9
shop        Deployment/web    library/nginx   1.25.3    c1, c2, c3, c4, c5 and 3 more   yes
shop        Deployment/web    library/nginx   1.27.0    staging                         yes
";
    let table = folder.run("versions cart web --sqlite fleet.db").succeeded().stdout;
    assert!(table.starts_with(expected), "{table}");
}

#[test]
fn changes_are_found_through_a_configuration_of_only_a_sink() {
    let folder = fleet();
    collect(&folder, "prod", "web=nginx:1.27.0");
    folder.write(
        "sink.yaml",
        resource("DatabaseSink", "fleet", "type: sqlite, sqlite: {path: fleet.db}"),
    );
    let table =
        folder.run("changes --since 1h -n shop --sink fleet --config sink.yaml").succeeded().stdout;
    let lines = Vec::from_iter(table.lines().map(|it| it.get(46..).unwrap_or_default()));
    let expected = [
        "CLUSTER   NAMESPACE   OBJECT            CHANGE",
        "prod      shop        Deployment/cart   removed",
        "                                        containers[app].image: cart:1",
        "prod      shop        Deployment/web    containers[app].image: nginx:1.25.3 -> nginx:1.27.0",
    ];
    assert_eq!(lines[..4], expected, "{table}");
    assert!(
        table.starts_with("TIME                   AFTER ")
            && table.contains("2 changes of 2 objects since")
    );
}

#[test]
fn a_change_that_several_targets_see_is_one_row() {
    let folder = Folder::new();
    for running in ["web=web:1", "web=web:2", "web=web:1"] {
        folder.write("objects.yaml", shop(running));
        folder
            .run("collect --preset containers,images,workloads --from objects.yaml --sqlite all.db")
            .succeeded();
    }
    let rows = json(folder.run("changes --since 1h --sqlite all.db -o json"), 0)["rows"].take();
    let sizes = |row: &Value| ["targets", "changes"].map(|it| row[it].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(rows.as_array().unwrap().iter().map(sizes)), [[3, 2]; 2], "{rows}");
}

#[test]
fn what_cannot_be_answered_says_how_to_go_on() {
    let folder = fleet();
    folder.run("collect --preset images --from objects.yaml --sqlite other.db").succeeded();
    for (arguments, saying) in [
        ("where nginx --sqlite other.db", "add containers to the chart's `presets`"),
        ("versions --by label:env --sqlite fleet.db", "--preset namespaces"),
        ("where nginx<new --sqlite fleet.db", "is not a range of versions"),
        ("where nginx --sqlite fleet.db --at 2d", "the history starts at"),
        ("where nginx --from objects.yaml --at 2d", "files have no past"),
        ("where nginx --from missing.yaml", "missing.yaml"),
        ("versions --by team --from objects.yaml", "label:KEY"),
        ("versions --skew --by label:enw --from objects.yaml", "has the label enw"),
        ("changes --since 1h --from objects.yaml", "has no past"),
        ("changes --since 1h --until 2h --sqlite fleet.db", "before --until"),
    ] {
        assert_eq!(folder.run(arguments).failed(2, &[saying]).stdout, "", "{arguments}");
    }
}
