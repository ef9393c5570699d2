//! Permissions and tokens that come and go.

use kollect_testbed::{Proxy, Reply, wait_for_eq, wait_until};
use serde_json::{Value, json};

use super::{collect, operator};
use crate::or_skip;
use crate::support::World;
use crate::support::manifests::{apps, deployment, inventory, namespace, resource};

/// All that the operator needs, but for the collected kinds.
const OPERATOR_ROLE: &str = "---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: operator}
rules:
- {apiGroups: [kollect.dev, events.k8s.io, coordination.k8s.io], resources: ['*'], verbs: ['*']}
- {apiGroups: [''], resources: [namespaces, secrets, events], verbs: ['*']}
";

fn shop_and_bank() -> Option<World> {
    let world = World::start()?;
    world.apply(&[
        OPERATOR_ROLE.to_owned(),
        namespace("shop", ""),
        namespace("bank", ""),
        deployment("shop", "cart", "cart:1"),
        deployment("bank", "loan", "loan:1"),
        deployment("bank", "safe", "safe:1"),
        apps(),
        world.sinks(""),
        inventory(""),
    ]);
    world.kubectl("create clusterrole reader --verb=list,watch --resource=deployments");
    Some(world)
}

fn set_alices_access(world: &World, namespace: &str, allowed: bool) {
    world.kubectl(&match allowed {
        true => {
            format!("-n {namespace} create rolebinding reader --clusterrole=reader --user=alice")
        }
        false => format!("-n {namespace} delete rolebinding reader"),
    });
    let ask = ["auth", "can-i", "list", "deployments", "--as=alice", "-n", namespace];
    wait_until("RBAC to follow", || world.cluster.try_kubectl(&ask, "").is_ok() == allowed);
}

fn coverage(world: &World) -> Value {
    world.get("ktgt/apps")["status"]["coverage"].take()
}

#[test]
fn targets_are_stale_while_new_namespaces_would_go_unnoticed() {
    let world = or_skip!(shop_and_bank());
    let proxy = Proxy::start(&world.cluster);
    let kubeconfig = proxy.kubeconfig(world.cluster.kubeconfig());
    let _operator = operator(&world, &kubeconfig);
    world.folder.write("config.yaml", apps());
    let flags = format!("--config config.yaml --kubeconfig {}", kubeconfig.display());
    let mut watch = world.folder.spawn(&format!("collect {flags} --output out --watch"));
    let exported = || world.folder.read("out/inventory/default/apps.yaml");
    watch.wait_until("the first export", || exported().contains("cart:1"));
    world.wait_for_both(&["cart=cart:1", "loan=loan:1", "safe=safe:1"]);

    proxy.always(|request| request.path == "/api/v1/namespaces", Reply::Status(403));
    proxy.cut_watches();
    let message = world.wait_for_condition("ktgt/apps", "Degraded", "True/SourceUnreadable");
    assert!(message.contains("cannot read namespaces"), "{message}");
    wait_for_eq(
        "the sink's coverage",
        || world.query("SELECT state FROM items_coverage"),
        ["stale"],
    );
    wait_until("the error", || watch.log().contains("(SourceUnreadable)"));
    world.apply(&[namespace("lab", ""), deployment("lab", "test", "test:1")]);

    proxy.heal();
    world.wait_for_both(&["cart=cart:1", "loan=loan:1", "safe=safe:1", "test=test:1"]);
    wait_for_eq("the coverage", || coverage(&world), json!({"state": "current"}));
    watch.wait_until("the new namespace", || exported().contains("test:1"));
    wait_until("the recovery", || watch.log().contains("is collecting again"));
}

#[test]
fn allowed_namespaces_are_collected_and_a_lost_permission_deletes_nothing() {
    let world = or_skip!(shop_and_bank());
    let proxy = Proxy::start(&world.cluster);
    let alice = proxy.kubeconfig(&world.cluster.kubeconfig_for("alice"));
    world.kubectl("create clusterrolebinding operator --clusterrole=operator --user=alice");
    let mut running = operator(&world, &alice);
    world.wait_for_condition("ktgt/apps", "Ready", "False/ScopeForbidden");
    assert_eq!(collect(&world, &alice, &apps()).failed(2, &["ScopeForbidden"]).stdout, "");

    set_alices_access(&world, "shop", true);
    world.wait_for_both(&["cart=cart:1"]);
    wait_for_eq("the coverage", || coverage(&world)["state"].take(), "partial");
    let message = world.wait_for_condition("ktgt/apps", "Degraded", "True/ScopeForbidden");
    assert!(message.contains("bank") && !message.contains("shop"), "{message}");
    world.wait_for_condition("ktgt/apps", "Ready", "False/ScopeForbidden");
    let gap = json!({"namespace": "bank", "kind": "Deployment", "reason": "ScopeForbidden"});
    assert!(coverage(&world)["gaps"].as_array().unwrap().contains(&gap));
    assert!(world.kubectl("get ktgt").contains(" partial "));
    let warning = || world.condition("kinv/all", "Warning")["message"].take();
    wait_for_eq(
        "the warning",
        warning,
        "the coverage of KollectTarget apps is partial (ScopeForbidden)",
    );
    let admin = world.cluster.kubeconfig().display();
    let explain =
        |object| world.folder.run(&format!("explain deploy/{object} --kubeconfig {admin}"));
    explain("cart -n shop").succeeded();
    assert!(explain("loan -n bank").failed(1, &[]).stdout.contains("cannot collect it"));
    assert_eq!(collect(&world, &alice, &apps()).failed(1, &["bank"]).names(), ["shop/cart"]);
    let flags = format!("--config config.yaml --kubeconfig {}", alice.display());
    world.folder.run(&format!("collect {flags} --output once")).failed(1, &["bank"]);
    let mut watch = world.folder.spawn(&format!("collect {flags} --output followed --watch"));
    let has_cart =
        |out| world.folder.read(&format!("{out}/inventory/default/apps.yaml")).contains("cart:1");
    watch.wait_until("both exports", || has_cart("once") && has_cart("followed"));
    assert_eq!(watch.terminate().code(), Some(1));

    set_alices_access(&world, "bank", true);
    world.wait_for_both(&["cart=cart:1", "loan=loan:1", "safe=safe:1"]);
    wait_until("the gap to close", || !coverage(&world).to_string().contains("bank"));
    world.audit_writes();

    // The server checks a watch's permission only when it opens.
    set_alices_access(&world, "bank", false);
    proxy.cut_watches();
    wait_until("the gap to open", || coverage(&world).to_string().contains("bank"));
    world.kubectl("-n bank delete deployment loan");
    world.apply(&[deployment("shop", "cart", "cart:2")]);
    world.wait_for_both(&["cart=cart:2", "loan=loan:1", "safe=safe:1"]);

    running.kill();
    world.kubectl("-n shop delete deployment cart");
    let _operator = operator(&world, &alice);
    world.wait_for_both(&["loan=loan:1", "safe=safe:1"]);

    set_alices_access(&world, "bank", true);
    world.wait_for_both(&["safe=safe:1"]);
    assert_eq!(world.writes(), ["DELETE cart", "DELETE loan", "UPDATE cart"]);
}

/// A ServiceAccount token that is valid for as long as the Secret of this name exists.
fn issue_token(world: &World, secret: &str) -> String {
    world.kubectl(&format!("create secret generic {secret}"));
    let bound = format!("--bound-object-kind=Secret --bound-object-name={secret}");
    world.kubectl(&format!("create token kollect {bound}")).trim().to_owned()
}

#[test]
fn a_rotated_token_file_is_picked_up_without_a_failure() {
    let world = or_skip!(shop_and_bank());
    world.kubectl("create serviceaccount kollect");
    for role in ["operator", "reader"] {
        world.kubectl(&format!(
            "create clusterrolebinding {role} --clusterrole={role} --serviceaccount=default:kollect"
        ));
    }
    let proxy = Proxy::start(&world.cluster);
    let with_token_file = |file: &str| {
        let original = std::fs::read(proxy.kubeconfig(world.cluster.kubeconfig())).unwrap();
        let mut config: Value = serde_json::from_slice(&original).unwrap();
        config["users"][0]["user"] = json!({"tokenFile": world.folder.path(file)});
        world.folder.write(&format!("{file}.kubeconfig"), config.to_string());
        world.folder.path(&format!("{file}.kubeconfig"))
    };
    let (old, new) = (issue_token(&world, "old"), issue_token(&world, "new"));
    world.folder.write("token", &old);
    world.folder.write("revoked", &old);
    let running = operator(&world, &with_token_file("token"));
    world.wait_for_both(&["cart=cart:1", "loan=loan:1", "safe=safe:1"]);

    world.folder.write("token", &new);
    world.kubectl("delete secret old");
    let revoked = with_token_file("revoked");
    wait_until("the old token to be refused", || collect(&world, &revoked, &apps()).code != 0);
    assert_eq!(
        collect(&world, &revoked, &apps()).failed(2, &["401", "renew the token"]).stdout,
        ""
    );

    proxy.cut_watches();
    world.apply(&[
        deployment("shop", "cart", "cart:2"),
        resource("Target", "later", "profileRef: apps, names: [none]"),
    ]);
    world.wait_for_both(&["cart=cart:2", "loan=loan:1", "safe=safe:1"]);
    world.wait_for_condition("ktgt/later", "Ready", "True/Collecting");
    let log = running.log();
    assert!(!log.contains("answered 401") && !log.contains(&old) && !log.contains(&new), "{log}");
}
