//! Stands between a client and a real API server, and misbehaves as a test tells it to.

mod exchange;
mod request;

use std::fs;
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};
use tempfile::TempDir;

use self::exchange::Exchange;
pub use self::request::Request;
use crate::http::TlsServer;
use crate::{ControlPlane, temp_dir};

/// What becomes of a request.
#[derive(Clone, Debug)]
pub enum Reply {
    /// The real server answers.
    Pass,
    /// The real server answers, but the whole body goes through this function. Not for watches.
    Edit(fn(&str) -> String),
    /// Nothing is answered until [`Proxy::heal`]; then the real server is asked.
    Hold,
    /// A refusal with this HTTP status.
    Status(u16),
    /// A 429 with `Retry-After`, in seconds.
    Throttle(u64),
    /// A 200 with this body.
    Body(&'static str),
    /// A 200 whose body starts like this and never goes on.
    Stall(&'static str),
}

/// Plain HTTP on loopback, one request per connection. It passes everything until told otherwise.
pub struct Proxy {
    address: SocketAddr,
    state: Arc<State>,
    folder: TempDir,
}

type Script = Box<dyn FnMut(&Request) -> Reply + Send>;

struct State {
    upstream: TlsServer,
    script: Mutex<Script>,
    exchanges: Mutex<Vec<Arc<Exchange>>>,
    stopped: AtomicBool,
}

impl Proxy {
    /// Listens on a free port.
    pub fn start(cluster: &ControlPlane) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let state = Arc::new(State {
            upstream: TlsServer::new(cluster.port(), cluster.ca_file()),
            script: Mutex::new(Box::new(|_| Reply::Pass)),
            exchanges: Mutex::default(),
            stopped: AtomicBool::new(false),
        });
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            let running = |_: &TcpStream| !shared.stopped.load(Ordering::SeqCst);
            for client in listener.incoming().flatten().take_while(running) {
                let shared = Arc::clone(&shared);
                thread::spawn(move || shared.serve(client));
            }
        });
        Self { address, state, folder: temp_dir("proxy") }
    }

    /// A copy of one of the control plane's kubeconfigs that leads through the proxy.
    pub fn kubeconfig(&self, original: &Path) -> PathBuf {
        let mut config: Value = serde_json::from_slice(&fs::read(original).unwrap()).unwrap();
        config["clusters"][0]["cluster"] = json!({"server": format!("http://{}", self.address)});
        let path = self.folder.path().join(original.file_name().unwrap());
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// Decides on each request from now on.
    pub fn script(&self, script: impl FnMut(&Request) -> Reply + Send + 'static) {
        *self.state.script.lock().unwrap() = Box::new(script);
    }

    /// Gives this reply to every request that matches, and passes the others.
    pub fn always(&self, matches: fn(&Request) -> bool, reply: Reply) {
        self.script(move |request| if matches(request) { reply.clone() } else { Reply::Pass });
    }

    /// Gives these replies to the next requests that match, and passes all others.
    pub fn next(&self, matches: fn(&Request) -> bool, replies: &[Reply]) {
        let mut replies = Vec::from(replies).into_iter();
        self.script(move |request| {
            matches(request).then(|| replies.next()).flatten().unwrap_or(Reply::Pass)
        });
    }

    /// Passes everything again, also what was held.
    pub fn heal(&self) {
        self.script(|_| Reply::Pass);
        self.state.exchanges().iter().for_each(|exchange| exchange.release());
    }

    /// Closes the watches that are open.
    pub fn cut_watches(&self) {
        self.each_watch(Exchange::cut);
    }

    /// The watches that are open stay so, but carry nothing any more.
    pub fn silence_watches(&self) {
        self.each_watch(Exchange::mute);
    }

    /// The requests so far that match, oldest first.
    pub fn requests(&self, matches: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.select(|exchange| matches(&exchange.request))
    }

    /// The requests that match and whose connection is still open.
    pub fn open(&self, matches: impl Fn(&Request) -> bool) -> Vec<Request> {
        self.select(|exchange| exchange.is_open() && matches(&exchange.request))
    }

    fn select(&self, matches: impl Fn(&Exchange) -> bool) -> Vec<Request> {
        let exchanges = self.state.exchanges();
        exchanges.iter().filter(|it| matches(it)).map(|it| it.request.clone()).collect()
    }

    fn each_watch(&self, act: fn(&Exchange)) {
        self.state.exchanges().iter().filter(|it| it.request.is_watch()).for_each(|it| act(it));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
        self.state.exchanges().iter().for_each(|exchange| exchange.cut());
    }
}

impl State {
    fn serve(&self, client: TcpStream) {
        let Some((request, raw)) = Request::read(&client) else {
            let _ = client.shutdown(Shutdown::Both);
            return;
        };
        let exchange = Exchange::begin(request, &client);
        let reply = {
            // Under one lock, so that `heal` cannot miss a request that is about to be held.
            let mut script = self.script.lock().unwrap();
            self.exchanges().push(Arc::clone(&exchange));
            script(&exchange.request)
        };
        exchange.answer(client, &self.upstream, &raw, &reply);
    }

    fn exchanges(&self) -> MutexGuard<'_, Vec<Arc<Exchange>>> {
        self.exchanges.lock().unwrap()
    }
}
