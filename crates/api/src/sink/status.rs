//! The status of all three sink kinds.

use crate::{Condition, OperatorSettings};

objects! {
    /// What the operator has observed of the sink.
    pub struct SinkStatus {
        /// `ConnectionVerified` is the result of the latest connection test. `Degraded` appears when
        /// the sink cannot be used, and says why. `TLSInsecure` appears when verification is off.
        conditions?: Vec<Condition>,
        /// What the sink would write for a made-up inventory. Present while the sink has the
        /// annotation `kollect.dev/preview: "true"`; the backend is not contacted.
        preview?: Option<Preview>,
        /// The settings of the operator that acts on it. `kollect verify` and `explain` go by them.
        operator?: Option<OperatorSettings>,
    }

    /// What a sink would write.
    pub struct Preview {
        /// When the preview was made.
        #[schemars(extend("format" = "date-time"))]
        rendered_at?: String,
        /// Where the sample rows come from: `synthetic`.
        input_sample_source?: String,
        /// The provisioning mode in effect.
        provisioning_mode?: String,
        /// The format in effect.
        serialization_format?: String,
        /// Path of the document or object.
        object_path?: String,
        /// The commit, for `git` and `gitlab`.
        git?: Option<GitPreview>,
        /// The files, for `git` and `gitlab`.
        layout?: Option<LayoutPreview>,
        /// The table, for `postgres`.
        postgres?: Option<PostgresPreview>,
        /// The index, for `mongodb`.
        mongodb?: Option<MongodbPreview>,
        /// The topic, for `kafka`.
        kafka?: Option<KafkaPreview>,
        /// Settings that deserve a second look.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        warnings?: Vec<String>,
    }

    /// The commit that a sink would make.
    pub struct GitPreview {
        /// The commit's subject.
        sample_commit_subject?: String,
        /// The commit's body.
        sample_commit_body?: String,
    }

    /// The files that a sink would write.
    pub struct LayoutPreview {
        /// The layout mode in effect.
        mode?: String,
        /// What each file holds.
        content?: String,
        /// Whether the files of removed rows are deleted.
        prune?: bool,
        /// The first few paths.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        sample_paths?: Vec<String>,
    }

    /// The table that a sink would use.
    pub struct PostgresPreview {
        /// The statement that creates the table.
        #[serde(rename = "expectedDDL")]
        expected_ddl?: String,
    }

    /// The index that a sink would use.
    pub struct MongodbPreview {
        /// The fields of the unique index.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        expected_index_keys?: Vec<String>,
    }

    /// The topic that a sink would use.
    pub struct KafkaPreview {
        /// Name of the topic.
        topic?: String,
    }
}
