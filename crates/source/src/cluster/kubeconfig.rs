//! Reads and merges kubeconfigs as kubectl does.
//!
//! kube's own loader decodes every entry strictly. kubectl takes a null or an empty string for no
//! value, and asks nothing of the entries that it does not use.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use encoding_rs_io::DecodeReaderBytesBuilder;
use kube::config::{AuthInfo, KubeconfigError};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use super::ConnectError;

const FILE_FIELDS: [&str; 4] =
    ["certificate-authority", "client-certificate", "client-key", "tokenFile"];

/// The documents of one or more files, each with its path. The first to set something wins.
pub(super) struct Kubeconfig(Vec<(PathBuf, Value)>);

/// The files that `KUBECONFIG` names.
pub(super) fn listed_files() -> Vec<PathBuf> {
    let list = std::env::var_os("KUBECONFIG").unwrap_or_default();
    std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect()
}

/// `~/.kube/config`.
pub(super) fn usual_file() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".kube/config"))
}

impl Kubeconfig {
    /// Reads the files that exist, of which there must be one. With none named, reads the usual one.
    pub fn read(files: &[PathBuf]) -> Result<Self, ConnectError> {
        let mut present = files.to_vec();
        present.retain(|file| file.try_exists().unwrap_or(true));
        if present.is_empty() {
            let first = files.first().cloned().or_else(usual_file);
            present.push(first.ok_or(KubeconfigError::FindPath)?);
        }
        let mut documents = Vec::new();
        for file in present {
            documents.extend(parse(&file)?.into_iter().map(|document| (file.clone(), document)));
        }
        Ok(Self(documents))
    }

    pub fn current_context(&self) -> Option<&str> {
        let names = self.0.iter().map(|(_, document)| document["current-context"].as_str());
        names.flatten().find(|name| !name.is_empty())
    }

    /// The names of the contexts, each once.
    pub fn contexts(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (name, ..) in self.entries("context") {
            if !name.is_empty() && !names.iter().any(|known| known == name) {
                names.push(name.to_owned());
            }
        }
        names
    }

    /// Decodes the `context`, `cluster` or `user` of this name, if there is one.
    pub fn entry<T: DeserializeOwned>(
        &self,
        kind: &str,
        name: &str,
    ) -> Result<Option<T>, ConnectError> {
        let Some((_, file, entry)) = self.entries(kind).find(|(own, ..)| *own == name) else {
            return Ok(None);
        };
        let mut entry = Value::Object(entry.as_object().cloned().unwrap_or_default());
        normalize(&mut entry, file.parent().unwrap_or(file));
        // serde's message quotes the value, which may be a credential.
        serde_path_to_error::deserialize(entry).map(Some).map_err(|error| {
            let (file, field) = (file.display(), error.path());
            ConnectError::Kubeconfig(format!(
                "the kubeconfig {file} has a wrong value at `{field}` of the {kind} {name:?}; \
                 correct it"
            ))
        })
    }

    /// The name, the file and the content of each entry of a kind.
    fn entries(&self, kind: &str) -> impl Iterator<Item = (&str, &Path, &Value)> {
        self.0.iter().flat_map(move |(file, document)| {
            let list = document[format!("{kind}s")].as_array().into_iter().flatten();
            list.map(move |it| (it["name"].as_str().unwrap_or_default(), &**file, &it[kind]))
        })
    }
}

fn parse(file: &Path) -> Result<Vec<Value>, ConnectError> {
    let text = text_of(file).map_err(|cause| KubeconfigError::ReadConfig(cause, file.into()))?;
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    // The parser's message quotes the file, tokens included.
    serde_saphyr::from_multiple_with_options(&text, options).map_err(|error| {
        let line = error.location().map(|at| format!(" at line {}", at.line())).unwrap_or_default();
        let file = file.display();
        ConnectError::Kubeconfig(format!(
            "the kubeconfig {file} is not valid YAML{line}; correct it"
        ))
    })
}

/// Reads UTF-8 or UTF-16. The text of a pipe, as in `--kubeconfig <(…)`, is kept for later reads.
fn text_of(file: &Path) -> io::Result<String> {
    static PIPED: Mutex<BTreeMap<PathBuf, String>> = Mutex::new(BTreeMap::new());
    let mut piped = PIPED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(text) = piped.get(file) {
        return Ok(text.clone());
    }
    let (opened, mut text) = (fs::File::open(file)?, String::new());
    DecodeReaderBytesBuilder::new().strip_bom(true).build(&opened).read_to_string(&mut text)?;
    if !opened.metadata()?.is_file() {
        piped.insert(file.to_owned(), text.clone());
    }
    Ok(text)
}

/// Removes what stands for no value, and makes paths start at the kubeconfig's `folder`.
fn normalize(entry: &mut Value, folder: &Path) {
    let Value::Object(fields) = entry else { return };
    fields.retain(|name, value| {
        match (name.as_str(), &mut *value) {
            (_, Value::Null) => return false,
            (_, Value::String(text)) => {
                // Base64 may be wrapped, and kube panics on a token with a line break.
                if name == "token" || name.ends_with("-data") {
                    text.retain(|character| !character.is_control());
                }
                if text.is_empty() {
                    return false;
                }
                if FILE_FIELDS.contains(&name.as_str())
                    || name == "command" && text.contains(MAIN_SEPARATOR)
                {
                    *text = folder.join(&*text).to_string_lossy().into_owned();
                }
            }
            // Their content is for credential plugins, and stays as it is.
            ("extensions", Value::Array(list)) => {
                list.retain(|it| it["name"].is_string() && !it["extension"].is_null());
            }
            ("env", Value::Array(list)) => {
                for variable in list.iter_mut().filter_map(Value::as_object_mut) {
                    variable.retain(|_, value| !value.is_null());
                    variable.entry("value").or_insert_with(|| "".into());
                }
            }
            (_, Value::Array(list)) => {
                list.iter_mut().filter(|it| it.is_null()).for_each(|it| *it = "".into());
            }
            (_, inner) => normalize(inner, folder),
        }
        true
    });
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

        let merged = Kubeconfig::read(&files).unwrap();
        assert_eq!(merged.current_context(), Some("shop"));
        let context: Option<Value> = merged.entry("context", "shop").unwrap();
        assert_eq!(context, Some(serde_json::json!({"cluster": "shop"})));
        let refusal = Kubeconfig::read(&files[..1]).err().unwrap().to_string();
        assert!(refusal.starts_with("cannot read the kubeconfig"), "{refusal}");
    }
}
