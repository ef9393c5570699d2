//! The few members that tell a list from an object, and a manifest from any other document.

use std::sync::LazyLock;

use kollect_extract::Fields;

use super::{Problem, sops, text_of, with_paths};
use crate::list_scanner::{ListScanner, Piece, ScanError};

/// What is read of `metadata`.
static METADATA: LazyLock<Fields> = LazyLock::new(|| {
    with_paths(Fields::default(), &["name", "namespace", "uid", "resourceVersion", "continue"])
});

/// The `apiVersion` and `kind` of a list's items that have none of their own.
pub(super) struct ItemType {
    pub(super) api_version: String,
    pub(super) kind: String,
}

#[derive(Default)]
pub(super) struct Header {
    api_version: Option<String>,
    kind: Option<String>,
    pub(super) has_name: bool,
    /// `items` is an array, or the `null` that Go writes for an empty one.
    pub(super) has_items: bool,
    has_metadata: bool,
    /// `metadata` has what only Kubernetes puts there.
    has_kubernetes_metadata: bool,
    /// There are members besides `items` and `metadata`.
    has_other_members: bool,
    has_spec_or_data: bool,
    /// `data` is what SOPS makes of a file whose format it does not know.
    is_encrypted: bool,
    has_continue_token: bool,
    is_failure: bool,
}

impl Header {
    /// The header of an object in memory.
    pub(super) fn of(json: &[u8]) -> Result<Self, ScanError> {
        let (mut header, mut scanner) = (Self::default(), ListScanner::new());
        scanner.feed::<ScanError>(json, &mut |piece| {
            header.note(piece);
            Ok(())
        })?;
        header.has_items |= scanner.has_items();
        Ok(header)
    }

    pub(super) fn note(&mut self, piece: Piece<'_>) {
        let Piece::Field { name, value } = piece else { return };
        self.has_metadata |= name == "metadata";
        self.has_spec_or_data |= matches!(name, "spec" | "data");
        self.has_other_members |= !matches!(name, "items" | "metadata");
        match name {
            "apiVersion" => self.api_version = text(value),
            "kind" => self.kind = text(value),
            "items" => self.has_items = value == b"null",
            "data" => self.is_encrypted = text(value).is_some_and(|it| sops::is_ciphertext(&it)),
            "status" => self.is_failure = value == b"\"Failure\"",
            "metadata" => {
                let members = METADATA.decode(value).unwrap_or_default();
                let has = |name: &str| text_of(&members[name]);
                self.has_name = has("name").is_some();
                self.has_kubernetes_metadata =
                    ["namespace", "uid", "resourceVersion"].into_iter().any(|it| has(it).is_some());
                self.has_continue_token = has("continue").is_some();
            }
            _ => {}
        }
    }

    /// Whether this is a list. A custom kind such as `AllowList` may have `items`, but also has a
    /// name.
    pub(super) fn is_list(&self) -> bool {
        // A misspelt `List` must not pass for one object of a kind that nobody collects.
        let has_the_shape = |kind: &str| {
            !self.has_name
                && (kind.ends_with("List") || self.has_items && self.api_version.is_some())
        };
        self.kind.as_deref().is_some_and(|kind| kind == "List" || has_the_shape(kind))
            || self.is_bare_list()
    }

    /// Whether this is a list without a type, as Go programs write one.
    pub(super) fn is_bare_list(&self) -> bool {
        self.has_items && !self.has_name && !self.has_other_members
    }

    /// Whether this has the name and the content of an object, whatever else it lacks.
    pub(super) fn resembles_an_object(&self) -> bool {
        self.has_name && (self.has_spec_or_data || self.has_kubernetes_metadata)
    }

    /// Checks that a list is whole, and gives the type of its items unless it is a plain `List`.
    pub(super) fn item_type(&self) -> Result<Option<ItemType>, Problem> {
        if self.has_continue_token {
            return Err(Problem::OnePage);
        }
        if self.is_bare_list() {
            return Ok(None);
        }
        let api_version = self.api_version.clone().ok_or(Problem::MissingApiVersion)?;
        if !self.has_items {
            return Err(Problem::ListWithoutItems);
        }
        let kind = self.kind.as_deref().and_then(|kind| kind.strip_suffix("List"));
        let kind = kind.filter(|kind| !kind.is_empty());
        Ok(kind.map(|kind| ItemType { api_version, kind: kind.to_owned() }))
    }

    /// What keeps this from being an object, when it is not a list.
    pub(super) fn problem(&self) -> Option<Problem> {
        match (&self.api_version, self.kind.as_deref()) {
            (_, Some("Status")) if self.is_failure && !self.has_name => {
                Some(Problem::FailureStatus)
            }
            (Some(_), Some(_)) => None,
            (None, Some(_)) => Some(Problem::MissingApiVersion),
            // kubectl prints `kind` after `items`, so this is what its output is when cut short.
            (Some(_), None) if self.has_items || self.has_metadata || self.has_spec_or_data => {
                Some(Problem::MissingKind)
            }
            (None, None) if self.is_encrypted => Some(Problem::Encrypted),
            (_, None) => Some(Problem::NotAnObject),
        }
    }
}

fn text(json: &[u8]) -> Option<String> {
    serde_json::from_slice(json).ok().filter(|text: &String| !text.is_empty())
}
