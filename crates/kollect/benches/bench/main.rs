//! Measures the release binary beside its baselines, on real servers. Run it with `scripts/bench`.

mod api;
mod cases;
mod churn;
mod deployments;
mod figures;
mod manifests;
mod memory_limit;
mod object_file;
mod operator;
mod peers;
mod pods;
mod scratch;
mod usage;

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, bail};

use crate::cases::{CASES, Case, ON_REQUEST};

fn main() -> anyhow::Result<ExitCode> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let [flag, report, program, arguments @ ..] = arguments.as_slice()
        && flag == usage::LAUNCH
    {
        return usage::launch(report, program, arguments);
    }
    // `cargo test --all-targets` starts benchmarks too, but without this flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    kollect_testbed::disable_server_reuse();
    let names = arguments.iter().filter(|argument| *argument != "--bench");
    let mut chosen = names.map(|name| find(name)).collect::<anyhow::Result<Vec<_>>>()?;
    if chosen.is_empty() {
        chosen.extend(CASES);
    }
    let mut results = Vec::new();
    for case in chosen {
        if !cases::ON_DEPLOYMENTS.contains(&case.name) {
            deployments::release();
        }
        eprintln!("{}: {}", case.name, case.about);
        results.push((case.name, (case.run)().with_context(|| format!("case {}", case.name))?));
    }
    deployments::release();
    write!(io::stdout(), "\n{}", figures::table(&results))?;
    Ok(ExitCode::SUCCESS)
}

fn find(name: &str) -> anyhow::Result<&'static Case> {
    let all = || CASES.iter().chain(ON_REQUEST);
    if let Some(case) = all().find(|case| case.name == name) {
        return Ok(case);
    }
    let list: String = all().map(|case| format!("\n  {:18} {}", case.name, case.about)).collect();
    bail!("there is no case {name:?}; choose from:{list}")
}
