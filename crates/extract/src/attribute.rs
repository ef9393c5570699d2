//! One attribute: evaluates its path on the view that it may see, and writes the value.

use std::borrow::Cow;

use serde_json::Value;

use crate::error::Findings;
use crate::expr::Reads;
use crate::limits::{self, Budget};
use crate::path::Language;
use crate::views::Views;
use crate::{AttributeSpec, EvalError, Path, SecretAccess, scrub, subject, write_canonical};

#[derive(Clone, Debug)]
pub(crate) struct Attribute {
    pub(crate) language: Language,
    pub(crate) optional: bool,
    as_list: bool,
    names_crd_schema: bool,
    /// On a Secret, it reads `data` or `stringData`.
    reads_data: bool,
    /// The path names one node. If that is no map or list, the opt-in exports it.
    names_one_node: bool,
}

type Nodes<'a> = Vec<Cow<'a, Value>>;

impl Attribute {
    pub(crate) fn compile(
        spec: &AttributeSpec,
        index: usize,
        findings: &mut Findings,
    ) -> Option<Self> {
        let field = || format!("spec.attributes[{index}].path");
        let path =
            Path::compile(&spec.path).map_err(|error| findings.error(field(), error)).ok()?;
        if let Some(warning) = path.warning {
            findings.warn(field(), warning);
        }
        let mut reads = Reads::default();
        path.language.add_reads(&mut reads);
        let names_one_node = match &path.language {
            Language::JsonPath(path) => path.names_one_node(),
            Language::Cel(program) => program.ends_in_lookup(),
            Language::Helm(_) => true,
        };
        Some(Self {
            language: path.language,
            optional: spec.optional,
            as_list: spec.as_list,
            names_crd_schema: spec.path.contains(scrub::CRD_SCHEMA),
            reads_data: subject::reaches_guarded(&reads.fields),
            names_one_node,
        })
    }

    pub(crate) fn write(
        &self,
        views: &Views<'_>,
        writer: &mut Writer<'_>,
    ) -> Result<(), EvalError> {
        let exports_data = self.reads_data && views.subject.access() == SecretAccess::Allowed;
        if exports_data || views.is_opted_in && self.names_one_node {
            let nodes = self.evaluate(views, false)?;
            if exports_data || matches!(&nodes[..], [node] if !node.is_object() && !node.is_array())
            {
                return writer
                    .nodes(nodes, self.as_list, |node| views.scrubber.mark(node.to_mut()));
            }
        }
        let nodes = self.evaluate(views, true)?;
        // A piece of a CRD's schema lacks the key above it that exempts it from scrubbing.
        let in_schema = self.names_crd_schema && views.scrubber.is_crd;
        writer.nodes(nodes, self.as_list, |node| match &self.language {
            _ if in_schema => scrub::Scrubber::default().mark(node.to_mut()),
            Language::Cel(cel) if cel.reads.may_uncover => views.scrubber.scrub(node.to_mut()),
            _ if views.has_redacted() => views.scrubber.mark(node.to_mut()),
            _ => {}
        })
    }

    fn evaluate<'a>(
        &'a self,
        views: &'a Views<'_>,
        scrubbed: bool,
    ) -> Result<Nodes<'a>, EvalError> {
        let budget = &mut Budget::new(limits::STEPS);
        let view = || if scrubbed { views.scrubbed() } else { views.unscrubbed() };
        Ok(match &self.language {
            Language::JsonPath(path) => path.evaluate(view().object, budget)?,
            Language::Cel(program) => vec![Cow::Owned(program.evaluate(view(), budget)?)],
            Language::Helm(field) if field.needs_opt_in() && !views.is_opted_in => Vec::new(),
            Language::Helm(field) => {
                let release =
                    if scrubbed { views.scrubbed_release() } else { views.unscrubbed_release() };
                vec![Cow::Borrowed(field.read(release?)?)]
            }
        })
    }
}

/// Writes values into a row, within the output limit.
pub(crate) struct Writer<'a> {
    pub(crate) out: &'a mut Vec<u8>,
    pub(crate) row_start: usize,
}

impl Writer<'_> {
    /// No node gives null, one gives itself, and several give a list. Each goes through `finish`.
    fn nodes(
        &mut self,
        nodes: Nodes<'_>,
        as_list: bool,
        finish: impl Fn(&mut Cow<'_, Value>),
    ) -> Result<(), EvalError> {
        let is_list = match &nodes[..] {
            [] => return self.value(&Value::Null),
            [node] => as_list && !node.is_array() && !node.is_null(),
            _ => true,
        };
        for (index, mut node) in nodes.into_iter().enumerate() {
            self.out.extend(is_list.then_some(if index == 0 { b'[' } else { b',' }));
            finish(&mut node);
            self.value(&node)?;
        }
        self.out.extend(is_list.then_some(b']'));
        Ok(())
    }

    pub(crate) fn value(&mut self, value: &Value) -> Result<(), EvalError> {
        write_canonical(self.out, value);
        limits::check_output(self.out.len() - self.row_start)
    }
}
