//! Who may write and delete the data of one cluster label and inventory. Every sink that can be
//! read back asks here, and stores the answer.

use std::collections::HashSet;

use jiff::Timestamp;
use kollect_api::keys;
use serde::{Deserialize, Serialize};

use super::process::Process;
use super::{Destination, SinkError, SourceId, Writer};
use crate::Snapshot;

/// What a destination records of whoever writes it. To a sink, the fields are just text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// The inventory's UID, or `command-line`.
    pub writer: String,
    /// Where the rows come from; empty if that is not recorded.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub source: String,
    /// When the writer's process started, and which others it stopped; may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub process: String,
}

impl Owner {
    /// Whether this record stops a process that `other` would let write.
    pub fn stops_more_than(&self, other: &Self, now: Timestamp) -> bool {
        Process::parse(&self.process).stops_more_than(&Process::parse(&other.process), now)
    }
}

/// What a destination says about who wrote its data.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Holder {
    /// There is neither data nor a record.
    #[default]
    Nobody,
    /// There is data without a record, as the Go operator leaves it.
    Unrecorded,
    /// There is a record.
    Recorded(Owner),
}

impl Holder {
    /// The holder of data that the command line wrote from a source that is not recorded.
    pub fn command_line() -> Self {
        Self::Recorded(Owner {
            writer: Writer::CommandLineAdopting.id().to_owned(),
            ..Owner::default()
        })
    }

    fn owner(&self) -> Option<&Owner> {
        if let Self::Recorded(owner) = self { Some(owner) } else { None }
    }

    fn source(&self) -> SourceId {
        self.owner().map(|owner| SourceId::parse(&owner.source)).unwrap_or_default()
    }

    fn process(&self) -> Process {
        self.owner().map(|owner| Process::parse(&owner.process)).unwrap_or_default()
    }
}

/// Permission to export.
#[derive(Debug)]
#[must_use = "the owner must be recorded, and the stored rows may have to be checked"]
pub struct Admission {
    /// What the destination is to record.
    pub owner: Owner,
    /// Whether it records something else now.
    pub is_new: bool,
    /// The conflict if the stored rows turn out to be another source's.
    uid_conflict: Option<SinkError>,
}

impl Admission {
    /// Whether [`Self::check_uids`] must pass before anything is written.
    pub fn needs_uids(&self) -> bool {
        self.uid_conflict.is_some()
    }

    /// Fails if there are stored rows, and the snapshot has the UID of none of them.
    pub fn check_uids(&self, stored: &[String], snapshot: &Snapshot) -> Result<(), SinkError> {
        let Some(mut conflict) = self.uid_conflict.clone() else { return Ok(()) };
        let stored: HashSet<&str> = stored.iter().map(String::as_str).collect();
        if stored.is_empty() || snapshot.rows().any(|row| stored.contains(row.object().uid())) {
            return Ok(());
        }
        if snapshot.targets.values().any(|rows| !rows.unknown.is_empty()) {
            conflict.message += ". First try again with every target collecting all its objects";
        }
        Err(conflict)
    }
}

impl Destination {
    /// Decides whether this writer may export. `has_written` is whether the open sink did already.
    pub fn admit(
        &self,
        holder: &Holder,
        has_written: bool,
        now: Timestamp,
    ) -> Result<Admission, SinkError> {
        let (mut process, mut uid_conflict) = (holder.process(), None);
        let is_writer = holder.owner().is_none_or(|owner| owner.writer == self.writer.id());
        let is_continuing =
            has_written || is_writer && self.started.is_some() && process.started == self.started;
        let is_same_source = match holder {
            Holder::Recorded(_) if is_writer && self.is_operator() => Some(true),
            _ => self.source.is_same(&holder.source()),
        };
        let is_operators = !is_writer || *holder == Holder::Unrecorded && !has_written;
        match is_same_source {
            _ if *holder == Holder::Nobody => {}
            Some(false) | None if self.may_replace(holder) => process = Process::default(),
            Some(false) => return Err(self.conflict(holder, "")),
            _ if is_operators && !self.is_operator() && !self.may_replace(holder) => {
                return Err(SinkError::conflict(format!(
                    "{} holds data that the command line did not write; use another \
                     --cluster-name, or pass --take-over to replace the data",
                    self.subject()
                )));
            }
            Some(true) => {}
            None if is_continuing && is_writer => {}
            None if is_continuing => return Err(self.conflict(holder, "")),
            None => {
                uid_conflict =
                    Some(self.conflict(holder, ", and none of its objects was collected"))
            }
        }
        if process.has_stopped(self.started, now) {
            return Err(SinkError::conflict(format!(
                "{} is also written by a process that passes for this one and started earlier, as \
                 in a copy of the cluster; give each its own spec.cluster or --cluster-name, or \
                 stop the other and restart this one",
                self.subject()
            )));
        }
        let owner = self.owner(&process.followed_by(self.started, now));
        Ok(Admission { is_new: holder.owner() != Some(&owner), owner, uid_conflict })
    }

    /// Why this writer may not retract the data, if it may not.
    pub fn reason_to_keep(
        &self,
        holder: &Holder,
        has_written: bool,
        now: Timestamp,
    ) -> Option<String> {
        let whose = match holder {
            _ if self.writer == (Writer::CommandLine { take_over: true }) => return None,
            Holder::Unrecorded if !has_written => "a writer that left no record".to_owned(),
            Holder::Recorded(owner) if owner.writer != self.writer.id() => {
                format!("writer {}", owner.writer)
            }
            _ if !self.is_operator() && self.source.is_same(&holder.source()) == Some(false) => {
                holder.source().describe()
            }
            _ if holder.process().has_stopped(self.started, now) => {
                "a process that passes for this one".to_owned()
            }
            _ => return None,
        };
        Some(format!("the data was left in place: it belongs to {whose}"))
    }

    /// Who holds files that have no record. A writer that adopts them counts them as its own.
    pub fn holder_without_record(&self) -> Holder {
        if self.writer == Writer::CommandLineAdopting {
            Holder::command_line()
        } else {
            Holder::Unrecorded
        }
    }

    /// What this writer records in a destination that held nothing.
    pub fn first_owner(&self) -> Owner {
        self.owner(&Process::default().followed_by(self.started, Timestamp::UNIX_EPOCH))
    }

    fn owner(&self, process: &Process) -> Owner {
        let writer = self.writer.id().to_owned();
        Owner { writer, source: self.source.to_string(), process: process.to_string() }
    }

    fn is_operator(&self) -> bool {
        matches!(self.writer, Writer::Inventory(_))
    }

    /// Whether a person has said that this data is to be replaced.
    fn may_replace(&self, holder: &Holder) -> bool {
        self.writer == Writer::CommandLine { take_over: true }
            || self.is_operator() && self.take_over == holder.source().name()
    }

    fn subject(&self) -> String {
        let Self { inventory_namespace, inventory_name, cluster, .. } = self;
        format!("inventory {inventory_namespace}/{inventory_name} under cluster label {cluster:?}")
    }

    fn conflict(&self, holder: &Holder, detail: &str) -> SinkError {
        let (source, name) = (holder.source(), &self.inventory_name);
        let remedy = if self.is_operator() {
            let resource = match self.is_cluster_inventory {
                true => format!("kollectclusterinventory {name}"),
                false => format!("kollectinventory {name} -n {}", self.inventory_namespace),
            };
            format!(
                "give each cluster its own spec.cluster or --cluster-name, or replace the data \
                 with `kubectl annotate --overwrite {resource} {}={}`",
                keys::TAKE_OVER,
                source.name()
            )
        } else {
            "give each source its own --cluster-name, or pass --take-over to replace the data"
                .into()
        };
        SinkError::conflict(format!(
            "{} holds data from {}{detail}, while this export is from {}; {remedy}",
            self.subject(),
            source.describe(),
            self.source.describe()
        ))
    }
}
