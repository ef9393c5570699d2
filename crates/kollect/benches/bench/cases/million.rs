//! How time and memory grow with the number of rows in one inventory.

use std::collections::HashSet;

use anyhow::ensure;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::Case;
use crate::figures::{Amount, Figure, MIB, rounds};
use crate::manifests::{documents, resource};
use crate::object_file;
use crate::scratch::{Scratch, output};
use crate::usage::{Usage, measure};

pub const CASE: Case =
    Case { name: "million", about: "collect 1,000,000 objects from a file, beside 100,000", run };

const FEW: usize = 100_000;
const MANY: usize = 1_000_000;

#[derive(Deserialize)]
struct Record {
    envelope: Envelope,
}

#[derive(Deserialize)]
struct Envelope {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    name: String,
    attributes: Attributes,
}

#[derive(Deserialize)]
struct Attributes {
    image: String,
}

fn run() -> anyhow::Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let [profile, target] = object_file::profile_and_target();
    let inventory = resource("Inventory", "all", json!({}));
    scratch.write("config.yaml", documents(&[profile, target, inventory]))?;
    for count in [FEW, MANY] {
        object_file::write(&scratch.path(format!("{count}.json")), count)?;
    }
    let collect = |count: usize| {
        let mut kollect = scratch.kollect_alone();
        kollect.args(["collect", "--config", "config.yaml", "--output", "-", "--from"]);
        measure(&[kollect.arg(format!("{count}.json"))], &scratch.path(format!("{count}.rows")))
    };
    let [few, many] =
        rounds(3, |_| Ok([collect(FEW)?, collect(MANY)?]))?.map(|runs| Usage::median(&runs));
    check(&scratch, FEW)?;
    check(&scratch, MANY)?;

    let mut into_sqlite = scratch.kollect_alone();
    into_sqlite.args(["collect", "--config", "config.yaml", "--sqlite", "rows.db", "--from"]);
    let stored = measure(&[into_sqlite.arg(format!("{MANY}.json"))], "/dev/null".as_ref())?;
    let right = "SELECT count(DISTINCT name) FROM inventory_items_v_apps WHERE instr(image, name)";
    let right = output(scratch.tool("sqlite3")?.args(["rows.db", right]))?;
    ensure!(right.trim() == MANY.to_string(), "SQLite has {right} rows that are right");

    let mut diff = scratch.kollect_alone();
    diff.args(["diff", &format!("@{}", Timestamp::now()), "@now", "--sqlite", "rows.db"]);
    let compared = measure(&[&mut diff], "/dev/null".as_ref())?;

    let per_row = Amount::Count((many.peak_above(few).value() / (MANY - FEW) as f64) as usize);
    let tenth = "100,000 objects";
    Ok(vec![
        Figure::new("wall time", many.wall()).beside(tenth, few.wall()).ratio_at_most(11.0),
        Figure::new("peak memory", many.peak()).beside(tenth, few.peak()).ratio_at_most(11.0),
        Figure::new("peak memory of 100,000 rows", few.peak()).at_most(Amount::Bytes(128.0 * MIB)),
        Figure::new("bytes per further row", per_row).at_most(Amount::Count(300)),
        Figure::new("peak memory into SQLite", stored.peak()).at_most(Amount::Bytes(450.0 * MIB)),
        Figure::new("wall time into SQLite", stored.wall()),
        Figure::new("diff @T @now there, with no change", compared.wall())
            .at_most(Amount::Seconds(1.0)),
    ])
}

fn check(scratch: &Scratch, count: usize) -> anyhow::Result<()> {
    let output = std::fs::read(scratch.path(format!("{count}.rows")))?;
    let items = serde_json::from_slice::<Record>(&output)?.envelope.items;
    let right = items.iter().filter(|item| item.attributes.image.contains(&item.name));
    let right = HashSet::<&String>::from_iter(right.map(|item| &item.name)).len();
    ensure!((items.len(), right) == (count, count), "{right} of {count} rows are right");
    Ok(())
}
