//! `cat a.yaml b.yaml`, which puts no `---` between the two.

use kollect_testbed::Postgres;

use crate::or_skip;
use crate::support::manifests::{apps, deployment, dsn_secret, postgres_sink, resource};
use crate::support::{Folder, Run};

/// As a file of one manifest usually is.
fn bare(manifest: &str) -> String {
    manifest.replace("---\n", "").trim().to_owned() + "\n"
}

#[test]
fn joined_manifests_are_refused_with_the_line_and_no_row_is_lost() {
    let (postgres, folder) = (or_skip!(Postgres::start()), Folder::new());
    let inventory = resource("Inventory", "all", "databaseSinkRefs: [pg]");
    let sink = dsn_secret(&postgres.dsn()) + &postgres_sink("");
    folder.write("config/all.yaml", apps() + &sink + &inventory);
    let collect =
        |input: &str| Run::of(&mut folder.command("collect --config config --from -"), input);
    let stored = || postgres.psql("SELECT payload->>'name' FROM items ORDER BY 1");
    let [a, b] = ["cart", "search"].map(|name| bare(&deployment("shop", name, "app:1")));
    collect(&format!("{a}---\n{b}")).succeeded();
    assert_eq!(stored(), "cart\nsearch");

    let place = format!("<stdin>:{}: this key is given twice", a.lines().count() + 1);
    collect(&format!("{a}{b}")).failed(2, &[&place, "a line `---`"]);
    assert_eq!(stored(), "cart\nsearch");

    let [one, two] = ["one", "two"].map(|name| bare(&resource("Target", name, "profileRef: apps")));
    let place = format!("more.yaml:{}: this key is given twice", one.lines().count() + 1);
    folder.write("config/more.yaml", one + &two);
    collect(&a).failed(2, &[&place]);
    let validation = folder.run("validate --config config");
    assert!(validation.code != 0 && validation.stderr.contains(&place), "{validation:?}");
}

#[test]
fn joined_lists_and_a_comment_that_swallows_the_next_kind_are_refused() {
    let folder = Folder::new();
    let list = "apiVersion: v1\nitems: []\nkind: List\n";
    let cart = bare(&deployment("shop", "cart", "app:1"));
    let glued = "# no line breakkind: Deployment\napiVersion: apps/v1\nmetadata: {name: search}\n";
    for input in [list.repeat(2), cart + glued] {
        let mut collect = folder.command("collect --preset images --from -");
        Run::of(&mut collect, &input).failed(2, &["this key is given twice"]);
    }
}
