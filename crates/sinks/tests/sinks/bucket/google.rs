//! A stand-in for Google Cloud Storage's XML API, whose requests a test can watch and spoil.
//!
//! It takes a token that names the service account, and does not check its signature.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, Weak};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use kollect_testbed::{WebRequest, WebResponse, WebServer};
use sha2::{Digest, Sha256};

use super::*;

pub const ACCOUNT: &str = "kollect@project.example";

pub fn service_account_key() -> Option<String> {
    static KEY: OnceLock<String> = OnceLock::new();
    let mut openssl = Command::new(program("openssl")?);
    let key = KEY.get_or_init(|| {
        String::from_utf8(openssl.args(["genrsa", "2048"]).output().unwrap().stdout).unwrap()
    });
    let file = json!({
        "type": "service_account", "client_email": ACCOUNT, "private_key_id": "1", "private_key": key
    });
    Some(file.to_string())
}

#[derive(Default)]
pub struct Request {
    pub method: String,
    /// Decoded, without the first slash.
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

#[derive(Default)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Response {
    /// The same answer, but the connection ends after its first line.
    pub fn cut_short(mut self) -> Self {
        self.headers.push(("Content-Length".to_owned(), self.body.len().to_string()));
        self.body.truncate(self.body.iter().position(|byte| *byte == b'\n').unwrap() + 1);
        self
    }

    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { status, body: body.into(), ..Self::default() }
    }

    pub fn error(status: u16, code: &str) -> Self {
        Self::new(status, format!("<Error><Code>{code}</Code><Message>Details</Message></Error>"))
    }
}

/// Sees each request first, and may answer in the server's place.
type Interception = Arc<dyn Fn(&Google, &Request) -> Option<Response> + Send + Sync>;

pub struct Google {
    pub url: String,
    state: Mutex<State>,
    _server: WebServer,
}

#[derive(Default)]
struct State {
    buckets: BTreeMap<String, BTreeMap<String, Object>>,
    /// The first request and the parts, by upload ID.
    uploads: BTreeMap<String, (Request, BTreeMap<u32, Vec<u8>>)>,
    generation: u64,
    interception: Option<Interception>,
}

struct Object {
    content: Vec<u8>,
    generation: u64,
    headers: Vec<(String, String)>,
    etag: String,
}

impl Google {
    pub fn start() -> Arc<Self> {
        Arc::new_cyclic(|google: &Weak<Self>| {
            let google = google.clone();
            let server = WebServer::start(move |request| {
                google.upgrade().map_or(WebResponse::status(503), |google| google.serve(request))
            });
            Self { url: server.url(""), state: Mutex::default(), _server: server }
        })
    }

    pub fn intercept(
        &self,
        with: impl Fn(&Self, &Request) -> Option<Response> + Send + Sync + 'static,
    ) {
        self.state().interception = Some(Arc::new(with));
    }

    pub fn recover(&self) {
        self.state().interception = None;
    }

    pub fn unfinished_uploads(&self) -> usize {
        self.state().uploads.len()
    }

    /// What the server answers by itself.
    pub fn answer(&self, request: &Request) -> Response {
        let names_account = || {
            let token = request.headers.get("authorization")?.strip_prefix("Bearer ")?;
            let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
            Some(serde_json::from_slice::<Value>(&claims).ok()?["iss"] == ACCOUNT)
        };
        match names_account() {
            Some(true) => self.state().answer(request),
            _ => Response::error(401, "AuthenticationRequired"),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn serve(&self, request: &WebRequest) -> WebResponse {
        let (path, query) =
            request.target[1..].split_once('?').unwrap_or((&request.target[1..], ""));
        let request = Request {
            method: request.method.clone(),
            path: percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned(),
            query: url::form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            headers: request.headers.clone(),
            body: request.body.clone(),
        };
        let interception = self.state().interception.clone();
        let response = interception.and_then(|intercept| intercept(self, &request));
        let Response { status, headers, body } = response.unwrap_or_else(|| self.answer(&request));
        let headers = headers.iter().map(|(name, value)| format!("{name}: {value}")).collect();
        WebResponse { status, headers, body }
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        let (bucket, key) = request.path.split_once('/').unwrap_or((&request.path, ""));
        let Some(objects) = self.buckets.get_mut(bucket) else {
            return Response::error(404, "NoSuchBucket");
        };
        let generation = objects.get(key).map_or(0, |object| object.generation).to_string();
        if request.headers.get("x-goog-if-generation-match").is_some_and(|it| *it != generation) {
            return Response::error(412, "PreconditionFailed");
        }
        match (request.method.as_str(), request.query.get("uploadId")) {
            ("GET", None) if key.is_empty() => list(objects, &request.query),
            ("GET" | "HEAD", None) => match objects.get(key) {
                Some(Object { content, headers, .. }) => {
                    Response { headers: headers.clone(), ..Response::new(200, &content[..]) }
                }
                None => Response::error(404, "NoSuchKey"),
            },
            ("PUT", None) => self.store(request, request.body.clone()),
            ("DELETE", None) if objects.remove(key).is_some() => Response::new(204, ""),
            ("POST", None) => {
                self.generation += 1;
                let (id, headers) = (self.generation.to_string(), request.headers.clone());
                let first = Request { path: request.path.clone(), headers, ..Request::default() };
                self.uploads.insert(id.clone(), (first, BTreeMap::new()));
                Response::new(200, format!("<Result><UploadId>{id}</UploadId></Result>"))
            }
            ("PUT", Some(id)) => {
                let number = request.query["partNumber"].parse().unwrap();
                self.uploads.get_mut(id).unwrap().1.insert(number, request.body.clone());
                let headers = vec![("etag".to_owned(), format!("\"{number}\""))];
                Response { headers, ..Response::new(200, "") }
            }
            ("POST", Some(id)) => {
                let (first, parts) = self.uploads.remove(id).unwrap();
                let stored = self.store(&first, Vec::from_iter(parts.into_values()).concat());
                let body = format!("<Result><ETag>{}</ETag></Result>", stored.headers[0].1);
                Response { body: body.into(), ..stored }
            }
            ("DELETE", Some(id)) if self.uploads.remove(id).is_some() => Response::new(204, ""),
            _ => Response::error(404, "NoSuchKey"),
        }
    }

    fn store(&mut self, request: &Request, content: Vec<u8>) -> Response {
        self.generation += 1;
        let (bucket, key) = request.path.split_once('/').unwrap();
        let etag = format!("\"{}\"", hex::encode(Sha256::digest(&content)));
        let mut headers = vec![
            ("etag".to_owned(), etag.clone()),
            ("x-goog-generation".to_owned(), self.generation.to_string()),
            ("last-modified".to_owned(), "Thu, 01 Jan 2026 00:00:00 GMT".to_owned()),
        ];
        let metadata = request.headers.iter().filter(|(name, _)| name.starts_with("x-goog-meta-"));
        headers.extend(metadata.map(|(name, value)| (name.clone(), value.clone())));
        let object =
            Object { content, generation: self.generation, headers: headers.clone(), etag };
        self.buckets.get_mut(bucket).unwrap().insert(key.to_owned(), object);
        Response { headers, ..Response::new(200, "") }
    }
}

fn list(objects: &BTreeMap<String, Object>, query: &BTreeMap<String, String>) -> Response {
    let prefix = query.get("prefix").map_or("", String::as_str);
    let entry = |(key, object): (&String, &Object)| {
        let folder = key.strip_prefix(prefix)?.split_once('/');
        Some(match folder.filter(|_| query.contains_key("delimiter")) {
            Some((folder, _)) => {
                format!("<CommonPrefixes><Prefix>{prefix}{folder}/</Prefix></CommonPrefixes>")
            }
            None => format!(
                "<Contents><Key>{key}</Key><Size>{}</Size><ETag>{}</ETag>\
                 <LastModified>2026-01-01T00:00:00Z</LastModified></Contents>",
                object.content.len(),
                object.etag
            ),
        })
    };
    let entries: std::collections::BTreeSet<_> = objects.iter().filter_map(entry).collect();
    Response::new(
        200,
        format!("<ListBucketResult>{}</ListBucketResult>", String::from_iter(entries)),
    )
}

impl ObjectServer for Google {
    fn create_bucket(&self, bucket: &str) {
        self.state().buckets.insert(bucket.to_owned(), BTreeMap::new());
    }

    fn list(&self, bucket: &str) -> BTreeMap<String, String> {
        let mark = |(key, object): (&String, &Object)| (key.clone(), object.generation.to_string());
        self.state().buckets[bucket].iter().map(mark).collect()
    }

    fn get(&self, bucket: &str, key: &str) -> Vec<u8> {
        self.state().buckets[bucket][key].content.clone()
    }

    fn put(&self, bucket: &str, key: &str, content: &[u8]) {
        let request = Request { path: format!("{bucket}/{key}"), ..Request::default() };
        self.state().store(&request, content.to_vec());
    }

    fn delete(&self, bucket: &str, key: &str) {
        self.state().buckets.get_mut(bucket).unwrap().remove(key);
    }
}
