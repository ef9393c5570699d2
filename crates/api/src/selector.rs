//! Kubernetes label selectors.

use std::collections::BTreeMap;

objects! {
    /// Matches labels. Every entry must hold, so an empty selector matches everything.
    #[derive(PartialOrd, Ord, Hash)]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub struct LabelSelector {
        /// Labels that must be present with exactly these values.
        match_labels?: BTreeMap<String, String>,
        /// Conditions on labels, all of which must hold.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        match_expressions?: Vec<SelectorRequirement>,
    }

    /// A condition on one label.
    #[derive(PartialOrd, Ord, Hash)]
    pub struct SelectorRequirement {
        /// The label's key.
        key: String,
        /// `In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent.
        operator: String,
        /// At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        values?: Vec<String>,
    }
}

impl LabelSelector {
    /// Whether it has no label and no expression, and so matches everything.
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Whether the labels that `get` looks up satisfy the selector.
    pub fn matches<'a>(&self, get: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.match_labels.iter().all(|(key, value)| get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.matches(&get))
    }

    /// All of its conditions, with each of `match_labels` as an `In`.
    pub fn requirements(&self) -> impl Iterator<Item = SelectorRequirement> {
        let labels = self.match_labels.iter().map(|(key, value)| SelectorRequirement {
            key: key.clone(),
            operator: "In".to_owned(),
            values: vec![value.clone()],
        });
        labels.chain(self.match_expressions.iter().cloned())
    }

    /// The API server's `labelSelector` syntax, not yet percent-encoded.
    ///
    /// The syntax has no quoting: this means the same as [`matches`](Self::matches) only for a
    /// selector that passed validation.
    pub fn to_query(&self) -> String {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let expressions = self.match_expressions.iter().map(SelectorRequirement::to_query);
        labels.chain(expressions).collect::<Vec<_>>().join(",")
    }
}

impl SelectorRequirement {
    /// Whether the labels that `get` looks up satisfy it. An unknown operator matches nothing.
    pub fn matches<'a>(&self, get: impl Fn(&str) -> Option<&'a str>) -> bool {
        let label = get(&self.key);
        let listed = || label.is_some_and(|label| self.values.iter().any(|value| value == label));
        match self.operator.as_str() {
            "In" => listed(),
            "NotIn" => !listed(),
            "Exists" => label.is_some(),
            "DoesNotExist" => label.is_none(),
            _ => false,
        }
    }

    fn to_query(&self) -> String {
        let key = &self.key;
        match self.operator.as_str() {
            "Exists" => key.clone(),
            "DoesNotExist" => format!("!{key}"),
            other => format!("{key} {} ({})", other.to_lowercase(), self.values.join(",")),
        }
    }
}
