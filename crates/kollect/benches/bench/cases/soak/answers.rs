//! What Postgres vouched for at many moments, checked against what the cluster really held.

use std::collections::HashMap;

use anyhow::{Context, ensure};
use jiff::{SignedDuration, Timestamp};
use kollect_testbed::Postgres;

use super::churn::Churned;
use super::scene::{INTERVAL_SECONDS, STORE, Scene};

const NAME: &str = "payload ->> 'name'";
const VERSION: &str = "payload -> 'attributes' ->> 'version'";
const BETWEEN_PAST_TIMES: SignedDuration = SignedDuration::from_secs(3);

/// Rows, with the claim that each was true at some moment from `confirmed` to `asked`.
pub struct Answer {
    /// Each object's version, by name.
    rows: HashMap<String, String>,
    pub confirmed: Timestamp,
    asked: Timestamp,
    pub is_whole: bool,
}

impl Answer {
    /// The rows and their coverage, read in one statement with psql. `None` without a confirmation.
    pub fn of_now(postgres: &Postgres) -> Option<Self> {
        let sql = format!(
            "SELECT state, to_json(confirmed_at) #>> '{{}}',
               (SELECT jsonb_object_agg({NAME}, {VERSION}) FROM {STORE})
             FROM {STORE}_coverage WHERE state <> 'partial'"
        );
        let line = postgres.try_psql(&sql).ok()?;
        let [state, confirmed, rows] = Vec::from_iter(line.split('|')).try_into().ok()?;
        Some(Self {
            rows: serde_json::from_str(rows).ok()?,
            confirmed: confirmed.parse().ok()?,
            asked: Timestamp::now(),
            is_whole: state == "current",
        })
    }

    /// What `kollect query --at` says of times throughout the soak. One that it calls whole may be
    /// three intervals old.
    pub fn of_the_past(scene: &Scene, began: Timestamp) -> anyhow::Result<Vec<Self>> {
        let (sql, ended) = (format!("SELECT {NAME}, {VERSION} FROM {STORE}"), Timestamp::now());
        let ask = |asked: Timestamp| {
            let mut query = scene.scratch.kollect_alone();
            query.args(["query", "--postgres", &scene.postgres.dsn(), "--table", STORE]);
            let said =
                query.args(["--format", "csv", "--at", &asked.to_string(), &sql]).output()?;
            let error = String::from_utf8_lossy(&said.stderr);
            ensure!(matches!(said.status.code(), Some(0 | 1)), "query failed: {error}");
            let lines = str::from_utf8(&said.stdout)?.lines().skip(1);
            let rows = lines.filter_map(|line| line.split_once(','));
            Ok(Self {
                rows: rows.map(|(name, version)| (name.into(), version.into())).collect(),
                confirmed: asked - SignedDuration::from_secs(3 * INTERVAL_SECONDS),
                asked,
                is_whole: said.status.success(),
            })
        };
        began.series(BETWEEN_PAST_TIMES.try_into()?).take_while(|it| *it < ended).map(ask).collect()
    }

    /// Fails if a row, or the lack of one, was true at no moment that the answer claims.
    pub fn check(&self, truth: &Churned) -> anyhow::Result<()> {
        let Self { confirmed, asked, .. } = self;
        for (name, writes) in &truth.writes {
            let shown = self.rows.get(name);
            // Until its first write an object does not exist.
            let states = [(None, Timestamp::MIN)].into_iter();
            let states = states.chain(writes.iter().map(|it| (it.version.as_ref(), it.sent)));
            let ends = writes.iter().map(|it| it.done).chain([Timestamp::MAX]);
            let mut spans = states.zip(ends);
            spans
                .find(|((version, from), to)| *version == shown && from <= asked && to >= confirmed)
                .with_context(|| {
                    format!(
                        "at {asked}, confirmed {confirmed}: {name} is {shown:?}, not {writes:?}"
                    )
                })?;
        }
        Ok(())
    }
}
