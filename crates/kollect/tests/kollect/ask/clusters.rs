//! Questions about a cluster, from users with all rights and with few.

use crate::or_skip;
use crate::support::World;
use crate::support::manifests::{deployment, namespace};

#[test]
fn an_answer_says_what_its_user_may_not_read() {
    let world = or_skip!(World::start());
    world.apply(&[namespace("shop", "team: till"), deployment("shop", "cart", "cart")]);
    world.kubectl("-n shop expose deployment cart --port=80");
    world.kubectl("-n shop create ingress front --rule=shop.example.com/=cart:80");
    let kinds = "po,deploy,sts,ds,rs,rc,jobs,cronjobs,svc,ing";
    world.kubectl(&format!("-n shop create role lister --verb=list --resource={kinds}"));
    world.kubectl("-n shop create rolebinding lister --role=lister --user=alice");
    let [admin, alice] = [world.cluster.kubeconfig().into(), world.cluster.kubeconfig_for("alice")];
    let [admin, alice] = [admin, alice].map(|it| format!("--kubeconfig {}", it.display()));
    let run = |words: &str, user: &str| world.folder.run(&format!("{words} {user}"));

    let exposed = run("ask exposed -n shop -o csv", &admin).succeeded().stdout;
    assert!(exposed.contains(",shop,Deployment/cart,till,cart,Ingress/front,"), "{exposed}");
    let admins = run("ask cluster-admins -o csv", &admin).succeeded().stdout;
    assert!(admins.contains(",Group/system:masters,,ClusterRole/cluster-admin,"), "{admins}");
    assert!(run("ask unowned", &admin).succeeded().stdout.starts_with("Found no workload"));
    assert!(run("ask expiring", &admin).succeeded().stdout.starts_with("Found no Certificate"));

    let own = run("ask exposed -n shop -o csv", &alice).failed(1, &["other namespaces"]).stdout;
    assert!(own.contains(",shop,Deployment/cart,,cart,Ingress/front,"), "{own}");
    run("ask cluster-admins -n shop", &alice).failed(2, &["may not list"]);
    run("ask unowned -n shop", &alice).failed(1, &["Not whole", "may not read Namespace shop"]);

    // Her export replaces the team that an earlier one stored, until one with the right follows.
    let collect = "collect --preset containers --sqlite db --cluster-name eu";
    run(collect, &admin).succeeded();
    run(&format!("{collect} -n shop"), &alice).succeeded();
    run("ask unpinned --sqlite db", "").succeeded();
    for words in ["ask unowned", "ask unpinned --team till", "where --team till"] {
        run(words, "--sqlite db").failed(1, &["eu may not read Namespace shop"]);
    }
    run("ask unowned --sqlite db -n default", "").succeeded();
    run(collect, &admin).succeeded();
    assert!(run("ask unowned --sqlite db", "").succeeded().stdout.starts_with("Found no"));
}
