//! The operator's flags that decide its plan. `migrate check` takes them too.

use std::collections::BTreeSet;

use clap::{Args, ValueEnum};
use kollect_api::Oversize;
use kollect_engine::Settings;

use crate::flags::Collection;
use crate::policy::Policy;

#[derive(Args)]
#[group(skip)]
pub struct Rules {
    /// The only namespaces whose Kollect resources are read [default: all, or in tenant mode the
    /// operator's own]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    watch_namespaces: Vec<String>,

    #[command(flatten)]
    policy: Policy,
    #[command(flatten)]
    collection: Collection,

    /// Let a sink read another namespace's Secret without that Secret's annotation
    #[arg(long, help_heading = "Sinks")]
    allow_cross_namespace_secrets: bool,
    /// What an inventory without spec.oversize does past the size gates
    #[arg(
        long,
        value_name = "POLICY",
        default_value = "Fail",
        ignore_case = true,
        help_heading = "Sinks"
    )]
    default_oversize: OversizeFlag,
}

#[derive(Clone, Copy, ValueEnum)]
#[value(rename_all = "PascalCase")]
enum OversizeFlag {
    Fail,
    Allow,
}

impl Rules {
    pub fn settings(&self, own_namespace: &str) -> Settings {
        let watched = self.watch_namespaces.iter().map(|name| name.trim().to_owned());
        let watched: BTreeSet<String> = watched.filter(|name| !name.is_empty()).collect();
        Settings {
            default_oversize: match self.default_oversize {
                OversizeFlag::Fail => Oversize::Fail,
                OversizeFlag::Allow => Oversize::Allow,
            },
            allow_cross_namespace_secrets: self.allow_cross_namespace_secrets,
            confine_secrets: true,
            watch_namespaces: watched.into_iter().collect(),
            ..self.policy.settings(own_namespace, self.collection.settings())
        }
    }
}
