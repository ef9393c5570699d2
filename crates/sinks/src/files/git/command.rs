//! Builds `git` commands that use only what the sink's settings say.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use super::failure::{cache_failed, signing_failed, ssh_never_connected};
use super::login::{Login, is_plain_user};
use super::process::Children;
use super::remote::Remote;
use super::settings::Settings;
use crate::files::Result;

/// What `git` needs to run at all.
const BASIC_VARIABLES: [&str; 4] = ["PATH", "GIT_EXEC_PATH", "LD_LIBRARY_PATH", "DEVELOPER_DIR"];
/// The proxy settings of the process, which only sinks that may use its configuration get.
const PROXY_VARIABLES: [&str; 7] =
    ["http_proxy", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY"];
/// What Git sets for a hook. If Kollect runs from one, these would lead to that repository.
const REPOSITORY_VARIABLES: [&str; 8] = [
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_NAMESPACE",
];

/// The cache's configuration. It is disposable, and keeps all objects in packs, which are easy to
/// count.
const CACHE_CONFIG: [&str; 10] = [
    // A larger file is streamed, and pushed whole: a delta would take three times its size in memory.
    "core.bigFileThreshold=16m",
    "core.hooksPath=/dev/null",
    "core.fsync=none",
    "core.logAllRefUpdates=false",
    "core.ignoreCase=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "fetch.unpackLimit=1",
    "fastimport.unpackLimit=0",
    "repack.writeBitmaps=false",
];

/// The folder for keys. It is relative to the cache, where commands run, so `ssh` needs no quoting.
const KEY_FOLDER: &str = "keys";

/// `git` with none of the machine's or the user's configuration.
pub(super) fn isolated() -> Command {
    isolate("git")
}

fn isolate(program: &str) -> Command {
    let mut command = Command::new(program);
    command.env_clear().envs(inherited(&BASIC_VARIABLES));
    command.envs([("HOME", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1"), ("LC_ALL", "C")]);
    command
}

/// `git` in the cache, for work that needs no remote.
pub(super) fn in_cache(cache: &Path) -> Command {
    enter(isolated(), cache)
}

/// `git` in the cache, set up to sign with the sink's key.
pub(super) fn signing(cache: &Path, children: &Children) -> Result<Command> {
    // `ssh-keygen` signs with a PEM key only if the public one is beside it.
    let (key, mut keygen) = (format!("{KEY_FOLDER}/signing"), isolate("ssh-keygen"));
    let public = children.run(keygen.current_dir(cache).args(["-y", "-P", "", "-f", &key]))?;
    if !public.succeeded {
        return Err(signing_failed("use a private SSH key without a passphrase", &public.stderr));
    }
    fs::write(cache.join(format!("{key}.pub")), public.stdout).map_err(cache_failed)?;
    let mut command = in_cache(cache);
    command.args(["-c", "gpg.format=ssh", "-c", &format!("user.signingKey={key}")]);
    // It hands the commit to `ssh-keygen` in a file, and no other folder is sure to be writable.
    command.env("TMPDIR", cache.join(KEY_FOLDER));
    Ok(command)
}

fn enter(mut command: Command, cache: &Path) -> Command {
    command.current_dir(cache).env("GIT_DIR", cache);
    command.args(CACHE_CONFIG.iter().flat_map(|setting| ["-c", setting]));
    command
}

fn inherited(names: &[&'static str]) -> Vec<(&'static str, OsString)> {
    names.iter().filter_map(|name| Some((*name, env::var_os(name)?))).collect()
}

/// Builds the commands of one call that talk to the remote. Keys are on disk only while it exists.
pub(super) struct Transport<'a> {
    settings: &'a Settings,
    /// What the guard allowed. Empty for a local remote, or if the user's set-up finds the host.
    addresses: &'a [SocketAddr],
    /// The addresses that are left to try. `ssh` takes no list, so it is given the first.
    dials: RefCell<VecDeque<Dial>>,
    cache: &'a Path,
}

#[derive(Clone, Copy)]
struct Dial {
    ip: IpAddr,
    /// Whether it gets only 5 s, so that an address that drops packets leaves time for the others.
    is_hurried: bool,
}

impl<'a> Transport<'a> {
    pub(super) fn new(
        settings: &'a Settings,
        addresses: &'a [SocketAddr],
        cache: &'a Path,
    ) -> Result<Self> {
        let dial =
            |address: &SocketAddr| Dial { ip: address.ip(), is_hurried: addresses.len() > 1 };
        let dials = RefCell::new(addresses.iter().map(dial).collect());
        let transport = Self { settings, addresses, dials, cache };
        transport.write_keys().map_err(cache_failed)?;
        Ok(transport)
    }

    fn write_keys(&self) -> io::Result<()> {
        let mut files: Vec<(&str, &[u8])> = Vec::new();
        let mut private = fs::File::options();
        private.write(true).create_new(true).mode(0o600);
        let tls = &self.settings.tls;
        files.extend(tls.authorities.as_deref().map(|pem| ("ca.pem", pem)));
        if let Some(identity) = &tls.identity {
            files.extend([("client.crt", &*identity.certificate), ("client.key", &*identity.key)]);
        }
        if let Login::Key { key, known_hosts, .. } = &self.settings.login {
            files.push(("identity", key.as_bytes()));
            files.push(("known_hosts", known_hosts.as_deref().unwrap_or_default().as_bytes()));
        }
        files.extend(self.settings.signing_key.as_ref().map(|key| ("signing", key.as_bytes())));
        let folder = self.cache.join(KEY_FOLDER);
        if !files.is_empty() {
            fs::create_dir(&folder)?;
            fs::create_dir(folder.join("none"))?;
        }
        for (name, content) in files {
            private.open(folder.join(name))?.write_all(content)?;
        }
        Ok(())
    }

    /// `git` in the cache, able to reach the remote and nothing else. It never prompts.
    pub(super) fn command(&self) -> Command {
        let Settings { remote, login, .. } = self.settings;
        let is_ambient = matches!(login, Login::Ambient);
        let mut command = enter(if is_ambient { ambient() } else { isolated() }, self.cache);
        command.env("GIT_TERMINAL_PROMPT", "0");
        let protocol = match remote {
            Remote::Local(_) => "file",
            Remote::Ssh { host, port, .. } => {
                if let Login::Key { user, known_hosts, .. } = login {
                    let ssh = self.ssh_command(user, (host, *port), known_hosts.is_some());
                    command.env("GIT_SSH_COMMAND", ssh).env("GIT_SSH_VARIANT", "ssh");
                }
                "ssh"
            }
            Remote::Http { url, host, port } => {
                self.set_up_http(&mut command, (host, *port));
                url.split(':').next().unwrap_or_default()
            }
        };
        // The user's `insteadOf` may turn one kind of URL into another.
        let may_be_rewritten = is_ambient && protocol != "file";
        command
            .env("GIT_ALLOW_PROTOCOL", if may_be_rewritten { "https:http:ssh" } else { protocol });
        command
    }

    /// Moves on to the next address if `ssh` could not connect, and says whether it has.
    pub(super) fn fail_over(&self, stderr: &str) -> bool {
        if !matches!(self.settings.login, Login::Key { .. }) || !ssh_never_connected(stderr) {
            return false;
        }
        let mut dials = self.dials.borrow_mut();
        let Some(&failed) = dials.front() else { return false };
        // It may only be slow, so it gets all the time if no other answers.
        if failed.is_hurried && stderr.contains("timed out") {
            dials.push_back(Dial { is_hurried: false, ..failed });
        }
        // The last one stays: without it, a later command would look the name up unchecked.
        dials.len() > 1 && dials.pop_front().is_some()
    }

    /// The remote as `git` takes it.
    pub(super) fn url(&self) -> OsString {
        match (&self.settings.remote, &self.settings.login) {
            (Remote::Local(path), _) => path.into(),
            (Remote::Ssh { url, user: Some(user), .. }, Login::Ambient) if is_plain_user(user) => {
                let (scheme, rest) = url.split_at(if url.starts_with("ssh://") { 6 } else { 0 });
                format!("{scheme}{user}@{rest}").into()
            }
            (Remote::Http { url, .. } | Remote::Ssh { url, .. }, _) => url.into(),
        }
    }

    fn set_up_http(&self, command: &mut Command, (host, port): (&str, u16)) {
        let Settings { login, tls, proxy, permissions, .. } = self.settings;
        if !self.addresses.is_empty() && is_name(host) {
            let bracketed = |address: &SocketAddr| match address {
                SocketAddr::V4(address) => address.ip().to_string(),
                SocketAddr::V6(address) => format!("[{}]", address.ip()),
            };
            let addresses: Vec<_> = self.addresses.iter().map(bracketed).collect();
            let setting = format!("http.curloptResolve={host}:{port}:{}", addresses.join(","));
            command.args(["-c", &setting]);
        }
        if !matches!(login, Login::Ambient) {
            command.args(["-c", "http.followRedirects=false"]);
            command.envs(env::var_os("SSL_CERT_FILE").map(|file| ("GIT_SSL_CAINFO", file)));
            command.envs(env::var_os("SSL_CERT_DIR").map(|folder| ("GIT_SSL_CAPATH", folder)));
        }
        if let Some(proxy) = proxy {
            command.envs(["http_proxy", "https_proxy"].map(|name| (name, proxy.url_with_login())));
        } else if permissions.ambient_config {
            command.envs(inherited(&PROXY_VARIABLES));
        }
        if let Login::Basic { encoded, .. } = login {
            // Any user can read a process's arguments, but not its environment.
            command.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_KEY_0", "http.extraHeader");
            command.env("GIT_CONFIG_VALUE_0", format!("Authorization: Basic {encoded}"));
        }
        let key_file = |name| self.cache.join(KEY_FOLDER).join(name);
        if tls.authorities.is_some() {
            command.env("GIT_SSL_CAINFO", key_file("ca.pem"));
            command.env("GIT_SSL_CAPATH", key_file("none"));
        }
        if tls.identity.is_some() {
            command.env("GIT_SSL_CERT", key_file("client.crt"));
            command.env("GIT_SSL_KEY", key_file("client.key"));
        }
        if tls.insecure {
            command.env("GIT_SSL_NO_VERIFY", "1");
        }
    }

    /// The `ssh` command line. It dials a checked address, and looks the host key up under the
    /// name.
    fn ssh_command(&self, user: &str, (host, port): (&str, u16), checks_host_key: bool) -> String {
        let name = host.trim_matches(['[', ']']);
        let alias = if port == 22 { name.to_owned() } else { format!("[{name}]:{port}") };
        let mut options = vec![
            format!("User={user}"),
            format!("HostKeyAlias={alias}"),
            format!("IdentityFile={KEY_FOLDER}/identity"),
            format!("UserKnownHostsFile={KEY_FOLDER}/known_hosts"),
            format!("StrictHostKeyChecking={}", if checks_host_key { "yes" } else { "no" }),
        ];
        if let Some(Dial { ip, is_hurried }) = self.dials.borrow().front() {
            options.push(format!("HostName={ip}"));
            options.extend(is_hurried.then(|| "ConnectTimeout=5".to_owned()));
        }
        let fixed = [
            "BatchMode=yes",
            "IdentitiesOnly=yes",
            "IdentityAgent=none",
            "PreferredAuthentications=publickey",
            "GlobalKnownHostsFile=/dev/null",
            "CheckHostIP=no",
            "UpdateHostKeys=no",
        ];
        let options = options.iter().map(String::as_str).chain(fixed);
        options.fold("ssh -F /dev/null".to_owned(), |ssh, option| format!("{ssh} -o '{option}'"))
    }
}

impl Drop for Transport<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.cache.join(KEY_FOLDER));
    }
}

/// Whether a host has to be looked up.
pub(super) fn is_name(host: &str) -> bool {
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_err()
}

/// `git` with the user's own configuration.
fn ambient() -> Command {
    let mut command = Command::new("git");
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    command.env("LC_ALL", "C");
    // A background process that asks at the terminal is stopped, and would hang the export.
    if env::var_os("SSH_ASKPASS").is_none() {
        command.env("SSH_ASKPASS", "false");
    }
    command.env("SSH_ASKPASS_REQUIRE", "force");
    command
}
