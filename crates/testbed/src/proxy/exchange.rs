//! One connection to the proxy, from its request to its end.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread;

use serde_json::json;

use super::{Reply, Request};
use crate::http::TlsServer;

pub(super) struct Exchange {
    pub request: Request,
    flow: Mutex<Flow>,
    changed: Condvar,
}

#[derive(Default)]
struct Flow {
    /// Empty once the exchange is over.
    sockets: Vec<TcpStream>,
    released: bool,
    muted: bool,
}

impl Exchange {
    /// The exchange ends when the client hangs up, whatever it is waiting for.
    pub fn begin(request: Request, client: &TcpStream) -> Arc<Self> {
        let flow = Flow { sockets: vec![client.try_clone().unwrap()], ..Flow::default() };
        let exchange = Arc::new(Self { request, flow: Mutex::new(flow), changed: Condvar::new() });
        let (watched, mut client) = (Arc::clone(&exchange), client.try_clone().unwrap());
        thread::spawn(move || {
            let _ = io::copy(&mut client, &mut io::sink());
            watched.cut();
        });
        exchange
    }

    pub fn is_open(&self) -> bool {
        !self.flow().sockets.is_empty()
    }

    pub fn cut(&self) {
        for socket in self.flow().sockets.drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
        self.changed.notify_all();
    }

    pub fn release(&self) {
        self.flow().released = true;
        self.changed.notify_all();
    }

    pub fn mute(&self) {
        self.flow().muted = true;
    }

    pub fn answer(&self, mut client: TcpStream, upstream: &TlsServer, raw: &[u8], reply: &Reply) {
        // Either side may hang up at any time.
        let _ = self.write_answer(&mut client, upstream, raw, reply);
        self.wait_while(|flow| flow.muted || matches!(reply, Reply::Stall(_)));
        self.cut();
    }

    fn write_answer(
        &self,
        client: &mut TcpStream,
        upstream: &TlsServer,
        raw: &[u8],
        reply: &Reply,
    ) -> io::Result<()> {
        let refusal = |code: u16| {
            json!({"kind": "Status", "code": code, "message": "the proxy refuses"}).to_string()
        };
        let (code, header, body) = match reply {
            Reply::Pass | Reply::Hold => {
                self.wait_while(|flow| matches!(reply, Reply::Hold) && !flow.released);
                return self.relay(self.ask(upstream, raw)?, client);
            }
            Reply::Edit(edit) => {
                let mut answer = String::new();
                self.ask(upstream, raw)?.read_to_string(&mut answer)?;
                let (head, body) = answer.split_once("\r\n\r\n").unwrap();
                (head.split(' ').nth(1).unwrap().parse().unwrap(), String::new(), edit(body))
            }
            Reply::Status(code) => (*code, String::new(), refusal(*code)),
            Reply::Throttle(seconds) => (429, format!("Retry-After: {seconds}\r\n"), refusal(429)),
            Reply::Body(body) | Reply::Stall(body) => (200, String::new(), (*body).to_owned()),
        };
        client.write_all(format!("HTTP/1.0 {code} Scripted\r\n{header}\r\n{body}").as_bytes())
    }

    fn ask(&self, upstream: &TlsServer, raw: &[u8]) -> io::Result<impl Read + use<>> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream.port))?;
        match &mut self.flow().sockets {
            sockets if sockets.is_empty() => return Err(io::ErrorKind::BrokenPipe.into()),
            sockets => sockets.push(socket.try_clone()?),
        }
        let mut server = upstream.encrypt(socket);
        server.write_all(raw)?;
        Ok(server)
    }

    fn relay(&self, mut server: impl Read, client: &mut TcpStream) -> io::Result<()> {
        let mut buffer = [0; 16 << 10];
        loop {
            let count = server.read(&mut buffer)?;
            if count == 0 || self.flow().muted {
                return Ok(());
            }
            client.write_all(&buffer[..count])?;
        }
    }

    fn wait_while(&self, waits: impl Fn(&Flow) -> bool) {
        drop(self.changed.wait_while(self.flow(), |flow| !flow.sockets.is_empty() && waits(flow)));
    }

    fn flow(&self) -> MutexGuard<'_, Flow> {
        self.flow.lock().unwrap()
    }
}
