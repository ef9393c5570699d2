//! The console on the fleet's database, with twenty people browsing in Chromium.

use std::collections::BTreeMap;

use anyhow::Context;
use kollect_testbed::{Postgres, Process, free_port, program};

use super::{Case, fill};
use crate::figures::{Amount, Figure, MIB, median, percentile};
use crate::operator::memory;
use crate::scratch::{Scratch, output};

pub const CASE: Case = Case { name: "console", about: "twenty people browse that fleet", run };

/// What is measured, the view, and the most seconds.
const VIEWS: [(&str, &str, f64); 6] = [
    ("Search, 95th percentile", "search", 0.3),
    ("Versions, 95th percentile", "versions", 1.0),
    ("Timeline, 95th percentile", "timeline", 0.3),
    ("Workload, 95th percentile", "workload", 0.3),
    ("Rows, 95th percentile", "rows", 0.3),
    ("Fleet, 95th percentile", "fleet", 0.3),
];

/// The seconds until each view's first content: for the first person, alone, and then for all.
type Times = [BTreeMap<String, Vec<f64>>; 2];

fn run() -> anyhow::Result<Vec<Figure>> {
    let (postgres, scratch) =
        (Postgres::start().context("cannot start Postgres")?, Scratch::new()?);
    fill(&postgres, &scratch)?;
    let (mut serve, port) = (scratch.kollect_alone(), free_port().to_string());
    serve
        .args(["serve", "--port", &port, "--postgres", &postgres.dsn()])
        .env("KOLLECT_SERVE_TOKEN", "bench");
    let mut server = Process::spawn(serve, scratch.path("serve.log"));
    server.wait_until("the console", || {
        std::net::TcpStream::connect(format!("127.0.0.1:{port}")).is_ok()
    });

    eprintln!("  browsing for four minutes");
    let playwright = program("playwright-core").context("Playwright is missing")?.canonicalize()?;
    scratch.write("browse.mjs", include_str!("browse.mjs"))?;
    let mut node = scratch.tool("node")?;
    node.args(["browse.mjs", &format!("http://127.0.0.1:{port}/#token=bench")]);
    node.args(playwright.parent()).args(program("chromium"));
    let [alone, together]: Times = serde_json::from_str(&output(&mut node)?)?;
    let figure = |(what, view, most): (&'static str, &str, f64)| {
        Figure::new(what, Amount::Seconds(percentile(together[view].clone(), 95)))
            .beside("the first person, alone", Amount::Seconds(median(alone[view].clone())))
            .at_most(Amount::Seconds(most))
    };
    let peak = Figure::new("the server's peak memory", Amount::Bytes(memory(&server, "VmHWM:")?));
    Ok(VIEWS.map(figure).into_iter().chain([peak.at_most(Amount::Bytes(100.0 * MIB))]).collect())
}
