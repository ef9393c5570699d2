//! The servers behind `scripts/demo`: a control plane, Postgres and a Git repository.
//!
//! Prints the kubeconfig's path, the connection URL and the repository's folder, one a line, and
//! keeps the servers up until standard input ends. So they go when the script does, however it ends.

use std::io::{self, Write};

use anyhow::Context;
use kollect_testbed::{ControlPlane, GitRepo, Postgres};

fn main() -> anyhow::Result<()> {
    let cluster = ControlPlane::start().context("cannot start a control plane")?;
    let postgres = Postgres::start().context("cannot start Postgres")?;
    let git = GitRepo::bare();
    let (kubeconfig, repository) = (cluster.kubeconfig().display(), git.path().display());
    writeln!(io::stdout(), "{kubeconfig}\n{}\n{repository}", postgres.dsn())?;
    io::copy(&mut io::stdin(), &mut io::sink())?;
    Ok(())
}
