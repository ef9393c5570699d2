//! A control plane with Kollect's CRDs, a Postgres server and a Git repository.

use std::sync::LazyLock;

use kollect_api::Kind;
use kollect_testbed::{ControlPlane, GitRepo, Postgres, Process, wait_for_eq};
use serde_json::Value;

use super::Folder;
use super::manifests::{
    apps, deployment, dsn_secret, git_sink, inventory, namespace, postgres_sink,
};

const SHORT_NAMES: [(&str, Kind); 9] = [
    ("kprof", Kind::Profile),
    ("ktgt", Kind::Target),
    ("kinv", Kind::Inventory),
    ("ksnap", Kind::SnapshotSink),
    ("kdb", Kind::DatabaseSink),
    ("kevt", Kind::EventSink),
    ("kconntest", Kind::ConnectionTest),
    ("kctgt", Kind::ClusterTarget),
    ("kcinv", Kind::ClusterInventory),
];

/// A cluster that serves what `kollect crds` prints.
pub fn cluster_with_crds() -> Option<ControlPlane> {
    static CRDS: LazyLock<String> = LazyLock::new(|| Folder::new().run("crds").succeeded().stdout);
    ControlPlane::start_with_crds(&CRDS)
}

pub struct World {
    pub cluster: ControlPlane,
    pub postgres: Postgres,
    pub git: GitRepo,
    pub folder: Folder,
}

impl World {
    pub fn start() -> Option<Self> {
        Some(Self {
            cluster: cluster_with_crds()?,
            postgres: Postgres::start()?,
            git: GitRepo::bare(),
            folder: Folder::new(),
        })
    }

    /// A world whose operator has exported `shop/cart` and `shop/web` to both sinks.
    /// `inventory_fields` are added to the inventory's spec.
    pub fn exporting(inventory_fields: &str) -> Option<(Self, Process)> {
        let world = Self::start()?;
        world.apply(&[
            namespace("shop", ""),
            deployment("shop", "cart", "cart:1"),
            deployment("shop", "web", "web:1"),
        ]);
        world.apply(&[apps(), world.sinks(""), inventory(inventory_fields)]);
        let operator = world.operator("");
        world.wait_for_condition("kinv/all", "Synced", "True/Exported");
        world.wait_for_both(&["cart=cart:1", "web=web:1"]);
        Some((world, operator))
    }

    /// The sinks `git` and `pg` with their Secret. `more` is added to both specs.
    pub fn sinks(&self, more: &str) -> String {
        dsn_secret(&self.postgres.dsn()) + &postgres_sink(more) + &git_sink(&self.git.url(), more)
    }

    pub fn operator(&self, flags: &str) -> Process {
        self.operator_of(&self.cluster, flags)
    }

    pub fn operator_of(&self, cluster: &ControlPlane, flags: &str) -> Process {
        let kubeconfig = cluster.kubeconfig().display();
        self.folder.spawn(&format!(
            "operator --kubeconfig {kubeconfig} --allow-loopback-sinks --log-level debug {flags}"
        ))
    }

    pub fn apply(&self, manifests: &[String]) {
        self.cluster.apply(&manifests.concat());
    }

    /// `arguments` are split at spaces.
    pub fn kubectl(&self, arguments: &str) -> String {
        self.cluster.kubectl(&Vec::from_iter(arguments.split_whitespace()))
    }

    /// `resource` is like `kinv/all`, with `-n NAMESPACE` after it if need be.
    pub fn get(&self, resource: &str) -> Value {
        let with_kubectl = || self.cluster.get_json(&Vec::from_iter(resource.split(' ')));
        self.get_cheaply(resource).unwrap_or_else(with_kubectl)
    }

    /// Tests poll Kollect's resources, and starting kubectl each time would cost more than the rest.
    fn get_cheaply(&self, resource: &str) -> Option<Value> {
        let (resource, namespace) = resource.split_once(" -n ").unwrap_or((resource, "default"));
        let (short_name, name) = resource.split_once('/')?;
        let (_, kind) = SHORT_NAMES.into_iter().find(|(known, _)| *known == short_name)?;
        let within =
            if kind.is_namespaced() { format!("namespaces/{namespace}/") } else { String::new() };
        let path = format!("/apis/kollect.dev/v1alpha1/{within}{}/{name}", kind.plural());
        self.cluster.get_path(&path).ok()
    }

    pub fn condition(&self, resource: &str, type_: &str) -> Value {
        let object = self.get(resource);
        let is_it = |it: &&Value| {
            it["type"] == type_ && it["observedGeneration"] == object["metadata"]["generation"]
        };
        object["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .find(is_it)
            .cloned()
            .unwrap_or_default()
    }

    /// Waits for `Status/Reason`, or with `/` for the condition to be absent. Gives its message.
    #[track_caller]
    pub fn wait_for_condition(&self, resource: &str, type_: &str, expected: &str) -> String {
        let mut message = String::new();
        let read = || {
            let condition = self.condition(resource, type_);
            let text = |field: &str| condition[field].as_str().unwrap_or_default().to_owned();
            message = text("message");
            format!("{}/{}", text("status"), text("reason"))
        };
        wait_for_eq(&format!("{type_} of {resource}"), read, expected);
        message
    }

    /// The table as `name=image`, sorted; empty while it cannot be read.
    pub fn table(&self) -> Vec<String> {
        self.query("SELECT (payload->>'name') || '=' || coalesce(payload->'attributes'->>'image', '') FROM items ORDER BY 1")
    }

    pub fn query(&self, sql: &str) -> Vec<String> {
        self.postgres.try_psql(sql).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// The Git document of the inventory `all` as `name=image`, sorted.
    pub fn document(&self, cluster: &str) -> Vec<String> {
        let document = self.git.file(&format!("{cluster}/default/all.ndjson")).unwrap_or_default();
        let row = |line: &str| {
            let item: Value = serde_json::from_str(line).unwrap();
            format!(
                "{}={}",
                item["name"].as_str().unwrap(),
                item["attributes"]["image"].as_str().unwrap_or_default()
            )
        };
        let mut rows: Vec<String> = document.lines().map(row).collect();
        rows.sort();
        rows
    }

    #[track_caller]
    pub fn wait_for_both(&self, rows: &[&str]) {
        wait_for_eq("the table", || self.table(), rows);
        wait_for_eq("the Git document", || self.document("default"), rows);
    }

    /// Waits until the operator has checked the table so many more times. With a short export
    /// interval, this is how a test lets it be idle.
    pub fn wait_for_checks(&self, count: usize) {
        let checked_at = || self.query("SELECT max(checked_at) FROM items_status");
        for _ in 0..count {
            let before = checked_at();
            kollect_testbed::wait_until("another check of the table", || checked_at() != before);
        }
    }

    /// From now on the table `audit` gets a line such as `DELETE cart` for each row written.
    pub fn audit_writes(&self) {
        self.postgres.psql(
            "CREATE TABLE audit (line text);
             CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
               INSERT INTO public.audit VALUES (TG_OP || ' ' || (coalesce(NEW.payload, OLD.payload)->>'name'));
               RETURN NULL;
             END $$;
             CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON items FOR EACH ROW EXECUTE FUNCTION audit()",
        );
    }

    /// The audit's lines, sorted.
    pub fn writes(&self) -> Vec<String> {
        self.query("SELECT line FROM audit ORDER BY 1")
    }
}
