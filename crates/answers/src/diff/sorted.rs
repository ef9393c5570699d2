//! The rows of a side in the order of their objects, of which only a few are in memory at a time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::sync::mpsc;

use anyhow::anyhow;
use jiff::Timestamp;
use kollect_engine::Row;
use kollect_sinks::Fidelity;
use serde_json::Value;
use tokio::runtime::Handle;

use crate::store::{Entry, Filter, Held, Order, Page, Store};

/// How many bytes of rows are sorted in memory before they go to a temporary file.
const RUN_BYTES: usize = 16 << 20;
/// How many rows a store may read ahead.
const READ_AHEAD: usize = 1024;
const FIDELITIES: [Fidelity; 3] = [Fidelity::Exact, Fidelity::Json, Fidelity::Manifest];

/// Rows with their cluster labels, by label and then by [`object`].
pub type Sorted = Box<dyn Iterator<Item = anyhow::Result<(String, Held)>> + Send>;

/// A row with its cluster label.
type Labelled = (String, Row, Fidelity);

/// The namespace, kind, name and group, by which a store sorts its rows.
pub fn object(row: &Row) -> [&str; 4] {
    let (id, gvk) = (row.object(), row.gvk());
    [id.namespace(), &gvk.kind, id.name(), &gvk.group]
}

/// Reads a store on a thread of its own, which waits whenever it is far enough ahead.
pub fn of_store(store: Box<dyn Store>, filter: Filter, at: Option<Timestamp>) -> Sorted {
    let ((sender, receiver), runtime) = (mpsc::sync_channel(READ_AHEAD), Handle::current());
    tokio::task::spawn_blocking(move || {
        let rows = sender.clone();
        let visit = move |Entry { cluster, value, .. }| _ = rows.send(Ok(Some((cluster, value))));
        let (order, page) = (Order::default(), Page::default());
        let outcome = runtime.block_on(store.rows(&filter, at, &order, &page, Box::new(visit)));
        let _ = sender.send(outcome.map(|_| None).map_err(anyhow::Error::from));
    });
    // Only the store's own word ends the rows. Otherwise the rest would pass for removed.
    let next = move || receiver.recv().unwrap_or_else(|_| Err(anyhow!("the reading broke off")));
    Box::new(std::iter::from_fn(move || next().transpose()).fuse())
}

/// Sorts rows that come in any order. Those of one object and target keep theirs.
#[derive(Default)]
pub struct Sorter {
    rows: Vec<Labelled>,
    bytes: usize,
    /// Temporary files, each of them sorted, or why one could not be written.
    runs: Vec<io::Result<Run>>,
}

type Run = Box<dyn Iterator<Item = io::Result<Labelled>> + Send>;

impl Sorter {
    pub fn add(&mut self, cluster: &str, row: Row, fidelity: Fidelity) {
        self.bytes += row.json_len();
        self.rows.push((cluster.to_owned(), row, fidelity));
        if self.bytes >= RUN_BYTES {
            self.spill();
        }
    }

    /// Merges the files with what is still in memory.
    pub fn finish(mut self) -> anyhow::Result<Sorted> {
        let failed = |error: io::Error| anyhow!("cannot sort the rows in TMPDIR: {error}");
        let rest: Run = Box::new(self.take_sorted().into_iter().map(Ok));
        let runs = self.runs.into_iter().chain([Ok(rest)]).collect::<io::Result<Vec<_>>>();
        let mut runs = runs.map_err(failed)?;
        let mut heads = Vec::from_iter(runs.iter().map(|_| None));
        let (mut order, mut due) = (BinaryHeap::new(), Vec::from_iter(0..runs.len()));
        let mut next = move || -> io::Result<Option<Labelled>> {
            for place in due.drain(..) {
                heads[place] = runs[place].next().transpose()?;
                let key = |(cluster, row, _): &Labelled| {
                    let target = row.target_name().to_owned();
                    Reverse((cluster.clone(), object(row).map(str::to_owned), target, place))
                };
                order.extend(heads[place].as_ref().map(key));
            }
            let Some(Reverse((.., place))) = order.pop() else { return Ok(None) };
            due.push(place);
            Ok(heads[place].take())
        };
        let held = |(cluster, row, fidelity)| (cluster, Held::Row(row, fidelity));
        let rows = std::iter::from_fn(move || next().transpose());
        Ok(Box::new(rows.map(move |row| row.map(held).map_err(failed))))
    }

    fn take_sorted(&mut self) -> Vec<Labelled> {
        let mut rows = std::mem::take(&mut self.rows);
        rows.sort_by(|(a, one, _), (b, other, _)| {
            (a, object(one), one.target_name()).cmp(&(b, object(other), other.target_name()))
        });
        self.bytes = 0;
        rows
    }

    fn spill(&mut self) {
        let run = write_run(self.take_sorted());
        self.runs.push(run);
    }
}

fn write_run(rows: Vec<Labelled>) -> io::Result<Run> {
    let mut out = BufWriter::new(tempfile::tempfile()?);
    for (cluster, row, fidelity) in rows {
        let kept = FIDELITIES.iter().position(|it| *it == fidelity).unwrap_or_default();
        writeln!(out, "{kept}\t{}\t{}", Value::from(cluster), row.json())?;
    }
    let mut file = out.into_inner()?;
    file.rewind()?;
    let decode = |line: &str| {
        let mut cells = line.splitn(3, '\t');
        let fidelity = *FIDELITIES.get(cells.next()?.parse::<usize>().ok()?)?;
        let cluster = serde_json::from_str(cells.next()?).ok()?;
        Some((cluster, Row::from_json(cells.next()?)?, fidelity))
    };
    let lines = BufReader::new(file).lines();
    Ok(Box::new(lines.map(move |line| decode(&line?).ok_or(io::ErrorKind::InvalidData.into()))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn rows_that_went_to_files_come_back_in_order_and_as_they_were() {
        let row = |name: &str| {
            let item = json!({"targetNamespace": "t", "targetName": "t", "namespace": "n",
                "name": name, "version": "v1", "kind": "Pod", "uid": name,
                "attributes": {"text": "a\tb\nc"}});
            Row::from_item(&item).unwrap()
        };
        let mut sorter = Sorter::default();
        for run in [[("y\t", "a"), ("x", "d")], [("x", "e"), ("x", "B")]] {
            run.into_iter().for_each(|(label, name)| sorter.add(label, row(name), Fidelity::Json));
            sorter.spill();
        }
        sorter.add("x", row("c"), Fidelity::Json);
        let found = sorter.finish().unwrap().map(|it| match it.unwrap() {
            (label, Held::Row(row, Fidelity::Json)) => (label, row),
            other => panic!("{other:?}"),
        });
        let expected = [("x", "B"), ("x", "c"), ("x", "d"), ("x", "e"), ("y\t", "a")];
        assert_eq!(Vec::from_iter(found), expected.map(|it| (it.0.to_owned(), row(it.1))));
    }
}
