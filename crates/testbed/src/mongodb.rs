//! A MongoDB server, and MongoDB's Python driver to look into it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::command::run;
use crate::http::is_listening;
use crate::pool::Shared;
use crate::{Process, certificates, free_port, program, temp_dir};

/// Answers each line with the value of its expression.
const READER: &str = r#"
import datetime, json, sys
import bson, pymongo

def plain(value):
    if isinstance(value, bson.Decimal128):
        return int(value.to_decimal())
    return value.timestamp() if isinstance(value, datetime.datetime) else str(value)

def connect(**login):
    global client
    client = pymongo.MongoClient("127.0.0.1", int(sys.argv[1]), directConnection=True,
                                 tz_aware=True, heartbeatFrequencyMS=500, **login)

connect()
for line in sys.stdin:
    database, expression, given = json.loads(line)
    db = client[database]
    try:
        print(json.dumps({"value": eval(expression)}, default=plain), flush=True)
    except Exception as error:
        print(json.dumps({"error": repr(error)}), flush=True)
"#;

/// `mongod` on 127.0.0.1.
#[derive(Debug)]
pub struct Mongodb {
    server: Option<Process>,
    reader: Mutex<Child>,
    folder: TempDir,
    mongod: PathBuf,
    arguments: Vec<String>,
    port: u16,
}

impl Mongodb {
    /// One server without logins for all tests of this process. Each takes a database of its own.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: Shared<Mongodb> = Shared::new();
        SHARED.get_or_start(|| Self::start(""))
    }

    /// Starts a server of its own. `arguments` for `mongod` are split at spaces.
    pub fn start(arguments: &str) -> Option<Self> {
        Self::start_in(temp_dir("mongodb"), arguments)
    }

    /// Starts a server that demands a login. It also speaks TLS, and then demands the certificate
    /// `client.crt`, whose subject is `CN=kollect,O=clients`.
    pub fn start_secured() -> Option<Self> {
        let (openssl, folder) = (program("openssl")?, temp_dir("mongodb"));
        certificates::issue(&openssl, folder.path());
        let client = "req -config openssl.cnf -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 \
                      -nodes -subj /O=clients/CN=kollect -addext extendedKeyUsage=clientAuth \
                      -CA ca.crt -CAkey ca.key -keyout client.key -out client.crt";
        run(Command::new(openssl).current_dir(&folder).args(client.split(' ')));
        let pem = ["server.crt", "server.key"].map(|name| read(folder.path(), name)).concat();
        fs::write(folder.path().join("server.pem"), pem).unwrap();

        let tls = "--tlsMode allowTLS --tlsCertificateKeyFile server.pem --tlsCAFile ca.crt";
        let server = Self::start_in(folder, &format!("--auth {tls}"))?;
        let root = "db.command('createUser', 'root', pwd='root', roles=['root']), \
                    connect(username='root', password='root')";
        server.python("admin", root, &Value::Null);
        Some(server)
    }

    fn start_in(folder: TempDir, arguments: &str) -> Option<Self> {
        let (mongod, python, port) = (program("mongod")?, program("pymongo-python")?, free_port());
        let mut reader = Command::new(python);
        reader.args(["-c", READER, &port.to_string()]);
        reader.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let reader = Mutex::new(reader.spawn().unwrap());
        let arguments = format!(
            "--dbpath . --bind_ip 127.0.0.1 --port {port} --nounixsocket --wiredTigerCacheSizeGB 0.25 \
             --setParameter diagnosticDataCollectionEnabled=false {arguments}"
        );
        let arguments = arguments.split_whitespace().map(str::to_owned).collect();
        let mut server = Self { server: None, reader, folder, mongod, arguments, port };
        server.restart();
        Some(server)
    }

    /// Its port.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// A URI without a login.
    pub fn uri(&self) -> String {
        format!("mongodb://127.0.0.1:{}/", self.port)
    }

    /// The text of `ca.crt`, `client.crt` or `client.key` of a secured server.
    pub fn pem(&self, name: &str) -> String {
        read(self.folder.path(), name)
    }

    /// Evaluates a Python expression, in which `db` is the database and `given` the value passed.
    /// A date comes back as seconds since 1970.
    #[track_caller]
    pub fn python(&self, database: &str, expression: &str, given: &Value) -> Value {
        let mut reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let request = format!("{}\n", json!([database, format!("({expression})"), given]));
        reader.stdin.as_mut().unwrap().write_all(request.as_bytes()).unwrap();
        let mut line = String::new();
        BufReader::new(reader.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let mut answer: Value = serde_json::from_str(&line).unwrap();
        assert!(answer["error"].is_null(), "{expression}: {}", answer["error"]);
        answer["value"].take()
    }

    /// Kills the server, and keeps its data.
    pub fn stop(&mut self) {
        self.server = None;
    }

    /// Starts the server again, on the same port.
    pub fn restart(&mut self) {
        self.stop();
        let mut command = Command::new(&self.mongod);
        command.args(&self.arguments).current_dir(self.folder.path());
        let mut server = Process::spawn(command, self.folder.path().join("log"));
        server.wait_until("MongoDB", || is_listening(self.port));
        self.server = Some(server);
    }
}

impl Drop for Mongodb {
    fn drop(&mut self) {
        let reader = self.reader.get_mut().unwrap_or_else(PoisonError::into_inner);
        let _ = reader.kill();
        let _ = reader.wait();
    }
}

fn read(folder: &Path, name: &str) -> String {
    fs::read_to_string(folder.join(name)).unwrap()
}
