//! Standard Kubernetes status conditions.

objects! {
    /// One aspect of the resource's state.
    pub struct Condition {
        /// The aspect, such as `Ready`.
        #[serde(rename = "type")]
        #[schemars(length(max = 316), pattern(TYPE_PATTERN))]
        type_: String,
        /// Whether it holds: `True`, `False` or `Unknown`.
        status: ConditionStatus,
        /// The cause in one CamelCase word, for programs.
        #[schemars(length(min = 1, max = 1024), pattern(REASON_PATTERN))]
        reason: String,
        /// The cause and the remedy, for people.
        #[schemars(length(max = 32768))]
        message: String,
        /// When `status` last changed.
        #[schemars(extend("format" = "date-time"))]
        last_transition_time: String,
        /// The `metadata.generation` that this condition describes.
        #[schemars(range(min = 0))]
        observed_generation?: Option<i64>,
    }
}

choices! {
    /// Whether a condition holds.
    #[derive(Default)]
    pub enum ConditionStatus {
        /// It holds.
        True = "True",
        /// It does not hold.
        False = "False",
        /// It has not been determined.
        #[default]
        Unknown = "Unknown",
    }
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

// Kubernetes' own patterns for `metav1.Condition`.
const TYPE_PATTERN: &str = r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$";
const REASON_PATTERN: &str = "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$";
