//! The operator and a single `collect` in a cluster that misbehaves.

mod access;
mod kinds;
mod tenants;

use std::path::Path;

use kollect_testbed::Process;

use crate::support::{Run, World};

/// Prints what the configuration in `manifests` collects.
fn collect(world: &World, kubeconfig: &Path, manifests: &str) -> Run {
    world.folder.write("config.yaml", manifests);
    let kubeconfig = kubeconfig.display();
    world.folder.run(&format!("collect --config config.yaml --output - --kubeconfig {kubeconfig}"))
}

fn operator(world: &World, kubeconfig: &Path) -> Process {
    let kubeconfig = kubeconfig.display();
    world.folder.spawn(&format!("operator --kubeconfig {kubeconfig} --allow-loopback-sinks"))
}
