//! `kollect explain`: why an object is or is not collected.

mod account;
#[cfg(feature = "cluster")]
mod cluster;
mod files;
#[cfg(feature = "cluster")]
mod resources;
mod show;

use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::anyhow;
use clap::{Args, ValueEnum};
use kollect_api::Gvk;
use kollect_engine::{Config, GroupKind, Key};
use serde_json::Value;

use self::account::Account;
use crate::print::{is_closed_pipe, note};
use crate::session::{self, Exports, Failure, Source};

const NOT_COLLECTED: u8 = 1;
pub const COULD_NOT_TELL: u8 = 2;

#[derive(Args)]
#[command(
    after_help = "\
Without --config or --preset, the Kollect resources in the cluster are used.

Examples:
  kollect explain deployment/cart -n shop
  kollect explain deploy/cart -n shop --config config/ --context 'prod-*'
  kollect explain node/worker-1 --preset nodes --format json

Exit codes:
  0  it is in an inventory
  1  it is in none
  2  could not tell",
    mut_arg("namespace", |flag| flag.help("The object's namespace [default: the context's]"))
)]
pub struct Flags {
    /// The object, as in deployment/cart
    #[arg(value_name = "KIND/NAME", value_parser = Wanted::parse)]
    object: Wanted,
    /// How the answer is printed
    #[arg(long, default_value = "text")]
    format: Format,
    /// The namespace that the operator runs in, whose targets may read every namespace's Secrets
    #[arg(long, value_name = "NAME", default_value = "kollect-system", conflicts_with_all = ["config", "preset"])]
    #[cfg_attr(not(feature = "cluster"), allow(dead_code, reason = "only a cluster has one"))]
    operator_namespace: String,

    #[command(flatten)]
    session: session::Flags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For people
    Text,
    /// An array with an entry per context
    Json,
}

#[derive(Clone)]
struct Wanted {
    kind: String,
    name: String,
}

impl Wanted {
    fn parse(text: &str) -> Result<Self, String> {
        let parts =
            text.split_once('/').filter(|(kind, name)| !kind.is_empty() && !name.is_empty());
        let (kind, name) = parts.ok_or("write the kind and the name, as in deployment/cart")?;
        Ok(Self { kind: kind.to_owned(), name: name.to_owned() })
    }
}

/// The object that was asked about, and all that decides about it.
struct Case {
    config: Config,
    gvk: Gvk,
    key: Key,
    /// The object at each version that a target asks for, or why it cannot be read at that one.
    versions: BTreeMap<String, Result<Value, String>>,
    /// What the operator says of each target, when the resources are the cluster's. It is null
    /// until the operator has seen the target as it is now.
    statuses: BTreeMap<Key, Value>,
    /// Whether inventories were written down. Without any, each target is exported by itself.
    has_inventories: bool,
}

/// The version at which a target asks for this kind.
fn version_for<'a>(config: &'a Config, target: &Key, gvk: &Gvk) -> Option<&'a Gvk> {
    config.kinds_of(target).into_iter().find(|own| GroupKind::of(own) == GroupKind::of(gvk))
}

pub async fn run(flags: Flags) -> anyhow::Result<ExitCode> {
    let (mut accounts, mut worst) = (Vec::new(), 0);
    let subjects = configured_sources(&flags.session)?;
    let several = subjects.len() > 1;
    for (context, source, given) in subjects {
        let case = match (source, given) {
            (Source::Files(files), Some(given)) => files::case(&files, given, &flags),
            (Source::Files(_), None) => {
                Err(anyhow!("--from needs --config or --preset to say what is collected"))
            }
            #[cfg(feature = "cluster")]
            (Source::Cluster(options), given) => cluster::case(&options, given, &flags).await,
        };
        match case.map(|case| Account::of(&case, &context)) {
            Ok(account) => {
                worst = worst.max(if account.in_inventory { 0 } else { NOT_COLLECTED });
                accounts.push(account);
            }
            Err(cause) => {
                note(format_args!("error: {}", Failure { context, cause }));
                worst = COULD_NOT_TELL;
            }
        }
    }
    match show::write(&accounts, flags.format, several) {
        Err(error) if !is_closed_pipe(&error) => Err(error),
        _ => Ok(ExitCode::from(worst)),
    }
}

/// What `--config` and `--preset` say.
struct Given {
    config: Config,
    has_inventories: bool,
}

fn configured_sources(
    flags: &session::Flags,
) -> anyhow::Result<Vec<(String, Source, Option<Given>)>> {
    if !flags.has_config() {
        let sources = session::sources(flags)?.into_iter();
        return Ok(sources.map(|(context, source)| (context, source, None)).collect());
    }
    let exports = Exports { without_configured: true, ..Exports::default() };
    // Here `--namespace` says where the object is, and replaces no target's namespaces.
    let flags = session::Flags { namespace: None, ..flags.clone() };
    let sessions = session::open(&flags, &exports)?.into_iter();
    Ok(Vec::from_iter(sessions.map(|session| {
        let given = Given { config: session.config, has_inventories: session.has_inventories };
        (session.context, session.source, Some(given))
    })))
}
