//! `where` and `versions`, which give the same rows from files and from either database.

use std::sync::Arc;

use kollect_answers::containers::{By, ImageUse, VersionsRequest, versions, where_is};
use kollect_answers::{Answered, Question, changes};
use kollect_engine::{Coverage, CoverageState, Gap, reason};
use kollect_testbed::wait_for_eq;

use crate::fleet::{Fleet, lines, minute, of_file};

const SHOP: &str = "
    Namespace/shop label:team=till
    Deployment/web web=nginx:1.27.1
    ReplicaSet/web-1 <Deployment/web; ReplicaSet/web-2 <Deployment/web
    Pod/web-1-a <ReplicaSet/web-1 web=nginx:1.25.3-alpine#a proxy=mesh/proxy:2#c
    Pod/web-1-b <ReplicaSet/web-1 web=nginx:1.25.3-alpine#b proxy=mesh/proxy:2#c
    Pod/web-2-a <ReplicaSet/web-2 web=nginx:1.27.1
    Deployment/idle label:team=lab web=ghcr.io/acme/nginx
    Deployment/flux web=nginx:${TAG} other=${IMAGE}
    Deployment/metrics it=nginx/nginx-exporter:1.0
    ops:Pod/static <Node/one it=nginx:1.9
    ops:Pod/driver <SparkApplication/report it=spark:4
    ops:Pod/executor <Pod/driver it=nginx:1.20";

async fn find(question: &Question, image: &str) -> Answered<ImageUse> {
    where_is(question, &image.parse().unwrap()).await.unwrap()
}

async fn finds_workloads(question: &Question) {
    let old = find(question, "nginx<1.27").await;
    assert_eq!(
        lines(&old.rows, "namespace kind name team tag digests pods match"),
        [
            "ops Pod static - 1.9 [] 1 yes",
            "ops SparkApplication report - 1.20 [] 1 yes",
            "shop Deployment flux till - [] 0 unknown",
            "shop Deployment idle lab latest [] 0 unknown",
            "shop Deployment web till 1.25.3-alpine [a,b] 2 yes",
        ]
    );
    assert!(
        old.summary
            .starts_with("5 workloads with 4 Pods, of 2 teams; for 2 the tag does not tell.")
    );
    assert!(old.coverage.is_whole() && old.coverage.notes.concat().contains("${IMAGE}"));

    for (image, expected) in [
        ("docker.io/nginx>=1.25", &["flux - 0", "web 1.25.3-alpine 2", "web 1.27.1 1"][..]),
        ("proxy", &["web 2 2"]),
        ("ghcr.io/*", &["idle latest 0"]),
        ("sha256:bbbb", &["web 1.25.3-alpine 1"]),
        ("proxy@sha256:bbbb", &[]),
    ] {
        assert_eq!(lines(&find(question, image).await.rows, "name tag pods"), expected, "{image}");
    }
    let notes = find(question, "sha256:f").await.coverage.notes.concat();
    assert!(notes.contains("the digest of 4 containers is unknown"), "{notes}");
    for (image, near) in [("exporter", "nginx/nginx-exporter."), ("proxy:3", "mesh/proxy:2.")] {
        let none = find(question, image).await;
        let expected = format!("No workload was found with {image}. Near misses: {near}");
        assert!(none.rows.is_empty() && none.summary.starts_with(&expected), "{}", none.summary);
    }

    let mut narrow = Question { teams: vec!["lab".into()], ..question.clone() };
    assert_eq!(lines(&find(&narrow, "nginx").await.rows, "name"), ["idle"]);
    (narrow.teams, narrow.source.namespace) = (Vec::new(), Some("ops".into()));
    assert_eq!(lines(&find(&narrow, "nginx").await.rows, "name"), ["static", "report"]);
    assert_eq!(where_is(question, &Default::default()).await.unwrap().rows.len(), 10);
}

#[tokio::test]
async fn where_is_the_same_on_every_source_and_in_the_past() {
    for fleet in Fleet::both() {
        finds_workloads(&of_file(&fleet.folder, SHOP)).await;
        fleet.export("east", 0, SHOP).await;
        finds_workloads(&fleet.question).await;
        fleet.export("east", 10, "Namespace/shop; Deployment/web web=nginx:2").await;
        finds_workloads(&fleet.at(5)).await;

        // Without Pods, nothing tells how many run it, or which digest.
        let now = find(&fleet.question, "nginx").await;
        assert_eq!(lines(&now.rows, "tag pods since"), ["2 - 10"]);
        let digest = find(&fleet.question, "sha256:a").await;
        assert_eq!(digest.coverage.summary().unwrap(), "east has no Pods");
    }
}

#[tokio::test]
async fn since_is_the_start_of_the_last_time_without_a_break() {
    let pod = |name: &str, app: &str, containers: &str| {
        format!(
            "ReplicaSet/{name} <Deployment/{app}; Pod/{name}-a <ReplicaSet/{name} {containers};"
        )
    };
    for fleet in Fleet::both() {
        // `back` is rolled back. So is `stuck`, whose old Pod ran until then. `mesh` has a sidecar.
        for (number, back, stuck, sidecar) in
            [(0, 1, 1, 1), (10, 2, 2, 2), (20, 1, 1, 2), (30, 1, 1, 2)]
        {
            let objects = format!(
                "Deployment/back it=app:{back}; Deployment/stuck it=app:{stuck}; {}
                 Deployment/mesh label:step=n{number} it=app:1; {}",
                pod(if number < 30 { "stuck-1" } else { "stuck-2" }, "stuck", "it=app:1"),
                pod(&format!("mesh-{number}"), "mesh", &format!("it=app:1 proxy=app:0.{sidecar}")),
            );
            fleet.export("east", number, &objects).await;
        }
        let since = async |question| lines(&find(&question, "app").await.rows, "name tag since");
        let now = ["back 1 20", "mesh 1 0", "mesh 0.2 10", "stuck 1 0"];
        assert_eq!(since(fleet.question.clone()).await, now);
        let then = ["back 2 10", "mesh 1 0", "mesh 0.2 10", "stuck 1 0", "stuck 2 10"];
        assert_eq!(since(fleet.at(15)).await, then);
    }
}

#[tokio::test]
async fn a_blank_is_absent_only_where_the_column_is_whole() {
    let common = "Deployment/same it=a:1; ops:Deployment/logs it=logs:1;";
    let refused = |coverage: &mut Coverage| {
        let gap = Gap::new(reason::SCOPE_FORBIDDEN, "");
        coverage.add_gap(Gap { namespace: Some("ops".into()), ..gap });
    };
    for fleet in Fleet::both() {
        let prod = "Namespace/shop label:env=prod; Deployment/cart it=eu.io/acme/cart:1; Deployment/own it=a:1";
        fleet.export("prod", 0, &format!("{common} {prod}")).await;
        let staging = "Deployment/cart label:env=test it=us.io/acme/cart:2; Deployment/same it=a:1
            Pod/cart-a <Deployment/cart it=us.io/acme/cart:1";
        fleet.export_as("staging", 0, staging, refused).await;
        let matrix = async |names: &[&str], by: By, only_skew| {
            let names = names.iter().map(|it| it.to_string()).collect();
            versions(&fleet.question, &VersionsRequest { names, by, only_skew }).await.unwrap()
        };
        let members = "name repository versions skew";

        let all = matrix(&[], By::Cluster, false).await;
        assert_eq!(
            lines(&all.answered.rows, members),
            [
                "logs library/logs prod=[1] staging=- false",
                "cart acme/cart prod=[1] staging=[1,2] true",
                "own library/a prod=[1] true",
                "same library/a prod=[1] staging=[1] false",
            ]
        );
        assert_eq!(Vec::from_iter(all.columns.into_values()), [true, false]);
        assert_eq!(all.answered.coverage.sources[1].coverage.state, CoverageState::Partial);
        assert_eq!(
            lines(&matrix(&[], By::Cluster, true).await.answered.rows, "name"),
            ["cart", "own"]
        );
        let named = matrix(&["acme/cart", "lo*"], By::Namespace, false).await.answered.rows;
        assert_eq!(
            lines(&named, "name versions skew"),
            ["cart ops=- shop=[1,2] false", "logs ops=[1] false"]
        );
        let narrow = |it: &mut Coverage| {
            Arc::make_mut(&mut it.limits).excluded_namespaces = ["ops".into()].into()
        };
        fleet.export_as("tenant", 0, "Deployment/same it=a:1", narrow).await;
        let logs = matrix(&["Deployment/logs"], By::Cluster, false).await.answered.rows;
        assert_eq!(lines(&logs, "versions skew"), ["prod=[1] staging=- tenant=- false"]);
        let labelled = matrix(&["cart"], By::Label("env".into()), false).await.answered.rows;
        assert_eq!(lines(&labelled, "versions skew"), ["prod=[1] test=[1,2] true"]);
    }
}

#[tokio::test]
async fn postgres_gains_its_indexes_beside_a_writer_and_answers_alike_without_them() {
    let Some(fleet) = Fleet::both().nth(1) else { return };
    let postgres = fleet.postgres.as_ref().unwrap();
    let of_answers = "FROM pg_index WHERE indexprs IS NOT NULL";
    let usable = || postgres.psql(&format!("SELECT count(*) {of_answers} AND indisvalid"));
    fleet.export("east", 0, SHOP).await;
    assert_eq!(usable(), "8");

    // One is as an interrupted build leaves it, and the others are gone.
    postgres.psql(&format!(
        "UPDATE pg_index SET indisvalid = false WHERE indexrelid = 'inventory_items_names_idx'::regclass;
         SELECT format('DROP INDEX %s', indexrelid::regclass) {of_answers} AND indisvalid \\gexec
         CREATE TABLE locks (mode text);
         CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
           INSERT INTO locks SELECT mode FROM pg_locks
           WHERE pid = pg_backend_pid() AND relation::regclass::text ~ '^inventory_items(_history)?$'; END $$;
         CREATE EVENT TRIGGER note ON ddl_command_end WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION note()"
    ));
    finds_workloads(&fleet.question).await;
    fleet.export("east", 1, SHOP).await;
    assert_eq!(usable(), "8");
    let definitions = format!("SELECT pg_get_indexdef(indexrelid) {of_answers} ORDER BY 1");
    let (ours, page) =
        (postgres.psql(&definitions), include_str!("../../../../docs/sinks/postgres.md"));
    postgres.psql(&format!(
        "SELECT format('DROP INDEX %s', indexrelid::regclass) {of_answers} \\gexec"
    ));
    postgres.psql(
        page.split("-- The indexes for answers").nth(1).unwrap().split("```").next().unwrap(),
    );
    assert_eq!(postgres.psql(&definitions), ours);
    let strongest = "SELECT count(*) FROM locks WHERE mode IN ('ShareLock', 'AccessExclusiveLock')";
    assert_eq!(postgres.psql(strongest), "0");
    finds_workloads(&fleet.question).await;

    // Among enough other rows, each index is used.
    postgres.psql(
        "INSERT INTO inventory_items SELECT 'kollect-system', 'containers', 'containers', n, 'east', 'x',
           jsonb_build_object('kind', 'Job', 'name', n), now() FROM generate_series(1, 5000) AS n;
         INSERT INTO inventory_items_history SELECT *, exported_at FROM inventory_items WHERE resource_namespace = 'x';
         ANALYZE",
    );
    changes(&fleet.at(1), minute(0), false).await.unwrap();
    for mut question in [fleet.question.clone(), fleet.at(1)] {
        find(&question, "nginx").await;
        question.source.namespace = Some("shop".into());
        versions(&question, &VersionsRequest::default()).await.unwrap();
    }
    let unused = "AND pg_stat_get_numscans(indexrelid) = 0";
    let unused = format!("SELECT indexrelid::regclass {of_answers} {unused}");
    wait_for_eq("the use of the indexes", || postgres.psql(&unused), "");

    postgres.psql("UPDATE inventory_items SET payload = '7' WHERE payload ->> 'name' = 'idle'");
    let all = where_is(&fleet.question, &Default::default()).await.unwrap();
    assert_eq!(all.coverage.summary().unwrap(), "east cannot be read in full");
}

#[tokio::test]
async fn with_bounded_memory_many_clusters_give_the_same_matrix_and_too_much_is_refused() {
    let fleet = Fleet::both().next().unwrap();
    for number in 0..25 {
        fleet.export(&format!("c{number}"), 0, &format!("Deployment/web it=web:{number}")).await;
    }
    let within = |most| Question { most_rows: Some(most), ..fleet.question.clone() };
    let matrix = async |question: &Question| {
        let found = versions(question, &VersionsRequest::default()).await;
        found.map(|it| lines(&it.answered.rows, "name versions")).map_err(|error| error.to_string())
    };
    assert_eq!(matrix(&within(100)).await.unwrap(), matrix(&fleet.question).await.unwrap());
    assert!(matrix(&within(1)).await.unwrap_err().contains("over 20 cells"));
    let web = "web".parse().unwrap();
    assert_eq!(where_is(&within(25), &web).await.unwrap().rows.len(), 25);
    assert!(
        where_is(&within(10), &web)
            .await
            .is_err_and(|it| it.to_string().contains("over 10 workloads"))
    );
}
