//! `changes`: every change of a time, in order.

mod fields;
mod periods;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use jiff::{SignedDuration, Timestamp};
use kollect_engine::{Change, format_time, summarize};
use kollect_runtime::difference::FieldChange;
use kollect_sinks::{Database, Entry, Field, Store, Window};
use serde::Serialize;

use self::periods::{Periods, Seen};
use crate::coverage::{count, subject};
use crate::store::{Gathering, Kind, open};
use crate::{AnswerCoverage, Answered, ObjectName, Question};

/// Targets of different inventories store one change this close together.
const SAME_MOMENT: SignedDuration = SignedDuration::from_millis(250);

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
        let is_of_one_sample = self.after.is_some() && later.after.is_some_and(|it| it < self.time);
        self.change == later.change
            && (is_of_one_sample || later.time.duration_since(self.time) <= SAME_MOMENT)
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
    question: Question,
    with_pods: bool,
    /// When Kollect last began to see something in a cluster, and the clusters in which it stopped.
    began: BTreeMap<String, Timestamp>,
    stopped: BTreeSet<String>,
    /// The time of the newest row that was dropped to make room.
    dropped_until: Option<Timestamp>,
}

/// The changes after `since`, up to the question's time. `with_pods` adds that Pods come and go.
pub async fn changes(
    question: &Question,
    since: Timestamp,
    with_pods: bool,
) -> anyhow::Result<Answered<ObjectChange>> {
    let until = question.at.unwrap_or_else(Timestamp::now);
    ensure!(since < until, "--since must be before --until");
    let (store, mut filter) = (history(question).await?, question.filter());
    if let Some(ObjectName { kind, name }) = &question.object {
        filter = filter.with(Field::Kind, [kind]).with(Field::Name, [name]);
    }

    let mut recorded = store.coverage(question.at).await?;
    question.check_targets(&recorded)?;
    // A writer's clock may be ahead, so the present has no end.
    let window = Window { since, until: question.at.unwrap_or(Timestamp::MAX), with_pods };
    let periods = Periods::new(store.periods(window).await?, &filter);
    periods.add_gaps(window, &filter, &mut recorded);
    let (began, late) = (periods.beginnings(window), periods.stored_late(window));
    let timeline =
        Timeline { periods, began, question: question.clone(), with_pods, ..Timeline::default() };
    let (timeline, mut damaged) = (Gathering::new(timeline), 0);
    let late =
        late.map(|(clusters, window)| (filter.clone().with(Field::Cluster, clusters), window));
    for (filter, window) in [(filter, window)].into_iter().chain(late) {
        let all = timeline.clone();
        let visit = move |entry| all.with(|it| it.add(entry));
        damaged += store.changes(&filter, window, Box::new(visit)).await?;
    }

    let (timeline, mut coverage) =
        (timeline.take(), AnswerCoverage::new(Ok(recorded), question, until));
    if damaged > 0 {
        let changes = count(damaged as usize, "change");
        coverage.add_damage("", &format!("the history of {changes} is damaged; restore it"));
    }
    coverage.dropped_until = timeline.dropped_until;
    if let Some(time) = timeline.dropped_until.map(format_time) {
        let message = format!("the changes up to {time} are too many to hold; ask about that time");
        coverage.add_damage("", &message);
    }
    coverage.notes.extend(timeline.notes());
    let totals = timeline.totals(timeline.dropped_until.unwrap_or(since));
    Ok(Answered::new(timeline.rows, &totals, coverage))
}

async fn history(question: &Question) -> anyhow::Result<Arc<dyn Store>> {
    let Question { database, source, stores, .. } = question;
    if let Some(stores) = stores {
        return Ok(Arc::clone(&stores.past));
    }
    ensure!(
        database.names_one() || source.from.is_empty() && source.presets.is_empty(),
        "a fresh collection has no past; keep a history with `kollect collect --preset containers \
         --sqlite FILE`, and name that file with --sqlite, or a sink with --sink"
    );
    question.check_stored()?;
    let opened = open(question, Kind::Database).await.map_err(|error| match database.names_one() {
        true => error,
        false => anyhow!("{error}\nchanges reads a database's history; name one with --sink, --sqlite or --postgres"),
    });
    Ok(Arc::<dyn Database>::from(opened?.into_database()?))
}

impl Timeline {
    fn add(&mut self, entry: Entry<(Timestamp, Change)>) {
        let Entry { cluster, inventory, value: (time, change) } = entry;
        let seen = self.periods.judge(&cluster, &inventory, time, &change);
        let may_be_in_time = |until| time <= until || matches!(seen, Seen::After(it) if it < until);
        let after = match seen {
            _ if !self.question.at.is_none_or(may_be_in_time) => return,
            Seen::AtOnce => None,
            Seen::After(confirmed) => Some(confirmed),
            Seen::FirstLook => return self.began.extend([(cluster, time)]),
            Seen::LastLook => return self.stopped.extend([cluster]),
            Seen::Lost => return,
        };
        let is_wanted = || fields::teams(&change).any(|it| self.question.admits_team(&it));
        if !self.question.teams.is_empty() && !is_wanted() {
            return;
        }
        let Some((changes, by)) = fields::of(&change, self.with_pods) else { return };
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
        if self.question.most_rows.is_some_and(|most| self.rows.len() > most) {
            let dropped = self.rows.len() / 2;
            self.dropped_until = self.rows.drain(..dropped).next_back().map(|it| it.time);
            self.last.retain(|_, place| place.checked_sub(dropped).map(|it| *place = it).is_some());
        }
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        let began = self
            .began
            .iter()
            .map(|(it, time)| format!("{} at {}", subject(it), format_time(*time)));
        let stopped = self.stopped.iter().map(|it| subject(it));
        let notes = [
            ("what was there when reporting began is not listed as added", summarize(began, ", ")),
            (
                "what was there when reporting stopped is not listed as removed",
                summarize(stopped, ", "),
            ),
        ];
        notes
            .into_iter()
            .filter(|it| !it.1.is_empty())
            .map(|(words, clusters)| format!("{words}: {clusters}"))
    }

    fn totals(&self, since: Timestamp) -> String {
        let objects = self.rows.iter().map(|it| [&it.cluster, &it.namespace, &it.kind, &it.name]);
        let objects = BTreeSet::from_iter(objects).len();
        let is_all = since == Timestamp::UNIX_EPOCH;
        let since = if is_all { "the history began".to_owned() } else { format_time(since) };
        match self.rows.len() {
            0 => format!("No change was found since {since}"),
            rows => {
                format!("{} of {} since {since}", count(rows, "change"), count(objects, "object"))
            }
        }
    }
}
