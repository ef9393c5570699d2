//! Kubernetes inventory operator and command line.
//!
//! Each command has a module that parses its flags, calls a library with plain values, and prints.

mod admission;
mod ask;
mod bom;
mod changes;
mod collect;
mod completion;
mod crds;
mod diff;
mod explain;
mod flags;
mod forget;
mod format;
#[cfg(feature = "cluster")]
mod init;
#[cfg(feature = "mcp")]
mod mcp;
#[cfg(feature = "cluster")]
mod migrate;
#[cfg(feature = "cluster")]
mod operator;
mod presets;
mod print;
mod process;
mod program;
mod query;
#[cfg(feature = "cluster")]
mod serve;
mod status;
mod validate;
mod verify;
mod versions;
mod r#where;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::print::answer::COULD_NOT_TELL;
use crate::print::{Level, note};

/// What runs where, in which version, since when: Kubernetes inventories in Git and SQL.
#[derive(Parser)]
#[command(name = "kollect", version, args_override_self = true)]
#[command(after_help = "To start:\n  kollect where 'nginx<1.27' --context '*'")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Find the workloads that ask for an image or run it, with their teams
    Where(Box<r#where::Flags>),
    /// Set the versions of workloads side by side, by cluster, namespace or label
    Versions(Box<versions::Flags>),
    /// List what changed in a time, and by which tool
    Changes(Box<changes::Flags>),
    /// Ask a built-in question, such as what is exposed or has no owner
    Ask(Box<ask::Flags>),
    /// Print a CycloneDX bill of materials of clusters, workloads and images
    Bom(Box<bom::Flags>),
    /// Let an assistant ask these questions, as a read-only Model Context Protocol server
    #[cfg(feature = "mcp")]
    Mcp(Box<mcp::Flags>),
    /// Collect from a cluster or from files, and export or print the rows
    Collect(collect::Flags),
    /// Say why an object is or is not collected, and what its attributes are
    Explain(explain::Flags),
    /// Write a profile and a target, with suggestions from a live object
    #[cfg(feature = "cluster")]
    Init(init::Flags),
    /// List the built-in profiles, or print them as manifests
    Presets(presets::Flags),
    /// Run read-only SQL on a database of rows, or on a fresh collection
    Query(Box<query::Flags>),
    /// Show the rows that differ between two exports, times or clusters
    Diff(Box<diff::Flags>),
    /// Show what an operator, a sink or a fresh collection covers, and what it lacks
    Status(Box<status::Flags>),
    /// Compare sinks with the source, and write nothing
    Verify(Box<verify::Flags>),
    /// Remove a retired cluster's data from the sinks
    Forget(Box<forget::Flags>),
    /// Serve the console: of a fleet's database, or of the clusters that it follows
    #[cfg(feature = "cluster")]
    Serve(Box<serve::Flags>),
    /// Run the operator, which follows the Kollect resources of a cluster
    #[cfg(feature = "cluster")]
    #[command(after_help = operator::AFTER_HELP)]
    Operator(Box<operator::Flags>),
    /// Check manifests as the operator's admission would, without a cluster
    Validate(validate::Flags),
    /// Print a script that completes commands, flags and contexts in a shell
    Completion(completion::Flags),
    /// Prepare the upgrade from the Go operator
    #[cfg(feature = "cluster")]
    #[command(subcommand, after_help = "Example:\n  kollect migrate check")]
    Migrate(migrate::Command),
    /// Print the CustomResourceDefinitions
    Crds(crds::Flags),
}

/// Runs the command that the process's arguments name.
#[inline(never)]
pub fn main() -> ExitCode {
    if program::is_completer() {
        let words = Vec::from_iter(std::env::args_os().skip(1));
        return completion::for_kubectl(&Arguments::command(), &words).unwrap_or(ExitCode::FAILURE);
    }
    if let Some(refusal) = program::refusal() {
        note(Level::Error, &refusal);
        return ExitCode::from(COULD_NOT_TELL);
    }
    let matches = Arguments::command().bin_name(program::name()).get_matches();
    let command = Arguments::from_arg_matches(&matches).unwrap_or_else(|it| it.exit()).command;
    let (log_level, failure) = match &command {
        // It has a log of its own, and Kubernetes expects 1 of a program that cannot start.
        #[cfg(feature = "cluster")]
        Command::Operator(_) => (None, 1),
        Command::Collect(flags) => (Some(flags.log_level), COULD_NOT_TELL),
        _ => (Some(Level::Info), COULD_NOT_TELL),
    };
    log_level.into_iter().for_each(print::start_log);
    run(command).unwrap_or_else(|error| {
        if print::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        error.to_string().lines().for_each(|line| note(Level::Error, line));
        ExitCode::from(failure)
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Where(flags) => process::run(r#where::run(*flags)),
        Command::Versions(flags) => process::run(versions::run(*flags)),
        Command::Changes(flags) => process::run(changes::run(*flags)),
        Command::Ask(flags) => process::run(ask::run(*flags)),
        Command::Bom(flags) => process::run(bom::run(*flags)),
        #[cfg(feature = "mcp")]
        Command::Mcp(flags) => process::run(mcp::run(*flags)),
        Command::Collect(flags) => process::run(collect::run(flags)),
        Command::Explain(flags) => process::run(explain::run(flags)),
        #[cfg(feature = "cluster")]
        Command::Init(flags) => process::run(init::run(flags)),
        Command::Presets(flags) => presets::run(&flags),
        Command::Query(flags) => process::run(query::run(*flags)),
        Command::Diff(flags) => process::run(diff::run(*flags)),
        Command::Status(flags) => process::run(status::run(*flags)),
        Command::Verify(flags) => process::run(verify::run(*flags)),
        Command::Forget(flags) => process::run(forget::run(*flags)),
        #[cfg(feature = "cluster")]
        Command::Serve(flags) => process::run(serve::run(*flags)),
        #[cfg(feature = "cluster")]
        Command::Operator(flags) => process::run(operator::run(*flags)),
        Command::Validate(flags) => validate::run(flags),
        Command::Completion(flags) => completion::run(&flags, Arguments::command()),
        #[cfg(feature = "cluster")]
        Command::Migrate(command) => process::run(migrate::run(command)),
        Command::Crds(flags) => crds::run(&flags),
    }
}
