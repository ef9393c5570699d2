//! Memory must follow the rows kept, not the size of the objects.

use anyhow::ensure;

use super::Case;
use crate::api::Api;
use crate::figures::{Amount, Figure, MIB, rounds};
use crate::manifests::{config_map, config_map_name, documents, versions_profile, versions_target};
use crate::scratch::Scratch;
use crate::usage::{Usage, measure};

pub const CASE: Case =
    Case { name: "large-objects", about: "read one key of 1,000 ConfigMaps of 500 KB", run };

const CONFIG_MAPS: usize = 1_000;
const BYTES_EACH: usize = 500_000;

fn run() -> anyhow::Result<Vec<Figure>> {
    let (api, scratch) = (Api::start(1)?, Scratch::new()?);
    let dashboard = dashboard();
    api.create((0..CONFIG_MAPS).map(|index| {
        let mut object = config_map(index, 1, &format!("v{index}"));
        object["data"]["dashboard.json"] = dashboard.as_str().into();
        object
    }))?;
    scratch.write("config.yaml", documents(&[versions_profile(), versions_target()]))?;

    let mut kollect = scratch.kollect(&api);
    kollect.args(["collect", "--config", "config.yaml", "--output", "-"]);
    let curl = scratch.curl(&api, "/api/v1/configmaps")?;
    let [ours, curl] = rounds(3, |_| {
        Ok([measure(&[&kollect], &scratch.path("ours"))?, measure(&[&curl], "/dev/null".as_ref())?])
    })?
    .map(|runs| Usage::median(&runs));

    let rows = scratch.read_rows("ours")?;
    ensure!(rows.len() == CONFIG_MAPS, "Kollect gave {} rows", rows.len());
    for (index, row) in rows.iter().enumerate() {
        let is_right = row["name"] == config_map_name(index)
            && row["attributes"]["version"] == format!("v{index}");
        ensure!(is_right, "row {index} is {row}");
    }
    Ok(vec![
        Figure::new("peak memory", ours.peak()).at_most(Amount::Bytes(64.0 * MIB)),
        Figure::new("wall time", ours.wall()).beside("curl", curl.wall()),
    ])
}

/// Text with quotes and line breaks, which cost a parser more than plain letters do.
fn dashboard() -> String {
    let panel = |id| {
        format!("{{\"id\": {id}, \"expr\": \"sum by (pod) (rate(http_requests_total[5m]))\"}},\n")
    };
    let mut text: String = (0..BYTES_EACH / 50).map(panel).collect();
    text.truncate(BYTES_EACH);
    text
}
