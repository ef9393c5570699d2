//! One thing that the upgrade would do to one resource.

use kollect_api::Kind;
use kollect_engine::Key;

/// What the upgrade would do, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// The check could not read what it needed.
    Unknown,
    /// Stored data goes.
    Delete,
    /// Something that works now no longer does.
    Stop,
    /// Stored data is added, moved or rewritten.
    Change,
    /// Worth knowing, but no row or file of today depends on it.
    Note,
}

impl Effect {
    /// Its name in the output.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Delete => "delete",
            Self::Stop => "stop",
            Self::Change => "change",
            Self::Note => "note",
        }
    }
}

/// One thing that the upgrade would do to one resource.
pub struct Finding {
    /// How grave it is.
    pub effect: Effect,
    /// A word for scripts to match on.
    pub reason: &'static str,
    /// The resource's kind.
    pub kind: Kind,
    /// The resource.
    pub resource: Key,
    /// What would happen.
    pub message: String,
    /// The setting that prevents it, unless the message names it or there is none.
    pub remedy: Option<String>,
    /// For an inventory, the target whose rows are meant.
    pub target: Option<String>,
    /// The attribute whose values are meant.
    pub attribute: Option<String>,
    /// How many rows it affects, where that is known.
    pub rows: Option<usize>,
}

impl Finding {
    pub(crate) fn prevented_by(&mut self, remedy: impl Into<String>) -> &mut Self {
        self.remedy = Some(remedy.into());
        self
    }

    pub(crate) fn in_rows(&mut self, rows: usize) -> &mut Self {
        self.rows = Some(rows);
        self
    }
}

/// The findings of one check on one resource.
pub struct Findings {
    kind: Kind,
    resource: Key,
    pub all: Vec<Finding>,
}

impl Findings {
    pub fn on(kind: Kind, resource: &Key) -> Self {
        Self { kind, resource: resource.clone(), all: Vec::new() }
    }

    /// Adds a finding, and gives it for the details to be filled in.
    pub fn add(
        &mut self,
        effect: Effect,
        reason: &'static str,
        message: impl Into<String>,
    ) -> &mut Finding {
        self.all.push_mut(Finding {
            effect,
            reason,
            kind: self.kind,
            resource: self.resource.clone(),
            message: message.into(),
            remedy: None,
            target: None,
            attribute: None,
            rows: None,
        })
    }
}
