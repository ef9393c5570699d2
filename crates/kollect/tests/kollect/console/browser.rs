//! Runs a script that uses the console in a browser.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use kollect_testbed::program;

use crate::support::Folder;

/// With `KOLLECT_SCREENSHOTS`, pictures of each view are saved in that folder. `KOLLECT_FIREFOX`
/// names a Firefox to use in place of Chromium.
pub struct Browser(pub Command);

impl Browser {
    pub fn new(script: &str) -> Option<Self> {
        let (mut node, playwright) = (Command::new(program("node")?), program("playwright-core")?);
        node.arg(format!("{}/tests/kollect/console/{script}", env!("CARGO_MANIFEST_DIR")));
        node.env("MODULES", playwright.canonicalize().unwrap().ancestors().nth(2).unwrap());
        node.env("CHROMIUM", program("chromium")?).env("KOLLECT", env!("CARGO_BIN_EXE_kollect"));
        Some(Self(node))
    }

    /// Runs it in a folder to its end. `act` does what the script asks for.
    pub fn run(mut self, folder: &Folder, mut act: impl FnMut(&str)) {
        let log = std::fs::File::create(folder.path("browser.log")).unwrap();
        self.0.current_dir(folder.path("")).env("HOME", folder.path("")).stderr(log);
        let mut node = self.0.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        for line in BufReader::new(node.stdout.take().unwrap()).lines() {
            act(&line.unwrap());
            writeln!(node.stdin.as_ref().unwrap()).unwrap();
        }
        assert!(node.wait().unwrap().success(), "{}", folder.read("browser.log"));
    }
}
