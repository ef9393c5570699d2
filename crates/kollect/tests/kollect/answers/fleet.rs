//! Questions about several contexts.

use kollect_testbed::ControlPlane;
use serde_json::{Value, json};

use super::{apps, json, names, query, shop};
use crate::or_skip;
use crate::support::Folder;
use crate::support::manifests::namespace;

#[test]
fn contexts_are_queried_and_compared_and_one_that_fails_is_named() {
    let (east, west) = (or_skip!(ControlPlane::start()), or_skip!(ControlPlane::start()));
    east.apply(&(namespace("shop", "team: till") + &shop("cart=cart:1 web=web:1")));
    west.apply(&(namespace("shop", "team: till") + &shop("cart=cart:2 web=web:1 new=new:1")));
    let contexts = [
        ("prod-east", &east, east.admin_token()),
        ("prod-west", &west, west.admin_token()),
        ("staging", &west, "not-a-token"),
    ];
    let each = |entry: &dyn Fn(&str, &ControlPlane, &str) -> Value| {
        contexts.map(|(name, cluster, token)| entry(name, cluster, token))
    };
    let kubeconfig = json!({
        "clusters": each(&|name, it, _| json!({"name": name,
            "cluster": {"server": it.url(), "certificate-authority": it.ca_file()}})),
        "users": each(&|name, _, token| json!({"name": name, "user": {"token": token}})),
        "contexts": each(&|name, _, _| json!({"name": name, "context": {"cluster": name, "user": name}})),
    });
    let folder = Folder::new();
    folder.write(".kube/config", kubeconfig.to_string());
    folder.write("config/all.yaml", apps());

    let sql = "SELECT cluster, team, name FROM images WHERE images LIKE '%web:1%' ORDER BY 1";
    let ask = |contexts| {
        query(&folder, &format!("--preset images --format csv --context {contexts}"), sql)
    };
    let both = "cluster,team,name\nprod-east,till,web\nprod-west,till,web\n";
    assert_eq!(ask("prod-*").succeeded().stdout, both);
    assert_eq!(ask("*").failed(1, &["context staging"]).stdout, both);
    assert_eq!(ask("staging").failed(2, &["context staging", "no answer"]).stdout, "");

    assert_eq!(ask("* --cluster prod-east,prod-west").succeeded().stdout, both);
    let found = json(folder.run("where cart<2 --context * -o json"), 1);
    assert_eq!(
        (names(&found["rows"]), &found["rows"][0]["cluster"]),
        ("cart".into(), &json!("prod-east"))
    );
    folder.run("where cart --context staging").failed(2, &["no answer"]);
    let skew = json(folder.run("versions --skew --context prod-* -o json"), 0);
    assert_eq!(skew["rows"][0]["versions"], json!({"prod-east": ["1"], "prod-west": ["2"]}));
    let status = json(folder.run("status --preset images --context * --format json"), 1);
    let states = status["rows"].as_array().unwrap().iter().map(|row| &row["state"]);
    assert_eq!(Vec::from_iter(states), ["current", "current", "failed"]);
    folder.run("status --preset images --context staging").failed(1, &["could not be reached"]);
    folder.run("status --context prod-east").failed(2, &["not installed", "--sink"]);

    // The two `web` have UIDs of their own, and are equal all the same.
    let diff = |sides| folder.run(&format!("diff {sides} --config config --format json"));
    let found = json(diff("context:prod-east context:prod-west"), 1);
    assert_eq!(["added", "removed", "changed"].map(|it| names(&found[it])), ["new", "", "cart"]);
    assert_eq!(found["equal"], 1);
    assert_eq!(diff("context:prod-east context:staging").failed(2, &["staging"]).stdout, "");

    let fleet = "--config config --output out --context prod-*";
    folder.run(&format!("collect {fleet}")).succeeded();
    folder.run(&format!("verify {fleet}")).succeeded();
    folder.run(&format!("verify {fleet},staging")).failed(2, &["context staging"]);
    east.kubectl(&["delete", "deployment", "web", "-n", "shop"]);
    east.apply(&shop("web=web:1"));
    let again = json(diff("out context:prod-*"), 1);
    assert_eq!(again["changed"][0]["changes"][0]["path"], "item.uid");
    folder.run("forget --cluster prod-east --output out --yes").succeeded();
    json(diff("out context:prod-west"), 0);
}
