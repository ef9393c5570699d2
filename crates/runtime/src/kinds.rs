//! Kinds, by the names that people give to kubectl.

use anyhow::bail;
use kollect_api::Gvk;
use kollect_engine::{GroupKind, summarize};
#[cfg(feature = "cluster")]
use kollect_source::cluster::Query;

/// kubectl's short names, for where no API server can be asked.
const SHORT_NAMES: [(&str, &str); 14] = [
    ("ConfigMap", "cm"),
    ("CronJob", "cj"),
    ("CustomResourceDefinition", "crd"),
    ("DaemonSet", "ds"),
    ("Deployment", "deploy"),
    ("Ingress", "ing"),
    ("Namespace", "ns"),
    ("Node", "no"),
    ("PersistentVolumeClaim", "pvc"),
    ("Pod", "po"),
    ("ReplicaSet", "rs"),
    ("Service", "svc"),
    ("ServiceAccount", "sa"),
    ("StatefulSet", "sts"),
];

/// A kind with the names that kubectl knows it by.
#[derive(Clone, Default)]
pub struct NamedKind {
    /// The kind.
    pub gvk: Gvk,
    /// The name in API paths.
    pub plural: String,
    /// Such as `deploy`.
    pub short_names: Vec<String>,
    /// Whether its objects are in namespaces. A guess says that they are.
    pub is_namespaced: bool,
    /// Whether it can be watched. A guess says that it can.
    pub is_watchable: bool,
}

impl NamedKind {
    /// Gives a kind the plural and short name that it most likely has.
    pub fn guess(gvk: &Gvk) -> Self {
        let lower = gvk.kind.to_lowercase();
        let plural = match lower.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            _ if lower.ends_with('s') => format!("{lower}es"),
            _ => format!("{lower}s"),
        };
        let short = SHORT_NAMES.iter().filter(|(kind, _)| kind.eq_ignore_ascii_case(&lower));
        let short_names = short.map(|(_, name)| (*name).to_owned()).collect();
        Self { gvk: gvk.clone(), plural, short_names, is_namespaced: true, is_watchable: true }
    }

    /// Whether it goes by this word, as in `deploy`, `Deployment` or `deployments.apps`.
    pub(crate) fn is_called(&self, word: &str) -> bool {
        let (name, group) =
            word.split_once('.').map_or((word, None), |(name, group)| (name, Some(group)));
        let mut names = [&self.gvk.kind, &self.plural].into_iter().chain(&self.short_names);
        names.any(|own| own.eq_ignore_ascii_case(name))
            && group.is_none_or(|group| group.eq_ignore_ascii_case(&self.gvk.group))
    }

    /// Its objects at `version`, in one namespace if it has any and one is given.
    #[cfg(feature = "cluster")]
    pub(crate) fn query(&self, version: &str, namespace: Option<&str>) -> Query {
        let query = Query::new(&self.gvk.group, version, &self.plural);
        match namespace.filter(|_| self.is_namespaced) {
            Some(namespace) => query.in_namespace(namespace),
            None => query,
        }
    }

    /// A name that stands for no other kind.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.plural, self.gvk.group).trim_end_matches('.').to_owned()
    }
}

/// The kind with this name. Of several, one of Kubernetes' own wins, as it does in kubectl.
pub fn find<'a>(kinds: &'a [NamedKind], word: &str) -> anyhow::Result<Option<&'a NamedKind>> {
    let called = Vec::from_iter(kinds.iter().filter(|kind| kind.is_called(word)));
    let built_in = called.iter().find(|kind| kind.gvk.is_built_in());
    let Some(first) = built_in.or(called.first()) else { return Ok(None) };
    if built_in.is_none()
        && called.iter().any(|kind| GroupKind::of(&kind.gvk) != GroupKind::of(&first.gvk))
    {
        let names = summarize(called.iter().map(|kind| kind.full_name()), ", ");
        bail!("{word:?} may be more than one kind; use one of: {names}");
    }
    Ok(Some(first))
}
