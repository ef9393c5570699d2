//! How one resource names a kind, a profile, a Secret or a sink.

use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::GoDuration;

objects! {
    /// A kind of Kubernetes object. In a profile or a rule, `*` in any field makes it a pattern:
    /// it stands for the served kinds that it matches, which may be none.
    #[derive(PartialOrd, Ord, Hash)]
    pub struct Gvk {
        /// API group, such as `apps`. Leave it out for the core group (Pod, Service, ConfigMap).
        group?: String,
        /// API version, such as `v1`. `*` is the version that the server prefers.
        version: String,
        /// Kind, such as `Deployment`.
        kind: String,
    }

    /// A kind at any version. `*` stands for any group or kind.
    pub struct KindRef {
        /// API group, such as `apps`. Leave it out for the core group.
        group?: String,
        /// Kind, such as `Lease`.
        kind: String,
    }

    /// A KollectProfile in any namespace.
    pub struct ProfileRef {
        /// Name of the KollectProfile.
        name: String,
        /// Namespace of the KollectProfile. It must be given.
        namespace?: String,
    }

    /// A Secret.
    #[derive(PartialOrd, Ord, Hash)]
    pub struct SecretRef {
        /// Name of the Secret.
        name: String,
        /// Namespace of the Secret; by default the sink's. A Secret in another namespace must list
        /// the sink's namespace in its annotation `kollect.dev/allowed-namespaces`, unless the
        /// operator runs with `--allow-cross-namespace-secrets`.
        namespace?: String,
    }

    /// A sink: either its name alone, or an object with `name` and settings for this inventory.
    // `remote` turns the derived code into inherent functions, which the impls below call.
    #[serde(remote = "Self")]
    // A structural schema can admit both a string and an object only by naming no type.
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub struct SinkRef {
        /// Name of the sink.
        name: String,
        /// Namespace of the sink. Only a KollectClusterInventory may set it, and there it defaults
        /// to `sinkNamespace`.
        namespace?: String,
        /// How often this sink is checked and repaired while nothing changes, from `0s` (never) to
        /// `24h`. Overrides the sink's and the inventory's `exportMinInterval`.
        export_min_interval?: Option<GoDuration>,
        /// Splits a document or message larger than this many bytes into parts. Database rows are
        /// never split. At most the operator's `--max-export-bytes`.
        max_export_bytes?: Option<i64>,
    }
}

impl Gvk {
    /// Stands for any group, version or kind.
    pub const ANY: &str = "*";

    /// Whether it has a wildcard, and so stands for those kinds of a source that it matches.
    pub fn is_pattern(&self) -> bool {
        [&self.group, &self.version, &self.kind].iter().any(|part| *part == Self::ANY)
    }

    /// Whether it names this kind, at whatever version, or matches it by a wildcard.
    pub fn matches_kind(&self, group: &str, kind: &str) -> bool {
        let is = |own: &str, other: &str| own == Self::ANY || own.eq_ignore_ascii_case(other);
        let is_core = |group: &str| group.is_empty() || group.eq_ignore_ascii_case("core");
        (is(&self.group, group) || is_core(&self.group) && is_core(group)) && is(&self.kind, kind)
    }

    /// Whether it names or matches this kind at this version.
    pub fn matches(&self, other: &Self) -> bool {
        self.matches_kind(&other.group, &other.kind)
            && (self.version == Self::ANY || self.version == other.version)
    }

    /// The group as the API server spells it: in lower case, and empty for the core group.
    pub fn api_group(&self) -> String {
        Some(self.group.to_ascii_lowercase()).filter(|group| group != "core").unwrap_or_default()
    }

    /// Whether its group has the name of one of Kubernetes' own: without a dot, or in `k8s.io`.
    pub fn is_built_in(&self) -> bool {
        !self.group.contains('.') || self.group.ends_with(".k8s.io")
    }

    /// Whether this is the core Secret kind, in any spelling that discovery might accept.
    pub fn is_secret(&self) -> bool {
        let group = self.group.trim();
        (group.is_empty() || group.eq_ignore_ascii_case("core"))
            && self.kind.trim().eq_ignore_ascii_case("Secret")
    }
}

impl From<&KindRef> for Gvk {
    fn from(KindRef { group, kind }: &KindRef) -> Self {
        Self { group: group.clone(), version: Self::ANY.to_owned(), kind: kind.clone() }
    }
}

impl fmt::Display for Gvk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.group.is_empty() {
            write!(f, "{}/", self.group)?;
        }
        write!(f, "{} {}", self.version, self.kind)
    }
}

impl From<&str> for SinkRef {
    fn from(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

impl Serialize for SinkRef {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for SinkRef {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NameOrObject)
    }
}

/// Reads either form of a [`SinkRef`]. An untagged enum's errors would lose the field and the
/// cause.
struct NameOrObject;

impl<'de> de::Visitor<'de> for NameOrObject {
    type Value = SinkRef;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sink's name, or an object with `name`")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<SinkRef, E> {
        Ok(name.into())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<SinkRef, A::Error> {
        SinkRef::deserialize(MapAccessDeserializer::new(map))
    }
}
