//! An HTTP/1.1 server that records requests and answers as a test says.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, Weak};
use std::thread;

use crate::{WebRequest, WebResponse};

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
