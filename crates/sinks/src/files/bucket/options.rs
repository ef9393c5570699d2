//! `spec.options`.

use kollect_api::{SinkSpec, SinkType};
use kollect_engine::SinkError;

use crate::files::Result;

const DEFAULT_REGION: &str = "us-east-1";
const S3_OPTIONS: [&str; 5] =
    ["conditionalWrites", "kmsKeyId", "region", "serverSideEncryption", "storageClass"];
const ENCRYPTIONS: [&str; 3] = ["AES256", "aws:kms", "aws:kms:dsse"];

#[derive(Debug)]
pub(super) struct Options {
    pub(super) region: String,
    /// The class of documents. Records are small and often read, so they keep the bucket's default.
    pub(super) storage_class: Option<String>,
    pub(super) encryption: Option<String>,
    pub(super) kms_key: Option<String>,
    pub(super) conditional_writes: bool,
}

impl Options {
    pub(super) fn of(spec: &SinkSpec) -> Result<Self> {
        let (known, offline_classes): (&[_], &[_]) = match spec.type_ {
            SinkType::Azureblob => (&["storageClass"], &["Archive"]),
            SinkType::Gcs => (&["region", "storageClass"], &[]),
            _ => (&S3_OPTIONS, &["GLACIER", "DEEP_ARCHIVE"]),
        };
        for (key, value) in &spec.options {
            if !known.contains(&key.as_str()) {
                let (type_, known) = (spec.type_, known.join(", "));
                return Err(refused(key, &format!("{type_} has no such option; it has {known}")));
            }
            if value.is_empty() || !value.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(refused(key, "must be ASCII text without spaces"));
            }
        }
        let get = |key: &str| spec.options.get(key).cloned();
        let options = Self {
            region: get("region").unwrap_or_else(|| DEFAULT_REGION.to_owned()),
            storage_class: get("storageClass"),
            encryption: get("serverSideEncryption").or(get("kmsKeyId").map(|_| "aws:kms".into())),
            kms_key: get("kmsKeyId"),
            conditional_writes: get("conditionalWrites")
                .map_or(Ok(true), |text| text.parse())
                .map_err(|_| refused("conditionalWrites", "must be \"true\" or \"false\""))?,
        };
        options.check(offline_classes).map(|()| options)
    }

    fn check(&self, offline_classes: &[&str]) -> Result<()> {
        let class = self.storage_class.as_deref().unwrap_or_default();
        if !self.region.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            Err(refused("region", "must be a region's name, such as eu-west-1"))
        } else if offline_classes.iter().any(|offline| offline.eq_ignore_ascii_case(class)) {
            Err(refused(
                "storageClass",
                "objects of this class cannot be read back; choose another",
            ))
        } else if self.encryption.as_deref().is_some_and(|kind| !ENCRYPTIONS.contains(&kind)) {
            Err(refused("serverSideEncryption", &format!("use one of {}", ENCRYPTIONS.join(", "))))
        } else if self.kms_key.is_some() && self.encryption.as_deref() == Some("AES256") {
            Err(refused("kmsKeyId", "needs serverSideEncryption aws:kms or aws:kms:dsse"))
        } else {
            Ok(())
        }
    }
}

fn refused(key: &str, cause: &str) -> SinkError {
    SinkError::terminal(format!("spec.options.{}: {cause}", key.escape_debug()))
}
