//! `kollect serve`: the console and the read API on loopback, with no operator installed.

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use clap::Args;
use kollect_operator::read_api::{Token, listen};
use kollect_operator::serve::BindAddress;
use kollect_runtime::session;
use kollect_web::{LocalHost, ReadApi, only_as_localhost};
use tokio::time::sleep;

use crate::collect::watch::{Follower, REFRESH};
use crate::flags::{ExportFlags, SourceFlags};
use crate::format::names_a_format;
use crate::process;

const TOKEN_VARIABLE: &str = "KOLLECT_SERVE_TOKEN";
const AFTER_HELP: &str = "\
Examples:
  kollect serve --preset images,workloads                browse what runs here
  kollect serve --preset images --sqlite inventory.db    and keep each row's history
  kollect serve --preset images --from manifests/        follow files, with no cluster

It follows changes and exports as `kollect collect --watch` does. The address that it
prints ends in a new token, which every caller needs. KOLLECT_SERVE_TOKEN sets it instead.";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Flags {
    /// The port on 127.0.0.1; 0 takes a free one
    #[arg(long, short, default_value_t = 8082)]
    port: u16,

    /// Write to a folder, in place of the configured sinks
    #[arg(long, short, value_name = "DIR", help_heading = "Destination")]
    output: Option<PathBuf>,
    #[command(flatten)]
    exports: ExportFlags,
    /// Leave the configured sinks alone
    #[arg(long, help_heading = "Destination")]
    no_export: bool,

    #[command(flatten)]
    source: SourceFlags,
}

pub async fn run(flags: Flags) -> anyhow::Result<ExitCode> {
    if flags.output.as_ref().is_some_and(|it| it == "-" || names_a_format(it.as_os_str())) {
        bail!(
            "serve prints no rows; give --output a folder such as ./rows, or run kollect collect --watch"
        );
    }
    let (token, fragment) = token()?;
    let exports = flags.exports.options(flags.output, flags.no_export);
    let sessions = session::open(&flags.source.options(), &exports)?;
    let Ok([session]) = <[_; 1]>::try_from(sessions) else {
        bail!("serve shows one cluster; name one --context, or ask several with kollect query");
    };
    let mut stop = pin!(process::stop_signal()?);
    let live = tokio::select! {
        () = &mut stop => return Ok(ExitCode::SUCCESS),
        live = session.follow() => live?,
    };
    // The token gives every right: the rows were read with those of the user who holds it.
    let host = Arc::new(LocalHost::new(&live.session, move |headers| token.refusal(headers)));
    let router = only_as_localhost(ReadApi::new(host.clone()).router());
    let listener = listen(&BindAddress::new("127.0.0.1", flags.port), router, None).await;
    let listener = listener.map_err(|error| anyhow!("{error} with --port"))?;
    let listener = listener.context("there is no address to listen at")?;
    tracing::info!("serving the console until stopped, at");
    writeln!(io::stdout(), "http://{}/{fragment}", listener.address())?;

    let mut follower = Follower::new(live, false);
    loop {
        host.show(follower.refresh());
        tokio::select! {
            () = &mut stop => break,
            () = sleep(REFRESH) => {}
        }
    }
    drop(listener);
    Ok(ExitCode::from(follower.stop().await))
}

/// The token, and the end of the printed address. A token that the user gave is not printed, since
/// a script's output goes to logs.
fn token() -> anyhow::Result<(Token, String)> {
    let given = env::var_os(TOKEN_VARIABLE).unwrap_or_default();
    let (text, fragment) = match given.to_string_lossy().trim() {
        "" => {
            let text = Token::generate().map_err(|error| anyhow!(error))?;
            (text.clone(), format!("#token={text}"))
        }
        given => (given.to_owned(), String::new()),
    };
    let token = Token::new(&text).with_context(|| {
        format!("{TOKEN_VARIABLE} must be one word of ASCII, such as `openssl rand -hex 24` gives")
    })?;
    Ok((token, fragment))
}
