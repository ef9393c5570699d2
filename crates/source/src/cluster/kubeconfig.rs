//! Reads kubeconfigs with kube, and corrects where it differs from kubectl.

use std::fs;
use std::path::{MAIN_SEPARATOR, PathBuf};

use kube::config::{AuthInfo, Kubeconfig, KubeconfigError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

const FILE_FIELDS: [&str; 4] =
    ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// The files that `KUBECONFIG` names.
pub(super) fn listed_files() -> Vec<PathBuf> {
    let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
    std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// Merges the files that exist, of which there must be one; `Kubeconfig::from_env` would fail on
/// any that is missing. With none named, reads `~/.kube/config`.
pub(super) fn read(files: &[PathBuf]) -> Result<Kubeconfig, KubeconfigError> {
    let Some(first) = files.first() else { return Kubeconfig::read().map(normalize) };
    let mut present = Vec::from_iter(files.iter().filter(|file| file.try_exists().unwrap_or(true)));
    if present.is_empty() {
        present.push(first);
    }
    present.into_iter().try_fold(Kubeconfig::default(), |merged, file| {
        merged.merge(normalize(Kubeconfig::read_from(file)?))
    })
}

/// Unsets empty strings, which kubectl reads as no value. It writes `current-context: ""` itself.
fn normalize(mut kubeconfig: Kubeconfig) -> Kubeconfig {
    kubeconfig.current_context.take_if(|name| name.is_empty());
    for context in kubeconfig.contexts.iter_mut().filter_map(|named| named.context.as_mut()) {
        context.namespace.take_if(|name| name.is_empty());
    }
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        remove_empty_strings(cluster);
    }
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        remove_empty_strings(user);
    }
    kubeconfig
}

fn remove_empty_strings<T: Serialize + DeserializeOwned>(entry: &mut T) {
    let Ok(Value::Object(mut fields)) = serde_json::to_value(&*entry) else { return };
    fields.retain(|name, value| {
        let Value::String(text) = value else { return true };
        // Base64 may be wrapped, and kube panics on a token with a line break.
        if name == "token" || name.ends_with("-data") {
            text.retain(|character| !character.is_control());
        }
        // kube has joined an empty path to the kubeconfig's folder.
        let was_empty = FILE_FIELDS.contains(&name.as_str()) && text.ends_with(MAIN_SEPARATOR);
        !text.is_empty() && !was_empty
    });
    if let Ok(cleaned) = serde_json::from_value(Value::Object(fields)) {
        *entry = cleaned;
    }
}

/// Lets `tokenFile` win over `token`. kube follows the file by itself, but cannot use one that
/// ends in a line break, so the token of such a file is handed to it.
pub(super) fn read_token_file(user: &mut AuthInfo) {
    let Some(Ok(content)) = user.token_file.as_ref().map(fs::read_to_string) else { return };
    let token = content.trim().replace(char::is_control, "");
    if token == content && !token.is_empty() {
        user.token = None;
    } else if !token.is_empty() {
        user.token = Some(token.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_passes_over_missing_files_and_empty_values() {
        let folder = tempfile::tempdir().unwrap();
        let files = ["missing", "first", "second"].map(|name| folder.path().join(name));
        fs::write(&files[1], "current-context: ''").unwrap();
        let context = "{name: shop, context: {cluster: shop, namespace: ''}}";
        fs::write(&files[2], format!("current-context: shop\ncontexts: [{context}]")).unwrap();

        let merged = read(&files).unwrap();
        assert_eq!(merged.current_context.as_deref(), Some("shop"));
        assert_eq!(merged.contexts[0].context.as_ref().unwrap().namespace, None);
        assert!(matches!(read(&files[..1]), Err(KubeconfigError::ReadConfig(..))));
    }
}
