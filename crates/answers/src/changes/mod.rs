//! `changes`: every change of a time, in order.

mod fields;
mod periods;

use std::collections::{BTreeSet, HashMap};

use anyhow::ensure;
use jiff::{SignedDuration, Timestamp};
use kollect_engine::{Change, format_time, summarize};
use kollect_runtime::difference::FieldChange;
use kollect_sinks::{Entry, Field, Window};
use serde::Serialize;

use self::periods::{Periods, Seen};
use crate::coverage::{count, subject};
use crate::store::{Gathering, Kind, open};
use crate::{AnswerCoverage, Answered, Question};

/// Targets of different inventories store one change this close together.
const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(5);

/// One change of one object.
#[derive(Debug, Serialize)]
pub struct ObjectChange {
    /// When it was stored.
    pub time: Timestamp,
    /// If it was made during a gap or between samples, when the old value was last confirmed.
    pub after: Option<Timestamp>,
    /// The cluster label, or empty.
    pub cluster: String,
    /// The object's namespace, or empty.
    pub namespace: String,
    /// The object's kind.
    pub kind: String,
    /// The object's name.
    pub name: String,
    /// `added`, `changed` or `removed`.
    pub change: &'static str,
    /// The values that differ. Of a workload that comes or goes, only the images.
    pub changes: Vec<FieldChange>,
    /// The tool that set the images, if one of them changed.
    pub by: Option<String>,
    /// The targets that saw it.
    pub targets: Vec<String>,
}

impl ObjectChange {
    /// The members of its JSON, in order.
    pub const MEMBERS: [&str; 10] = [
        "time",
        "after",
        "cluster",
        "namespace",
        "kind",
        "name",
        "change",
        "changes",
        "by",
        "targets",
    ];

    /// Whether a later row of the object is the same change, as another target or inventory saw it.
    fn is_seen_again_in(&self, later: &Self) -> bool {
        let is_new_target = later.targets.iter().any(|it| !self.targets.contains(it));
        self.change == later.change
            && later.time.duration_since(self.time) <= SAME_MOMENT
            && (is_new_target || later.changes.iter().all(|it| self.changes.contains(it)))
    }

    fn join(&mut self, mut other: Self) {
        other.changes.retain(|it| !self.changes.contains(it));
        other.targets.retain(|it| !self.targets.contains(it));
        self.changes.extend(other.changes);
        self.targets.extend(other.targets);
        (self.after, self.by) = (self.after.max(other.after), self.by.take().or(other.by));
    }
}

#[derive(Default)]
struct Timeline {
    periods: Periods,
    rows: Vec<ObjectChange>,
    /// The place of each object's last row, by its cluster and UID.
    last: HashMap<(String, String), usize>,
    /// The clusters in which Kollect began to see something, and those in which it stopped.
    began: BTreeSet<String>,
    stopped: BTreeSet<String>,
}

/// The changes after `since`, up to the question's time. `with_pods` adds that Pods come and go.
pub async fn changes(
    question: &Question,
    since: Timestamp,
    with_pods: bool,
) -> anyhow::Result<Answered<ObjectChange>> {
    let (source, until) = (&question.source, question.at.unwrap_or_else(Timestamp::now));
    ensure!(
        question.database.names_one() || source.from.is_empty() && source.presets.is_empty(),
        "a fresh collection has no past; keep a history with `kollect collect --preset containers \
         --sqlite FILE`, and name that file with --sqlite, or a sink with --sink"
    );
    ensure!(since < until, "--since must be before --until");
    question.check_stored()?;
    let store = open(question, Kind::Database).await?.into_database()?;

    let (mut window, mut filter) = (Window { since, until, with_pods }, question.filter());
    let mut recorded = store.coverage(question.at).await?;
    question.check_targets(&recorded)?;
    // A writer's clock may be ahead, so the present has no end.
    window.until = question.at.unwrap_or(Timestamp::MAX);
    let periods = Periods::new(store.periods(window).await?);
    periods.add_gaps(window, &filter, &mut recorded);
    if !question.teams.is_empty() {
        filter = filter.with(Field::Attribute("team".to_owned()), &question.teams);
    }
    let timeline = Gathering::new(Timeline { periods, ..Timeline::default() });
    let all = timeline.clone();
    let visit = move |entry| all.with(|it| it.add(entry, with_pods));
    let damaged = store.changes(&filter, window, Box::new(visit)).await?;

    let (timeline, mut coverage) =
        (timeline.take(), AnswerCoverage::new(Ok(recorded), question, until));
    if damaged > 0 {
        let changes = count(damaged as usize, "change");
        coverage.add_damage("", &format!("the history of {changes} is damaged; restore it"));
    }
    coverage.notes.extend(timeline.notes());
    let totals = timeline.totals(since);
    Ok(Answered::new(timeline.rows, &totals, coverage))
}

impl Timeline {
    fn add(&mut self, entry: Entry<(Timestamp, Change)>, with_pods: bool) {
        let Entry { cluster, inventory, value: (time, change) } = entry;
        let after = match self.periods.judge(&cluster, &inventory, time, &change) {
            Seen::AtOnce => None,
            Seen::After(confirmed) => Some(confirmed),
            Seen::FirstLook => return self.began.extend([cluster]),
            Seen::LastLook => return self.stopped.extend([cluster]),
        };
        let Some((changes, by)) = fields::of(&change, with_pods) else { return };
        let row = change.row();
        let object = (cluster.clone(), row.object().uid().to_owned());
        let new = ObjectChange {
            time,
            after,
            cluster,
            namespace: row.object().namespace().to_owned(),
            kind: row.gvk().kind.clone(),
            name: row.object().name().to_owned(),
            change: match change {
                Change::Added(_) => "added",
                Change::Changed { .. } => "changed",
                Change::Removed(_) => "removed",
            },
            changes,
            by,
            targets: vec![row.target_name().to_owned()],
        };
        match self.last.get(&object).and_then(|place| self.rows.get_mut(*place)) {
            Some(last) if last.is_seen_again_in(&new) => last.join(new),
            _ => {
                self.last.insert(object, self.rows.len());
                self.rows.push(new);
            }
        }
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        let notes = [
            (
                &self.began,
                "began to report objects in that time; what it had then is not listed as added",
            ),
            (
                &self.stopped,
                "stopped reporting a target in that time; its rows are not listed as removed",
            ),
        ];
        notes.into_iter().filter(|(clusters, _)| !clusters.is_empty()).map(|(clusters, words)| {
            format!("{} {words}", summarize(clusters.iter().map(|it| subject(it)), ", "))
        })
    }

    fn totals(&self, since: Timestamp) -> String {
        let objects = self.rows.iter().map(|it| [&it.cluster, &it.namespace, &it.kind, &it.name]);
        let (objects, since) = (BTreeSet::from_iter(objects).len(), format_time(since));
        match self.rows.len() {
            0 => format!("No change was found since {since}"),
            rows => {
                format!("{} of {} since {since}", count(rows, "change"), count(objects, "object"))
            }
        }
    }
}
