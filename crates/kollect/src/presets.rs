//! `kollect presets`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use clap::Args;
use kollect_runtime::config::{OPERATOR_NAMESPACE, Preset};

use crate::flags::{dns_label, preset};
use crate::print::answer::{show, show_table};

#[derive(Args)]
#[command(after_help = "\
Examples:
  kollect presets                                       list them
  kollect presets images nodes | kubectl apply -f -     have the operator collect these
  kollect presets images > config/images.yaml           start a profile of your own")]
pub struct Flags {
    /// The presets to print as manifests [default: list them all]
    #[arg(value_name = "NAME", value_delimiter = ',', value_parser = preset())]
    names: Vec<Preset>,
    /// The namespace of the manifests; their targets collect from all
    #[arg(long, short, value_name = "NAME", default_value = OPERATOR_NAMESPACE, value_parser = dns_label)]
    namespace: String,
}

pub fn run(flags: &Flags) -> anyhow::Result<ExitCode> {
    if flags.names.is_empty() {
        let lines = Preset::ALL.iter().map(|it| [it.name, it.about].map(str::to_owned));
        show_table(["NAME", "COLLECTS"], lines)?;
    }
    for preset in BTreeSet::from_iter(&flags.names) {
        show(|out| write!(out, "---\n{}", preset.text(&flags.namespace)))?;
    }
    Ok(ExitCode::SUCCESS)
}
