//! A Git sink's settings, checked and with their defaults.

use kollect_api::{Git, ProvisioningMode, PushPolicy};
use kollect_engine::{ResolvedSink, SinkError};

use super::login::Login;
use super::message::Templates;
use super::remote::Remote;
use crate::net::tls::TlsSettings;
use crate::{LocalFiles, Proxy};

/// It has no `Debug`, because it holds credentials.
pub(super) struct Settings {
    pub(super) remote: Remote,
    pub(super) branch: String,
    pub(super) login: Login,
    pub(super) tls: TlsSettings,
    pub(super) proxy: Option<Proxy>,
    /// `name <email>`.
    pub(super) author: String,
    pub(super) templates: Templates,
    pub(super) depth: u32,
    pub(super) force_push: bool,
    /// Whether a missing branch may be started.
    pub(super) may_create: bool,
    pub(super) on_command_line: bool,
}

impl Settings {
    pub(super) fn of(
        sink: &ResolvedSink,
        local_files: &LocalFiles,
        proxy: Option<&Proxy>,
    ) -> Result<Self, SinkError> {
        let spec = &sink.spec;
        if let Some(option) = spec.options.keys().next() {
            return Err(SinkError::terminal(format!(
                "spec.options.{option}: the Git sink has no options; remove it"
            )));
        }
        let naming = spec.provisioning.as_ref().and_then(|block| block.naming.as_ref());
        if naming.is_some_and(|naming| !naming.template.trim().is_empty()) {
            return Err(SinkError::terminal(
                "spec.provisioning.naming.template: a Git sink is named by endpoint, git.branch \
                 and pathTemplate; remove the field",
            ));
        }
        let git = spec.git.clone().unwrap_or_default();
        let on_command_line = *local_files == LocalFiles::WorkingDirectory;
        let (remote, url_branch) = Remote::parse(&spec.endpoint, on_command_line)?;
        let tls = TlsSettings::of(sink)?;
        Ok(Self {
            login: Login::of(sink, &remote, on_command_line, tls.insecure)?,
            remote,
            branch: checked_branch(
                "spec.git.branch",
                or(&git.branch, or(&url_branch.unwrap_or_default(), "main")),
            )?,
            tls,
            proxy: proxy.cloned(),
            author: author(&git)?,
            depth: git.clone_depth.unwrap_or(1).max(1).unsigned_abs(),
            force_push: git.push_policy == Some(PushPolicy::ForcePush),
            may_create: spec.provisioning_mode() == ProvisioningMode::Ensure,
            templates: Templates::of(git, spec.type_),
            on_command_line,
        })
    }
}

/// The trimmed text, or the default if it is blank.
pub(crate) fn or<'a>(text: &'a str, default: &'a str) -> &'a str {
    if text.trim().is_empty() { default } else { text.trim() }
}

pub(crate) fn checked_branch(field: &str, branch: &str) -> Result<String, SinkError> {
    let is_valid_part =
        |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    let is_valid = branch.starts_with(|c: char| c.is_ascii_alphanumeric())
        && branch.chars().all(|c| c.is_ascii_alphanumeric() || "._/-".contains(c))
        && branch.split('/').all(is_valid_part)
        && !(branch.contains("..")
            || branch.starts_with("refs/")
            || branch.ends_with('.')
            || branch == "HEAD");
    if !is_valid {
        return Err(SinkError::terminal(format!(
            "{field}: {branch:?} is not a short branch name, such as main or inventory/prod"
        )));
    }
    Ok(branch.to_owned())
}

fn author(git: &Git) -> Result<String, SinkError> {
    let author = git.author.clone().unwrap_or_default();
    let (name, email) = (or(&author.name, "kollect"), or(&author.email, "kollect@kollect.dev"));
    if name.chars().chain(email.chars()).any(|c| c.is_control() || c == '<' || c == '>') {
        return Err(SinkError::terminal(
            "spec.git.author: name and email must not contain `<`, `>` or a line break",
        ));
    }
    Ok(format!("{name} <{email}>"))
}
