//! Says what a failed `git` command means.
//!
//! `git` exits with one code for nearly everything, so this goes by its own fixed phrases, in the
//! C locale. What a server says, after `remote:`, is shown but decides nothing.

use kollect_engine::SinkError;

use super::settings::Settings;

const LONGEST_QUOTE: usize = 400;

const CREDENTIALS: &str = "the server refused the credentials; check the sink's Secret";
const RIGHTS: &str = "the credentials may not do this; give them write access to the repository";
const MISSING: &str = "there is no such repository, or the credentials cannot see it; create it or correct spec.endpoint";
const REDIRECT: &str = "the server redirects, which is not followed; put the final URL, often ending in .git, in spec.endpoint";
const TOO_LARGE: &str =
    "the push is too large; raise the limit on requests in the server or its proxy, or use SSH";
const CERTIFICATE: &str =
    "the server's certificate is not trusted; set tls.caBundle or tls.caSecretRef";
const HOST_KEY: &str = "the server's host key is not in known_hosts; add it, from ssh-keyscan";
const SSH_KEY: &str = "the SSH key cannot be used; it must be a private key without a passphrase";
const PROXY: &str = "the proxy refused the login; check --sink-proxy";
const SHA_256: &str = "SHA-256 repositories are not supported; use one with SHA-1";
const CLIENT: &str =
    "the client certificate is missing or cannot be used; check tls.clientSecretRef";

/// What OpenSSH's programs say if the process's user has no name.
const NO_USER: &str = "No user exists for uid";

/// Failures that a person must put right. The first match counts.
const TERMINAL: &[(&str, &str)] = &[
    ("could not read Username", CREDENTIALS),
    ("could not read Password", CREDENTIALS),
    ("Authentication failed", CREDENTIALS),
    ("returned error: 401", CREDENTIALS),
    ("returned error: 403", RIGHTS),
    ("returned error: 407", PROXY),
    ("response 407", PROXY),
    ("code 407 from proxy", PROXY),
    ("returned error: 404", MISSING),
    ("returned error: 413", TOO_LARGE),
    ("returned error: 30", REDIRECT),
    ("' not found", MISSING),
    ("does not appear to be a git repository", MISSING),
    ("detected dubious ownership", "the repository belongs to another user"),
    ("certificate verification failed", CERTIFICATE),
    ("SSL certificate problem", CERTIFICATE),
    ("server verification failed", CERTIFICATE),
    ("verify result: ", CERTIFICATE),
    ("SSL verify result", CERTIFICATE),
    ("certificate subject name", CERTIFICATE),
    ("SSL CA cert", CERTIFICATE),
    ("error setting certificate", CERTIFICATE),
    ("error reading X.509", CLIENT),
    ("client certificate", CLIENT),
    ("ertificate is required", CLIENT),
    ("alert certificate required", CLIENT),
    ("Host key verification failed", HOST_KEY),
    ("Load key", SSH_KEY),
    ("Permission denied (", CREDENTIALS),
    ("ssh: not found", "the Git sink needs the ssh program; install it, on PATH"),
    (NO_USER, "ssh needs this user in /etc/passwd"),
    ("dumb http transport", "the server does not speak Git's smart HTTP protocol"),
    ("mismatched algorithms", SHA_256),
    ("support this repository's hash algorithm", SHA_256),
];

/// The error for a command that talks to the remote. `action` completes "cannot".
pub(super) fn remote_failed(settings: &Settings, action: &str, stderr: &str) -> SinkError {
    let (remote, said) = (&settings.remote, quote(settings, stderr));
    match terminal_cause(stderr) {
        Some(cause) => SinkError::terminal(format!("cannot {action} {remote}: {cause} ({said})")),
        None => SinkError::transient(format!("cannot {action} {remote}: {said}")),
    }
}

fn terminal_cause(stderr: &str) -> Option<&'static str> {
    let own_words = || stderr.lines().filter(|line| !line.starts_with("remote:"));
    let known = TERMINAL.iter().find(|(phrase, _)| own_words().any(|line| line.contains(phrase)));
    known.map(|(_, cause)| *cause)
}

/// Whether `ssh` gave up before a server greeted it, so that nothing was sent.
pub(super) fn ssh_never_connected(stderr: &str) -> bool {
    let starts = [
        "ssh: connect to host",
        "Connection timed out during banner exchange",
        "kex_exchange_identification:",
    ];
    stderr.lines().any(|line| starts.iter().any(|start| line.starts_with(start)))
}

/// The error for a remote that received the commit and would not move the branch.
pub(super) fn push_declined(settings: &Settings, reason: &str, stderr: &str) -> SinkError {
    let is_about_checkout =
        ["checked out", "Working directory", "working tree", "Up-to-date check"]
            .iter()
            .any(|phrase| reason.contains(phrase));
    let remedy = match settings.managed_repository() {
        Some(_) if is_about_checkout => {
            "commit or stash the changes in that checkout, or use another branch or a bare repository"
        }
        _ if is_about_checkout => "use a bare repository, or a branch that is not checked out",
        _ => {
            "if the branch is protected, let these credentials push to it, or choose another git.branch"
        }
    };
    let said = quote(settings, &format!("{reason}\n{stderr}"));
    let message = format!("{} refused the push to {} ({said})", settings.remote, settings.branch);
    if reason.contains("unpacker error") || reason.contains("unable to migrate") {
        SinkError::transient(message)
    } else {
        SinkError::terminal(format!("{message}; {remedy}"))
    }
}

/// The error for a commit that could not be signed.
pub(super) fn signing_failed(remedy: &str, stderr: &str) -> SinkError {
    let remedy =
        if stderr.contains(NO_USER) { "ssh-keygen needs this user in /etc/passwd" } else { remedy };
    let said = one_line(stderr);
    SinkError::terminal(format!(
        "spec.git.signingKeySecretRef: cannot sign the commit; {remedy} ({said})"
    ))
}

/// The error for a command that failed in the cache. The next attempt starts with a new cache.
pub(super) fn cache_failed(cause: impl std::fmt::Display) -> SinkError {
    SinkError::transient(format!("the Git cache failed: {}", one_line(&cause.to_string())))
}

fn quote(settings: &Settings, stderr: &str) -> String {
    one_line(&settings.login.redact(stderr))
}

fn one_line(text: &str) -> String {
    let is_filler = |line: &str| {
        matches!(line, "" | "remote:" | "and the repository exists.")
            || ["hint:", "Please make sure", "error: failed to push", "@@@"]
                .iter()
                .any(|start| line.starts_with(start))
    };
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !is_filler(line)).collect();
    let line = lines.join("; ").replace(char::is_control, " ");
    match line.char_indices().nth(LONGEST_QUOTE) {
        Some((at, _)) => format!("{}...", &line[..at]),
        None if line.is_empty() => "git ended without a message".to_owned(),
        None => line,
    }
}

/// Whether the server refused a push for its size, so that a smaller one may pass.
pub(super) fn is_too_large(stderr: &str) -> bool {
    terminal_cause(stderr) == Some(TOO_LARGE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_wording_of_curl_leads_to_its_remedy() {
        for (said, cause) in [
            ("server certificate verification failed. CAfile: none", Some(CERTIFICATE)),
            ("server verification failed: certificate signer not trusted.", Some(CERTIFICATE)),
            ("SSL certificate verify result: certificate has expired (10)", Some(CERTIFICATE)),
            ("SSL certificate OpenSSL verify result: certificate revoked (23)", Some(CERTIFICATE)),
            ("The requested URL returned error: 413", Some(TOO_LARGE)),
            ("The requested URL returned error: 503", None),
        ] {
            let stderr = format!("fatal: unable to access 'https://example.com/a.git/': {said}");
            assert_eq!(terminal_cause(&stderr), cause, "{said}");
        }
    }
}
