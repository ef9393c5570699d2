//! `helm:release.<field>`: reads the release that Helm stores in a Secret.

use std::io::Read;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::bufread::MultiGzDecoder;
use serde_json::Value;

use crate::error::type_of;
use crate::{CompileError, EvalError, Fields, Subject, limits};

pub(crate) const PREFIX: &str = "helm:release.";

const ALIASES: [(&str, &str); 7] = [
    ("releaseName", "name"),
    ("chartName", "chart.metadata.name"),
    ("chartVersion", "chart.metadata.version"),
    ("appVersion", "chart.metadata.appVersion"),
    ("revision", "version"),
    ("status", "info.status"),
    ("lastDeployed", "info.last_deployed"),
];

/// The parts of a release that no path may read: they hold Secrets or their ingredients.
const DENIED: [&str; 6] =
    ["manifest", "hooks", "chart.templates", "chart.files", "chart.values", "chart.raw"];

/// These need the Secret opt-in: the user's values, and the notes, where charts print passwords.
const CONFIDENTIAL: [&[&str]; 2] = [&["config"], &["info", "notes"]];

/// A permitted path into a release.
#[derive(Clone, Debug)]
pub(crate) struct ReleaseField {
    keys: Vec<String>,
}

impl ReleaseField {
    /// `source` is the whole path, with [`PREFIX`].
    pub(crate) fn compile(source: &str) -> Result<Self, CompileError> {
        let field = source.strip_prefix(PREFIX).unwrap_or(source).trim();
        let field = ALIASES.iter().find(|(alias, _)| *alias == field).map_or(field, |(_, to)| to);
        let keys: Vec<String> = field.split('.').map(str::to_owned).collect();
        let refuse = |cause: &str| {
            let fix = "use a field such as chartName, chartVersion, status or chart.metadata.<key>";
            Err(CompileError::at(source, PREFIX.len(), format_args!("{cause}; {fix}")))
        };
        if keys.iter().any(String::is_empty) {
            return refuse("a field name is missing");
        }
        // Comparing only the shared length also denies a parent, which would contain the part.
        let overlaps =
            |denied: &str| denied.split('.').zip(&keys).all(|(a, b)| a.eq_ignore_ascii_case(b));
        if DENIED.into_iter().any(overlaps) {
            return refuse("a release's manifests, hooks and chart contents are never exported");
        }
        Ok(Self { keys })
    }

    /// Whether this names what counts as Secret data.
    pub(crate) fn needs_opt_in(&self) -> bool {
        let is_within = |part: &&[&str]| part.len() <= self.keys.len() && self.overlaps(part);
        CONFIDENTIAL.iter().any(is_within)
    }

    /// Whether this reads Secret data, also as a part of something larger.
    pub(crate) fn reads_secret_data(&self) -> bool {
        CONFIDENTIAL.iter().any(|part| self.overlaps(part))
    }

    fn overlaps(&self, part: &[&str]) -> bool {
        part.iter().zip(&self.keys).all(|(a, b)| a.eq_ignore_ascii_case(b))
    }

    /// Adds this field to what is decoded of a release.
    pub(crate) fn add_to(&self, release_fields: &mut Fields) {
        release_fields.add(&self.keys.iter().map(String::as_str).collect::<Vec<_>>());
    }

    pub(crate) fn read<'a>(&self, release: &'a Value) -> Result<&'a Value, EvalError> {
        self.keys.iter().try_fold(release, |node, key| match node {
            Value::Object(_) | Value::Null => Ok(&node[key]),
            _ => Err(EvalError::new(format!("cannot read `{key}` of {}", type_of(node)))),
        })
    }
}

/// Decodes the `fields` of the subject's release.
pub(crate) fn decode_release(subject: &Subject<'_>, fields: &Fields) -> Result<Value, EvalError> {
    let not_a_release = |cause: &str| {
        EvalError::new(format!("not a Helm release: {cause}; select Secrets labelled owner=helm"))
    };
    let stored = subject.stored_helm_release().ok_or_else(|| not_a_release("no data.release"))?;
    let bytes = from_base64(stored.as_bytes());
    let bytes = bytes.ok_or_else(|| not_a_release("data.release is not base64"))?;
    // Helm encodes once, and a Secret adds a second layer that a ConfigMap does not.
    let mut bytes = from_base64(&bytes).unwrap_or(bytes);
    if bytes.starts_with(&[0x1f, 0x8b, 0x08]) {
        let mut json = Vec::new();
        MultiGzDecoder::new(bytes.as_slice())
            .take(limits::RELEASE_BYTES as u64 + 1)
            .read_to_end(&mut json)
            .map_err(|_| not_a_release("its gzip data is damaged"))?;
        bytes = json;
    }
    if bytes.len() > limits::RELEASE_BYTES {
        let mib = limits::RELEASE_BYTES >> 20;
        return Err(EvalError::cost_limit(mib, "MiB for a decompressed Helm release"));
    }
    fields
        .decode(&bytes)
        .map_err(|error| EvalError::new(format!("cannot read the Helm release: {error}")))
}

/// Removes what needs the Secret opt-in.
pub(crate) fn remove_confidential(release: &mut Value) {
    for (last, parents) in CONFIDENTIAL.into_iter().filter_map(<[&str]>::split_last) {
        let parent = parents.iter().try_fold(&mut *release, |node, key| node.get_mut(key));
        if let Some(parent) = parent.and_then(Value::as_object_mut) {
            parent.retain(|key, _| !key.eq_ignore_ascii_case(last));
        }
    }
}

/// Skips line breaks, as Helm's decoder does.
fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).ok().or_else(|| {
        let joined: Vec<u8> = text.iter().copied().filter(|b| !b"\r\n".contains(b)).collect();
        BASE64_STANDARD.decode(joined).ok()
    })
}
