//! An attribute's path, in any of its spellings.

use crate::expr::{Program, Reads, Variables};
use crate::helm::{self, ReleaseField};
use crate::jsonpath::JsonPath;
use crate::{CompileError, limits};

const CEL_PREFIX: &str = "cel:";

/// A compiled JSONPath, `cel:` expression or `helm:release.` field.
#[derive(Clone, Debug)]
pub struct Path {
    pub(crate) language: Language,
    pub(crate) warning: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Language {
    JsonPath(JsonPath),
    Cel(Program),
    Helm(ReleaseField),
}

impl Language {
    /// Adds what the path reads of the object and its Namespace. A Helm field adds nothing.
    pub(crate) fn add_reads(&self, reads: &mut Reads) {
        match self {
            Self::JsonPath(path) => path.add_reads(&mut reads.fields),
            Self::Cel(program) => reads.merge(&program.reads),
            Self::Helm(_) => {}
        }
    }
}

impl Path {
    /// Compiles a path, telling its language by the prefix.
    pub fn compile(source: &str) -> Result<Path, CompileError> {
        let source = source.trim();
        limits::check_source(source)?;
        if source.is_empty() {
            let message = "the path is empty; write one such as `$.spec.replicas`";
            return Err(CompileError::new(message));
        }
        if source.starts_with("object.") || source.starts_with("object[") {
            return Err(CompileError::at(source, 0, "this looks like CEL; put `cel:` before it"));
        }
        let mut warning = None;
        let language = if source.starts_with(CEL_PREFIX) {
            Language::Cel(Program::compile(source, CEL_PREFIX.len(), Variables::Attribute)?)
        } else if source.starts_with(helm::PREFIX) {
            Language::Helm(ReleaseField::compile(source)?)
        } else {
            let path = JsonPath::compile(source)?;
            warning = mistyped_prefix(source).or_else(|| path.warning());
            Language::JsonPath(path)
        };
        Ok(Self { language, warning })
    }

    /// Whether the path plainly names a Secret's `data` or `stringData`, or a release's `config`
    /// or `info.notes`.
    /// This serves an early, clear refusal. Safety rests on [`crate::SecretAccess::Guarded`].
    pub fn names_secret_data(&self) -> bool {
        let is_data =
            |key: &str| key.eq_ignore_ascii_case("data") || key.eq_ignore_ascii_case("stringData");
        match &self.language {
            Language::JsonPath(path) => path.starts_at(is_data),
            Language::Cel(program) => program.reads.fields.named_keys().any(is_data),
            Language::Helm(field) => field.needs_opt_in(),
        }
    }
}

fn mistyped_prefix(source: &str) -> Option<String> {
    let (prefix, _) = source.split_once(':')?;
    ["cel", "helm"].iter().any(|known| prefix.trim().eq_ignore_ascii_case(known)).then(|| {
        "this is read as JSONPath; the other prefixes are exactly `cel:` and `helm:release.`".into()
    })
}
