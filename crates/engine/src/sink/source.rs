//! Where a destination's rows come from: one cluster, or files.

use std::fmt;

/// Identifies a source. The default is a cluster of which nothing is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceId {
    /// Whether it is the files of `--from`. The other fields are then empty.
    pub is_files: bool,
    /// The UID of the Namespace `kube-system`, if that can be read.
    pub uid: String,
    /// The fingerprint of the cluster's certificate authority, if it has its own.
    pub ca: String,
    /// The API server's address, which tells apart clusters behind one proxy, since those share an
    /// authority. Only the command line sets it: from a pod, most clusters have the same address.
    pub address: String,
}

impl SourceId {
    /// The Namespace whose UID stands for a cluster.
    pub const NAMESPACE: &str = "kube-system";

    /// The files of `--from`.
    pub fn files() -> Self {
        Self { is_files: true, ..Self::default() }
    }

    /// Reads what `Display` wrote. Anyone may have edited a record, and [`Self::name`] is shown in
    /// a command, so a UID or fingerprint of another form counts as absent.
    pub fn parse(text: &str) -> Self {
        let field = |name: &str| {
            let mut values = text.split(' ').filter_map(|word| word.strip_prefix(name));
            values.next().unwrap_or_default().to_owned()
        };
        let is_plain =
            |value: &String| value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let [uid, ca] =
            ["uid=", "ca="].map(|name| Some(field(name)).filter(is_plain).unwrap_or_default());
        Self { is_files: text == "files", uid, ca, address: field("address=") }
    }

    /// Whether both are one source. `None` if they have nothing to be compared by.
    pub fn is_same(&self, other: &Self) -> Option<bool> {
        let equal = |a: &str, b: &str| (!a.is_empty() && !b.is_empty()).then(|| a == b);
        if [self, other].contains(&&Self::default()) {
            None
        } else if self.is_files || other.is_files {
            Some(self == other)
        } else {
            // Clusters behind one proxy share an authority.
            let is_elsewhere = equal(&self.address, &other.address) == Some(false);
            equal(&self.uid, &other.uid)
                .or(equal(&self.ca, &other.ca).map(|same| same && !is_elsewhere))
        }
    }

    /// The word by which `kollect.dev/take-over` names it.
    pub fn name(&self) -> &str {
        let names = [if self.is_files { "files" } else { "" }, &self.uid, &self.ca];
        names.into_iter().find(|name| !name.is_empty()).unwrap_or("unrecorded")
    }

    /// Names it in a message, after "from".
    pub(super) fn describe(&self) -> String {
        match self.to_string() {
            _ if self.is_files => "files".to_owned(),
            text if text.is_empty() => "a source that is not recorded".to_owned(),
            text => format!("the cluster with {text}"),
        }
    }
}

impl fmt::Display for SourceId {
    /// What a destination records: `files`, or the known ones of `uid=… ca=… address=…`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = [("uid", &self.uid), ("ca", &self.ca), ("address", &self.address)];
        let known = fields.into_iter().filter(|(_, value)| !value.is_empty());
        let words = Vec::from_iter(known.map(|(name, value)| format!("{name}={value}")));
        if self.is_files { f.write_str("files") } else { f.write_str(&words.join(" ")) }
    }
}
