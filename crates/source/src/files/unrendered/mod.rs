//! Finds the files that are input to kustomize or Helm, and so not what a cluster would get.
//!
//! Nothing is rendered. A kustomization that only lists resources renders to those files as they
//! are, so they are read, unless another kustomization builds on them.

mod kustomization;

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::walk::{InputFile, Tree};
use super::{FileError, Input, yaml};
use kustomization::Kustomization;

/// What a file is to kustomize and Helm.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Neither has to do with it.
    Manifest,
    /// A kustomization passes it on as it is.
    Listed,
    /// It is in the folder of a kustomization that leaves it out.
    Unlisted,
    /// It is a kustomization that only lists resources.
    ResourceList,
    /// It is input to something that must be rendered.
    Source,
}

#[derive(Default)]
pub(super) struct Unrendered {
    /// By the canonical path of their folders, as all paths here are.
    kustomizations: BTreeMap<PathBuf, Kustomization>,
    /// With the path as the user would write it.
    charts: BTreeMap<PathBuf, PathBuf>,
    /// The canonical path of each folder, by the path that it was found at.
    folders: BTreeMap<PathBuf, PathBuf>,
    listed: HashSet<PathBuf>,
    /// The files and folders that rendering would change.
    sources: HashSet<PathBuf>,
    /// The folders whose rendering another one's includes.
    bases: HashSet<PathBuf>,
}

impl Unrendered {
    pub(super) fn among(trees: &[Tree]) -> Self {
        let mut this = Self::default();
        for (folder, canonical) in trees.iter().flat_map(|tree| &tree.folders) {
            this.folders.insert(folder.clone(), canonical.clone());
            if this.is_in_chart(folder) {
                continue;
            } else if let Some(kustomization) = Kustomization::in_folder(folder) {
                this.kustomizations.insert(canonical.clone(), kustomization);
            } else if is_chart(folder) {
                this.charts.insert(canonical.clone(), folder.clone());
            }
        }
        let files = trees.iter().flat_map(|tree| &tree.files);
        let mut known = HashSet::<PathBuf>::from_iter(files.filter_map(|it| it.canonical.clone()));
        known.extend(this.kustomizations.keys().cloned());
        let mut reach = BTreeMap::new();
        for (folder, own) in &this.kustomizations {
            if !own.only_lists || !own.references.iter().all(|path| known.contains(path)) {
                reach.insert(folder.clone(), this.reach_of(folder));
            } else if !folder.ancestors().skip(1).any(|it| this.kustomizations.contains_key(it)) {
                // One in the folder of another counts only if that lists it.
                this.listed.extend(this.reach_of(folder));
            }
        }
        for (folder, paths) in &reach {
            // Those that include each other are all named, or else none would be.
            let is_base = |path: &&PathBuf| reach.get(*path).is_none_or(|it| !it.contains(folder));
            this.bases.extend(paths.iter().filter(is_base).cloned());
            this.sources.extend(paths.iter().cloned());
        }
        this
    }

    /// One error for each folder that has to be rendered, with the command that does it.
    pub(super) fn errors(&self) -> impl Iterator<Item = FileError> {
        let overlays = (self.kustomizations.iter())
            .filter(|(folder, _)| self.sources.contains(*folder) && !self.bases.contains(*folder));
        let charts = self.charts.values().map(|it| FileError::Chart(it.display().to_string()));
        overlays.map(|(_, kustomization)| error_of(kustomization)).chain(charts)
    }

    pub(super) fn role_of(&self, file: &InputFile) -> Role {
        let (Input::Path(path), Some(canonical)) = (&file.input, &file.canonical) else {
            return Role::Manifest;
        };
        let owner = self.folders_around(path).find_map(|it| self.kustomizations.get(it));
        if self.is_in_chart(path)
            || self.sources.contains(canonical)
            || self.folders_around(path).any(|folder| self.sources.contains(folder))
        {
            return Role::Source;
        }
        match owner {
            _ if self.listed.contains(canonical) => Role::Listed,
            Some(kustomization) if kustomization.file == *path => Role::ResourceList,
            Some(_) => Role::Unlisted,
            None => Role::Manifest,
        }
    }

    fn folders_around(&self, path: &Path) -> impl Iterator<Item = &PathBuf> {
        path.ancestors().filter_map(|folder| self.folders.get(folder))
    }

    fn is_in_chart(&self, path: &Path) -> bool {
        self.folders_around(path).any(|folder| self.charts.contains_key(folder))
    }

    /// A kustomization's folder and all that it refers to, also through others.
    fn reach_of(&self, folder: &Path) -> HashSet<PathBuf> {
        let (mut reach, mut waiting) = (HashSet::new(), vec![folder.to_owned()]);
        while let Some(path) = waiting.pop() {
            if reach.insert(path.clone()) {
                // A base outside the input can lead back into it.
                let outside = || Kustomization::in_folder(&path).map(|it| it.references);
                let known = self.kustomizations.get(&path).map(|it| it.references.clone());
                waiting.extend(known.or_else(outside).unwrap_or_default());
            }
        }
        reach
    }
}

/// Refuses a kustomization that the user names. Gives a warning for a file that is beside one that
/// may change it.
pub(super) fn check_named(path: &Path) -> Result<Option<String>, FileError> {
    if let Some(kustomization) = Kustomization::at(path) {
        return Err(error_of(&kustomization));
    }
    let beside = path.parent().and_then(Kustomization::in_folder).filter(|it| !it.only_lists);
    Ok(beside.map(|it| {
        format!("{}: read as it is written, without {}", path.display(), it.file.display())
    }))
}

fn error_of(kustomization: &Kustomization) -> FileError {
    let folder = kustomization.file.parent().filter(|it| !it.as_os_str().is_empty());
    FileError::Kustomization {
        file: kustomization.file.display().to_string(),
        folder: folder.unwrap_or(Path::new(".")).display().to_string(),
    }
}

fn is_chart(folder: &Path) -> bool {
    let file = folder.join("Chart.yaml");
    file.exists()
        && (["templates", "charts"].iter().any(|inner| folder.join(inner).is_dir())
            || settings_in(&file)["dependencies"].is_array())
}

/// The first document of a tool's file, or null if there is none to read.
fn settings_in(file: &Path) -> Value {
    let is_file = fs::metadata(file).is_ok_and(|it| it.is_file());
    is_file.then(|| yaml::first_document(file).ok()).flatten().unwrap_or_default()
}
