//! `gitlab.mergeRequest`, checked and with its defaults.

use kollect_api::MergeRequestMode;
use kollect_engine::{Destination, ResolvedSink, SinkError};

use crate::files::git::checked_branch;
use crate::files::git::proposal::Branches;
use crate::files::protocol::{expand, short_hash};
use crate::files::{Result, or};

const DEFAULT_TITLE: &str = "kollect inventory export: {namespace}/{name}";
/// The longest title that GitLab and Gitea take.
const LONGEST_TITLE: usize = 255;
/// The longest name within a branch's. It is a file on the server, at times with `.lock` after it.
const LONGEST_SEGMENT: usize = 200;

pub(super) struct Settings {
    target: String,
    prefix: String,
    title_template: String,
    pub(super) auto_merge: bool,
}

impl Settings {
    /// Reads the settings. There are none in `direct` mode.
    pub(super) fn of(sink: &ResolvedSink) -> Result<Option<Self>> {
        let block = sink.spec.gitlab.as_ref().and_then(|gitlab| gitlab.merge_request.as_ref());
        let Some(block) = block.filter(|it| it.mode == Some(MergeRequestMode::MergeRequest)) else {
            return Ok(None);
        };
        if sink.spec.git.as_ref().is_some_and(|git| !git.branch.trim().is_empty()) {
            return Err(SinkError::terminal(
                "spec.git.branch: mode merge_request goes by targetBranch and branchPrefix; remove it",
            ));
        }
        let field = |name| format!("spec.gitlab.mergeRequest.{name}");
        let prefix = or(block.branch_prefix.trim().trim_matches('/'), "kollect");
        Ok(Some(Self {
            target: checked_branch(&field("targetBranch"), block.target_branch.trim())?,
            prefix: checked_branch(&field("branchPrefix"), prefix)?,
            title_template: block.title_template.trim().to_owned(),
            auto_merge: block.auto_merge,
        }))
    }

    pub(super) fn branches(&self, destination: &Destination) -> Branches {
        let Destination { cluster, inventory_namespace, inventory_name, .. } = destination;
        let names = [cluster.trim(), inventory_namespace, inventory_name];
        let segments = names.into_iter().filter(|name| !name.is_empty()).map(segment);
        self.branches_with(&Vec::from_iter(segments).join("/"))
    }

    pub(super) fn branches_with(&self, name: &str) -> Branches {
        Branches { source: format!("{}/{name}", self.prefix), target: self.target.clone() }
    }

    pub(super) fn title(&self, destination: &Destination) -> String {
        let cluster = destination.cluster.trim();
        let template = match self.title_template.as_str() {
            "" if cluster.is_empty() => DEFAULT_TITLE,
            "" => &format!("{DEFAULT_TITLE} ({{cluster}})"),
            template => template,
        };
        let title = expand(template, |word| match word {
            "cluster" => Some(or(cluster, "default").to_owned()),
            "namespace" => Some(destination.inventory_namespace.clone()),
            "name" => Some(destination.inventory_name.clone()),
            _ => None,
        });
        title[..title.floor_char_boundary(LONGEST_TITLE)].replace(char::is_control, " ")
    }
}

/// Makes a name fit for a branch. One that had to change gains a hash, so that two stay apart.
fn segment(name: &str) -> String {
    if name.len() <= LONGEST_SEGMENT && checked_branch("", name).is_ok() && !name.contains('/') {
        return name.to_owned();
    }
    let plain = name.chars().take(63).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
    format!("{}-{}", String::from_iter(plain), short_hash(name))
}
