//! The flags that say what to collect, and from where.

use std::path::PathBuf;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use crate::flags::Collection;
use crate::presets::Preset;

#[derive(Args, Clone)]
#[group(skip)]
pub struct Flags {
    /// Profiles, targets, and optionally inventories, sinks and Secrets; may be repeated
    #[arg(long, value_name = "DIR|FILE", help_heading = "What to collect")]
    pub config: Vec<PathBuf>,
    /// Built-in profiles, which `kollect presets` describes; may be a list
    #[arg(long, value_name = "NAME", value_delimiter = ',', help_heading = "What to collect")]
    pub preset: Vec<Preset>,

    /// Read objects from YAML or JSON, not from a cluster; may be repeated
    #[arg(long, value_name = "FILE|DIR|-", help_heading = "Source")]
    pub from: Vec<PathBuf>,
    /// The kubeconfig [default: KUBECONFIG, then ~/.kube/config]
    #[arg(long, value_name = "FILE", conflicts_with = "from", help_heading = "Source")]
    pub kubeconfig: Option<PathBuf>,
    /// Contexts of the kubeconfig, by name or as in 'prod-*'; may be a list [default: its current one]
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        conflicts_with = "from",
        help_heading = "Source"
    )]
    pub context: Vec<String>,
    /// This namespace only; what sinks hold of others is left as it is
    #[arg(long, short, value_name = "NAME", value_parser = NonEmptyStringValueParser::new(), help_heading = "Source")]
    pub namespace: Option<String>,

    #[command(flatten)]
    pub collection: Collection,
}

impl Flags {
    /// As when none of them is given.
    pub fn none() -> Result<Self, clap::Error> {
        let parser = Self::augment_args(clap::Command::new("kollect"));
        clap::FromArgMatches::from_arg_matches(&parser.try_get_matches_from(["kollect"])?)
    }

    /// Whether `--config` or `--preset` says what to collect.
    pub fn has_config(&self) -> bool {
        !self.config.is_empty() || !self.preset.is_empty()
    }

    /// Whether `--context` may stand for several, however many it matches today.
    pub(super) fn names_a_fleet(&self) -> bool {
        self.context.iter().any(|name| is_pattern(name) || *name != self.context[0])
    }
}

pub(super) fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?'])
}

/// The operator's flags that decide which resources it follows, and how far they reach.
#[derive(Args)]
#[group(skip)]
#[cfg_attr(not(feature = "cluster"), allow(dead_code, reason = "only a cluster has resources"))]
pub struct Installation {
    /// Read Kollect's resources in these namespaces only [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', conflicts_with = "config")]
    pub(super) watch_namespaces: Vec<String>,
    /// Collect from those namespaces only, and leave the cluster kinds out
    #[arg(long, requires = "watch_namespaces")]
    pub(super) tenant_mode: bool,
    /// Hold each KollectTarget to its own namespace, but for those in this one, the operator's
    #[arg(long, value_name = "NAMESPACE", conflicts_with = "config")]
    pub(super) confine_targets: Option<String>,
    /// The namespace that the operator runs in, whose targets may read every namespace's Secrets
    #[arg(long, value_name = "NAME", default_value = "kollect-system")]
    #[arg(conflicts_with_all = ["config", "confine_targets"])]
    pub(super) operator_namespace: String,
    /// Let a sink use another namespace's Secret without that Secret's consent
    #[arg(long, conflicts_with = "config")]
    pub(super) allow_cross_namespace_secrets: bool,
}
