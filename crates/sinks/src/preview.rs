//! What a sink would write for a made-up inventory, worked out by the code that does the writing.

use kollect_api::{Format, Gvk, Preview, ProvisioningMode, SinkFamily, SinkSpec, SinkType};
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

/// A setting that the backend would refuse shows as a warning.
pub(crate) fn of(name: &str, spec: &SinkSpec) -> Preview {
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

fn describe(sample: &Sample, preview: &mut Preview) -> Result<(), SinkError> {
    let spec = &sample.sink.spec;
    match spec.type_ {
        SinkType::Git | SinkType::Gitlab => crate::git::preview(sample, preview)?,
        #[cfg(feature = "buckets")]
        SinkType::S3 | SinkType::Gcs | SinkType::Azureblob => {
            preview.object_path = crate::bucket::preview_path(sample)?;
        }
        #[cfg(feature = "postgres")]
        SinkType::Postgres => {
            let expected_ddl = crate::postgres::preview_definition(sample)?;
            preview.postgres = Some(kollect_api::PostgresPreview { expected_ddl });
        }
        #[cfg(feature = "mongodb")]
        SinkType::Mongodb => crate::mongodb::preview(sample, preview)?,
        #[cfg(feature = "bigquery")]
        SinkType::Bigquery => crate::bigquery::preview(sample, preview)?,
        #[cfg(feature = "kafka")]
        SinkType::Kafka => {
            let topic = |kafka: &kollect_api::Kafka| kafka.topic.trim().to_owned();
            preview.kafka =
                spec.kafka.as_ref().map(topic).map(|topic| kollect_api::KafkaPreview { topic });
            crate::events::check_settings(spec)?;
        }
        #[cfg(feature = "nats")]
        SinkType::Nats => {
            preview
                .warnings
                .push(format!("messages go to {}", crate::nats::preview_location(sample)?));
        }
        _ => {}
    }
    Ok(())
}
