//! `kollect crds`.

use std::io::{self, Write};
use std::process::ExitCode;

pub fn run() -> anyhow::Result<ExitCode> {
    let mut out = io::stdout().lock();
    for crd in kollect_api::crds() {
        write!(out, "---\n{}", serde_saphyr::to_string(&crd)?)?;
    }
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
