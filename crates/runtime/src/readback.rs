//! Reads a sink back and compares it with a snapshot, for `verify` and for a dry run.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use kollect_engine::{Row, SinkError, Snapshot, StoredRow};
use kollect_sinks::{Fidelity, Held, Reader, Reading};

use crate::difference::{self, FieldChange};

/// How long a sink may take to be read or emptied.
pub(crate) const DEADLINE: Duration = Duration::from_secs(600);

/// Something in which a sink differs from the snapshot.
pub enum Finding {
    /// A row that the sink lacks.
    Missing(Row),
    /// A stored row whose object is gone or not selected.
    Extra(Row),
    /// The snapshot's row, and the changes from the stored one to it.
    Differing(Row, Vec<FieldChange>),
    /// The key or path of something stored that is no row.
    Damaged(String),
}

impl Finding {
    /// The words that [`kind`](Self::kind) gives.
    pub const KINDS: [&str; 4] = ["missing", "extra", "differing", "damaged"];

    /// Its variant, as a word.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Missing(_) => "missing",
            Self::Extra(_) => "extra",
            Self::Differing(..) => "differing",
            Self::Damaged(_) => "damaged",
        }
    }

    /// What it is about, for people.
    pub fn title(&self) -> String {
        match self {
            Self::Missing(row) | Self::Extra(row) | Self::Differing(row, _) => {
                difference::title(row)
            }
            Self::Damaged(place) => place.clone(),
        }
    }
}

/// How a sink compares with a snapshot. Rows that are equal are only counted.
#[derive(Default)]
pub(crate) struct ReadBack {
    pub reading: Reading,
    pub equal: usize,
    pub findings: Vec<Finding>,
    /// Stored rows that stay only because the input is partial.
    pub unseen: u64,
    /// The UIDs of the stored rows that the snapshot lacks, and of the first that it has.
    pub uids: Vec<String>,
    /// Whether the sink holds any row of the snapshot, in whatever version.
    pub has_common_row: bool,
}

impl ReadBack {
    pub async fn of(reader: &mut dyn Reader, snapshot: &Snapshot) -> Result<Self, SinkError> {
        let shared = Arc::new(Mutex::new((Self::default(), snapshot.clone())));
        let (visited, whole) = (Arc::clone(&shared), snapshot.clone());
        let visit = move |held| {
            let (result, unmet) = &mut *visited.lock().unwrap_or_else(PoisonError::into_inner);
            match held {
                Held::Row(row, fidelity) => result.add(row, fidelity, &whole, unmet),
                Held::Damaged(place) => result.findings.push(Finding::Damaged(place)),
            }
        };
        let reading = in_time(DEADLINE, reader.read(snapshot, Box::new(visit))).await?;
        let (mut result, unmet) =
            std::mem::take(&mut *shared.lock().unwrap_or_else(PoisonError::into_inner));
        result.findings.extend(unmet.rows().cloned().map(Finding::Missing));
        Ok(Self { reading, ..result })
    }

    /// Compares one stored row. `unmet` has the snapshot's rows that the sink has not shown yet.
    fn add(&mut self, stored: Row, fidelity: Fidelity, snapshot: &Snapshot, unmet: &mut Snapshot) {
        let target = unmet.targets.get_mut(stored.target_name());
        let found = target.and_then(|rows| Some((rows.get(stored.object())?.clone(), rows)));
        let Some((wanted, rows)) = found else {
            self.uids.push(stored.object().uid().to_owned());
            return match snapshot.is_unknown(&StoredRow::from(&stored)) {
                true => self.unseen += snapshot.count_unseen([&stored]),
                false => self.findings.push(Finding::Extra(stored)),
            };
        };
        rows.remove(stored.object());
        if !std::mem::replace(&mut self.has_common_row, true) {
            self.uids.push(stored.object().uid().to_owned());
        }
        let mut changes = Vec::new();
        if stored != wanted {
            let item = fidelity.item_of(&wanted, rows.resource_attribute.as_deref());
            changes = difference::between(&fidelity.item_of(&stored, None), &item, &[]);
        }
        match changes.is_empty() {
            true => self.equal += 1,
            false => self.findings.push(Finding::Differing(wanted, changes)),
        }
    }
}

/// Gives a call to a sink a deadline.
pub(crate) async fn in_time<T>(
    deadline: Duration,
    call: impl Future<Output = Result<T, SinkError>>,
) -> Result<T, SinkError> {
    tokio::time::timeout(deadline, call).await.unwrap_or_else(|_| {
        let seconds = deadline.as_secs();
        Err(SinkError::transient(format!("the sink did not answer within {seconds} s")))
    })
}
