//! Adds up the attributes of rows as a profile's `spec.metrics` say.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::BuildHasher;

use kollect_api::Metric;
use kollect_engine::{Column, Row};
use serde_json::value::RawValue;

use super::series::Labels;

pub(super) const OBJECT_COUNT: &str = "object_count";
const MOST_TUPLES: usize = 200;
const LONGEST_LABEL_VALUE: usize = 256;
const FIXED_LABELS: [&str; 3] = ["profile", "gvk", "series"];

/// Which sums a profile asks for.
#[derive(PartialEq)]
pub(super) struct Formulas<'a> {
    all: Vec<Formula<'a>>,
    /// The profile has no `spec.metrics`, so every attribute that holds a number gets a sum.
    is_implied: bool,
}

/// One series: the sum of an attribute, for each tuple of label values.
#[derive(PartialEq)]
struct Formula<'a> {
    series: &'a str,
    attribute: &'a str,
    /// Each label's name and attribute, in the order in which tuples are compared.
    labels: Vec<(String, &'a str)>,
}

impl<'a> Formulas<'a> {
    pub fn new(metrics: &'a [Metric], columns: &'a [Column]) -> Self {
        let stated = |metric: &'a Metric| Formula {
            series: &metric.name,
            attribute: &metric.path,
            labels: label_names(&metric.labels),
        };
        let implied = |column: &'a Column| Formula {
            series: &column.name,
            attribute: &column.name,
            labels: Vec::new(),
        };
        let mut all: Vec<Formula<'a>> = match metrics {
            [] => columns.iter().map(implied).collect(),
            _ => metrics.iter().map(stated).collect(),
        };
        all.retain(|formula| formula.series != OBJECT_COUNT || !formula.labels.is_empty());
        Self { all, is_implied: metrics.is_empty() }
    }
}

/// Gives each attribute a valid and unique label name, since a bad label fails the whole scrape.
fn label_names(attributes: &[String]) -> Vec<(String, &str)> {
    let mut attributes = Vec::from_iter(attributes);
    attributes.sort();
    let mut labels: Vec<(String, &str)> = Vec::new();
    for attribute in attributes {
        let mut name = attribute.replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        let starts_well = name.starts_with(|it: char| !it.is_ascii_digit());
        if !starts_well || name.starts_with("__") || FIXED_LABELS.contains(&name.as_str()) {
            name.insert_str(0, "label_");
        }
        while labels.iter().any(|(taken, _)| *taken == name) {
            name.push('_');
        }
        labels.push((name, attribute));
    }
    labels
}

/// The sums over one kind.
#[derive(Default)]
pub(super) struct Sums {
    pub objects: usize,
    pub plain: BTreeMap<String, f64>,
    pub labeled: BTreeMap<String, Tuples>,
}

impl Sums {
    pub fn add<'a>(&mut self, formulas: &Formulas<'_>, rows: impl Iterator<Item = &'a Row>) {
        // A sum that the profile states has a series even without rows.
        for formula in formulas.all.iter().filter(|it| !formulas.is_implied && it.labels.is_empty())
        {
            entry(&mut self.plain, formula.series);
        }
        for row in rows {
            self.objects += 1;
            // A Secret's value may be a number, and nobody asked to publish it.
            if formulas.all.is_empty() || formulas.is_implied && row.gvk().is_secret() {
                continue;
            }
            let attributes: HashMap<String, &RawValue> =
                serde_json::from_str(row.attributes_json()).unwrap_or_default();
            let text = |name: &str| attributes.get(name).map(|it| text(it)).unwrap_or_default();
            for formula in &formulas.all {
                let number = text(formula.attribute).parse::<f64>().ok();
                let Some(number) = number.filter(|number| number.is_finite()) else { continue };
                if formula.labels.is_empty() {
                    *entry(&mut self.plain, formula.series) += number;
                    continue;
                }
                let tuple = formula.labels.iter().map(|(name, attribute)| {
                    let value = text(attribute);
                    (name.clone(), value[..value.floor_char_boundary(LONGEST_LABEL_VALUE)].into())
                });
                entry(&mut self.labeled, formula.series).add(tuple.collect(), number);
            }
        }
    }
}

fn entry<'a, T: Default>(map: &'a mut BTreeMap<String, T>, series: &str) -> &'a mut T {
    map.entry(series.to_owned()).or_default()
}

/// A string's content, nothing for null, and the JSON of any other value.
fn text(value: &RawValue) -> Cow<'_, str> {
    match value.get() {
        "null" => Cow::Borrowed(""),
        json if json.starts_with('"') => Cow::Owned(serde_json::from_str(json).unwrap_or_default()),
        json => Cow::Borrowed(json),
    }
}

/// The sums of the label tuples that sort first.
#[derive(Default)]
pub(super) struct Tuples {
    pub kept: BTreeMap<Labels, f64>,
    /// Hashes of the others. One that was pushed out sorts last for good, so no sum is partial.
    dropped: HashSet<u64>,
}

impl Tuples {
    fn add(&mut self, tuple: Labels, number: f64) {
        *self.kept.entry(tuple).or_default() += number;
        if self.kept.len() > MOST_TUPLES
            && let Some((last, _)) = self.kept.pop_last()
        {
            self.dropped.insert(self.dropped.hasher().hash_one(last));
        }
    }

    /// The number of tuples that were left out, which starts again at zero.
    pub fn take_dropped(&mut self) -> u64 {
        std::mem::take(&mut self.dropped).len() as u64
    }
}
