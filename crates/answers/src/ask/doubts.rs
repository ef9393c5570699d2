//! What a built-in question cannot tell from rows that are all there.

use kollect_engine::{Gap, SourceCoverage, reason, summarize};
use serde_json::Value;

use super::questions::{BuiltIn, Need};
use super::reading::Reading;
use crate::Question;

/// Adds a gap to each source that has rows without the attributes that the question reads.
pub(super) async fn add_unfit_rows(
    sources: &mut [SourceCoverage],
    asked: &BuiltIn,
    reading: &Reading,
) -> anyhow::Result<()> {
    for Need { preset, unfit } in asked.needs {
        let view = preset.replace('-', "_");
        let sql = format!("SELECT DISTINCT cluster FROM {view} WHERE {unfit}");
        let clusters = reading.select(&sql).await?.1.concat();
        let message = format!(
            "some rows lack attributes that the question reads; export them with the profile that \
             `kollect presets {preset}` prints"
        );
        for source in sources.iter_mut().filter(|it| [*preset, ""].contains(&&*it.target)) {
            if clusters.contains(&Value::from(&*source.cluster)) {
                source.coverage.add_gap(Gap::new(reason::ATTRIBUTES_MISSING, &message));
            }
        }
    }
    Ok(())
}

/// Names the Certificates that do not tell when they expire.
pub(super) async fn undated_certificates(
    reading: &Reading,
    question: &Question,
) -> anyhow::Result<Option<String>> {
    let sql =
        "SELECT DISTINCT namespace || '/' || name, team FROM certificates WHERE expires IS NULL";
    let (_, rows) = reading.select(sql).await?;
    let rows = rows.iter().filter(|it| question.admits_team(it[1].as_str().unwrap_or_default()));
    let mut names = Vec::from_iter(rows.filter_map(|it| it[0].as_str()));
    names.sort_unstable();
    Ok((!names.is_empty()).then(|| {
        let names = summarize(names, ", ");
        format!(
            "no expiry is known of {names}: a Certificate has one in its status once it is issued"
        )
    }))
}
