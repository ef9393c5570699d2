//! The access file, which says what each group may see.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use kollect_answers::store::{Field, Filter};
use kollect_answers::stores::Restricted;
use serde::{Deserialize, Deserializer};

/// The rules of an access file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Access {
    rules: Vec<Rule>,
}

/// Every field that it has must hold.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    groups: Vec<String>,
    #[serde(default, deserialize_with = "present")]
    clusters: Option<Vec<String>>,
    #[serde(default, deserialize_with = "present")]
    namespaces: Option<Vec<String>>,
    #[serde(default, deserialize_with = "present")]
    teams: Option<Vec<String>>,
}

/// A field that is written without a value must not pass for one that restricts nothing.
fn present<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Vec<String>>, D::Error> {
    Option::deserialize(value).map(|list| Some(list.unwrap_or_default()))
}

impl Access {
    /// Reads and checks the file.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let access: Self = serde_saphyr::from_reader(File::open(path)?)?;
            access.check().map(|()| access)
        };
        read().map_err(|error| anyhow!("the access file {}: {error}", path.display()))
    }

    fn check(&self) -> anyhow::Result<()> {
        ensure!(!self.rules.is_empty(), "it has no rule, so nobody would see anything; add one");
        for (place, Rule { groups, clusters, namespaces, teams }) in self.rules.iter().enumerate() {
            let lists = [Some(groups), clusters.as_ref(), namespaces.as_ref(), teams.as_ref()];
            for (field, names) in
                ["groups", "clusters", "namespaces", "teams"].into_iter().zip(lists)
            {
                let Some(names) = names else { continue };
                let all =
                    if field == "groups" { "" } else { ", or leave the field out to mean all" };
                ensure!(
                    !names.is_empty()
                        && names.iter().all(|it| !it.trim().is_empty() && !it.contains('*')),
                    "rules[{place}].{field} is empty or has a pattern; list whole names{all}"
                );
            }
        }
        Ok(())
    }

    /// Those of a person's groups that a rule names. The others would only fill their cookie.
    pub(super) fn known(&self, groups: Vec<String>) -> BTreeSet<String> {
        groups
            .into_iter()
            .filter(|it| self.rules.iter().any(|rule| rule.groups.contains(it)))
            .collect()
    }

    /// The rules of these groups, or `None` if they may see everything.
    pub(super) fn rules(&self, groups: &BTreeSet<String>) -> Option<Arc<[Filter]>> {
        let filter = |rule: &Rule| {
            let fields = [
                (Field::Cluster, &rule.clusters),
                (Field::Namespace, &rule.namespaces),
                (Restricted::team(), &rule.teams),
            ];
            let restricted =
                fields.into_iter().filter_map(|(field, names)| Some((field, names.as_ref()?)));
            restricted.fold(None, |filter: Option<Filter>, (field, names)| {
                Some(filter.unwrap_or_default().with(field, names))
            })
        };
        self.rules
            .iter()
            .filter(|rule| rule.groups.iter().any(|it| groups.contains(it)))
            .map(filter)
            .collect()
    }
}
