//! The sorted rows of recent queries, kept current at a cost that follows the changes.
//!
//! So only a query's first page reads every row, and callers with the same query share the work.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kollect_engine::{Change, Row, Task};
use tokio::time::{Instant, sleep};

use crate::query::Selection;
use crate::view::View;

/// How many queries keep their index. Each costs eight bytes per row.
const MAX_INDEXES: usize = 16;
/// How long an unused index is kept. It holds old rows in memory.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The most changes to apply to an index. Past this, sorting anew is cheaper.
const MAX_EDITS: usize = 2000;

pub(crate) type Rows = Arc<Vec<Row>>;

#[derive(Clone)]
pub(crate) struct Indexes {
    /// The indexes, with the most recently used last.
    entries: Arc<Mutex<Vec<Entry>>>,
    _evictor: Arc<Task>,
}

struct Entry {
    selection: Selection,
    used: Instant,
    index: Arc<Mutex<Option<Index>>>,
}

struct Index {
    view: Arc<View>,
    rows: Rows,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Indexes {
    pub fn start() -> Self {
        let entries = Arc::<Mutex<Vec<Entry>>>::default();
        let shared = Arc::clone(&entries);
        let evictor = Task::spawn(async move {
            loop {
                sleep(IDLE_TIMEOUT).await;
                lock(&shared).retain(|entry| entry.used.elapsed() < IDLE_TIMEOUT);
            }
        });
        Self { entries, _evictor: Arc::new(evictor) }
    }

    /// Exactly the rows of `view` that the selection takes, in its order. It may read them all.
    pub fn rows(&self, selection: &Selection, view: &Arc<View>) -> Rows {
        let slot = self.slot(selection);
        let mut slot = lock(&slot);
        let edited = slot.take().and_then(|index| index.edited(selection, view));
        let rows = edited.unwrap_or_else(|| sorted(selection, view));
        *slot = Some(Index { view: Arc::clone(view), rows: Arc::clone(&rows) });
        rows
    }

    fn slot(&self, selection: &Selection) -> Arc<Mutex<Option<Index>>> {
        let mut entries = lock(&self.entries);
        let known = entries.iter().position(|entry| entry.selection == *selection);
        let index = known.map(|position| entries.remove(position).index).unwrap_or_default();
        if entries.len() == MAX_INDEXES {
            entries.remove(0);
        }
        let (selection, used) = (selection.clone(), Instant::now());
        entries.push(Entry { selection, used, index: Arc::clone(&index) });
        index
    }
}

fn sorted(selection: &Selection, view: &View) -> Rows {
    let taken = view.rows().filter(|row| selection.takes(row));
    let mut keyed = Vec::from_iter(taken.map(|row| (selection.sort_key(row), row)));
    keyed.sort_by(|a, b| selection.order((&a.0, a.1), (&b.0, b.1)));
    Arc::new(keyed.iter().map(|(_, row)| Row::clone(row)).collect())
}

impl Index {
    /// Applies the changes up to `view`, or gives `None` if there are too many.
    fn edited(mut self, selection: &Selection, view: &View) -> Option<Rows> {
        let changes = view.changes_since(&self.view, selection, MAX_EDITS + 1);
        if changes.len() > MAX_EDITS {
            return None;
        }
        let find = |rows: &[Row], row: &Row| {
            let key = selection.sort_key(row);
            rows.binary_search_by(|it| selection.order((&selection.sort_key(it), it), (&key, row)))
        };
        for change in changes {
            let rows = Arc::make_mut(&mut self.rows);
            if let Change::Removed(before) | Change::Changed { before, .. } = &change {
                rows.remove(find(rows, before).ok()?);
            }
            if let Change::Added(after) | Change::Changed { after, .. } = change {
                let (Ok(position) | Err(position)) = find(rows, &after);
                rows.insert(position, after);
            }
        }
        Some(self.rows)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use kollect_api::Gvk;
    use kollect_engine::{ObjectId, Origin, Snapshot};
    use serde_json::json;

    use super::*;
    use crate::cursor::Cursor;
    use crate::query::{Parameters, Query};

    /// Changes a few rows of a target and a cluster target that have the same name.
    fn churn(snapshots: &mut BTreeMap<String, Snapshot>, random: &mut fastrand::Rng) {
        let gvk = Gvk { group: String::new(), version: "v1".into(), kind: "Pod".into() };
        for _ in 0..random.usize(..20) {
            let target_namespace = ["", "a"][random.usize(..2)];
            let name = random.u8(..15).to_string();
            let object = ObjectId::new(["a", "b"][random.usize(..2)], &name, &name);
            let rows = snapshots
                .entry(target_namespace.into())
                .or_default()
                .targets
                .entry("t".into())
                .or_default();
            let value = [json!(null), json!(2), json!(10), json!("v1.9"), json!(["v1.10", 2])];
            let attributes = json!({"n": value[random.usize(..5)]});
            match random.u8(..4) {
                0 => rows.remove(&object),
                _ => rows.put(Row::new(
                    &Origin::new(target_namespace, "t", gvk.clone()),
                    object,
                    &attributes,
                )),
            };
        }
    }

    #[tokio::test]
    async fn edited_rows_equal_freshly_sorted_ones_and_cursors_pass_each_once() {
        let (indexes, mut random) = (Indexes::start(), fastrand::Rng::with_seed(7));
        let mut snapshots = BTreeMap::new();
        for _ in 0..100 {
            churn(&mut snapshots, &mut random);
            let view = Arc::new(View { snapshots: snapshots.clone(), ..View::default() });
            for text in ["/", "/?sort=-n", "/?filter=n=2&namespace=a", "/?q=V1&sort=name"] {
                let uri = text.parse().unwrap();
                let query = Query::parse(&Parameters::of(&uri).unwrap(), None, None).unwrap();
                assert_eq!(indexes.rows(&query.selection, &view), sorted(&query.selection, &view));
            }
            let rows = indexes.rows(&Selection::default(), &view);
            for passed in 1..=rows.len() {
                let cursor = Cursor::parse(&Cursor::token(&rows[..passed]).unwrap()).unwrap();
                assert_eq!(cursor.position(&rows), passed);
            }
        }
    }
}
