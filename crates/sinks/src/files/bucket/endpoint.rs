//! `spec.endpoint`: the server, the bucket and the prefix.

use std::fmt;

use kollect_api::{SinkSpec, SinkType};
use kollect_engine::SinkError;
use object_store::path::Path;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::files::Result;

const GOOGLE: &str = "https://storage.googleapis.com";
const AZURE_DOMAINS: [&str; 3] =
    [".blob.core.windows.net", ".blob.core.chinacloudapi.cn", ".blob.core.usgovcloudapi.net"];

#[derive(Debug)]
pub(super) struct Endpoint {
    pub(super) type_: SinkType,
    /// What the bucket's name is added to, with no final slash.
    pub(super) server: String,
    /// Whether the name goes before the server's host, rather than after its path.
    pub(super) is_virtual_hosted: bool,
    /// Azure's storage account, or empty.
    pub(super) account: String,
    pub(super) bucket: String,
    pub(super) prefix: Path,
    /// The endpoint as the user wrote it. It has no login and no query.
    shown: String,
}

impl Endpoint {
    pub(super) fn of(spec: &SinkSpec, region: &str) -> Result<Self> {
        let forms = match spec.type_ {
            SinkType::Azureblob => {
                "https://ACCOUNT.blob.core.windows.net/CONTAINER/PREFIX or \
                 https://HOST/ACCOUNT/CONTAINER/PREFIX"
            }
            SinkType::Gcs => "gs://BUCKET/PREFIX or https://HOST/BUCKET/PREFIX",
            _ => "s3://BUCKET/PREFIX or https://HOST/BUCKET/PREFIX",
        };
        // The text is not quoted: a login or a signature may have been pasted into it.
        Self::parse(spec.type_, spec.endpoint.trim(), region).map_err(|cause| {
            SinkError::terminal(format!("spec.endpoint: {cause}; write it as {forms}"))
        })
    }

    fn parse(type_: SinkType, text: &str, region: &str) -> Result<Self, &'static str> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
        if text.contains(['?', '#']) || rest.split('/').next().is_some_and(|it| it.contains('@')) {
            return Err("it must have no login, query or fragment (credentials go in a Secret)");
        }
        let scheme = scheme.to_ascii_lowercase();
        let (mut server, path) = match (type_, scheme.as_str()) {
            (_, "http" | "https") => {
                let url = Url::parse(text).map_err(|_| "it is not a URL")?;
                let path = percent_decode_str(url.path()).decode_utf8_lossy().into_owned();
                (url.origin().ascii_serialization(), path)
            }
            (SinkType::S3, "" | "s3") => {
                (format!("https://s3.{region}.{}", amazon_domain(region)), rest.to_owned())
            }
            (SinkType::Gcs, "" | "gs") => (GOOGLE.to_owned(), rest.to_owned()),
            _ => return Err("its scheme does not fit spec.type"),
        };
        let mut names = path.split('/').filter(|name| !name.is_empty());
        let mut account = "";
        if type_ == SinkType::Azureblob {
            let labels: Vec<_> = rest.split('/').next().unwrap_or_default().split('.').collect();
            if labels[1..].contains(&"blob") {
                account = labels[0];
            } else {
                account = names.next().unwrap_or_default();
                server = format!("{server}/{account}");
            }
            if !is_name(account) {
                return Err("it names no storage account");
            }
        }
        let bucket = names.next().filter(|name| is_name(name)).ok_or("it names no bucket")?;
        let prefix = Path::parse(names.collect::<Vec<_>>().join("/"))
            .map_err(|_| "its prefix has a control character, or a folder called . or ..")?;
        // Amazon's certificate covers one more label, and host names have no case.
        let fits_a_host = !bucket.contains(|c: char| matches!(c, '.' | '_' | 'A'..='Z'));
        Ok(Self {
            type_,
            server,
            is_virtual_hosted: type_ == SinkType::S3 && !scheme.starts_with("http") && fits_a_host,
            account: account.to_ascii_lowercase(),
            bucket: bucket.to_owned(),
            prefix,
            shown: text.trim_end_matches('/').to_owned(),
        })
    }

    /// Whether the server is the cloud provider's own, and reached over TLS.
    pub(super) fn is_providers_own(&self) -> bool {
        let Some(host) = self.server.strip_prefix("https://") else { return false };
        match self.type_ {
            SinkType::Azureblob => {
                !host.contains('/') && AZURE_DOMAINS.iter().any(|domain| host.ends_with(domain))
            }
            SinkType::Gcs => host.starts_with("storage") && host.ends_with(".googleapis.com"),
            _ => is_amazon_s3(host),
        }
    }

    /// What the provider calls a bucket.
    pub(super) fn noun(&self) -> &'static str {
        if self.type_ == SinkType::Azureblob { "container" } else { "bucket" }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

pub(super) fn amazon_domain(region: &str) -> &'static str {
    if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

/// Whether a host is S3 itself. Amazon's domain also holds its customers' machines and gateways.
fn is_amazon_s3(host: &str) -> bool {
    let host = host.strip_suffix(".cn").unwrap_or(host);
    let Some(labels) = host.strip_suffix(".amazonaws.com") else { return false };
    let is_region = |label: &str| {
        label.split('-').count() >= 3 && label.ends_with(|c: char| c.is_ascii_digit())
    };
    match labels.split('.').collect::<Vec<_>>()[..] {
        ["s3"] => true,
        [only] => only.strip_prefix("s3-").is_some_and(is_region),
        ["s3" | "s3-fips", region]
        | ["s3" | "s3-fips", "dualstack", region]
        | ["bucket", _, "s3", region, "vpce"] => is_region(region),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(type_: SinkType, text: &str) -> Endpoint {
        Endpoint::parse(type_, text, "eu-west-1").unwrap()
    }

    #[test]
    fn every_form_names_its_server_bucket_and_prefix() {
        use SinkType::{Azureblob, Gcs, S3};
        for (type_, text, server, prefix) in [
            (S3, "s3://data/a/b/", "https://s3.eu-west-1.amazonaws.com", "a/b"),
            (S3, "data", "https://s3.eu-west-1.amazonaws.com", ""),
            (S3, "http://minio:9000/data/a%20b", "http://minio:9000", "a b"),
            (Gcs, "gs://data/a", GOOGLE, "a"),
            (
                Azureblob,
                "https://me.blob.core.windows.net/data",
                "https://me.blob.core.windows.net",
                "",
            ),
            (Azureblob, "http://azurite:10000/me/data/a", "http://azurite:10000/me", "a"),
        ] {
            let endpoint = parsed(type_, text);
            assert_eq!((&*endpoint.server, endpoint.prefix.as_ref()), (server, prefix), "{text}");
            assert_eq!(endpoint.bucket, "data");
        }
        assert!(parsed(S3, "s3://data").is_virtual_hosted);
        assert!(!parsed(S3, "s3://data.example").is_virtual_hosted);
    }

    #[test]
    fn only_the_providers_storage_hosts_count_as_its_own() {
        use SinkType::{Azureblob, Gcs, S3};
        for (type_, text, is_own) in [
            (S3, "s3://data", true),
            (S3, "https://s3.dualstack.us-east-2.amazonaws.com/data", true),
            (S3, "https://s3.cn-north-1.amazonaws.com.cn/data", true),
            (S3, "http://s3.amazonaws.com/data", false),
            (S3, "https://s3.amazonaws.com.example/data", false),
            (S3, "https://s3-1.us-east-1.elb.amazonaws.com/data", false),
            (S3, "https://s3.execute-api.us-east-1.amazonaws.com/data", false),
            (S3, "https://storage.googleapis.com/data", false),
            (Gcs, "gs://data", true),
            (Gcs, "https://storage.example/data", false),
            (Azureblob, "https://me.blob.core.windows.net/data", true),
            (Azureblob, "https://host.example/me.blob.core.windows.net/data", false),
        ] {
            assert_eq!(parsed(type_, text).is_providers_own(), is_own, "{text}");
        }
    }
}
