//! Whoever writes a resource must be allowed to read what it would have the operator read.

use crate::support::World;
use crate::support::manifests::{namespace, resource};
use crate::support::webhooks::{dry_run_as, tenant_token};

const HOME: &str = "includedNamespaces: [north]";
const SELECTING: &str = "namespaceSelector: {matchLabels: {a: b}}";

fn profile(name: &str, kind: &str) -> String {
    let spec = format!("targetGVK: {{version: v1, kind: {kind}}}");
    resource("Profile", &format!("{name}, namespace: north"), &spec)
}

/// The Secret does not exist, so the sink connects to nothing.
fn sink(secret: &str) -> String {
    format!("type: postgres, postgres: {{databaseRef: {{{secret}}}, table: items}}")
}

/// The tenant of `north` may list Pods there and in `south`, and get the Secret `north/own`.
pub fn a_tenant_collects_only_what_it_could_list(world: &World) {
    world.apply(&[
        namespace("north", ""),
        namespace("south", ""),
        profile("pods", "Pod"),
        profile("nodes", "Node"),
    ]);
    let rules = "{apiGroups: [''], resources: [pods], verbs: [list]}, \
                 {apiGroups: [''], resources: [secrets], resourceNames: [own], verbs: [get]}";
    let token = tenant_token(&world.cluster, "north", rules);
    world.kubectl("-n south create role pods --verb list --resource pods");
    world.kubectl("-n south create rolebinding pods --role pods --serviceaccount north:tenant");
    // Each row is a kind, a spec, and words of the refusal, or `""` if there is none.
    let assert_verdicts = |rows: &[(&str, &str, &str)]| {
        for (kind, spec, words) in rows {
            match dry_run_as(&world.cluster, &token, "north", &resource(kind, "new", spec)) {
                Ok(_) => assert_eq!(*words, "", "{kind} {spec} is accepted"),
                Err(why) => assert!(!words.is_empty() && why.contains(words), "{spec}: {why}"),
            }
        }
    };
    let of = |kind: &str| {
        format!("profileRef: pods, {HOME}, resourceRules: [{{gvk: {{version: v1, kind: {kind}}}}}]")
    };
    let foreign_ca =
        format!("{}, tls: {{caSecretRef: {{name: own, namespace: south}}}}", sink("name: own"));
    #[rustfmt::skip]
    assert_verdicts(&[
        ("Target", "profileRef: pods, includedNamespaces: [north, south]", ""),
        ("Target", &format!("profileRef: pods, {HOME}, {SELECTING}"), ""),
        ("Target", "profileRef: pods, includedNamespaces: [north, west], excludedNamespaces: [west]", ""),
        ("Target", "profileRef: pods, includedNamespaces: [north, south, west]",
         "KollectTarget \"new\" is forbidden: KollectTarget north/new would collect v1 Pod in namespace west, \
          and user \"system:serviceaccount:north:tenant\" may not list pods there; \
          set its spec.includedNamespaces to [north, south], or ask for that right"),
        ("Target", "profileRef: pods, suspend: true", "v1 Pod across the cluster"),
        ("Target", &format!("profileRef: pods, {SELECTING}"), "spec.includedNamespaces to [north],"),
        ("Target", &format!("profileRef: nodes, {HOME}"), "may not list nodes there; collect only"),
        ("Target", &of("POD, group: core"), ""),
        ("Target", &of("secret"), "may not list secrets there"),
        ("Target", &of("'*'"), "may not list * there"),
        ("Target", &of("Unserved"), "may not list * there"),
        ("Target", &format!("profileRef: absent, {HOME}"), ""),
        ("Target", "profileRef: absent, includedNamespaces: [south]", "missing KollectProfile north/absent"),
        ("DatabaseSink", &sink("name: own"), ""),
        ("DatabaseSink", &sink("name: other"), "it names Secret north/other"),
        ("DatabaseSink", &foreign_ca, "it names Secret south/own"),
    ]);

    // A kind that is not served may come to be cluster-scoped, which no Role lets anyone list.
    world.kubectl("-n south create role all --verb list --resource *.*");
    world.kubectl("-n south create rolebinding all --role all --serviceaccount north:tenant");
    let unserved = of("Unserved").replace("[north]", "[south]");
    assert_verdicts(&[("Target", &unserved, "may be any resource, across the cluster")]);

    // A pattern needs the right for the kinds that come later, in its group.
    let pattern = |namespace: &str, group: &str, kind: &str| {
        let rule = format!("{{gvk: {{group: '{group}', version: '*', kind: '{kind}'}}}}");
        format!("profileRef: pods, includedNamespaces: [{namespace}], resourceRules: [{rule}]")
    };
    assert_verdicts(&[
        ("Target", &pattern("north", "", "Pod"), ""),
        ("Target", &pattern("south", "*", "*"), ""),
        ("Target", &pattern("north", "*", "*"), "come later, in namespace north"),
        ("Target", &pattern("north", "*", "Pod"), "may not list * there"),
        ("Target", &pattern("south", "example.com", "Widget"), "may not list *.example.com"),
        ("Target", &pattern("north", "argoproj.io", "Rollout"), "may not list deployments.apps"),
        ("Target", &pattern("south", "argoproj.io", "Rollout"), ""),
        ("Target", &pattern("north", "", "Po*"), "cannot stand for a part of a name"),
    ]);

    // What an administrator has set up, the tenant can neither send on nor change.
    let in_north = |kind: &str, name: &str, spec: &str| {
        resource(kind, &format!("{name}, namespace: north, finalizers: [example.com/hold]"), spec)
    };
    let of_all = format!("{SELECTING}, profileRef: {{name: fleet, namespace: north}}");
    let fleet = format!("{SELECTING}, sinkNamespace: north, databaseSinkRefs: [fleet]");
    world.apply(&[
        in_north("Profile", "wide", "targetGVK: {version: v1, kind: Pod}"),
        in_north("Target", "wide", "profileRef: wide"),
        in_north("Target", "own", &format!("profileRef: new, {HOME}")),
        in_north("DatabaseSink", "wide", &sink("name: own")),
        in_north("DatabaseSink", "fleet", &sink("name: own")),
        in_north("Inventory", "wide", "databaseSinkRefs: [wide]"),
        in_north("Inventory", "own", "targetRefs: [own]"),
        profile("fleet", "Pod"),
        resource("ClusterTarget", "fleet", &of_all),
        resource("ClusterInventory", "fleet", &fleet),
    ]);
    let wide = "KollectTarget north/wide would collect v1 Pod across the cluster";
    assert_verdicts(&[
        ("Inventory", "", wide),
        ("Inventory", "targetRefs: [own]", ""),
        ("Profile", "targetGVK: {version: v1, kind: Pod}", ""),
        ("Profile", "targetGVK: {version: v1, kind: Secret}", "north/own would collect v1 Secret"),
    ]);
    let as_tenant = |arguments: &str| {
        let arguments = format!("--token {token} -n north {arguments}");
        world.cluster.try_kubectl(&Vec::from_iter(arguments.split(' ')), "")
    };
    let is_refused = |resource: &str, patch: &str, words: &str| {
        let refusal = as_tenant(&format!("patch {resource} --type=merge -p {patch}")).unwrap_err();
        assert!(refusal.contains(words), "{resource}: {refusal}");
    };
    let table = r#"{"spec":{"postgres":{"table":"other"}}}"#;
    let opt_in = r#"{"metadata":{"annotations":{"kollect.dev/allow-secret-extraction":"true"}}}"#;
    is_refused("kdb/fleet", table, "KollectClusterTarget fleet would collect v1 Pod");
    is_refused("kprof/fleet", opt_in, "KollectClusterTarget fleet would collect v1 Pod");
    // A finalizer keeps these in force after their deletion.
    for deletion in [None, Some("delete kdb/wide kprof/wide kinv/own --wait=false")] {
        deletion.map(as_tenant).transpose().unwrap();
        is_refused("kdb/wide", table, wide);
        is_refused("kprof/wide", opt_in, wide);
        is_refused("kinv/own", r#"{"spec":{"targetRefs":["wide"]}}"#, wide);
    }
    as_tenant(r#"patch kdb/wide ktgt/wide --type=merge -p {"metadata":{"finalizers":null}}"#)
        .unwrap();

    world.apply(&[resource("Scope", "home, namespace: north", "allowedNamespaces: [north]")]);
    assert_verdicts(&[
        ("Target", "profileRef: pods", ""),
        ("Target", "profileRef: absent", ""),
        ("Target", &of("Secret").replace(HOME, SELECTING), "v1 Secret in namespace north"),
        ("Inventory", "", ""),
    ]);

    world.kubectl("create clusterrole fleet --verb create --resource kollectclustertargets,kollectclusterinventories");
    world.kubectl(
        "create clusterrolebinding fleet --clusterrole fleet --serviceaccount north:tenant",
    );
    assert_verdicts(&[
        ("ClusterTarget", &of_all, "KollectClusterTarget new would collect v1 Pod across"),
        ("ClusterTarget", &format!("{of_all}, {HOME}"), ""),
        ("ClusterInventory", SELECTING, "KollectClusterTarget fleet would collect v1 Pod across"),
    ]);
}
