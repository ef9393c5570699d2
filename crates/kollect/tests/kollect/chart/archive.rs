//! The release archive, and an install from its plain manifests.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use kollect_testbed::{ControlPlane, program};

use super::{Replica, container, deployment, pod_kubeconfig};
use crate::or_skip;
use crate::support::{Folder, Run, repository};

#[test]
fn the_archives_plain_manifests_install_a_working_operator() {
    or_skip!(program("helm"));
    let (cluster, folder) = (or_skip!(ControlPlane::start()), Folder::new());
    // A debug binary would take most of a minute to compress.
    folder.write("small", format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_kollect")));
    fs::set_permissions(folder.path("small"), fs::Permissions::from_mode(0o755)).unwrap();
    let release = |arguments: &str| {
        let mut script = Command::new(repository().join("scripts/release"));
        Run::of(script.current_dir(folder.path("")).args(arguments.split(' ')), "")
    };
    release("--binary none").failed(2, &["none is not a program"]);
    release("--binary small --image a/b:1").failed(2, &["no tag"]);
    let archive = release("--binary small --output out --image team/kollect").succeeded().stdout;
    let mut tar = Command::new("tar");
    tar.current_dir(folder.path("")).args(["--strip-components=1", "-xzf", archive.trim()]);
    Run::of(&mut tar, "").succeeded();
    let version = env!("CARGO_PKG_VERSION");
    for file in ["kollect", "LICENSE", &format!("kollect-{version}.tgz")] {
        assert!(folder.path(file).is_file(), "{file}");
    }

    for file in ["install-crds.yaml", "install.yaml"] {
        cluster.try_kubectl(&["apply", "--server-side", "-f", "-"], &folder.read(file)).unwrap();
    }
    let installed = deployment(&cluster, "kollect-system");
    assert_eq!(installed["metadata"]["name"], "kollect-controller-manager");
    assert_eq!(container(&installed)["image"], format!("team/kollect:v{version}"));
    assert!(!folder.read("install.yaml").contains("Helm"));
    let kubeconfig = pod_kubeconfig(&cluster, &folder, &installed);
    let mut replica = Replica::start(&folder, &kubeconfig, &installed, "");
    assert_eq!(replica.process.terminate().code(), Some(0));
}
