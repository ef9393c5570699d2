//! Kubernetes inventory operator and command line.

mod answers;
#[cfg(feature = "cluster")]
mod catalog;
mod collect;
mod completion;
mod crds;
mod explain;
mod flags;
#[cfg(feature = "cluster")]
mod glob;
#[cfg(feature = "cluster")]
mod init;
mod kinds;
#[cfg(feature = "cluster")]
mod migrate;
#[cfg(feature = "cluster")]
mod operator;
mod policy;
mod presets;
mod print;
mod process;
mod program;
#[cfg(feature = "cluster")]
mod serve;
mod session;
mod validate;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

/// What runs where, in which version, since when: Kubernetes inventories in Git and SQL.
#[derive(Parser)]
#[command(name = "kollect", version, args_override_self = true)]
#[command(after_help = "To start:\n  kollect collect --preset images")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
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
    Query(Box<answers::query::Flags>),
    /// Show the rows that differ between two exports, times or clusters
    Diff(Box<answers::diff::Flags>),
    /// Compare sinks with the source, and write nothing
    Verify(Box<answers::verify::Flags>),
    /// Remove a retired cluster's data from the sinks
    Forget(Box<answers::forget::Flags>),
    /// Browse the rows in a console, and serve the read API, on this machine
    #[cfg(feature = "cluster")]
    Serve(serve::Flags),
    /// Run the operator, which follows the Kollect resources of a cluster
    #[cfg(feature = "cluster")]
    #[command(
        after_help = "Example:\n  kollect operator --cluster-name prod-eu --allow-private-sinks"
    )]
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
    #[command(after_help = "Example:\n  kollect crds | kubectl apply --server-side -f -")]
    Crds,
}

fn main() -> ExitCode {
    if program::is_completer() {
        let words = Vec::from_iter(std::env::args_os().skip(1));
        return completion::for_kubectl(&Arguments::command(), &words).unwrap_or(ExitCode::FAILURE);
    }
    let words = program::without_empty_flags(std::env::args_os());
    let matches = Arguments::command().bin_name(program::name()).get_matches_from(words);
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let (outcome, failure) = match arguments.command {
        Command::Collect(flags) => (process::run(collect::run(flags)), collect::NOTHING_DONE),
        #[cfg(feature = "cluster")]
        Command::Operator(flags) => (process::run(operator::run(*flags)), 1),
        Command::Explain(flags) => (process::run(explain::run(flags)), explain::COULD_NOT_TELL),
        #[cfg(feature = "cluster")]
        Command::Init(flags) => (process::run(init::run(flags)), 2),
        Command::Completion(flags) => (completion::run(&flags, Arguments::command()), 2),
        Command::Presets(flags) => (presets::run(&flags), 2),
        Command::Query(flags) => {
            (process::run(answers::query::run(*flags)), answers::COULD_NOT_TELL)
        }
        Command::Diff(flags) => (process::run(answers::diff::run(*flags)), answers::COULD_NOT_TELL),
        Command::Verify(flags) => {
            (process::run(answers::verify::run(*flags)), answers::COULD_NOT_TELL)
        }
        Command::Forget(flags) => {
            (process::run(answers::forget::run(*flags)), answers::COULD_NOT_TELL)
        }
        #[cfg(feature = "cluster")]
        Command::Serve(flags) => (process::run(serve::run(flags)), collect::NOTHING_DONE),
        Command::Validate(flags) => (validate::run(&flags), validate::INVALID),
        #[cfg(feature = "cluster")]
        Command::Migrate(command) => (process::run(migrate::run(command)), answers::COULD_NOT_TELL),
        Command::Crds => (crds::run(), 2),
    };
    outcome.unwrap_or_else(|error| {
        if print::is_closed_pipe(&error) {
            return ExitCode::SUCCESS;
        }
        error.to_string().lines().for_each(|line| print::note(format_args!("error: {line}")));
        ExitCode::from(failure)
    })
}
