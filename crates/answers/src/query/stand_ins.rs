//! The views of the presets, for a database whose sink keeps none.

use kollect_engine::{Column, SinkError};
use kollect_runtime::config::Preset;
use kollect_sinks::{StandIns, StoredCoverage};
use serde_json::Value;

/// Those of the presets that a database has as targets. One that does not tell may have any.
pub fn for_targets(recorded: &Result<StoredCoverage, SinkError>) -> anyhow::Result<StandIns> {
    let sources = recorded.iter().flat_map(|it| &it.sources);
    named(|name| {
        recorded.is_err() || sources.clone().any(|it| it.target == name || it.target.is_empty())
    })
}

/// Those of the presets with some names.
pub fn named(is_wanted: impl Fn(&str) -> bool) -> anyhow::Result<StandIns> {
    let mut stand_ins = StandIns::new();
    for preset in Preset::ALL.iter().filter(|preset| is_wanted(preset.name)) {
        let resources = preset.resources()?;
        let attributes = resources.iter().flat_map(|it| columns(&it["spec"]["attributes"]));
        stand_ins.insert(preset.name.to_owned(), attributes.collect());
    }
    Ok(stand_ins)
}

fn columns(declared: &Value) -> Vec<Column> {
    let column = |it: &Value| {
        let [name, type_] = ["name", "type"].map(|key| it[key].as_str().unwrap_or_default());
        Column { fields: columns(&it["fields"]), ..Column::new(name, type_) }
    };
    declared.as_array().into_iter().flatten().map(column).collect()
}
