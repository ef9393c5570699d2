//! Images, containers, owners and teams.

use kollect_extract::{Extractor, ExtractorSpec, Predicate, SecretAccess, Subject};
use serde_json::{Value, json};

use crate::support::{decoded, profile, redacted, row, value};

fn digest(digit: &str) -> String {
    format!("sha256:{}", digit.repeat(64))
}

fn image(text: &str) -> Value {
    let parts = value("cel:image(object.text)", &json!({"text": text})).unwrap();
    json!([parts["registry"], parts["repository"], parts["tag"], parts["digest"]])
}

#[test]
fn an_image_has_the_parts_that_a_runtime_finds_in_it() {
    let pin = digest("a");
    for (text, parts) in [
        ("nginx", json!(["docker.io", "library/nginx", "latest", null])),
        ("index.docker.io/nginx:1.2", json!(["docker.io", "library/nginx", "1.2", null])),
        ("grafana/loki:3", json!(["docker.io", "grafana/loki", "3", null])),
        ("localhost:5000", json!(["docker.io", "library/localhost", "5000", null])),
        ("localhost/a", json!(["localhost", "a", "latest", null])),
        ("Host/a__b/c--d.e:_V", json!(["Host", "a__b/c--d.e", "_V", null])),
        ("r.example.com:5000/a/b", json!(["r.example.com:5000", "a/b", "latest", null])),
        ("[fc00::1]:5000/a:1", json!(["[fc00::1]:5000", "a", "1", null])),
        (&format!("ghcr.io/a@{pin}"), json!(["ghcr.io", "a", null, pin])),
        (&format!("ghcr.io/a:1@{pin}"), json!(["ghcr.io", "a", "1", pin])),
    ] {
        assert_eq!(image(text), parts, "{text}");
    }
    let (id, long_tag, long_name) =
        ("a".repeat(64), format!("a:{}", "1".repeat(129)), "z".repeat(248));
    for text in [
        "",
        " ",
        "Nginx",
        "a:",
        "a:-1",
        "a/",
        "a//b",
        "a___b",
        "-a.io/b",
        "a@sha256:ab",
        "a:1+2",
        "${IMAGE}",
        "https://r.io/a",
        "é",
        &id,
        &long_tag,
        &long_name,
    ] {
        assert_eq!(image(text), json!([null, null, null, null]), "{text}");
    }
}

#[test]
fn a_pods_containers_get_their_roles_and_the_digests_of_their_own_statuses() {
    let [a, b, c, d] = ["a", "b", "c", "d"].map(digest);
    let pod = json!({
        "spec": {
            "containers": [
                {"name": "web", "image": "cart:1"},
                {"name": "local", "image": "dev:1"},
                {"name": "pinned", "image": format!("cache@{c}")},
                {"name": "typo", "image": "Cart:1"},
            ],
            "initContainers": [
                {"name": "setup", "image": "cart:1"},
                {"name": "proxy", "image": "envoy", "restartPolicy": "Always"},
            ],
            "ephemeralContainers": [{"name": "debug", "image": "busybox"}],
            "volumes": [{"name": "web", "image": {"reference": "model:3"}}, {"name": "tmp"}],
        },
        "status": {
            "containerStatuses": [
                {"name": "local", "imageID": format!("docker://{d}")},
                {"name": "pinned", "imageID": format!("cache@{d}")},
                {"name": "web", "imageID": format!("docker.io/library/cart@{a}")},
            ],
            "initContainerStatuses": [
                {"name": "proxy", "imageID": d},
                {"name": "setup", "imageID": format!("docker-pullable://cart@{b}")},
            ],
            "ephemeralContainerStatuses": null,
        },
    });
    assert_eq!(
        value("cel:containers(object).map(c, [c.container, c.role, c.tag, c.digest])", &pod),
        Ok(json!([
            ["web", "app", "1", a],
            ["local", "app", "1", null],
            ["pinned", "app", null, c],
            ["typo", "app", null, null],
            ["setup", "init", "1", b],
            ["proxy", "sidecar", "latest", null],
            ["debug", "ephemeral", "latest", null],
            ["web", "volume", "3", null],
        ]))
    );
    assert_eq!(value("cel:containers(object)[3].image", &pod), Ok(json!("Cart:1")));
}

#[test]
fn containers_are_found_in_templates_and_misshapen_objects_have_none() {
    let template = json!({"template": {"spec": {"containers": [{"name": "a", "image": "b:1"}]}}});
    let one = json!([{"container": "a", "role": "app", "image": "b:1", "registry": "docker.io",
        "repository": "library/b", "tag": "1", "digest": null, "cpu_limit": null, "memory_limit": null}]);
    for (spec, expected) in [
        (template.clone(), &one),
        (json!({"jobTemplate": {"spec": template}}), &one),
        (
            json!({"template": [template], "containers": "x", "volumes": [1, {"image": 2}]}),
            &json!([]),
        ),
        (json!(null), &json!([])),
    ] {
        assert_eq!(value("cel:containers(object)", &json!({"spec": spec})).as_ref(), Ok(expected));
    }
    let hiding =
        ExtractorSpec { scrub_keys: vec!["tag".into()], ..profile("cel:containers(object)") };
    let hidden = row(&hiding, &json!({"spec": template}), SecretAccess::NotSecret).unwrap();
    assert_eq!(hidden["a"][0]["tag"], redacted());
}

#[test]
fn a_container_has_its_own_limits_or_else_those_of_its_pod() {
    let pod = json!({"spec": {
        "resources": {"limits": {"memory": "1Gi"}},
        "containers": [
            {"name": "own", "resources": {"limits": {"cpu": "500m", "memory": "64Mi"}}},
            {"name": "number", "resources": {"limits": {"cpu": 2}}},
            {"name": "none", "resources": {"requests": {"cpu": "1"}, "limits": null}},
        ],
        "volumes": [{"name": "model", "image": {"reference": "model:3"}}],
    }});
    assert_eq!(
        value("cel:containers(object).map(c, [c.cpu_limit, c.memory_limit])", &pod),
        Ok(json!([["500m", "64Mi"], ["2", "1Gi"], [null, "1Gi"], [null, null]]))
    );
}

#[test]
fn the_owner_is_the_controller() {
    let owner = |all| value("cel:owner(object)", &json!({"metadata": {"ownerReferences": all}}));
    let other = json!({"kind": "ConfigMap", "name": "x"});
    let job = json!({"kind": "Job", "name": "dump", "controller": true});
    assert_eq!(owner(json!([other, job])), Ok(json!("Job/dump")));
    assert_eq!(owner(json!([other])), Ok(Value::Null));
    assert_eq!(owner(Value::Null), Ok(Value::Null));
}

#[test]
fn the_last_manager_of_an_image_changed_it() {
    let entry = |manager: &str, day: u8, containers: Value| {
        json!({"manager": manager, "time": format!("2026-01-0{day}T00:00:00Z"),
            "fieldsV1": {"f:spec": {"f:template": {"f:spec": {"f:containers": containers}}}}})
    };
    let by = |all| value("cel:changedBy(object)", &json!({"metadata": {"managedFields": all}}));
    let helm = entry("helm", 1, json!({"k:{\"name\":\"b\"}": {".": {}, "f:image": {}}}));
    let set = entry("kubectl-set", 2, json!({"k:{\"name\":\"a\"}": {"f:image": {}}}));
    let resize = entry("vpa", 3, json!({"k:{\"name\":\"a\"}": {"f:resources": {}}}));
    assert_eq!(by(json!([set, helm, resize])), Ok(json!("kubectl-set")));
    assert_eq!(by(json!([resize])), Ok(Value::Null));
    assert_eq!(
        by(json!([entry("argocd-controller", 1, json!({}))])),
        Ok(json!("argocd-controller"))
    );
}

#[test]
fn the_team_is_the_first_key_that_is_set_on_the_object_and_then_on_its_namespace() {
    let team_keys = vec!["acme.io/team".to_owned(), "owner".to_owned()];
    let extractor =
        Extractor::compile(&ExtractorSpec { team_keys, ..profile("cel:team") }).unwrap();
    assert!(extractor.reads_namespace() && !extractor.needs_namespace());
    let team = |own: Value, of_namespace: Value| {
        let object = decoded(extractor.fields(), &json!({"metadata": own}));
        let (namespace, mut out) = (json!({"metadata": of_namespace}), Vec::new());
        let subject = Subject::new(&object, Some(&namespace), SecretAccess::NotSecret);
        extractor.extract(&subject, &mut out).unwrap();
        serde_json::from_slice::<Value>(&out).unwrap()["a"].take()
    };
    let both = json!({"labels": {"owner": "second"}, "annotations": {"acme.io/team": "first"}});
    assert_eq!(team(both.clone(), json!({})), "first");
    assert_eq!(team(json!({"labels": {"owner": "own"}}), both.clone()), "own");
    assert_eq!(team(json!({"labels": {"owner": "", "team": "other"}}), both), "first");
    assert_eq!(team(json!({"labels": null}), json!({})), Value::Null);
    assert!(Predicate::compile("team == 'a'").unwrap_err().to_string().contains("`team`"));
}
