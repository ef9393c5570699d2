//! RBAC decides between one watch and one per namespace.

use kollect_engine::reason::{COLLECTING, SCOPE_FORBIDDEN};
use kollect_source::cluster::Follow;
use kollect_testbed::{Reply, Request, wait_for_eq};

use super::scene::{ROWS, Scene};

fn watched(scene: &Scene) -> Vec<String> {
    scene.proxy.open(Request::is_watch).into_iter().map(|request| request.path).collect()
}

#[test]
fn a_wider_permission_brings_the_other_namespaces_and_one_watch_for_all() {
    let mut scene = scene!("granted").with_rows();
    scene.namespace("granted-later");
    scene.put_in("granted-later", &["x=1"]);
    scene.kubectl("create clusterrole granted --verb=list,watch --resource=configmaps");
    scene.kubectl("-n granted create rolebinding granted --clusterrole=granted --user=alice");
    scene.kubeconfig = scene.proxy.kubeconfig(&scene.cluster.kubeconfig_for("alice"));
    scene.run(Follow::Forever);
    wait_for_eq("the watches", || watched(&scene), ["/api/v1/namespaces/granted/configmaps"]);
    assert!(scene.wait_for_state(SCOPE_FORBIDDEN).starts_with("RBAC refuses the list in "));
    assert_eq!(scene.rows("main"), ROWS);
    assert!(
        scene.report("main").forbidden_namespaces.iter().any(|it| it.contains("granted-later"))
    );
    assert!(scene.is_unknown("main", "granted-later") && !scene.is_unknown("main", "granted"));

    scene.kubectl("create clusterrolebinding granted --clusterrole=granted --user=alice");
    scene.wait_for_rows("main", &[&ROWS[..], &["x=1"]].concat());
    wait_for_eq("the watches", || watched(&scene), ["/api/v1/configmaps"]);
    wait_for_eq("what is forbidden", || scene.report("main").forbidden_namespaces.len(), 0);
    scene.wait_for_state(COLLECTING);
    assert_eq!(scene.lost(), [""; 0]);
}

#[test]
fn leave_to_list_but_not_to_watch_is_told_and_the_rows_still_follow() {
    let mut scene = scene!("unwatched").with_rows();
    scene.proxy.always(Request::is_watch, Reply::Status(403));
    scene.run(Follow::Forever);
    let message = scene.wait_for_state(SCOPE_FORBIDDEN);
    assert!(message.contains("grant list and watch"), "{message}");
    scene.delete("a");
    scene.wait_for_rows("main", &ROWS[1..]);
}
