//! The servers behind `scripts/demo`. They stay up until standard input ends, and so go when the
//! script does, however it ends.
//!
//! It starts a control plane, Postgres and a Git repository, and prints the kubeconfig's path, the
//! connection URL and the repository's folder, one a line. With `--fleet` it starts Postgres alone,
//! fills it with a fleet's day, and prints the connection URL.

mod fleet;

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Context;
use kollect_answers::DatabaseOptions;
use kollect_testbed::{ControlPlane, GitRepo, Postgres};

use self::fleet::Fleet;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let postgres = Postgres::start().context("cannot start Postgres")?;
    // A thread of its own, which unlike a blocking task does not hold up the exit after a failure.
    let (alive, mut ended) = tokio::sync::oneshot::channel::<()>();
    std::thread::spawn(move || drop((io::copy(&mut io::stdin(), &mut io::sink()), alive)));
    if std::env::args().any(|argument| argument == "--fleet") {
        let database =
            DatabaseOptions { postgres: Some(postgres.dsn()), ..DatabaseOptions::default() };
        let mut fleet = Fleet::fill(&database).await?;
        writeln!(io::stdout(), "{}", postgres.dsn())?;
        while tokio::time::timeout(Duration::from_secs(20), &mut ended).await.is_err() {
            fleet.confirm().await?;
        }
        return Ok(());
    }
    let cluster = ControlPlane::start().context("cannot start a control plane")?;
    let git = GitRepo::bare();
    let (kubeconfig, repository) = (cluster.kubeconfig().display(), git.path().display());
    writeln!(io::stdout(), "{kubeconfig}\n{}\n{repository}", postgres.dsn())?;
    _ = ended.await;
    Ok(())
}
