//! A caller of the read API, who holds every JSON answer to the OpenAPI document.

use std::process::Command;

use kollect_testbed::{Process, program, wait_until};
use serde_json::Value;

use crate::support::Folder;
use crate::support::curl::{Answer, curl};

const OPENAPI: &str = include_str!("../../../../web/openapi.json");

pub struct Client {
    pub port: u16,
    header: String,
}

impl Client {
    pub fn new(port: u16, token: &str) -> Self {
        Self { port, header: format!("Authorization: Bearer {token}") }
    }

    pub fn at(&self, port: u16) -> Self {
        Self { port, header: self.header.clone() }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    pub fn get(&self, path: &str) -> Answer {
        curl(&self.url(path), &["--header", &self.header], "")
    }

    #[track_caller]
    pub fn json(&self, path: &str) -> Value {
        let answer = self.get(path);
        assert_eq!(answer.status, 200, "{path}: {}", answer.body);
        let (route, query) = path.split_once('?').unwrap_or((path, ""));
        let is_named = route.matches('/').count() == 4;
        let route = if is_named { "/v1alpha1/inventory/{namespace}/{name}" } else { route };
        let document: Value = serde_json::from_str(OPENAPI).unwrap();
        let operation = &document["paths"][route]["get"];
        for (name, _) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            let mut known = operation["parameters"].as_array().unwrap().iter();
            assert!(known.any(|it| resolve(&document, it)["name"] == name), "{route}: {name}");
        }
        let body = serde_json::from_str(&answer.body).unwrap();
        let schema = &operation["responses"]["200"]["content"]["application/json"]["schema"];
        conform(&document, schema, &body, route);
        body
    }

    /// The rows that a query gives, as `target:name`.
    #[track_caller]
    pub fn names(&self, query: &str) -> String {
        names(&self.json(&format!("/v1alpha1/inventory?{query}")))
    }

    pub fn stream(&self, path: &str) -> Stream {
        let folder = Folder::new();
        let mut curl = Command::new(program("curl").unwrap());
        curl.args(["--disable", "--silent", "--no-buffer", "--noproxy", "*"]);
        curl.args(["--header", &self.header, &self.url(path)]);
        Stream { curl: Process::spawn(curl, folder.path("events")), _folder: folder }
    }
}

pub fn names(summary: &Value) -> String {
    Vec::from_iter(summary["items"].as_array().unwrap().iter().map(name)).join(" ")
}

pub fn name(item: &Value) -> String {
    format!("{}:{}", item["targetName"].as_str().unwrap(), item["name"].as_str().unwrap())
}

pub struct Stream {
    pub curl: Process,
    _folder: Folder,
}

impl Stream {
    /// The whole events so far, with their data.
    pub fn events(&self) -> Vec<(String, Value)> {
        let event = |frame: &str| {
            let frame = frame.strip_prefix("event: ")?.strip_suffix("\n\n")?;
            let (name, data) = frame.split_once("\ndata: ").unwrap();
            Some((name.to_owned(), serde_json::from_str(data).unwrap()))
        };
        self.curl.log().split_inclusive("\n\n").filter_map(event).collect()
    }

    pub fn begun(self) -> Self {
        wait_until("the first event", || !self.events().is_empty());
        self
    }
}

fn resolve<'a>(document: &'a Value, node: &'a Value) -> &'a Value {
    node["$ref"].as_str().map_or(node, |reference| document.pointer(&reference[1..]).unwrap())
}

fn conform(document: &Value, schema: &Value, value: &Value, path: &str) {
    let schema = resolve(document, schema);
    let type_ = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), |it| it);
    assert!(types.contains(&type_.into()), "{path} is {type_}, and not one of {types:?}");
    assert!(schema["enum"].as_array().is_none_or(|choices| choices.contains(value)), "{path}");
    for element in value.as_array().into_iter().flatten() {
        conform(document, &schema["items"], element, &format!("{path}[]"));
    }
    for required in schema["required"].as_array().into_iter().flatten() {
        assert!(value.get(required.as_str().unwrap()).is_some(), "{path} lacks {required}");
    }
    if let (Some(properties), Some(members)) = (schema.get("properties"), value.as_object()) {
        for (name, member) in members {
            conform(document, &properties[name], member, &format!("{path}.{name}"));
        }
    }
}
