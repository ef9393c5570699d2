//! HTTP messages, and a minimal client that shares no code with Kollect's.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

/// A whole request.
#[derive(Clone, Debug)]
pub struct WebRequest {
    /// Such as `POST`.
    pub method: String,
    /// The path and query; a whole URL when the client takes the server for a proxy.
    pub target: String,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// Still compressed, if it was sent so.
    pub body: Vec<u8>,
}

/// A whole response.
#[derive(Clone, Debug, Default)]
pub struct WebResponse {
    /// Such as 200.
    pub status: u16,
    /// Lines such as `Retry-After: 5`. A `Content-Length` here replaces the true one.
    pub headers: Vec<String>,
    /// Not sent in answer to `HEAD`.
    pub body: Vec<u8>,
}

/// A server on 127.0.0.1 that speaks TLS, and the authority that vouches for it.
#[derive(Clone, Debug)]
pub(crate) struct TlsServer {
    pub port: u16,
    config: Arc<ClientConfig>,
}

impl WebRequest {
    pub(crate) fn new(method: &str, target: &str, body: impl Into<Vec<u8>>) -> Self {
        let (method, target, body) = (method.to_owned(), target.to_owned(), body.into());
        let headers = [
            ("host", "127.0.0.1"),
            ("content-type", "application/json"),
            ("content-length", &body.len().to_string()),
        ];
        let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        Self { method, target, headers, body }
    }

    pub(crate) fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.insert(name.to_owned(), value.to_owned());
        self
    }

    /// A header's value; empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// What another plain server, such as `http://127.0.0.1:80`, answers to this request.
    pub fn forward(&self, origin: &str) -> WebResponse {
        let stream = TcpStream::connect(origin.trim_start_matches("http://")).unwrap();
        self.send_on(stream).unwrap()
    }

    /// Sends it to a plain server on 127.0.0.1.
    pub(crate) fn send(&self, port: u16) -> io::Result<WebResponse> {
        self.send_on(connect(port)?)
    }

    pub(crate) fn send_with_tls(&self, server: &TlsServer) -> io::Result<WebResponse> {
        self.send_on(server.encrypt(connect(server.port)?))
    }

    fn send_on(&self, mut stream: impl Read + Write) -> io::Result<WebResponse> {
        let headers = String::from_iter(self.headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")));
        // In HTTP/1.0 the answer has no chunks, and ends with the connection.
        let head = format!("{} {} HTTP/1.0\r\n{headers}\r\n", self.method, self.target);
        stream.write_all(&[head.as_bytes(), &self.body].concat())?;
        let mut answer = BufReader::new(stream);
        let mut lines = (&mut answer).lines().map_while(Result::ok).take_while(|it| !it.is_empty());
        let status = lines.next().and_then(|line| line.split(' ').nth(1)?.parse().ok());
        let status = status.ok_or(io::ErrorKind::InvalidData)?;
        let headers =
            lines.map(|line| line.replace("content-length:", "Content-Length:")).collect();
        let mut body = Vec::new();
        answer.read_to_end(&mut body)?;
        Ok(WebResponse { status, headers, body })
    }
}

impl WebResponse {
    /// With no header and no body.
    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    /// The body of a success. Panics on any other status.
    #[track_caller]
    pub(crate) fn expect_success(self) -> Vec<u8> {
        assert!(self.status < 300, "{}: {}", self.status, String::from_utf8_lossy(&self.body));
        self.body
    }
}

impl TlsServer {
    pub fn new(port: u16, ca_file: &Path) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(ca_file).unwrap()).unwrap();
        let config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        Self { port, config: Arc::new(config) }
    }

    /// Speaks TLS on a connection to this server.
    pub fn encrypt(&self, socket: TcpStream) -> impl Read + Write + use<> {
        let client = ClientConnection::new(Arc::clone(&self.config), Ipv4Addr::LOCALHOST.into());
        StreamOwned::new(client.unwrap(), socket)
    }
}

/// Whether a server on 127.0.0.1 accepts connections at this port.
pub(crate) fn is_listening(port: u16) -> bool {
    connect(port).is_ok()
}

fn connect(port: u16) -> io::Result<TcpStream> {
    let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(Duration::from_secs(120)))?;
    Ok(socket)
}
