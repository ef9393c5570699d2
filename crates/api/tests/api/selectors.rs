use kollect_api::{Kind, LabelSelector};

use crate::support::*;

fn selector(text: &str) -> LabelSelector {
    serde_json::from_value(yaml(text)).unwrap()
}

#[test]
fn each_operator_matches_as_in_kubernetes() {
    for (text, query, on_web_db_and_unlabelled) in [
        ("{}", "", [true, true, true]),
        ("matchLabels: {app: web}", "app=web", [true, false, false]),
        ("matchLabels: {app: ''}", "app=", [false, false, false]),
        (
            "matchExpressions: [{key: app, operator: In, values: [a, db]}]",
            "app in (a,db)",
            [false, true, false],
        ),
        (
            "matchExpressions: [{key: app, operator: NotIn, values: [db]}]",
            "app notin (db)",
            [true, false, true],
        ),
        ("matchExpressions: [{key: app, operator: Exists}]", "app", [true, true, false]),
        (
            "{matchLabels: {app: web}, matchExpressions: [{key: tier, operator: DoesNotExist}]}",
            "app=web,!tier",
            [true, false, false],
        ),
    ] {
        let selector = selector(text);
        let matches = |app: Option<&str>| selector.matches(|key| app.filter(|_| key == "app"));
        assert_eq!(
            [Some("web"), Some("db"), None].map(matches),
            on_web_db_and_unlabelled,
            "{text}"
        );
        assert_eq!(selector.to_query(), query);
    }
}

#[test]
fn a_selector_that_kubernetes_would_refuse_is_refused() {
    for (text, field) in [
        ("matchLabels: {app.kubernetes.io/name: Web_1.0, empty: ''}", ""),
        ("matchLabels: {app: 'a,b=c'}", "matchLabels"),
        ("matchLabels: {a/b/c: x}", "matchLabels"),
        ("matchExpressions: [{key: '', operator: Exists}]", "matchExpressions[0].key"),
        (
            "matchExpressions: [{key: a, operator: Equals, values: [b]}]",
            "matchExpressions[0].operator",
        ),
        ("matchExpressions: [{key: a, operator: In}]", "matchExpressions[0].values"),
        (
            "matchExpressions: [{key: a, operator: Exists, values: [b]}]",
            "matchExpressions[0].values",
        ),
        (
            "matchExpressions: [{key: a, operator: In, values: ['b)']}]",
            "matchExpressions[0].values[0]",
        ),
    ] {
        let errors =
            verdict(Kind::Target, &format!("{{profileRef: p, labelSelector: {{{text}}}}}")).errors;
        assert_eq!(fields(&errors).join(" ").replace("spec.labelSelector.", ""), field, "{text}");
    }
}
