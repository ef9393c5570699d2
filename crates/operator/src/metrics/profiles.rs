//! The series that profiles ask for. They read every row, so they are worked out again only when
//! the rows have changed.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use kollect_engine::{Snapshot, TargetPlan, reason};

use super::series::{Labels, Series, labels, with};
use super::sums::{Formulas, OBJECT_COUNT, Sums};
use super::targets::Target;

/// The sums of the last scrape, by the profile's bare name, which is all that the label holds.
#[derive(Default)]
pub(super) struct Profiles(BTreeMap<String, Profile>);

#[derive(Default)]
struct Profile {
    /// What the sums were made from.
    sources: Vec<(Arc<TargetPlan>, Snapshot)>,
    /// By kind, as `group/version/Kind`.
    sums: BTreeMap<String, Sums>,
    /// The tuples dropped so far, by kind and series.
    dropped: BTreeMap<(String, String), u64>,
}

impl Profiles {
    pub fn describe(&mut self, current: &mut Series, targets: &[Target<'_>]) {
        let objects = current
            .gauges("kollect_collected_objects", "Objects that have a row, by profile and gvk");
        let plain = current.gauges(
            "kollect_custom_resource_series",
            "Sums of attributes, and object_count, by profile, gvk and series",
        );
        let labeled = current.gauges(
            "kollect_custom_resource_labeled_series",
            "Sums of attributes, also by the labels that the profile names",
        );
        let capped = current.counters(
            "kollect_custom_resource_labeled_series_capped",
            "Label tuples left out after the first 200, added whenever the sums are worked out",
        );
        let mut users: BTreeMap<&str, Vec<&Target<'_>>> = BTreeMap::new();
        for target in targets {
            users.entry(&target.plan.profile).or_default().push(target);
        }
        self.0.retain(|name, _| users.contains_key(name.as_str()));
        for (name, targets) in users {
            let profile = self.0.entry(name.to_owned()).or_default();
            // Half a list would look like a drop in the sums.
            if targets.iter().all(|target| target.state != reason::LISTING) {
                profile.update(&targets);
            }
            let of_kind = |gvk: &str| labels([("profile", name), ("gvk", gvk)]);
            let of_series = |gvk: &str, series: &str| with(&of_kind(gvk), "series", series);
            for (gvk, sums) in &profile.sums {
                objects.get_or_create(&of_kind(gvk)).set(sums.objects as f64);
                plain.get_or_create(&of_series(gvk, OBJECT_COUNT)).set(sums.objects as f64);
                for (series, sum) in &sums.plain {
                    plain.get_or_create(&of_series(gvk, series)).set(*sum);
                }
                for (series, tuples) in &sums.labeled {
                    for (tuple, sum) in &tuples.kept {
                        let labels: Labels = [of_series(gvk, series), tuple.clone()].concat();
                        labeled.get_or_create(&labels).set(*sum);
                    }
                }
            }
            for ((gvk, series), count) in &profile.dropped {
                capped.get_or_create(&of_series(gvk, series)).inc_by(*count);
            }
        }
    }
}

impl Profile {
    /// Works the sums out again, unless the plans and the rows are those of the last time.
    fn update(&mut self, targets: &[&Target<'_>]) {
        let is_current = self.sources.len() == targets.len()
            && self.sources.iter().zip(targets).all(|((plan, rows), now)| {
                plan == now.plan
                    && rows.is_complete() == now.rows.is_complete()
                    && rows.has_the_rows_of(&now.rows)
            });
        self.sources = targets.iter().map(|it| (Arc::clone(it.plan), it.rows.clone())).collect();
        if is_current {
            return;
        }
        self.sums = add_up(targets);
        let earlier = std::mem::take(&mut self.dropped);
        for (gvk, sums) in &mut self.sums {
            for (series, tuples) in &mut sums.labeled {
                let key = (gvk.clone(), series.clone());
                let count = earlier.get(&key).unwrap_or(&0) + tuples.take_dropped();
                self.dropped.insert(key, count);
            }
        }
    }
}

fn add_up(targets: &[&Target<'_>]) -> BTreeMap<String, Sums> {
    // Profiles of one name in several namespaces may differ, so targets are grouped by formulas.
    let mut groups: Vec<(Formulas<'_>, Vec<&Target<'_>>)> = Vec::new();
    for target in targets {
        let Some(rows) = target.rows.targets.values().next() else { continue };
        let formulas = Formulas::new(&target.plan.metrics, &rows.columns);
        match groups.iter_mut().find(|(known, _)| *known == formulas) {
            Some((_, users)) => users.push(target),
            None => groups.push((formulas, vec![target])),
        }
    }
    let mut all: BTreeMap<String, Sums> = BTreeMap::new();
    for (formulas, users) in &groups {
        let mut seen = HashSet::new();
        for target in users {
            // Rows that are unknown are not zero rows.
            let known = target.plan.kinds().filter(|_| target.rows.is_complete());
            let mut kinds = BTreeMap::from_iter(known.map(|gvk| (gvk, Vec::new())));
            target.rows.rows().for_each(|row| kinds.entry(row.gvk()).or_default().push(row));
            for (gvk, rows) in kinds {
                let sums = all.entry(format!("{}/{}/{}", gvk.group, gvk.version, gvk.kind));
                let rows = rows.into_iter();
                let rows = rows.filter(|row| users.len() == 1 || seen.insert((gvk, row.object())));
                sums.or_default().add(formulas, rows);
            }
        }
    }
    all
}
