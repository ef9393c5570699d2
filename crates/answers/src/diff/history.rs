//! Reads two times of one database by what changed between them.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::PathBuf;

use jiff::Timestamp;
use kollect_sinks::Side;

use super::releases::release_of;
use super::sorted::{Sorted, Sorter, object};
use crate::store::{Entry, Field, Filter, Gathering, Held, Order, Page, Store};

/// The rows of a store at one time.
pub struct Stored {
    pub store: Box<dyn Store>,
    pub filter: Filter,
    pub at: Option<Timestamp>,
    /// The file, unless the flags name another database, and the clusters that were asked for. Two
    /// sides that agree in it differ only in their times. `None` unless its coverage is recorded.
    pub database: Option<(Option<PathBuf>, Vec<String>)>,
}

/// The rows of two sides, without most of those that are the same on both.
pub struct Reduced {
    pub rows: [Sorted; 2],
    /// How many pairs of rows were left out.
    pub equal: u64,
}

/// Gives `None` unless comparing the reduced sides is sure to give what comparing all rows would.
pub async fn reduce([a, b]: [&Stored; 2]) -> anyhow::Result<Option<Reduced>> {
    let is_reversed = a.at.unwrap_or(Timestamp::MAX) > b.at.unwrap_or(Timestamp::MAX);
    let (earlier, later) = if is_reversed { (b, a) } else { (a, b) };
    let Some(since) = earlier.at.filter(|_| a.database.is_some() && a.database == b.database)
    else {
        return Ok(None);
    };
    let clusters = [a, b].map(|it| it.filter.values(&Field::Cluster));
    let clusters = clusters.into_iter().flatten().flatten();
    let filter = a.filter.clone().without(&Field::Cluster).with(Field::Cluster, clusters);

    let found = Gathering::new(Found::default());
    let into = found.clone();
    let visit = move |Entry { cluster, value: (side, held), .. }| {
        into.with(|found| {
            // Which revision counts depends on those that were left out.
            found.needs_all |= matches!(&held, Held::Row(row, _) if release_of(row).is_some());
            found.add(side, &cluster, held);
        });
    };
    let remainder = a.store.differences(&filter, since, later.at, Box::new(visit)).await?;
    let Some(remainder) = remainder else { return Ok(None) };
    for filter in &remainder.unread {
        for (side, at) in [(Side::Earlier, earlier.at), (Side::Later, later.at)] {
            let into = found.clone();
            let visit =
                move |Entry { cluster, value, .. }| into.with(|it| it.add(side, &cluster, value));
            a.store.rows(filter, at, &Order::default(), &Page::default(), Box::new(visit)).await?;
        }
    }
    let found = found.take();
    if found.needs_all || found.has_moved_object() {
        return Ok(None);
    }
    let [earlier, later] = found.sorters;
    let mut rows = [earlier.finish()?, later.finish()?];
    if is_reversed {
        rows.reverse();
    }
    Ok(Some(Reduced { rows, equal: remainder.unchanged }))
}

/// The targets that have a row of one object, by the hashes of their names.
#[derive(Clone, Copy, Default, PartialEq)]
enum Targets {
    #[default]
    None,
    One(u64),
    Several,
}

/// What has been read of the earlier and of the later time.
#[derive(Default)]
struct Found {
    sorters: [Sorter; 2],
    /// By the hash of the object.
    targets: HashMap<u64, [Targets; 2]>,
    needs_all: bool,
}

impl Found {
    fn add(&mut self, side: Side, cluster: &str, held: Held) {
        let Held::Row(row, fidelity) = held else { return self.needs_all = true };
        let place = usize::from(side == Side::Later);
        let targets = &mut self.targets.entry(hash((cluster, object(&row)))).or_default()[place];
        let own = Targets::One(hash(row.target_name()));
        *targets = if [Targets::None, own].contains(targets) { own } else { Targets::Several };
        self.sorters[place].add(cluster, row, fidelity);
    }

    /// Whether an object went from one target to another. Its two rows are a pair only if it has no
    /// third, which may have been left out.
    fn has_moved_object(&self) -> bool {
        self.targets.values().any(|it| matches!(it, [Targets::One(a), Targets::One(b)] if a != b))
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
