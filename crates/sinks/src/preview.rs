//! What a sink would write for a made-up inventory, worked out by the code that does the writing.

use kollect_api::{Format, Gvk, Preview, ProvisioningMode, SinkFamily, SinkSpec};
use kollect_engine::{
    Credentials, Destination, ObjectId, Origin, ResolvedSink, Row, SinkError, Snapshot,
};
use serde_json::json;

const NAMESPACE: &str = "team-a";

/// The made-up inventory. Its figures are the Go operator's, and do not follow from its rows.
pub(crate) struct Sample {
    pub sink: ResolvedSink,
    pub destination: Destination,
    pub rows: Snapshot,
}

impl Sample {
    pub const GENERATION: i64 = 1;
    pub const ITEM_COUNT: u64 = 42;
    pub const CHECKSUM: &str = "sha256:a1b2c3d4e5f6";

    fn new(name: &str, spec: &SinkSpec) -> Self {
        let gvk = Gvk { group: "apps".into(), version: "v1".into(), kind: "Deployment".into() };
        let origin = Origin::new(NAMESPACE, "deployments", gvk);
        let row = |name: &str| {
            Row::new(&origin, ObjectId::new(NAMESPACE, name, &format!("uid-{name}")), &json!({}))
        };
        Self {
            sink: ResolvedSink {
                namespace: NAMESPACE.to_owned(),
                name: name.to_owned(),
                spec: spec.clone(),
                secrets: Credentials::default(),
            },
            destination: Destination::new(NAMESPACE, "api", spec.cluster.trim()),
            rows: Snapshot::from_rows(["api", "web", "cache", "worker"].map(row)),
        }
    }
}

/// Builds a sink's preview with its backend's `describe`. A setting that is refused shows as a
/// warning.
pub(crate) fn of(
    name: &str,
    spec: &SinkSpec,
    describe: impl FnOnce(&Sample, &mut Preview) -> Result<(), SinkError>,
) -> Preview {
    let mut preview = Preview {
        input_sample_source: "synthetic".to_owned(),
        provisioning_mode: spec.provisioning_mode().to_string(),
        serialization_format: spec.format().to_string(),
        ..Preview::default()
    };
    if spec.provisioning_mode() == ProvisioningMode::Existing {
        let effect =
            "provisioning.mode is existing: the destination must exist, and is not created";
        preview.warnings.push(effect.to_owned());
    }
    if spec.type_.family() == SinkFamily::Snapshot && spec.format() == Format::Parquet {
        preview.warnings.push("parquet objects have a fixed path".to_owned());
    }
    if let Err(error) = describe(&Sample::new(name, spec), &mut preview) {
        preview.warnings.push(error.message);
    }
    preview
}
