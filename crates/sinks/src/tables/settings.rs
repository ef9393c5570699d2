//! The settings that mean the same for every database.

use std::collections::BTreeMap;
use std::time::Duration;

use kollect_api::{
    Compression, DEFAULT_PATH_TEMPLATE, Format, PathValues, ProvisioningMode, SinkSpec, SinkType,
    Tls, render_path,
};
use kollect_engine::{Destination, Row, SinkError};

use super::names::{Tables, fit, quote, word};

/// An option that does nothing, and that stored sinks may have. Validation warns of it.
const IGNORED_OPTION: &str = "touchUnchanged";

/// The note for a sink with a `pathTemplate`. Refusing the field would stop existing exports.
const PATH_TEMPLATE_NOTE: &str = "spec.pathTemplate has no effect: rows are stored under the \
    inventory's own namespace and name, and any that are stored under another stay as they are";

/// Which tables one binding writes, and how.
#[derive(Clone, Debug)]
pub(crate) struct TableSettings {
    pub destination: Destination,
    /// What holds the tables: a schema, a MongoDB database, or BigQuery's `project.dataset`.
    pub schema: String,
    pub tables: Tables,
    /// Whether each inventory has tables of its own, which a probe therefore cannot look at.
    pub is_templated: bool,
    /// Whether missing tables are created.
    pub create: bool,
    pub history: bool,
    /// Set only with `history`.
    pub retention: Option<Duration>,
    pub views: bool,
    pub options: BTreeMap<String, String>,
    has_path_template: bool,
    /// What the backend calls a table.
    noun: &'static str,
}

impl TableSettings {
    /// Checks the settings. `schema` and `table` are the names in the backend's own block.
    pub fn new(
        spec: &SinkSpec,
        schema: &str,
        table: &str,
        destination: Destination,
    ) -> Result<Self, SinkError> {
        refuse_what_does_not_apply(spec)?;
        if destination.cluster.contains('\0') {
            return Err(SinkError::terminal("spec.cluster: remove the character U+0000"));
        }
        let table = match spec.naming_template() {
            Some(template) => templated_table(template, &destination)?,
            None => table.trim().to_owned(),
        };
        let noun = if spec.type_ == SinkType::Mongodb { "collection" } else { "table" };
        if table.is_empty() || table.contains('\0') {
            let message = format!("spec.{}.{noun}: give the name of a {noun}", spec.type_);
            return Err(SinkError::terminal(message));
        }

        let create = spec.provisioning_mode() == ProvisioningMode::Ensure;
        if spec.views && !create {
            return Err(SinkError::terminal(
                "spec.views: views follow the targets, so Kollect must create them; remove \
                 `views`, or set provisioning.mode to ensure",
            ));
        }
        let mut options = spec.options.clone();
        options.remove(IGNORED_OPTION);
        let history = spec.history.as_ref().filter(|history| history.enabled);
        let retention = history.and_then(|history| history.retention).map(|limit| limit.get());
        Ok(Self {
            destination,
            tables: match spec.type_ {
                SinkType::Mongodb | SinkType::Bigquery => Tables::uncut(table),
                _ => Tables::new(&table),
            },
            schema: schema.to_owned(),
            is_templated: spec.naming_template().is_some(),
            create,
            history: history.is_some(),
            // Elsewhere in a spec `0s` means never, and that reading loses nothing.
            retention: retention.filter(|limit| !limit.is_zero()),
            views: spec.views,
            options,
            has_path_template: !["", DEFAULT_PATH_TEMPLATE].contains(&spec.path_template.trim()),
            noun,
        })
    }

    /// Fails if there are options, for a backend that has none.
    pub fn refuse_options(&self, remedy: &str) -> Result<(), SinkError> {
        self.options.keys().next().map_or(Ok(()), |name| {
            let message = format!("spec.options.{name}: this sink has no options; {remedy}");
            Err(SinkError::terminal(message))
        })
    }

    /// A table or view of the schema, for people.
    pub fn full_name(&self, name: &str) -> String {
        format!("{}.{name}", self.schema)
    }

    /// The [`full_name`](Self::full_name) of the main table.
    pub fn items_name(&self) -> String {
        self.full_name(&self.tables.items)
    }

    /// A table or view of the schema, for a statement in Postgres or SQLite.
    pub fn qualified(&self, name: &str) -> String {
        format!("{}.{}", quote(&self.schema), quote(name))
    }

    /// The main table, for people.
    pub fn location(&self) -> String {
        format!("{} {}", self.noun, self.items_name())
    }

    /// The `resource_namespace` column: the inventory's namespace for a cluster-scoped object.
    pub fn resource_namespace<'a>(&'a self, row: &'a Row) -> &'a str {
        match row.object().namespace() {
            "" => &self.destination.inventory_namespace,
            namespace => namespace,
        }
    }

    /// The error for a table that must exist and does not.
    pub fn missing(&self, table: &str) -> SinkError {
        SinkError::terminal(format!(
            "{} {table} does not exist, and provisioning.mode is existing; create it, or set the \
             mode to ensure",
            self.noun
        ))
    }

    /// What a person should know about every export, followed by `others`.
    pub fn notes(&self, has_status: bool, others: &[String]) -> Vec<String> {
        let mut notes = Vec::new();
        if !has_status {
            notes.push(format!(
                "{} {} is missing, is not writable or lacks `source` and `process`, so the \
                 rows' source is not recorded, and only their UIDs tell whose they are",
                self.noun, self.tables.status
            ));
        }
        if self.has_path_template {
            notes.push(PATH_TEMPLATE_NOTE.to_owned());
        }
        notes.extend_from_slice(others);
        notes
    }
}

fn templated_table(template: &str, destination: &Destination) -> Result<String, SinkError> {
    let refuse =
        |cause: &str| SinkError::terminal(format!("spec.provisioning.naming.template: {cause}"));
    if template.contains("{generation}") || template.contains("{extension}") {
        return Err(refuse("a table's name takes only {cluster}, {namespace} and {name}"));
    }
    let values = PathValues {
        cluster: &word(&destination.cluster),
        namespace: &word(&destination.inventory_namespace),
        name: &word(&destination.inventory_name),
        ..PathValues::default()
    };
    render_path(template, &values).map(fit).map_err(|error| refuse(&error.to_string()))
}

fn refuse_what_does_not_apply(spec: &SinkSpec) -> Result<(), SinkError> {
    let compression = spec.serialization.as_ref().and_then(|block| block.compression);
    let has_tls = spec.tls.as_ref().is_some_and(|tls| *tls != Tls::default());
    let unusable = [
        ("tls", has_tls && spec.type_ == SinkType::Sqlite),
        ("endpoint", !spec.endpoint.trim().is_empty() && spec.type_ != SinkType::Bigquery),
        ("layout", spec.layout.is_some()),
        ("serialization.format", spec.format() != Format::Json),
        ("serialization.compression", compression.unwrap_or_default() != Compression::None),
    ];
    match unusable.iter().find(|(_, is_set)| *is_set) {
        Some((field, _)) => Err(SinkError::terminal(format!(
            "spec.{field}: does not apply to a {} sink; remove it",
            spec.type_
        ))),
        None => Ok(()),
    }
}
