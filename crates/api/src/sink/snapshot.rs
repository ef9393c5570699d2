//! The settings of each snapshot backend.

use crate::{FieldError, SecretRef};

objects! {
    /// How exports are committed and pushed.
    pub struct Git {
        /// The branch to push to, created if missing. Default: the endpoint's `#branch=NAME`, else
        /// `main`.
        branch?: String,
        /// `Commit` (the default) redoes a rejected push on the new tip of the branch. `ForcePush`
        /// forces it, which erases commits that others pushed meanwhile.
        push_policy?: Option<PushPolicy>,
        /// How to log in to the remote.
        auth?: Option<GitAuth>,
        /// The author and committer.
        author?: Option<GitAuthor>,
        /// A Secret with an SSH key that signs every commit, under `ssh-privatekey` and without a
        /// passphrase.
        signing_key_secret_ref?: Option<SecretRef>,
        /// Subject of each commit. Default:
        /// `chore({cluster}/{namespace}/{name}): export {itemCount} items @ {checksumShort}`, or
        /// for `gitlab` `kollect: export inventory`. It also takes `{checksum}`, `{generation}`,
        /// `{exportedAt}`, `{sink}` and `{path}`.
        commit_message?: String,
        /// Body of each commit, with the placeholders of `commitMessage`. Default: up to 50 of the
        /// changed rows.
        commit_body?: String,
        /// Lines to end each commit message with, with the placeholders of `commitMessage`.
        commit_trailers?: Vec<String>,
        /// How many commits of history to fetch. Default: 1.
        #[schemars(range(min = 1))]
        clone_depth?: Option<i32>,
        /// With `{generation}` in `pathTemplate`, deletes the documents of earlier generations. The
        /// sink's other stale files are always deleted, and others' files never.
        prune?: bool,
        /// Both values mean the same: Kollect runs the `git` program.
        engine?: Option<GitEngine>,
        /// Changes nothing: Kollect always sends HTTP Basic credentials with the first request.
        force_basic_auth?: bool,
    }

    /// How to log in to a Git remote.
    pub struct GitAuth {
        /// `token` for an HTTP(S) endpoint, `ssh` for an SSH one.
        #[serde(rename = "type")]
        type_?: Option<GitAuthType>,
        /// The Secret to use in place of the sink's `secretRef`. For HTTP(S): `token` or
        /// `password`, and optionally `username`; or a GitHub App's `githubAppID` and
        /// `githubAppPrivateKey`. For SSH: `ssh-privatekey` (or `identity` or `id_rsa`) and
        /// `known_hosts`.
        secret_ref?: Option<SecretRef>,
    }

    /// Who commits appear to be from.
    pub struct GitAuthor {
        /// The author's name. Default: `kollect`.
        name?: String,
        /// The author's email address. Default: `kollect@kollect.dev`.
        email?: String,
    }

    /// Settings for GitLab.
    pub struct Gitlab {
        /// Proposes exports as merge requests.
        merge_request?: Option<MergeRequest>,
    }

    /// How exports reach a GitLab branch.
    pub struct MergeRequest {
        /// `direct` (the default) pushes to the branch, and needs only the scope
        /// `write_repository`. `merge_request` pushes to a branch of the inventory's own and opens
        /// a merge request for it.
        mode?: Option<MergeRequestMode>,
        /// The branch to merge into. Mode `merge_request` needs it, and it must exist.
        target_branch?: String,
        /// The start of the inventory's branch, `PREFIX/CLUSTER/NAMESPACE/NAME`. Two sinks that
        /// propose one inventory in one project need different ones. Default: `kollect`.
        branch_prefix?: String,
        /// Title of the merge request. Default: `kollect inventory export: {namespace}/{name}`,
        /// with ` ({cluster})` after it if there is a cluster label.
        title_template?: String,
        /// Merges the request once its pipeline succeeds.
        auto_merge?: bool,
    }

    /// Settings for buckets.
    pub struct ObjectStore {
        /// `json` (the default) or `parquet`. `serialization.format` overrides it.
        format?: Option<ObjectStoreFormat>,
        /// The attributes that get a Parquet or CSV column of their own. Default: `image` and
        /// `version`.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        hot_attributes?: Vec<String>,
    }

    /// Settings for an HTTP receiver.
    pub struct Http {
        /// The request method: `POST` (the default), `PUT` or `PATCH`.
        method?: String,
    }
}

impl Http {
    /// The method in capitals, after the default.
    pub fn checked_method(&self) -> Result<&'static str, FieldError> {
        let written = Some(self.method.trim()).filter(|name| !name.is_empty()).unwrap_or("POST");
        let known = ["POST", "PUT", "PATCH"].into_iter().find(|m| m.eq_ignore_ascii_case(written));
        known.ok_or_else(|| FieldError::new("spec.http.method", "must be POST, PUT or PATCH"))
    }
}

choices! {
    /// What to do when the remote branch has moved.
    #[derive(Default)]
    pub enum PushPolicy {
        /// Commit again on its new tip.
        #[default]
        Commit = "Commit",
        /// Overwrite it.
        ForcePush = "ForcePush",
    }

    /// A way to log in to a Git remote.
    pub enum GitAuthType {
        /// HTTP Basic, with a token or a password.
        Token = "token",
        /// An SSH key.
        Ssh = "ssh",
    }

    /// The values of `git.engine`, which all behave alike.
    pub enum GitEngine {
        /// Runs the `git` program too.
        GoGit = "go-git",
        /// Runs the `git` program.
        Cli = "cli",
    }

    /// How an export reaches a GitLab branch.
    #[derive(Default)]
    pub enum MergeRequestMode {
        /// By a push.
        #[default]
        Direct = "direct",
        /// By a merge request.
        MergeRequest = "merge_request",
    }

    /// The values of `objectStore.format`.
    pub enum ObjectStoreFormat {
        /// One JSON document.
        Json = "json",
        /// Apache Parquet.
        Parquet = "parquet",
    }
}
