//! An HTTP/1.1 server that records requests and answers as a test says.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

/// A request that arrived whole.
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

/// What to answer.
#[derive(Clone, Debug, Default)]
pub struct WebResponse {
    /// Such as 200.
    pub status: u16,
    /// Lines such as `Retry-After: 5`. A `Content-Length` here replaces the true one.
    pub headers: Vec<String>,
    /// Not sent in answer to `HEAD`.
    pub body: Vec<u8>,
}

impl WebRequest {
    /// A header's value; empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// What another plain server, such as `http://127.0.0.1:80`, answers to this request.
    pub fn forward(&self, origin: &str) -> WebResponse {
        let mut stream = TcpStream::connect(origin.trim_start_matches("http://")).unwrap();
        let headers = String::from_iter(self.headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")));
        // In HTTP/1.0 the answer has no chunks, and ends with the connection.
        let head = format!("{} {} HTTP/1.0\r\n{headers}\r\n", self.method, self.target);
        stream.write_all(&[head.as_bytes(), &self.body].concat()).unwrap();
        let mut answer = BufReader::new(stream);
        let mut lines = (&mut answer).lines().map(Result::unwrap).take_while(|it| !it.is_empty());
        let status = lines.next().unwrap().split(' ').nth(1).unwrap().parse().unwrap();
        let headers =
            lines.map(|line| line.replace("content-length:", "Content-Length:")).collect();
        let mut body = Vec::new();
        answer.read_to_end(&mut body).unwrap();
        WebResponse { status, headers, body }
    }
}

impl WebResponse {
    /// With no header and no body.
    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }
}

/// Listens on 127.0.0.1 until it is dropped, and closes each connection after one request.
pub struct WebServer {
    port: u16,
    shared: Option<Arc<Shared>>,
}

struct Shared {
    answer: Box<dyn Fn(&WebRequest) -> WebResponse + Send + Sync>,
    requests: Mutex<Vec<WebRequest>>,
}

impl WebServer {
    /// Starts on a free port.
    pub fn start(answer: impl Fn(&WebRequest) -> WebResponse + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let shared = Arc::new(Shared { answer: Box::new(answer), requests: Mutex::default() });
        let weak = Arc::downgrade(&shared);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(shared) = Weak::upgrade(&weak) else { return };
                thread::spawn(move || serve(&stream, &shared));
            }
        });
        Self { port, shared: Some(shared) }
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The URL of a path, which starts with a slash.
    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// The requests so far. Each is recorded before it is answered.
    pub fn requests(&self) -> Vec<WebRequest> {
        self.shared.iter().flat_map(|shared| shared.requests.lock().unwrap().clone()).collect()
    }
}

impl Drop for WebServer {
    fn drop(&mut self) {
        // The listener finds out that it is to stop when it next accepts.
        self.shared = None;
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn serve(mut stream: &TcpStream, shared: &Shared) -> io::Result<()> {
    let request = read(&mut BufReader::new(stream)).ok_or(io::ErrorKind::InvalidData)?;
    shared.requests.lock().unwrap().push(request.clone());
    let WebResponse { status, headers, body } = (shared.answer)(&request);
    let headers: String = headers.iter().map(|line| format!("{line}\r\n")).collect();
    let length = match headers.contains("Content-Length:") {
        true => String::new(),
        false => format!("Content-Length: {}\r\n", body.len()),
    };
    let head = format!("HTTP/1.1 {status} -\r\n{headers}{length}Connection: close\r\n\r\n");
    stream
        .write_all(&[head.as_bytes(), if request.method == "HEAD" { &[] } else { &body }].concat())
}

/// A body needs a `Content-Length`, as with many real receivers.
fn read(input: &mut impl BufRead) -> Option<WebRequest> {
    let mut lines = input.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let mut words = first.split(' ').map(str::to_owned);
    let header = |line: String| {
        let (name, value) = line.split_once(':')?;
        Some((name.to_ascii_lowercase(), value.trim().to_owned()))
    };
    let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
    let mut body = vec![0; headers.get("content-length").map_or(Ok(0), |it| it.parse()).ok()?];
    input.read_exact(&mut body).ok()?;
    Some(WebRequest { method: words.next()?, target: words.next()?, headers, body })
}
