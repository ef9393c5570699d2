//! The two files.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::anyhow;
use kollect_runtime::draft::Draft;

use super::Flags;
use crate::print::{self, printable};
use crate::program;

pub struct Files {
    folder: PathBuf,
    contents: Vec<(PathBuf, String)>,
}

impl Files {
    pub fn of(draft: &Draft, folder: &Path) -> anyhow::Result<Self> {
        let contents =
            draft.files()?.into_iter().map(|(name, text)| (folder.join(name), text)).collect();
        Ok(Self { folder: folder.to_owned(), contents })
    }

    pub fn contents(&self) -> &[(PathBuf, String)] {
        &self.contents
    }

    /// The files that saving would change, with what they hold.
    pub fn replaced(&self) -> anyhow::Result<Vec<(&Path, String)>> {
        let mut replaced = Vec::new();
        for (path, text) in &self.contents {
            match fs::read(path) {
                Ok(old) if old == text.as_bytes() => {}
                Ok(old) => {
                    replaced.push((path.as_path(), String::from_utf8_lossy(&old).into_owned()))
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(unwritable(path, &error)),
            }
        }
        Ok(replaced)
    }

    pub fn save(&self) -> anyhow::Result<()> {
        fs::create_dir_all(&self.folder).map_err(|error| unwritable(&self.folder, &error))?;
        for (path, text) in &self.contents {
            let file =
                OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path);
            file.and_then(|mut file| file.write_all(text.as_bytes()))
                .map_err(|error| unwritable(path, &error))?;
            tracing::info!("wrote {}", path.display());
        }
        Ok(())
    }
}

fn unwritable(path: &Path, error: &io::Error) -> anyhow::Error {
    anyhow!("cannot write {}: {error}; choose another --output-dir", path.display())
}

pub fn next_steps(flags: &Flags) -> anyhow::Result<ExitCode> {
    let folder = shell_word(&flags.output_dir.to_string_lossy());
    let mut cluster = String::new();
    if let Some(path) = &flags.kubeconfig {
        cluster += &format!(" --kubeconfig {}", shell_word(&path.to_string_lossy()));
    }
    if let Some(context) = &flags.context {
        cluster += &format!(" --context {}", shell_word(context));
    }
    let collect = format!("{} collect --config {folder}{cluster}", program::name());
    let mut out = print::stdout();
    writeln!(out, "See the rows:\n  {collect}")?;
    writeln!(out, "Write them to a folder:\n  {collect} --output inventory")?;
    writeln!(out, "Have the operator collect them:\n  kubectl apply -f {folder}{cluster}")?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}

fn shell_word(text: &str) -> String {
    if text.chars().all(|c| c.is_alphanumeric() || "-_./:@".contains(c)) {
        return text.to_owned();
    }
    format!("'{}'", printable(text).replace('\'', r"'\''"))
}
