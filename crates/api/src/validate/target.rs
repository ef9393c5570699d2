//! Rules for KollectTarget and KollectClusterTarget.

use kollect_extract::Predicate;

use super::{Limits, Verdict, indexed};
use crate::{KollectClusterTarget, KollectTarget, LabelSelector, ResourceRule, TargetSpec};

pub(crate) fn check(target: &KollectTarget, _: &Limits, verdict: &mut Verdict) {
    let spec = &target.spec;
    verdict.plain_name("spec.profileRef", &spec.profile_ref);
    verdict.selector("spec.namespaceSelector", spec.namespace_selector.as_ref());
    check_filters(spec, verdict);
}

pub(crate) fn check_cluster(target: &KollectClusterTarget, _: &Limits, verdict: &mut Verdict) {
    let spec = &target.spec;
    verdict.profile_ref("spec.profileRef", &spec.profile_ref);
    verdict.mandatory_namespace_selector(spec.namespace_selector.as_ref());
    check_filters(&spec.clone().into(), verdict);
}

fn check_filters(spec: &TargetSpec, verdict: &mut Verdict) {
    verdict.set("spec.includedNamespaces", &spec.included_namespaces);
    verdict.set("spec.excludedNamespaces", &spec.excluded_namespaces);
    let (field, excluded) = ("spec.namespaceExcludeSelector", &spec.namespace_exclude_selector);
    verdict.selector(field, excluded.as_ref());
    if excluded.as_ref().is_some_and(LabelSelector::is_empty) {
        verdict.warn(field, "is empty, so it excludes every namespace; remove it to exclude none");
    }
    verdict.selector("spec.labelSelector", spec.label_selector.as_ref());
    check_rules(&spec.resource_rules, verdict);
    for (field, kind) in indexed("spec.excludedKinds", &spec.excluded_kinds) {
        verdict.gvk(&field, &kind.into());
    }
    if !spec.resource_rules.is_empty() {
        let ignored = "is ignored because resourceRules is set";
        if spec.label_selector.as_ref().is_some_and(|selector| !selector.is_empty()) {
            verdict.warn("spec.labelSelector", ignored);
        }
        if !spec.names.is_empty() {
            verdict.warn("spec.names", ignored);
        }
    }
}

fn check_rules(rules: &[ResourceRule], verdict: &mut Verdict) {
    for (field, rule) in indexed("spec.resourceRules", rules) {
        verdict.gvk(&format!("{field}.gvk"), &rule.gvk);
        verdict.selector(&format!("{field}.namespaceSelector"), rule.namespace_selector.as_ref());
        verdict.label_matchers(&field, &rule.match_labels, &rule.match_expressions);
        if !rule.match_policy.trim().is_empty()
            && let Err(error) = Predicate::compile(&rule.match_policy)
        {
            verdict.error(&format!("{field}.matchPolicy"), error);
        }
    }
}
