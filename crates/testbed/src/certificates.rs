//! Throwaway keys and certificates, made by `openssl`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::command::run;

const CONFIG: &str = "\
[req]
distinguished_name = name
[name]
[ca]
basicConstraints = critical, CA:true
keyUsage = critical, keyCertSign
[server]
basicConstraints = critical, CA:false
extendedKeyUsage = serverAuth
subjectAltName = DNS:localhost, IP:127.0.0.1
";

/// Writes `ca.crt`, and `server.crt` with `server.key` for `localhost` and `127.0.0.1`.
pub(crate) fn issue(openssl: &Path, folder: &Path) {
    fs::write(folder.join("openssl.cnf"), CONFIG).unwrap();
    let run_openssl = |arguments: &str| {
        run(Command::new(openssl).current_dir(folder).args(arguments.split(' ')));
    };
    for name in ["ca", "server"] {
        run_openssl(&format!("ecparam -name prime256v1 -genkey -noout -out {name}.key"));
    }
    let certificate = "req -config openssl.cnf -new -x509 -days 30";
    run_openssl(&format!("{certificate} -extensions ca -subj /CN=testbed -key ca.key -out ca.crt"));
    run_openssl(&format!(
        "{certificate} -extensions server -subj /CN=localhost -key server.key -out server.crt \
         -CA ca.crt -CAkey ca.key"
    ));
}
