//! Reads inputs into [`Manifests`]. A file counts in full or not at all.

use std::collections::{BTreeMap, BTreeSet};

use kollect_extract::Fields;
use serde_json::Value;

use super::scopes::{GroupKind, Scopes};
use super::store::Key;
use super::{Manifests, namespace_object};
use crate::files::decode::decode;
use crate::files::support_bundle::{BundleFile, lacking, root_of};
use crate::files::unrendered::{self, Role, Unrendered};
use crate::files::walk::{self, InputFile};
use crate::files::warnings::Warnings;
use crate::files::{
    Document, FileError, Input, Place, Problem, Summary, Unread, read_file, sops, text_of,
    with_paths,
};

/// The annotation of an object that kustomize leaves out of its output.
const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";

/// What a file has said so far, apart from the objects that are kept.
#[derive(Default)]
struct Pending {
    scopes: Scopes,
    namespaces: BTreeMap<String, Value>,
    /// The first object that is left out because values of it are encrypted.
    encrypted: Option<Place>,
}

impl Manifests {
    pub(super) fn add_inputs(
        &mut self,
        inputs: &[Input],
        fields: &Fields,
    ) -> Result<(), FileError> {
        let trees = inputs.iter().map(walk::tree).collect::<Result<Vec<_>, _>>()?;
        let unrendered = Unrendered::among(&trees);
        self.unread.extend(unrendered.errors().map(Unread::of));
        let mut has_read_any = false;
        for (input, tree) in inputs.iter().zip(trees) {
            let (mut summary, mut warnings) = (Summary::default(), tree.warnings);
            let (unread_before, mut has_sources) = (self.unread.len(), false);
            self.unread.extend(tree.failures.into_iter().map(Unread::of));
            for file in &tree.files {
                let role = unrendered.role_of(file);
                has_sources |= role == Role::Source;
                match self.add_file(file, role, fields, &mut summary, &mut warnings) {
                    Err(error)
                        if file.is_from_folder() && !matches!(error, FileError::Spool(_)) =>
                    {
                        self.may_read_more_later |= error.may_pass();
                        self.unread.push(Unread::of(error));
                    }
                    outcome => outcome?,
                }
            }
            self.warn_of_kinds_beyond_bundle(&tree.files, &mut warnings);
            let is_empty = summary.documents + summary.lists == 0;
            if is_empty && !has_sources && self.unread.len() == unread_before {
                return Err(FileError::NoDocument(input.clone()));
            }
            has_read_any |= !is_empty;
            self.warnings.extend(warnings.into_lines());
        }
        if !has_read_any && !self.unread.is_empty() {
            return Err(FileError::NothingRead(std::mem::take(&mut self.unread)));
        }
        Ok(())
    }

    fn warn_of_kinds_beyond_bundle(&self, files: &[InputFile], warnings: &mut Warnings) {
        let root =
            files.iter().filter(|it| it.is_from_folder() && it.in_bundle.is_some()).find_map(
                |file| if let Input::Path(path) = &file.input { root_of(path) } else { None },
            );
        let kinds = BTreeSet::from_iter(root.iter().flat_map(|root| lacking(root, &self.wanted)));
        if !kinds.is_empty() {
            let kinds = Vec::from_iter(kinds).join(", ");
            warnings
                .push(format!("the support bundle does not say which the cluster has of: {kinds}"));
        }
    }

    fn add_file(
        &mut self,
        file: &InputFile,
        role: Role,
        fields: &Fields,
        summary: &mut Summary,
        warnings: &mut Warnings,
    ) -> Result<(), FileError> {
        if matches!(role, Role::Source | Role::ResourceList) {
            return Ok(());
        }
        if let Input::Path(path) = &file.input {
            match &file.in_bundle {
                Some(it) if file.is_from_folder() && !it.matters(path, &self.wanted) => {
                    // To the wanted kinds, it is an empty list.
                    summary.lists += u64::from(matches!(it, BundleFile::Objects(_)));
                    return Ok(());
                }
                Some(BundleFile::Errors(_) | BundleFile::CustomResourceErrors) => {
                    return Err(Problem::BundleErrors.at(file.place(1)));
                }
                _ => {}
            }
            if !file.is_from_folder() {
                unrendered::check_named(path)?.into_iter().for_each(|it| warnings.push(it));
            }
        }
        let (mut pending, start) = (Pending::default(), self.store.spool.length());
        let mut nameless = Vec::new();
        let on_object = &mut |document: Document, json: &[u8]| match role {
            Role::Unlisted => Err(Problem::NotInKustomization.at(document.place)),
            Role::Listed if is_local_config(json, &document.place)? => Ok(()),
            _ => self.add(document, json, &mut pending).map(|place| nameless.extend(place)),
        };
        let outcome = read_file(file, fields, on_object, summary, warnings);
        outcome.inspect_err(|_| self.store.forget_from(start))?;

        self.scopes.extend(pending.scopes);
        self.namespaces.extend(pending.namespaces);
        self.unread.extend(pending.encrypted.map(|it| Unread::of(Problem::EncryptedValues.at(it))));
        for place in nameless {
            warnings.push(format!("{place}: passed over, as the object has no name"));
        }
        Ok(())
    }

    /// Takes an object. Gives its place back if it is wanted, but has no name.
    fn add(
        &mut self,
        Document { mut value, place }: Document,
        json: &[u8],
        pending: &mut Pending,
    ) -> Result<Option<Place>, FileError> {
        let is_encrypted = |value: &Value| value.as_str().is_some_and(sops::is_ciphertext);
        if is_encrypted(&value["apiVersion"]) || is_encrypted(&value["kind"]) {
            return Err(Problem::Encrypted.at(place));
        }
        let gvk = super::scopes::gvk_of(&value);
        let kind = GroupKind::new(&gvk.group, &gvk.kind);
        let is_wanted = self.wants(&gvk);
        if ["name", "namespace"].iter().any(|member| is_encrypted(&value["metadata"][member])) {
            let matters = is_wanted || kind.is_namespace();
            return if matters { Err(Problem::Encrypted.at(place)) } else { Ok(None) };
        }
        let decode = |paths: &[&str]| decode(&with_paths(Fields::default(), paths), json, &place);
        if kind.is_crd() {
            let mut crd = decode(&["spec.group", "spec.names.kind", "spec.scope"])?;
            sops::remove_ciphertext(&mut crd, json);
            pending.scopes.define(&crd);
        } else if kind.is_namespace()
            && let Some(name) = metadata_text(&value, "name", &place)?
        {
            let mut defined = decode(&["metadata.labels", "metadata.annotations"])?;
            if sops::remove_ciphertext(&mut defined, json) {
                // It stays undefined, so that its labels decide nothing.
                pending.encrypted.get_or_insert_with(|| place.clone());
            } else {
                pending
                    .namespaces
                    .insert(name.clone(), namespace_object(&name, &defined["metadata"]));
            }
        }
        pending.scopes.observe(&kind, text_of(&value["metadata"]["namespace"]));
        if !is_wanted {
            return Ok(None);
        }

        let Some(name) = metadata_text(&value, "name", &place)? else { return Ok(Some(place)) };
        if sops::remove_ciphertext(&mut value, json) {
            pending.encrypted.get_or_insert(place);
            return Ok(None);
        }
        let namespace = metadata_text(&value, "namespace", &place)?;
        let uid = metadata_text(&value, "uid", &place)?;
        let key = Key { namespace, name, uid, file: place.file.to_string(), line: place.line };
        self.store.push(gvk, &key, &value).map(|()| None)
    }
}

fn is_local_config(json: &[u8], place: &Place) -> Result<bool, FileError> {
    let object = decode(&with_paths(Fields::default(), &["metadata.annotations"]), json, place)?;
    Ok(object["metadata"]["annotations"][LOCAL_CONFIG].as_str().is_some_and(|it| it != "false"))
}

fn metadata_text(
    object: &Value,
    member: &'static str,
    place: &Place,
) -> Result<Option<String>, FileError> {
    match &object["metadata"][member] {
        value @ (Value::Null | Value::String(_)) => Ok(text_of(value).map(str::to_owned)),
        _ => Err(Problem::NotAString(member).at(place.clone())),
    }
}
