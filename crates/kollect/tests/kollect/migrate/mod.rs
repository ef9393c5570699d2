//! `migrate check` on the Go operator's CRDs, with the status that it would have written.
//!
//! All cases share one API server. Each check lists every finding, so a resource that is not
//! listed shows where a reason must not fire.

mod inventories;
mod scene;
mod sinks;
mod targets;
mod values;

use kollect_testbed::{ControlPlane, Proxy, Reply, compat_dir};

use self::scene::{SHARED, Scene, assert_findings, images, pair, postgres};
use crate::or_skip;
use crate::support::Folder;
use crate::support::manifests::{deployment, namespace, resource};

/// `alice` may read and nothing else, so a check that wrote would fail.
const READER: &str = "---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kollect-reader}
rules:
  - {apiGroups: [kollect.dev], resources: ['*'], verbs: [list]}
  - {apiGroups: [''], resources: [namespaces], verbs: [list]}
";

const OBJECTS: &str = "---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop, annotations: {example.com/owner: ann}}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
        - {name: app, image: 'api:1', workingDir: /srv, env: [{name: DB_PASSWORD, value: hunter2}]}
        - {name: proxy, image: 'proxy:1'}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: pg, namespace: shop}
stringData: {dsn: 'postgres://kollect:hunter2@db.example.com/inventory'}
";

#[test]
fn migrate_check_foretells_what_an_upgrade_would_do() {
    let schemas = or_skip!(compat_dir()).join("schemas");
    let scene = Scene { cluster: or_skip!(ControlPlane::start()), folder: Folder::new() };
    let cluster = &scene.cluster;
    cluster.apply(&[READER, &namespace("shop", "tier: web"), OBJECTS].concat());
    cluster.apply(&deployment("shop", "cart", "cart:1"));
    for (user, role) in [("alice", "reader"), ("bob", "kollect-reader")] {
        let (user, binds) = (format!("--user={user}"), format!("--clusterrole={role}"));
        cluster.kubectl(&["create", "clusterrolebinding", role, &user, &binds]);
    }
    scene.check("alice", "").failed(2, &["has no Kollect CRDs", "--context"]);

    cluster.kubectl(&["create", "-f", schemas.to_str().unwrap()]);
    cluster.wait_for_crds();
    a_plain_installation(&scene);
    values::expressions(&scene);
    targets::selection(&scene);
    targets::troubles(&scene);
    targets::scopes(&scene);
    sinks::settings(&scene);
    inventories::exports(&scene);
    inventories::rollups(&scene);
    // Last, because its finalizers keep inventories from being cleared.
    inventories::files_and_deletion(&scene);
}

fn a_plain_installation(scene: &Scene) {
    let inventory = resource("Inventory", "all", "databaseSinkRefs: [{name: pg}]");
    let target = pair("apps", &images(), "includedNamespaces: [shop]");
    scene.cluster.apply(&[target, postgres("pg", ""), inventory].concat());
    scene.collects("apps", 2, &["shop"]);

    let run = scene.check("alice", "");
    assert_eq!(run.code, 1, "{run:?}");
    for words in ["stop (SecretNotShared)", "KollectDatabaseSink default/pg", "allowed-namespaces"]
    {
        assert!(run.stdout.contains(words), "{run:?}");
    }
    assert_findings(&scene.check("alice", SHARED), 0, &["note ExportedAt pg"]);
    assert_findings(
        &scene.check("bob", SHARED),
        2,
        &["unknown ScopeForbidden apps", "unknown SecretHidden pg", "note ExportedAt pg"],
    );

    let proxy = Proxy::start(&scene.cluster);
    let kubeconfig = proxy.kubeconfig(&scene.cluster.kubeconfig_for("alice"));
    let through_proxy = format!("migrate check --kubeconfig {} {SHARED}", kubeconfig.display());
    for (status, finding) in
        [(401, "unknown Unauthorized apps"), (503, "unknown ClusterUnreachable apps")]
    {
        proxy.always(|request| request.path.ends_with("/deployments"), Reply::Status(status));
        assert_findings(&scene.folder.run(&through_proxy), 2, &[finding, "note ExportedAt pg"]);
    }

    assert_findings(
        &scene.check("alice", &format!("{SHARED} --cluster-name eu --max-export-bytes 100")),
        1,
        &[
            "stop PayloadTooLarge all",
            "change ClusterLabel all",
            "change PartsMerged all",
            "note ExportedAt pg",
        ],
    );
    scene.clear();
}
