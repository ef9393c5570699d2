//! Folders that are input to kustomize or Helm.

use crate::support::manifests::{apps, deployment};
use crate::support::{Folder, Run};

/// A tree with one plain manifest, and a Deployment named after each of `files`.
fn tree(files: &[&str]) -> Folder {
    let folder = Folder::new();
    folder.write("config/all.yaml", apps());
    for file in files.iter().chain(&["plain"]) {
        let name = file.rsplit('/').next().unwrap();
        folder.write(&format!("tree/{file}.yaml"), deployment("shop", name, "app:placeholder"));
    }
    folder
}

fn collect(folder: &Folder, from: &str) -> Run {
    folder.run(&format!("collect --config config --output - --from {from}"))
}

#[test]
fn a_kustomization_that_changes_anything_gives_no_rows_but_its_command() {
    let command = "`kubectl kustomize tree/app | kollect collect … --from -`";
    for (name, content) in [
        ("kustomization.yaml", "resources: [cart.yaml]\nimages: [{name: app, newTag: '2'}]"),
        ("kustomization.yml", "resources: [cart.yaml]\npatches: [{path: more/patch.yaml}]"),
        ("Kustomization", r#"{"resources": ["cart.yaml"], "namespace": "bank"}"#),
        ("kustomization.yaml", "kind: Component\nresources: [cart.yaml]"),
        ("kustomization.yaml", "resources: [cart.yaml, 'https://example.com/more.yaml']"),
        ("kustomization.yaml", "resources: [cart.yaml, ../../config/all.yaml]"),
        ("kustomization.yaml", "resources: [cart.yaml"),
        ("kustomization.yaml", ""),
    ] {
        let folder = tree(&["app/cart", "app/more/patch"]);
        folder.write(&format!("tree/app/{name}"), content);
        assert_eq!(collect(&folder, "tree").failed(1, &[command]).names(), ["shop/plain"]);
        collect(&folder, "tree/app").failed(2, &[command]);
        collect(&folder, &format!("tree/app/{name}")).failed(2, &[command]);
    }
}

#[test]
fn what_an_overlay_builds_on_is_not_read_and_only_overlays_are_named() {
    let folder = tree(&["base/cart", "deep/web", "shared/patch", "part/sidecar"]);
    folder.write("tree/deep/kustomization.yaml", "resources: [web.yaml]\nnamePrefix: a-");
    folder.write("tree/base/kustomization.yaml", "resources: [cart.yaml, ../deep]");
    folder.write("tree/part/kustomization.yaml", "kind: Component\nresources: [sidecar.yaml]");
    let overlay =
        "bases: [../base]\ncomponents: [../part]\npatches: [{path: ../shared/patch.yaml}]";
    folder.write("tree/it's prod/kustomization.yaml", overlay);
    let run = collect(&folder, "tree").failed(1, &[r"kubectl kustomize 'tree/it'\''s prod' |"]);
    assert_eq!(run.names(), ["shop/plain"]);
    assert_eq!(run.stderr.matches("kubectl kustomize").count(), 1, "{}", run.stderr);

    folder.write("tree/deep/kustomization.yaml", "resources: [\"../it's prod\"]\nnamePrefix: a-");
    collect(&folder, "tree").failed(1, &["kubectl kustomize tree/deep |"]);
}

#[test]
fn a_kustomization_that_only_lists_resources_is_read() {
    let folder = tree(&["app/cart", "app/base/web"]);
    let local = "shop, annotations: {config.kubernetes.io/local-config: 'true'}}";
    folder.write("tree/app/local.yaml", deployment("shop", "local", "a").replace("shop}", local));
    folder.write("tree/app/settings.yaml", "replicas: 2");
    let header = "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\npatches: []";
    let lists = |resources| format!("{header}\nresources: [{resources}]");
    folder.write("tree/app/kustomization.yaml", lists("./cart.yaml, local.yaml, base"));
    folder.write("tree/app/base/kustomization.yaml", "resources: [web.yaml]");
    // Flux's object of this kind is no input to kustomize.
    let flux =
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: a}";
    folder.write("tree/kustomization.yaml", flux);
    let run = collect(&folder, "tree").succeeded();
    assert_eq!(run.names(), ["shop/cart", "shop/plain", "shop/web"]);

    folder.write("tree/app/kustomization.yaml", lists("local.yaml, base"));
    let run = collect(&folder, "tree").failed(1, &["app/cart.yaml:2: the kustomization of this"]);
    assert_eq!(run.names(), ["shop/plain", "shop/web"]);

    folder.write("prod/kustomization.yaml", "resources: [../tree/app]\nnamespace: prod");
    assert_eq!(collect(&folder, "tree --from prod").failed(1, &[]).names(), ["shop/plain"]);
}

#[test]
fn a_file_that_is_named_is_read_as_it_is_written() {
    let folder = tree(&[]);
    folder.write("tree/kustomization.yaml", "resources: [plain.yaml]\nnamePrefix: a-");
    let run = collect(&folder, "tree/plain.yaml").failed(0, &["without tree/kustomization.yaml"]);
    assert_eq!(run.names(), ["shop/plain"]);
}

#[test]
fn a_helm_chart_gives_no_rows_but_its_command() {
    let folder = tree(&["chart/templates/cart", "chart/charts/inner/templates/web"]);
    folder.write("tree/chart/Chart.yaml", "apiVersion: v2\nname: cart");
    folder.write("tree/chart/charts/inner/Chart.yaml", "apiVersion: v2\nname: web");
    folder.write("tree/chart/templates/service.yaml", "{{- if .Values.service }}");
    folder.write("tree/wrapper/Chart.yaml", "apiVersion: v2\ndependencies: [{name: redis}]");
    let run =
        collect(&folder, "tree").failed(1, &["`helm template tree/chart |", "tree/wrapper |"]);
    assert_eq!(run.names(), ["shop/plain"]);
    assert!(!run.stderr.contains("inner") && !run.stderr.contains("service"), "{}", run.stderr);
    collect(&folder, "tree/chart").failed(2, &["`helm template tree/chart |"]);
}

#[test]
fn a_plain_kustomization_below_another_counts_only_as_that_says() {
    let folder = tree(&["apps/a/cart", "apps/b/old"]);
    folder.write("tree/apps/a/kustomization.yaml", "resources: [cart.yaml]");
    folder.write("tree/apps/b/kustomization.yaml", "resources: [old.yaml]");
    folder.write("tree/apps/kustomization.yaml", "resources: [a]");
    let run = collect(&folder, "tree").failed(1, &["b/old.yaml:2: the kustomization of this"]);
    assert_eq!(run.names(), ["shop/cart", "shop/plain"]);

    folder.write("tree/apps/kustomization.yaml", "resources: [a]\nnamespace: bank");
    assert_eq!(
        collect(&folder, "tree").failed(1, &["kustomize tree/apps |"]).names(),
        ["shop/plain"]
    );
}
