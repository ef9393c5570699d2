//! A NATS server with JetStream, and a client that speaks its text protocol.

use std::fmt::Display;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::kafka::issue_with_client;
use crate::{BrokerMessage, Process, free_port, program, temp_dir};

/// A server on 127.0.0.1. Its methods log in as the user `admin`, without TLS.
#[derive(Debug)]
pub struct Nats {
    server: Option<Process>,
    folder: TempDir,
    program: PathBuf,
    /// As `127.0.0.1:port`.
    pub address: String,
}

impl Nats {
    /// A `tls` block that demands a client certificate.
    pub const TLS: &str =
        "tls {cert_file: server.crt, key_file: server.key, ca_file: ca.crt, verify: true}";

    /// Starts a server with these further lines of configuration.
    pub fn start(config: &str) -> Option<Self> {
        let mut nats = Self {
            server: None,
            program: program("nats-server")?,
            folder: temp_dir("nats"),
            address: format!("127.0.0.1:{}", free_port()),
        };
        if config.contains(Self::TLS) {
            issue_with_client(&program("openssl")?, nats.folder.path());
        }
        nats.restart(config);
        Some(nats)
    }

    /// The configuration for `admin` and the user `keeper`, with these fields beside its name.
    pub fn users(keeper: &str) -> String {
        let users = format!("{{user: admin, password: admin}}, {{user: keeper, {keeper}}}");
        format!("authorization {{users: [{users}]}}")
    }

    /// Shuts the server down in good order.
    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            server.terminate();
        }
    }

    /// Kills the server, as a crash would.
    pub fn kill(&mut self) {
        self.server = None;
    }

    /// Starts the server anew with another configuration, and the streams that it had.
    pub fn restart(&mut self, config: &str) {
        self.stop();
        let config = format!("listen: {:?}\njetstream {{store_dir: data}}\n{config}", self.address);
        fs::write(self.folder.path().join("nats.conf"), config).unwrap();
        let mut command = Command::new(&self.program);
        command.args(["-c", "nats.conf"]).current_dir(&self.folder);
        let mut server = Process::spawn(command, self.folder.path().join("log"));
        server.wait_until("NATS", || TcpStream::connect(&self.address).is_ok());
        self.server = Some(server);
    }

    /// `ca.crt`, `client.crt` or `client.key`, of a server that was started with [`Nats::TLS`].
    pub fn pem(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap()
    }

    /// Publishes a message, and returns the answer, which must not be an error.
    pub fn request(&self, subject: &str, body: &impl Display) -> Value {
        let answer = next(&mut self.send(subject, body)).unwrap().value;
        assert!(answer.get("error").is_none(), "{answer}");
        answer
    }

    /// The number of messages in a stream; 0 if it does not exist.
    pub fn count(&self, stream: &str) -> usize {
        let info = next(&mut self.send(&format!("$JS.API.STREAM.INFO.{stream}"), &json!({})));
        info.unwrap().value["state"]["messages"].as_u64().unwrap_or_default() as usize
    }

    /// Every message of the stream; none if it does not exist.
    pub fn messages(&self, stream: &str) -> Vec<BrokerMessage> {
        let config = json!({ "stream_name": stream, "config": { "ack_policy": "none" } });
        let created = next(&mut self.send(&format!("$JS.API.CONSUMER.CREATE.{stream}"), &config));
        let created = created.unwrap().value;
        let Some(name) = created["name"].as_str() else {
            assert_eq!(created["error"]["code"], 404, "{created}");
            return Vec::new();
        };
        let everything = json!({ "batch": 1_000_000, "no_wait": true });
        let subject = format!("$JS.API.CONSUMER.MSG.NEXT.{stream}.{name}");
        let mut server = self.send(&subject, &everything);
        std::iter::from_fn(|| next(&mut server)).collect()
    }

    fn send(&self, subject: &str, body: &impl Display) -> BufReader<TcpStream> {
        let mut server = TcpStream::connect(&self.address).unwrap();
        let login = json!({ "user": "admin", "pass": "admin", "headers": true, "verbose": false });
        let (body, inbox) = (body.to_string(), format!("_INBOX.{}", fastrand::u64(..)));
        let publish = format!("PUB {subject} {inbox} {}\r\n{body}", body.len());
        server
            .write_all(format!("CONNECT {login}\r\nSUB {inbox} 1\r\n{publish}\r\n").as_bytes())
            .unwrap();
        BufReader::new(server)
    }
}

/// `None` at the empty message that ends a batch.
fn next(server: &mut BufReader<TcpStream>) -> Option<BrokerMessage> {
    loop {
        let mut line = String::new();
        assert!(server.read_line(&mut line).unwrap() > 0, "NATS hung up");
        let words = Vec::from_iter(line.split_whitespace());
        let (subject, header_bytes, bytes) = match words[..] {
            ["MSG", subject, .., bytes] => (subject, "0", bytes),
            ["HMSG", subject, .., header_bytes, bytes] => (subject, header_bytes, bytes),
            ["-ERR", ..] => panic!("{line}"),
            _ => continue,
        };
        let mut content = vec![0; bytes.parse().unwrap()];
        server.read_exact(&mut content).unwrap();
        let (headers, value) = content.split_at(header_bytes.parse().unwrap());
        let sequence = words[3].strip_prefix("$JS.ACK.").and_then(|ack| ack.split('.').nth(3));
        return (!value.is_empty()).then(|| BrokerMessage {
            partition: 0,
            offset: sequence.map_or(0, |sequence| sequence.parse().unwrap()),
            key: subject.to_owned(),
            headers: headers.lines().skip(1).map(Result::unwrap).collect(),
            value: serde_json::from_slice(value).unwrap(),
        });
    }
}
