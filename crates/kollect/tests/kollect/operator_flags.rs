//! The operator's flags, probes and metrics port.

use std::net::{TcpListener, TcpStream};
use std::{iter, thread};

use kollect_testbed::{ControlPlane, Process, Proxy, Reply, free_port, wait_for_eq, wait_until};
use serde_json::Value;

use crate::or_skip;
use crate::support::Folder;
use crate::support::curl::{curl, get};

/// Flags in each of the ways that they can be written.
const FLAGS: &str = "--health-probe-bind-address 0 --metrics-bind-address=0 --metrics-secure=false \
    --metrics-cert-path=a --metrics-cert-name a --metrics-cert-key=-b \
    --validating-webhooks-enabled=false --webhook-cert-path a --webhook-cert-name=a \
    --webhook-cert-key=b --enable-http2 --leader-elect=true --leader-elect=false \
    --leader-elect-lease-duration 1m30s --leader-elect-renew-deadline=0.5m \
    --leader-elect-retry-period 250ms --watch-namespaces=a,b --watch-namespaces= --tenant-mode=false \
    --default-included-namespaces a --default-excluded-namespaces=a,,b --scrub-keys=pin \
    --allow-private-sinks --max-export-bytes 2000000 --inventory-http-enabled=false \
    --inventory-http-port=8082 --inventory-auth-mode=none --inventory-auth-cache-ttl=0";

/// The Go operator's flags that do not exist here.
const REMOVED: &str = "--max-concurrent-reconciles-target --max-concurrent-reconciles-inventory \
    --max-concurrent-reconciles-cluster-target --max-concurrent-reconciles-cluster-inventory \
    --reconcile-rate-limit --target-count-resync --collect-dispatch-workers \
    --collect-dispatch-queue-size --collect-dispatch-enqueue-wait --informer-resync-period \
    --collect-metrics-sample-interval --enable-pprof --pprof-bind-address --zap-devel \
    --zap-log-level --zap-encoder --zap-stacktrace-level --zap-time-encoding";

#[test]
fn a_value_follows_a_space_or_an_equals_sign_and_flags_may_be_repeated() {
    let version = Folder::new().run(&format!("operator {FLAGS} --version")).succeeded().stdout;
    assert!(version.starts_with(concat!(env!("CARGO_PKG_VERSION"), " (commit ")), "{version}");
    assert!(version.contains(", built "), "{version}");
}

#[test]
fn a_removed_flag_exits_with_2_and_the_docs_say_what_to_do() {
    let (folder, docs) = (Folder::new(), include_str!("../../../../docs/migrating.md"));
    for flag in REMOVED.split_whitespace() {
        folder.run(&format!("operator {flag}=1 --version")).failed(2, &[flag]);
        assert!(docs.contains(&format!("`{flag}")), "docs/migrating.md lacks {flag}");
    }
}

#[test]
fn a_bad_flag_exits_with_2_and_a_failed_start_with_1() {
    let folder = Folder::new();
    let run = |flags: &str| folder.run(&format!("operator --kubeconfig absent {flags}"));
    for (flags, saying) in [
        ("--no-such-flag", "--no-such-flag"),
        ("-leader-elect", "unexpected argument"),
        ("-health-probe-bind-address=:8081", "unexpected argument"),
        ("--leader-elect false", "unexpected argument 'false'"),
        ("--leader-elect=maybe", "--leader-elect"),
        ("--inventory-auth-cache-ttl=12", "not a duration"),
        ("--max-row-bytes=many", "--max-row-bytes"),
        ("--metrics-bind-address=8443", "write :PORT"),
        ("--inventory-auth-mode=open", "kubernetes, disabled"),
        ("--log-level=loud", "--log-level"),
        ("--log-format=console", "text, json"),
        ("--webhook-cert-path=", "--webhook-cert-path"),
        ("--webhook-cert-validity=1s", "at least 10s"),
        ("--webhook-port", "--webhook-port"),
    ] {
        run(flags).failed(2, &[saying]);
    }
    run("").failed(1, &["cannot read the kubeconfig absent"]);
    run("--leader-elect --leader-elect-renew-deadline=1m").failed(1, &["-renew-deadline (1m) <"]);
}

#[test]
fn help_groups_the_flags() {
    let help = Folder::new().run("operator --help").succeeded().stdout;
    for heading in ["Collection:", "Leader election:", "Webhooks:", "Read API:", "Log:"] {
        assert!(help.contains(heading), "{heading} is not in: {help}");
    }
    assert!(Folder::new().run("operator -h").succeeded().stdout.contains("--leader-elect"));
}

#[test]
fn probes_tell_the_truth_and_metrics_are_guarded() {
    let (cluster, folder) = (or_skip!(ControlPlane::start()), Folder::new());
    let proxy = Proxy::start(&cluster);
    let kubeconfig = proxy.kubeconfig(cluster.kubeconfig());
    let operator = |flags: &str| -> Process {
        folder.spawn(&format!("operator --kubeconfig {} {flags}", kubeconfig.display()))
    };
    let (probes, metrics) = (free_port(), free_port());
    let mut secure = operator(&format!(
        "--leader-elect --health-probe-bind-address :{probes} --metrics-bind-address 127.0.0.1:{metrics}"
    ));
    wait_for_eq("liveness", || get(probes, "/healthz").body, "ok");
    assert_eq!(get(probes, "/readyz").status, 503, "the CRDs are missing");
    let crds = folder.run("crds").succeeded().stdout;
    cluster.try_kubectl(&["apply", "--server-side", "-f", "-"], &crds).unwrap();
    wait_for_eq("readiness", || get(probes, "/readyz").body, "ok");
    if TcpListener::bind("[::1]:0").is_ok() {
        assert_eq!(curl(&format!("http://[::1]:{probes}/healthz"), &[], "").status, 200);
    }

    let scrape = |authorization: &str| {
        let header = format!("Authorization: {authorization}");
        curl(&format!("https://127.0.0.1:{metrics}/metrics"), &["--insecure", "-H", &header], "")
    };
    let account = |name: &str| {
        cluster.kubectl(&["create", "serviceaccount", name]);
        format!("Bearer {}", cluster.kubectl(&["create", "token", name]).trim())
    };
    let (prometheus, stranger) = (account("prometheus"), account("stranger"));
    cluster.kubectl(&["create", "clusterrole", "m", "--verb=get", "--non-resource-url=/metrics"]);
    let binding = "create clusterrolebinding m --clusterrole m --serviceaccount default:prometheus";
    cluster.kubectl(&Vec::from_iter(binding.split(' ')));
    let can_i =
        ["auth", "can-i", "get", "/metrics", "--as=system:serviceaccount:default:prometheus"];
    wait_until("the grant", || cluster.try_kubectl(&can_i, "").is_ok());
    // The administrator's rights come from a group.
    let admin = format!("Bearer {}", cluster.admin_token());
    let callers = ["", "Basic YQ==", "Bearer", "Bearer junk", &stranger, &prometheus, &admin];
    let statuses = || callers.map(|caller| scrape(caller).status);
    assert_eq!(statuses(), [401, 401, 401, 401, 403, 200, 200]);
    let answer = scrape(&prometheus);
    assert!(answer.head.starts_with("HTTP/1.1") && answer.body.contains("# TYPE"), "{answer:?}");

    proxy.always(|request| request.path.ends_with("reviews"), Reply::Status(500));
    assert_eq!(scrape(&prometheus).status, 200, "the answer is remembered");
    assert_eq!(scrape("Bearer unseen").status, 503);
    assert!(!secure.log().contains(&prometheus["Bearer ".len()..]));

    let open_flags = format!("--metrics-secure=false --metrics-bind-address=127.0.0.1:{metrics}");
    let mut second = operator(&open_flags);
    assert_eq!(second.wait().code(), Some(1));
    assert!(second.log().contains("cannot serve metrics at 127.0.0.1:"), "{}", second.log());

    // A Lease that cannot be released keeps it stopping for a while.
    wait_until("the Lease", || cluster.kubectl(&["get", "leases"]).contains("kollect.dev"));
    proxy.always(|request| request.path.contains("/leases"), Reply::Hold);
    thread::scope(|scope| {
        let exit = scope.spawn(|| secure.terminate());
        let mut answers = iter::repeat_with(|| get(probes, "/readyz"));
        assert_eq!(
            answers.find(|it| it.status != 200 || exit.is_finished()).unwrap().body,
            "stopping"
        );
        assert_eq!(exit.join().unwrap().code(), Some(0));
    });
    proxy.heal();

    let _open = operator(&open_flags);
    wait_for_eq("open metrics", || get(metrics, "/metrics").status, 200);

    for format in ["text", "json"] {
        let port = free_port();
        let flags = format!("--metrics-bind-address=127.0.0.1:{port} --log-level=debug");
        let mut logging = operator(&format!("{flags} --log-format={format}"));
        // A connection that says nothing fails its handshake, which is logged within its span.
        logging.wait_until("the port", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        wait_until("the line", || logging.log().contains("TLS handshake failed"));
        let log = logging.log();
        let line = log.lines().find(|line| line.contains("TLS handshake failed")).unwrap();
        match serde_json::from_str::<Value>(line) {
            Ok(line) => assert_eq!(line["spans"][0]["server"], "metrics", "{format}"),
            Err(_) => assert!(format == "text" && line.contains(r#"server="metrics""#), "{line}"),
        }
    }

    let mut plain = operator("");
    wait_until("the start", || plain.log().contains("running"));
    assert!(!plain.log().contains("serving"), "{}", plain.log());
    assert_eq!(plain.terminate().code(), Some(0));
}
